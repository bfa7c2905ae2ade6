"""Whether every id, name, time, version and link in a composition stands in the facts that it cites."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from handoff.domain.findings import Findings
from handoff.domain.handoff import Composition, WatchItem
from handoff.domain.matchers import Matcher
from handoff.domain.prose import Prose
from handoff.domain.text import one_line
from handoff.words import Clock

_TIME = re.compile(r"(?<![\w:.])[0-9]{1,2}:[0-9]{2}(?![\w:])")
# A version, or a word that is shaped like a name: v1.2.30, KubePodCrashLooping, node-7.
_TOKEN = re.compile(r"\w+(?:[.-]\w+)*")
_IDENTIFIER = re.compile(r"[0-9]\.[0-9]+\.[0-9]|[a-z][A-Z]|[A-Za-z]-?[0-9]|_")

Verdicts = Iterator[tuple[bool, str]]  # whether a check passed, and what to say if it did not


class _Ground:
    """All that some facts hold."""

    def __init__(self, facts: Iterable[Any], findings: Findings) -> None:
        self._clock = Clock(findings.window)
        self.texts: set[str] = set()
        self.times: set[str] = set()
        self._gather(list(facts))
        self.tokens = {token for text in self.texts for token in _TOKEN.findall(text)}
        self.times |= {time for text in self.texts for time in _TIME.findall(text)}
        self.texts |= {one_line(span) for text in self.texts for span in re.findall("`([^`]+)`", text)}

    def holds(self, text: str, among: set[str]) -> bool:
        if text.endswith("…"):  # shortened to fit
            return any(whole.startswith(text[:-1]) for whole in among)
        return text in among

    def _gather(self, value: Any) -> None:
        if isinstance(value, str):
            self.texts.add(one_line(value))
        elif isinstance(value, datetime):
            self.times.add(self._clock.time(value))
        elif isinstance(value, dict):
            self._gather([*value.values(), *(f"{key}={item}" for key, item in value.items() if isinstance(item, str))])
        elif isinstance(value, BaseModel):
            self._gather([getattr(value, name) for name in type(value).model_fields])
            self._gather(str(value) if isinstance(value, Matcher) else None)
        elif isinstance(value, list | tuple):
            for part in value:
                self._gather(part)


def check_grounding(composition: Composition, findings: Findings) -> Verdicts:
    kinds = (findings.alerts, findings.silences, findings.deploys, findings.incidents, findings.budgets)
    facts: dict[str, Any] = {fact.id: fact for kind in kinds for fact in kind}
    yield from _check_text("the headline", composition.headline, _Ground([findings], findings))
    for number, item in enumerate(composition.items, 1):
        unknown = [id for id in item.facts if id not in facts]
        yield (
            bool(item.facts) and not unknown,
            f"item {number} cites {', '.join(unknown[:3]) or 'nothing'}: no such fact",
        )
        ground = _Ground([*(facts.get(id) for id in item.facts), *_background(item, findings)], findings)
        for text in (item.title, item.what, item.why, item.action):
            yield from _check_text(f"item {number}", text, ground)


def _background(item: WatchItem, findings: Findings) -> Iterator[Any]:
    """Citing one instance of an alert brings its other instances, and what is known to do about it."""
    alerts = findings.alerts_by_id
    for name in {alerts[id].name for id in item.facts if id in alerts}:
        yield from (findings.groups[name], findings.actions.get(name))


def _check_text(where: str, text: Prose, ground: _Ground) -> Verdicts:
    for piece in text:
        shown = one_line(piece.text)
        if piece.kind == "code":
            yield ground.holds(shown, ground.texts) or shown == "(no name)", f"{where}: no fact holds the name {shown}"
            continue
        if "://" in piece.url:  # any other link is made by code, and leads into the repository
            yield one_line(piece.url) in ground.texts, f"{where}: no fact holds the link {piece.url}"
        shown = re.sub(r"\S*…", "", shown)
        for time in _TIME.findall(shown):
            yield time in ground.times, f"{where}: no fact holds the time {time}"
        for token in filter(_IDENTIFIER.search, _TOKEN.findall(shown)):
            yield token in ground.tokens or token in ("PagerDuty", "SLOs"), f"{where}: no fact holds {token}"
