"""Chooses the facts that go to the model, most urgent first, until the room is used."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from handoff.compose.model.facts import Catalogue, Fact, Kind, at_risk
from handoff.compose.model.privacy import Screen
from handoff.config.job import Job
from handoff.domain.findings import AlertGroup, Character, Findings, Forecast
from handoff.words import Clock

FACT_BYTES = 16_000
# A reply has to cover each of these. In a larger storm, code lists the rest itself.
MOST_REQUIRED = 12
_MOST: dict[Kind, int] = {
    "alert": 30,
    "silence": 15,
    "incident": 5,
    "budget": 6,
    "deploy": 12,
    "timing": 12,
    "guidance": 24,
}
_LETTERS: dict[Kind, str] = {
    "alert": "A",
    "silence": "S",
    "incident": "I",
    "budget": "B",
    "deploy": "D",
    "timing": "T",
    "guidance": "G",
}
_VALUE_LENGTH, _SAID_LENGTH = 200, 400
_CHARACTERS: dict[Character, tuple[Character, ...]] = {
    "quiet": ("quiet", "noisy", "incident"),
    "noisy": ("noisy", "incident"),
    "incident": ("incident",),
    "unknown": ("unknown",),
}


def sent_size(text: str) -> int:
    """The bytes that a string takes in a request."""
    return len(json.dumps(text, ensure_ascii=False).encode(errors="replace"))


class Briefing:
    """What one prompt tells the model, and so all that a reply may cite."""

    def __init__(self, findings: Findings, job: Job) -> None:
        self.findings = findings
        self.facts: dict[str, Fact] = {}
        self.characters = _CHARACTERS[findings.character]
        self._screen = Screen(findings, job)
        self._catalogue = Catalogue(findings)
        self._shown: dict[str, dict[str, Any]] = {}
        self._admitted: dict[tuple[Kind, int, frozenset[str]], Fact] = {}
        self._counts: Counter[Kind] = Counter()
        self._room = FACT_BYTES
        for fact in self._by_urgency():
            self._admit(fact)

    @property
    def required(self) -> list[Fact]:
        return [fact for fact in self.facts.values() if fact.required]

    @property
    def most_items(self) -> int:
        return max(6, len(self.required))

    def of_kind(self, kind: Kind) -> list[Fact]:
        return [fact for fact in self.facts.values() if fact.kind == kind]

    def text(self) -> str:
        """One JSON value, with one fact a line."""
        findings, clock = self.findings, Clock(self.findings.window)
        totals: dict[Kind, int] = {
            "alert": len(findings.groups),
            "silence": len(findings.silences),
            "incident": len(findings.incidents),
            "budget": len(findings.budgets),
            "deploy": len(findings.deploys),
        }
        shift = {
            "time_now": clock.at(findings.window.now),
            "next_shift_ends": clock.at(findings.window.next_shift.end),
            "character": findings.character,
            "must_cover": [fact.id for fact in self.required],
            "most_watch_items": self.most_items,
            "could_not_be_read": sorted({gap.topic for gap in findings.gaps}),
            "left_out_for_room": {kind: n - self._counts[kind] for kind, n in totals.items() if n > self._counts[kind]},
        }
        sections: dict[str, list[str]] = {"current": [], "guidance": [], "history": []}
        for fact in self.facts.values():
            section = "guidance" if fact.kind == "guidance" else "history" if fact.history else "current"
            sections[section].append(_dump({"id": fact.id, **self._links(fact), **self._shown[fact.id]}))
        lists = (f'"{name}":[\n' + ",\n".join(lines) + "\n]" for name, lines in sections.items() if lines)
        return "{" + ",\n".join([f'"shift":{_dump({k: v for k, v in shift.items() if v})}', *lists]) + "}"

    def _links(self, fact: Fact) -> dict[str, list[str]]:
        about = [alert.id for alert in self.of_kind("alert") if alert is not fact and alert.alerts & fact.alerts]
        return {"about": about[:5]} if about else {}

    def _by_urgency(self) -> Iterator[Fact]:
        findings, make = self.findings, self._catalogue
        groups = list(findings.groups.values())
        paging = [group for group in groups if group.paging_now]
        silences = {v: [s for s in findings.silences if s.verdict == v] for v in ("will_page", "may_page")}
        # Neither kind may crowd out the other.
        share = max(MOST_REQUIRED * 2 // 3, MOST_REQUIRED - len(silences["will_page"]))

        yield from map(make.alert, paging[:share])
        for silence in silences["will_page"][:MOST_REQUIRED]:
            yield from self._with_alerts(silence)
        yield from (make.incident(incident) for incident in findings.incidents if incident.open)
        for fact in self.of_kind("alert"):
            yield from self._background(fact.subject)
        yield from (make.budget(budget) for budget in findings.budgets if at_risk(budget))
        for silence in silences["may_page"][: _MOST["silence"]]:
            yield from self._with_alerts(silence)
        for group in islice((group for group in groups if not group.paging_now), _MOST["alert"]):
            yield make.alert(group)
            yield from self._background(group)
        yield from (make.budget(budget) for budget in findings.budgets if not at_risk(budget))
        yield from map(make.silence, [s for s in findings.silences if s.verdict == "will_not_page"][: _MOST["silence"]])
        yield from (make.incident(incident) for incident in findings.incidents if not incident.open)
        yield from map(make.deploy, findings.deploys[: _MOST["deploy"]])

    def _with_alerts(self, silence: Forecast) -> Iterator[Fact]:
        fact = self._catalogue.silence(silence)
        yield fact
        if fact.id:
            yield from (self._catalogue.alert(self.findings.groups[name]) for name in sorted(fact.alerts)[:3])

    def _background(self, group: AlertGroup) -> Iterator[Fact]:
        if not any(fact.subject is group for fact in self.of_kind("alert")):
            return
        make = self._catalogue
        yield from (make.guidance(group.name, action) for action in self.findings.actions.get(group.name, ()))
        for pair in islice(make.timings.get(group.name, {}).values(), 2):
            yield from (make.deploy(deploy) for deploy in self.findings.deploys if deploy.id == pair.deploy)
            yield make.timing(group.name, pair)

    def _admit(self, fact: Fact) -> None:
        key = (fact.kind, id(fact.subject), fact.alerts)
        crowded = fact.required and len(self.required) >= MOST_REQUIRED
        if key in self._admitted or crowded or self._counts[fact.kind] >= _MOST[fact.kind]:
            return
        shown: dict[str, Any] = {"kind": fact.kind, **fact.traits}
        if fact.said:
            shown["says"] = self._screen.text(fact.said, _SAID_LENGTH)
        shown["values"] = {
            name: self._screen.text("".join(piece.text for piece in value), _VALUE_LENGTH)
            for name, value in fact.values.items()
        }
        size = sent_size(_dump(shown)) + 70  # with its id and links
        if size <= self._room:
            self._room -= size
            self._counts[fact.kind] += 1
            fact.id = f"{_LETTERS[fact.kind]}{self._counts[fact.kind]}"
            self.facts[fact.id], self._shown[fact.id], self._admitted[key] = fact, shown, fact


def _dump(value: Any) -> str:
    # With no "<", outside text cannot close the tag that holds the facts.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
