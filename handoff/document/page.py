"""The one object that the handoff's template receives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from handoff.document import frame
from handoff.document.phrases import Phrases, name, person, sentence
from handoff.document.rows import Row
from handoff.document.silence_reasons import silence_reason
from handoff.document.timeline import timeline
from handoff.domain.findings import STATES_BY_URGENCY, AlertGroup, BroadSilence, Budget, Findings, Forecast
from handoff.domain.handoff import Composition, Line, WatchItem
from handoff.domain.prose import Prose, code, join, link, listing, plain, prose, with_code_spans
from handoff.domain.text import one_line
from handoff.words import ENGLISH
from handoff.words.english import count

_VERDICTS = {"will_page": "will page", "may_page": "may page", "will_not_page": "will not page"}
# GitHub's code search cuts a line at 1,024 characters.
_LONGEST_LINE = 900


@dataclass(frozen=True)
class Item:
    title: Row
    what: Row
    why: Row
    action: Row


@dataclass(frozen=True)
class AlertRow:
    name: Row
    state: Row
    urgent: bool
    activity: Row
    lately: Row


@dataclass(frozen=True)
class SilenceRow:
    subject: Row
    verdict: str
    urgent: bool
    reason: Prose


@dataclass(frozen=True)
class BudgetRow:
    name: Prose
    target: str
    used: str | None  # None: unknown
    basis: str
    outlook: str


def shown_items(say: Phrases, composition: Composition) -> list[WatchItem]:
    """An item that is only about unchanged alerts is left to the "Unchanged" line."""
    groups, alerts = say.findings.groups, say.findings.alerts_by_id
    return [
        item
        for item in composition.items
        if not all(fact in alerts and say.is_unchanged(groups[alerts[fact].name]) for fact in item.facts)
    ]


class Page:
    def __init__(self, say: Phrases, composition: Composition, room: int) -> None:
        """`room` is how many entries a list shows in full. Past it, firing alerts and silences keep their names."""
        self._say, self._room = say, room
        self.findings: Findings = say.findings
        window, memory = say.window, say.findings.memory

        self.title = frame.title(self.findings)
        self.when = join(" · ", [frame.hours(window), frame.people(window)])
        self.character = composition.character
        self.currency = frame.currency(say)
        self.gaps = frame.gaps(say)
        self.remarks = frame.remarks(say)
        self.headline = Row(
            composition.headline, Line(origin="model" if composition.composed_by == "model" else "code")
        )
        self.counts = frame.counts(self.findings)
        self.colophon = frame.colophon(self.findings, composition)

        self.tasks = [
            Row(prose(_whole(task.text), " (", say.credit(task, before_date="open since "), ")"), Line(task=task.id))
            for task in memory.tasks
        ]
        self.comments = [
            Row(
                prose(_whole(note.text), " (", say.credit(note), ")"),
                Line(origin="human", author=note.author, alerts=note.alerts),
            )
            for note in memory.comments
        ]
        items = shown_items(say, composition)
        self.watch = [_item(item) for item in items[: max(3, room // 4)]]
        self.more_to_watch = len(items) - len(self.watch)
        self.blankets = [self._blanket(blanket) for blanket in self.findings.broad_silences[: max(3, room // 4)]]
        self.timeline = timeline(say) if room >= 40 else None

    @property
    def is_bare(self) -> bool:
        """Nothing happened, so a budget is a sentence and not a section."""
        found = self.findings
        return not (found.alerts or found.silences or found.deploys or found.incidents or len(found.budgets) > 2)

    @property
    def incidents(self) -> list[Prose]:
        say, ordered = self._say, sorted(self.findings.incidents, key=lambda incident: not incident.open)
        lines = []
        for incident in ordered[: self._room]:
            postmortem = incident.postmortem_url and link("postmortem", incident.postmortem_url)
            lines.append(join(" · ", [say.incident_title(incident), say.incident_state(incident), postmortem]))
        return lines + _more(len(ordered) - len(lines), "incident")

    @property
    def silences(self) -> list[SilenceRow]:
        return [self._silence(silence) for silence in self._silences[0]]

    @property
    def more_silences(self) -> Iterator[Row]:
        for verdict, words in _VERDICTS.items():
            condition = " if still firing" * (verdict == "will_page")
            ids: dict[Prose, list[str]] = {}
            for silence in self._silences[1]:
                if silence.verdict == verdict:
                    ids.setdefault(self._say.matchers(silence, most=1)[:1], []).append(silence.id)
            for chunk in _chunks(list(ids)):
                listed = join(", ", (_times(subject, len(ids[subject])) for subject in chunk))
                silences = tuple(silence for subject in chunk for silence in ids[subject])
                yield Row(prose(f"Also ending, {words}{condition}: ", listed, "."), Line(silences=silences))

    @property
    def alerts(self) -> list[AlertRow]:
        return [self._alert(group) for group in self._changed[: self._room]]

    @property
    def lately(self) -> str | None:
        """The heading over the recurrences; None while there is no history to count."""
        memory = self.findings.memory
        if not memory.recent_shifts:
            return None
        first = memory.recorded_since and memory.recorded_since.astimezone(self.findings.window.zone).date()
        return f"Seen since {self._say.clock.day(first)}" if first else "Last 7 days"

    @property
    def more_alerts(self) -> Iterator[Row]:
        for state in STATES_BY_URGENCY:
            groups = [group for group in self._changed[self._room :] if group.state == state]
            names = [_times(name(group.name), len(group.alerts)) for group in groups]
            if state == "resolved" and names:
                yield Row(prose("Also resolved: ", listing(names, most=self._room), "."))
                continue
            for chunk in _chunks(names):
                yield Row(prose(f"Also {state}: ", join(", ", chunk), "."))

    @property
    def unchanged(self) -> Iterator[Row]:
        say = self._say
        groups = [group for group in self.findings.groups.values() if say.is_unchanged(group)]
        names = tuple(group.name for group in groups)
        if 0 < len(groups) <= min(self._room, 8):
            entries = (prose(_times(name(g.name), len(g.alerts)), f", {g.state} {say.since(g)}") for g in groups)
            yield Row(prose("Unchanged: ", join("; ", entries), "."), Line(alerts=names if len(names) == 1 else ()))
            return
        for chunk in _chunks([name(text) for text in names]):
            yield Row(prose("Unchanged, still firing: ", join(", ", chunk), "."))

    @property
    def timings(self) -> list[Row]:
        """Alerts that followed a deploy, unless a watch item says so. Not in the table: a phone has no room there."""
        say, rows = self._say, []
        for group in self._changed[: self._room]:
            if found := say.closest_deploy.get(group.name):
                timing = say.timing(found)
                if not any(group.name in i.why.line.alerts and plain(timing) in plain(i.why.text) for i in self.watch):
                    rows.append(Row(prose(name(group.name), " ", timing, "."), Line(alerts=(group.name,))))
        return rows

    @property
    def notes(self) -> list[Row]:
        """Earlier notes on this shift's alerts, unless the page already shows them."""
        memory = self.findings.memory
        printed = " ".join(plain(row.text) for item in self.watch for row in (item.what, item.why, item.action))
        fresh = {note.id for note in memory.comments}
        return [
            Row(prose(name(alert), ": ", self._say.note(note)), Line(alerts=(alert,)))
            for alert, note in memory.notes.items()
            if note.id not in fresh and plain(with_code_spans(one_line(note.text))) not in printed
        ][: self._room]

    @property
    def deploys(self) -> list[Prose]:
        deploys, suspects = self.findings.deploys, {found.deploy for found in self.findings.correlations}
        ranked = sorted(deploys, key=lambda deploy: deploy.id not in suspects and deploy.outcome == "deployed")
        kept = {deploy.id for deploy in ranked[: min(self._room, 15)]}
        return [self._say.deploy(d) for d in deploys if d.id in kept] + _more(len(deploys) - len(kept), "deploy")

    @property
    def budgets(self) -> list[BudgetRow]:
        ranked = sorted(self.findings.budgets, key=lambda budget: -(1 if budget.consumed is None else budget.consumed))
        return [self._budget(budget) for budget in ranked[: min(self._room, 8)]]

    @property
    def more_budgets(self) -> list[Prose]:
        return _more(len(self.findings.budgets) - len(self.budgets), "SLO")

    @cached_property
    def _changed(self) -> list[AlertGroup]:
        return [group for group in self.findings.groups.values() if not self._say.is_unchanged(group)]

    @cached_property
    def _silences(self) -> tuple[list[Forecast], list[Forecast]]:
        """Those that get a line of their own, and the rest; both soonest first."""
        silences = self.findings.silences
        worst = {s.id for s in sorted(silences, key=lambda s: list(_VERDICTS).index(s.verdict))[: self._room]}
        return [s for s in silences if s.id in worst], [s for s in silences if s.id not in worst]

    def _alert(self, group: AlertGroup) -> AlertRow:
        say = self._say
        state: Prose = prose(group.state)
        if len(group.leading) < len(group.alerts):
            state = prose(f"{len(group.leading):,} {group.state}")
        if group.state in ("inhibited", "muted") and group.lead.suppressed_by:
            state = prose(state, " by ", listing([name(cause) for cause in group.lead.suppressed_by], most=1))
        if group.state == "firing" and not group.paging_now:
            state = prose(state, ", not paging")
        unrecorded = "no history" * (not any(alert.has_history for alert in group.alerts))
        shifts = say.recurrence(group.name)
        return AlertRow(
            name=Row(_times(name(group.name), len(group.alerts)), Line(alerts=(group.name,))),
            state=Row(state),
            urgent=group.paging_now,
            activity=Row(join("; ", [say.activity(group), unrecorded])),
            lately=Row(prose(count(shifts, "shift") if shifts else "first time")),
        )

    def _silence(self, silence: Forecast) -> SilenceRow:
        say = self._say
        author = f" ({person(silence.created_by)})" if silence.created_by else ""
        ended = ", already over" * say.has_ended(silence)
        subject = prose(link(say.clock.at(silence.ends_at), silence.url), " ", say.matchers(silence), author, ended)
        line = Line(silences=(silence.id,), alerts=say.names_of(silence.deciding)[:3])
        urgent = silence.verdict == "will_page"
        reason = prose("if still firing") if urgent else prose(one_line(silence_reason(ENGLISH, silence), 200))
        return SilenceRow(Row(subject, line), _VERDICTS[silence.verdict], urgent, reason)

    def _blanket(self, blanket: BroadSilence) -> Row:
        say = self._say
        kind = " and ".join(word for word, applies in (("broad", blanket.broad), ("old", blanket.old)) if applies)
        dates = f"since {say.clock.at(blanket.starts_at)}, until {say.clock.at(blanket.ends_at)}"
        details = join(", ", [say.matchers(blanket), person(blanket.created_by), dates])
        text = prose(f"A very {kind} ", link("silence", blanket.url), " hides ", say.names(blanket.alerts))
        return Row(prose(text, ", which would page (", details, ")."), Line(alerts=say.names_of(blanket.alerts)[:3]))

    def _budget(self, budget: Budget) -> BudgetRow:
        remark = one_line(budget.remark, 200)
        known = budget.consumed is not None
        return BudgetRow(
            name=code(one_line(budget.name, 100)),
            target=f"{budget.objective:g}% over {budget.period_days:g} day{'s' * (budget.period_days != 1)}",
            used=self._say.budget_used(budget) if known else None,
            basis=(f"{budget.basis} ({remark})" if remark else budget.basis) if known else remark or "no data",
            outlook=self._say.budget_outlook(budget) if known or budget.remaining is not None else "",
        )


def _item(item: WatchItem) -> Item:
    def row(part: Literal["what", "why", "action"]) -> Row:
        origin: Literal["model", "code"] = "model" if part in item.by_model else "code"
        return Row(sentence(getattr(item, part)), Line(origin=origin, alerts=item.alerts[:5]))

    return Item(Row(item.title, Line(alerts=item.alerts[:5])), row("what"), row("why"), row("action"))


def _whole(text: str) -> Prose:
    return with_code_spans(one_line(text))


def _times(subject: Prose, number: int) -> Prose:
    return prose(subject, f" ×{number:,}" if number > 1 else None)


def _more(number: int, noun: str) -> list[Prose]:
    return [prose(f"and {count(number, f'more {noun}')}")] if number else []


def _chunks(entries: Sequence[Prose]) -> Iterator[list[Prose]]:
    chunk: list[Prose] = []
    length = 0
    for entry in entries:
        length += (size := len(plain(entry)) + 4)
        if chunk and length > _LONGEST_LINE:
            yield chunk
            chunk, length = [], size
        chunk.append(entry)
    if chunk:
        yield chunk
