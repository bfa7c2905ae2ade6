"""The findings as the model meets them: facts, each with the values that its placeholders may ask for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from handoff.compose.model.phrases import Phrases, stretches
from handoff.document.silence_reasons import silence_reason
from handoff.domain.changes import Deploy, Incident
from handoff.domain.findings import Action, Alert, AlertGroup, Budget, Correlation, Findings, Forecast
from handoff.domain.prose import Part, Prose, code, join, link, listing, prose, quote, with_code_spans
from handoff.words import ENGLISH, Clock, english

Kind = Literal["alert", "silence", "incident", "budget", "deploy", "timing", "guidance"]

_PLACE_LABELS = ("instance", "pod", "node", "host")
_MOST_LABELS = 6
_MOST_COMMANDS = 3


@dataclass(eq=False)
class Fact:
    kind: Kind
    subject: Any  # the AlertGroup, Forecast, Incident, Budget, Deploy, Correlation or Action
    ids: tuple[str, ...]  # as in `draft --json`
    values: dict[str, Prose]
    traits: dict[str, str | bool]  # code's own words; no placeholder can ask for them
    alerts: frozenset[str] = frozenset()  # the names of the alerts that it is about
    said: str = ""  # what a person wrote, which the model reads and code quotes
    history: bool = False
    required: bool = False  # no reply may leave it out
    id: str = field(default="", init=False)  # given when it enters a prompt


class Catalogue:
    """Makes facts on demand, because a storm has far more than a prompt can hold.

    Unlike the document's phrases, no value is shortened here: hidden text has to be recognised whole.
    """

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self._clock = Clock(findings.window)
        self._deploys = {deploy.id: deploy for deploy in findings.deploys}
        self.timings: dict[str, dict[str, Correlation]] = {}  # by alert name, then by deploy: the closest
        self._followers: dict[str, set[str]] = {}
        for pair in sorted(findings.correlations, key=lambda pair: pair.minutes):
            if pair.deploy in self._deploys and pair.alert in findings.alerts_by_id:
                name = findings.alerts_by_id[pair.alert].name
                self.timings.setdefault(name, {}).setdefault(pair.deploy, pair)
                self._followers.setdefault(pair.deploy, set()).add(name)

    def alert(self, group: AlertGroup) -> Fact:
        lead, firing, at = group.lead, group.lead.firing, self._clock.at
        ended = [episode.end for episode in group.episodes if episode.end]
        start = group.current.start
        since = at(start) if group.current.start_known else f"{at(start)} or earlier"
        window = self.findings.window
        spans = stretches(group.episodes, window.as_of)
        total = sum((max(span.end - max(span.start, window.since), timedelta()) for span in spans), timedelta())
        # Many instances that each fired once are no count of times.
        countable = len(group.alerts) == 1 or len(group.episodes) > len(group.alerts)
        often = Phrases(self.findings).how_often(group)
        memory = self.findings.memory
        seen = memory.recurrences.get(group.name)
        values = _values(
            name=code(group.name),
            summary=lead.summary and quote(lead.summary),
            severity=lead.severity,
            instances=_places(group.leading),
            instance_count=english.count(len(group.leading), "instance") if len(group.leading) > 1 else None,
            firing_since=since if firing else None,
            firing_for=english.duration(window.as_of - start)
            if firing and group.current.start_known and start <= window.as_of
            else None,
            first_fired_at=at(group.episodes[0].start) if ended and group.episodes[0].start_known else None,
            resolved_at=at(max(ended)) if ended and not firing else None,
            times_fired=(often if len(group.alerts) == 1 else f"in {often}") if ended and countable else None,
            time_firing_this_shift=english.duration(total) if ended else None,
            inhibited_by=listing([code(by) for by in lead.suppressed_by], most=3)
            if lead.state == "inhibited"
            else None,
            recent_shifts=f"{seen.shifts} of the last {english.count(memory.recent_shifts, 'shift')}" if seen else None,
        )
        for name, value in _shared_labels(group.leading)[:_MOST_LABELS]:
            values.setdefault(f"label_{name}", code(value))
        traits: dict[str, str | bool] = {
            "state": group.state,
            "critical": lead.critical,
            "pages": "unknown" if lead.pages is None else lead.pages,
        }
        if others := sorted({alert.state for alert in group.alerts} - {group.state}):
            traits["other_instances"] = ", ".join(others)
        if seen and seen.unchanged:
            traits["unchanged_since_last_handoff"] = True
        ids = tuple(alert.id for alert in group.leading)
        if any(set(ids).intersection(silence.alerts) for silence in self.findings.broad_silences):
            traits["hidden_by_a_broad_or_old_silence"] = True
        return Fact(
            "alert", group, ids, values, traits, frozenset([group.name]), history=not firing, required=group.paging_now
        )

    def silence(self, silence: Forecast) -> Fact:
        alerts = self.deciding(silence)
        names = list(dict.fromkeys(alert.name for alert in alerts))
        values = _values(
            ends_at=self._clock.at(silence.ends_at),
            author=silence.created_by,
            comment=silence.comment and quote(silence.comment),
            covers=listing([code(name) for name in names], most=3),
            instances=_places(alerts),
            matchers=None if alerts else listing([code(str(matcher)) for matcher in silence.matchers], most=3),
            reason=silence_reason(ENGLISH, silence) if silence.verdict != "will_page" else None,
        )
        traits: dict[str, str | bool] = {"when_it_ends": silence.verdict}
        if silence.ends_at <= self.findings.window.now:
            traits["has_ended"] = True
        required = silence.verdict == "will_page"
        return Fact("silence", silence, (silence.id,), values, traits, frozenset(names), required=required)

    def deciding(self, silence: Forecast) -> list[Alert]:
        known = self.findings.alerts_by_id
        return [known[id] for id in silence.deciding or silence.alerts if id in known]

    def incident(self, incident: Incident) -> Fact:
        values = _values(
            title=quote(link(incident.title, incident.url)),
            opened_at=self._clock.at(incident.opened_at) if incident.opened_at else None,
            closed_at=self._clock.at(incident.closed_at) if incident.closed_at else None,
        )
        return Fact("incident", incident, (incident.id,), values, {"open": incident.open}, history=not incident.open)

    def budget(self, budget: Budget) -> Fact:
        about = "about " if budget.basis == "estimated" else ""
        left = budget.remaining
        values = _values(
            name=code(budget.name),
            used_this_shift=None if budget.consumed is None else about + english.percent(budget.consumed),
            remaining=None if left is None or left < 0 else english.percent(left),
            burn_rate=None if budget.burn_rate is None else english.rate(budget.burn_rate),
            runs_out_at=self._clock.at(budget.runs_out_at) if budget.runs_out_at else None,
        )
        traits: dict[str, str | bool] = {"basis": budget.basis, "at_risk": at_risk(budget)}
        if left is not None and left <= 0:
            traits["exhausted"] = True
        alerts = (name for name, group in self.findings.groups.items() if budget.name in group.lead.labels.values())
        return Fact("budget", budget, (budget.id,), values, traits, frozenset(alerts))

    def deploy(self, deploy: Deploy) -> Fact:
        values = _values(
            name=code(deploy.app),
            version=deploy.version,
            previous_version=deploy.previous_version,
            deployed_at=self._clock.at(deploy.deployed_at),
            author=deploy.author,
        )
        alerts = frozenset(self._followers.get(deploy.id, ()))
        return Fact("deploy", deploy, (deploy.id,), values, {"outcome": deploy.outcome}, alerts, history=True)

    def timing(self, name: str, pair: Correlation) -> Fact:
        deploy = self._deploys[pair.deploy]
        gap = english.duration(timedelta(minutes=pair.minutes)) if pair.minutes else "under a minute"
        done = {"deployed": "was deployed", "rollback": "was restored", "failed": "failed to deploy"}[deploy.outcome]
        values = _values(after_deploy=join(" ", [f"{gap} after", code(deploy.app), deploy.version, done]))
        traits: dict[str, str | bool] = {"the_alert": "went pending" if pair.edge == "pending" else "began firing"}
        return Fact("timing", pair, (pair.deploy,), values, traits, frozenset([name]), history=True)

    def guidance(self, name: str, action: Action) -> Fact:
        # Anyone can write a silence's comment, so a command in one is never offered as a step.
        spans = () if action.origin == "silence" else with_code_spans(action.text)
        commands = [piece for piece in spans if piece.kind == "code"][:_MOST_COMMANDS]
        values = _values(author=action.author, **{f"code{n}": (piece,) for n, piece in enumerate(commands, 1)})
        traits: dict[str, str | bool] = {"from": action.origin}
        if action.note:
            values["written_on"] = prose(self._clock.day_of(action.note.shift))
        if not action.text:
            traits["only_a_link"] = True
        return Fact("guidance", action, (), values, traits, frozenset([name]), said=action.text)


def at_risk(budget: Budget) -> bool:
    """Burning faster than the objective allows, nearly gone, or hit hard in this shift."""
    low = budget.remaining is not None and budget.remaining < 0.25
    return low or (budget.burn_rate or 0) > 1 or (budget.consumed or 0) >= 0.02


def _values(**parts: Part) -> dict[str, Prose]:
    return {name: prose(part) for name, part in parts.items() if part}


def _places(alerts: Sequence[Alert]) -> Prose:
    label = next((name for name in _PLACE_LABELS if alerts and all(name in a.labels for a in alerts)), None)
    places = sorted({alert.labels[label] for alert in alerts}) if label else []
    return listing([code(place) for place in places], most=3)


def _shared_labels(alerts: Sequence[Alert]) -> list[tuple[str, str]]:
    def shared() -> Iterator[tuple[str, str]]:
        for name, value in alerts[0].labels.items():
            usable = name not in ("alertname", "severity", *_PLACE_LABELS) and re.fullmatch(r"[a-z_]{1,24}", name)
            if usable and value and all(alert.labels.get(name) == value for alert in alerts):
                yield name, value

    return sorted(shared(), key=lambda label: (label[0] not in ("service", "app", "job", "namespace"), label[0]))
