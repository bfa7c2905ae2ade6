"""Facts, put into words. The composers and the document share these, so one fact reads one way."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from handoff.domain.base import Span
from handoff.domain.changes import Deploy, Incident
from handoff.domain.findings import Action, Alert, AlertGroup, BroadSilence, Budget, Correlation, Findings, Forecast
from handoff.domain.memory import Remembered
from handoff.domain.prometheus import Episode
from handoff.domain.prose import Prose, code, join, link, listing, prose, quote, with_code_spans
from handoff.domain.text import one_line
from handoff.words import Clock
from handoff.words.english import count, duration, percent, rate, times

_PLACES = ("instance", "pod", "node", "host", "hostname", "deployment", "statefulset", "topic", "queue")
_LONGEST_NAME = 200
_LONGEST_VALUE = 80
_LONGEST_QUOTE = 300


def name(text: str) -> Prose:
    return code(one_line(text, _LONGEST_NAME) or "(no name)")


def said(text: str) -> Prose:
    """Outside text, as a quotation."""
    return quote(one_line(text, _LONGEST_QUOTE))


def person(text: str | None) -> str:
    return one_line(text or "", _LONGEST_VALUE)


def sentence(text: Prose) -> Prose:
    """Ends with a full stop, unless it ends with a quotation that has its own."""
    ending = "".join(piece.text if piece.kind == "words" else "x" for piece in text[-2:])
    return text if not text or ending.rstrip("”").endswith((".", "!", "?", "…")) else prose(text, ".")


def stretches(episodes: Iterable[Episode], until: datetime) -> list[Span]:
    """The times at which at least one of the episodes, given oldest first, was firing."""
    spans: list[Span] = []
    for episode in episodes:
        end = episode.end or max(until, episode.start)
        if not spans or episode.start > spans[-1].end:
            spans.append(Span(episode.start, end))
        elif end > spans[-1].end:
            spans[-1] = Span(spans[-1].start, end)
    return spans


class Phrases:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.window = findings.window
        self.clock = Clock(findings.window)

    # Alerts

    def since(self, group: AlertGroup) -> str:
        return f"since {self.clock.at(group.current.start)}" + ("" if group.current.start_known else " or earlier")

    def activity(self, group: AlertGroup) -> str:
        """`since 19:12`, `14:40–14:52` or `6 times, 24 min in all`."""
        spans = stretches(group.episodes, self.window.as_of)
        is_simple = len(spans) == 1 and len(group.episodes) == len(group.alerts)
        if is_simple and group.state != "resolved":
            return self.since(group) + ", after this shift" * (spans[0].start > self.window.shift.end)
        if is_simple:
            first = group.episodes[0]
            text = self.clock.span(*spans[0]) if first.start_known else f"until {self.clock.at(spans[0].end)}"
            if any(episode.end is None for episode in group.episodes):
                text = f"from {self.clock.at(first.start)} until after the shift"
        else:
            lengths = (min(end, self.window.as_of) - max(start, self.window.since) for start, end in spans)
            total = sum((length for length in lengths if length > timedelta()), timedelta())
            text = f"{self.how_often(group)}, {duration(total)} in all"
        if group.state != "resolved":
            return f"{self.since(group)}; {text}"
        return f"before this shift: {text}" if spans[-1].end <= self.window.shift.start else text

    def how_often(self, group: AlertGroup) -> str:
        return times(len(group.episodes)) if len(group.alerts) == 1 else count(len(group.episodes), "episode")

    def places(self, alerts: Sequence[Alert], *, most: int = 3) -> Prose:
        """What tells these instances from the others of their name: `web-1`, `web-2` and `web-4`."""
        if not alerts:
            return ()
        siblings = self.findings.groups[alerts[0].name].alerts
        keys = [key for key in dict.fromkeys((*_PLACES, *alerts[0].labels)) if key in alerts[0].labels]
        differing = (key for key in keys if any(other.labels.get(key) != alerts[0].labels[key] for other in siblings))
        key = next(differing, None) or next((key for key in keys if key in _PLACES), None)
        values = sorted({alert.labels[key] for alert in alerts if key in alert.labels})
        if key not in _PLACES:
            values = [f"{key}={value}" for value in values]
        return listing([code(one_line(value, _LONGEST_VALUE)) for value in values], most=most)

    def names(self, alert_ids: Iterable[str], *, most: int = 3) -> Prose:
        return listing([name(text) for text in self.names_of(alert_ids)], most=most)

    def names_of(self, alert_ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.findings.alerts_by_id[alert].name for alert in alert_ids))

    def recurrence(self, alert_name: str) -> int:
        known = self.findings.memory.recurrences.get(alert_name)
        return known.shifts if known else 0

    def is_unchanged(self, group: AlertGroup) -> bool:
        """Chronic enough to shrink to a line. A critical alert that is firing never is."""
        known = self.findings.memory.recurrences.get(group.name)
        urgent = group.state == "firing" and group.lead.critical
        return bool(known and known.unchanged) and not urgent and group.episodes[-1].start < self.window.since

    # Deploys and incidents

    @cached_property
    def deploys(self) -> dict[str, Deploy]:
        return {deploy.id: deploy for deploy in self.findings.deploys}

    @cached_property
    def closest_deploy(self) -> dict[str, Correlation]:
        """By alert name: the deploy that came last before it, and before what is firing now if any did."""
        alerts, closest = self.findings.alerts_by_id, dict[str, Correlation]()

        def rank(found: Correlation) -> tuple[bool, bool, int]:
            alert = alerts[found.alert]
            return not alert.firing, alert.firing and self._earlier_onset(found) is not None, found.minutes

        for found in sorted(self.findings.correlations, key=rank):
            closest.setdefault(alerts[found.alert].name, found)
        return closest

    def _earlier_onset(self, found: Correlation) -> datetime | None:
        """When the episode that followed the deploy began, unless that is the alert's latest."""
        deployed_at = self.deploys[found.deploy].deployed_at
        onsets = (e.pending_since or e.start for e in self.findings.alerts_by_id[found.alert].episodes[:-1])
        return next((onset for onset in onsets if onset >= deployed_at), None)

    def release(self, deploy: Deploy) -> Prose:
        version = one_line(deploy.version or "", _LONGEST_VALUE)
        return join(" ", [name(deploy.app), link(version, deploy.url) if version else None])

    def deploy(self, deploy: Deploy) -> Prose:
        previous = one_line(deploy.previous_version or "", _LONGEST_VALUE)
        outcome = {
            "deployed": previous and f"was {previous}",
            "rollback": f"a rollback from {previous}" if previous else "a rollback",
            "failed": "FAILED",
        }[deploy.outcome]
        author = f" ({person(deploy.author)})" if deploy.author else ""
        early = "before this shift" if deploy.deployed_at < self.window.shift.start else ""
        return join(", ", [prose(self.clock.at(deploy.deployed_at), " ", self.release(deploy), author), outcome, early])

    def timing(self, found: Correlation) -> Prose:
        deploy = self.deploys[found.deploy]
        gap = f"{found.minutes} min" if found.minutes else "under a minute"
        began = "went pending" if found.edge == "pending" else "began firing"
        outcome = {"deployed": "was deployed", "rollback": "was restored", "failed": "failed to deploy"}[deploy.outcome]
        details = ", ".join(filter(None, (self.clock.at(deploy.deployed_at), person(deploy.author))))
        # Beside "firing since 19:12", the morning's episode must not pass for this one.
        if self.findings.alerts_by_id[found.alert].firing and (onset := self._earlier_onset(found)):
            began = f"{began} in an earlier episode, at {self.clock.at(onset)},"
        return prose(f"{began} {gap} after ", self.release(deploy), f" {outcome} ({details})")

    def incident_title(self, incident: Incident) -> Prose:
        return quote(link(one_line(incident.title, _LONGEST_NAME) or "untitled", incident.url))

    def incident_state(self, incident: Incident) -> str:
        if incident.open:
            return f"open since {self.clock.at(incident.opened_at)}" if incident.opened_at else "open"
        if incident.opened_at and incident.closed_at:
            return f"closed, {self.clock.span(incident.opened_at, incident.closed_at)}"
        return "closed"

    # Silences

    def matchers(self, silence: Forecast | BroadSilence, *, most: int = 4) -> Prose:
        ordered = sorted(silence.matchers, key=lambda matcher: matcher.name != "alertname")
        shown = [code(one_line(str(matcher), _LONGEST_NAME + 20)) for matcher in ordered[:most]]
        return join(", ", [*shown, "…" * (len(ordered) > most)]) or prose("a silence with no matchers")

    def unsilenced(self, silence: Forecast) -> Prose:
        """`NodeDiskFull` on `node-7`: the alerts that earned the silence's verdict."""
        deciding = silence.deciding or silence.alerts
        alerts = [self.findings.alerts_by_id[alert] for alert in deciding]
        places = self.places(alerts, most=2) if len(self.names_of(deciding)) == 1 else ()
        return join(" on ", [self.names(deciding), places])

    def has_ended(self, silence: Forecast) -> bool:
        return silence.ends_at <= self.window.now

    # Budgets

    def budget_used(self, budget: Budget) -> str:
        return "unknown" if budget.consumed is None else percent(budget.consumed)

    def budget_outlook(self, budget: Budget) -> str:
        """`61% is left; the last hour burned at 14×.`"""
        if budget.remaining is None:
            left = "What is left is unknown"
        elif budget.remaining < 0:
            left = f"The budget is overspent by {percent(-budget.remaining)}"
        else:
            left = f"{percent(budget.remaining)} is left"
        if budget.burn_rate is None or budget.burn_rate < 1:
            return f"{left}."
        runs_out = budget.runs_out_at and budget.runs_out_at > self.window.as_of and self.clock.at(budget.runs_out_at)
        outlook = f", and at that rate it runs out {runs_out}" if runs_out else ""
        return f"{left}; the last hour burned at {rate(budget.burn_rate)}{outlook}."

    # What people wrote

    def handoff_link(self, text: str, shift_id: str, url: str | None = None) -> Prose:
        layout = self.findings.layout
        return link(text, url or layout.link(self.window.shift.id, layout.markdown(shift_id)))

    def credit(self, written: Remembered, *, before_date: str = "") -> Prose:
        """`dan, 24 Feb`, linked to where it was written."""
        day = self.handoff_link(self.clock.day_of(written.shift), written.shift, written.url)
        return join(", ", [person(written.author), prose(before_date, day), "unreviewed" * written.unreviewed])

    def note(self, written: Remembered) -> Prose:
        return prose(self.credit(written), ": ", quote(with_code_spans(one_line(written.text, 1000))))

    def action(self, action: Action) -> Prose:
        """What to do, and who says so."""
        text = quote(with_code_spans(one_line(action.text, 600))) if action.text else ()
        if action.note:
            return self.note(action.note)
        if action.origin == "runbook":
            url = self.findings.layout.link(self.window.shift.id, action.path) if action.path else action.url
            return join(": ", [prose("follow the ", link("runbook", url)), text])
        if action.origin == "config":
            return prose("the team's config says ", text)
        author = f" by {person(action.author)}" if action.author else ""
        return prose("no runbook known; the ", link("silence", action.url), f"{author} says ", said(action.text))
