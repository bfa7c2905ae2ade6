"""Finds an alert's own section in a file that is about several alerts."""

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from handoff.domain.changes import runbook_key
from handoff.sources.runbooks.markdown import parse, section, words
from handoff.sources.runbooks.steps import DOING, Step, first_step

_ALERT_NAME = re.compile(r"(?=\w*(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[^\W_]_[^\W_]))[A-Za-z]\w+")
_PREFIX = re.compile(r"(?i)^(?:[0-9]+[.)] )?(?:alert(?: name)?: *)?")
_OWN_ID = re.compile(r" *\{#([\w-]+)\}$")
_PART_OF_A_RUNBOOK = re.compile(r"(?i)(?:meaning|impact|symptoms?|(?:possible )?causes?)$")
_ABOUT_OTHERS = re.compile(r"(?i)\b(?:related|see also)\b")


class Heading(NamedTuple):
    position: int
    level: str
    text: str
    anchor: str
    own_id: str  # as in "## Backlog {#queue}"
    in_passing: bool  # it stands under "Related alerts"

    @property
    def names(self) -> list[str]:
        """ "`DiskFull` / `DiskFilling` (critical)" names two alerts."""
        text = re.sub(r" \([^()]*\)$", "", _PREFIX.sub("", self.text.replace("`", "")))
        names = re.split(r" ?[,/] ?| and | or ", text)
        return names if all(map(_ALERT_NAME.fullmatch, names)) else [text]

    @property
    def is_alert_name(self) -> bool:
        return bool(_ALERT_NAME.fullmatch(self.names[0]))


class Document:
    def __init__(self, markdown: str) -> None:
        self._blocks = parse(markdown)

    @cached_property
    def headings(self) -> list[Heading]:
        found: list[Heading] = []
        above: list[Heading] = []
        seen: Counter[str] = Counter()
        for position, block in enumerate(self._blocks):
            if block.type == "heading":
                text = words(block)
                # As GitHub and Gitea make it. A heading that repeats another is numbered.
                slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
                anchor = f"{slug}-{seen[slug]}" if seen[slug] else slug
                seen[slug] += 1
                above = [heading for heading in above if heading.level < block.tag]
                in_passing = any(_ABOUT_OTHERS.search(heading.text) for heading in above)
                own_id = match[1] if (match := _OWN_ID.search(text)) else ""
                found.append(Heading(position, block.tag, _OWN_ID.sub("", text), anchor, own_id, in_passing))
                above.append(found[-1])
        return found

    @cached_property
    def alerts(self) -> list[Heading]:
        """The headings that may be an alert's. One in plain words counts only above the parts of a runbook."""
        parts = (h for h in self.headings if h.position and not h.is_alert_name and _is_part(h.text))
        highest = min((heading.level for heading in parts), default="h7")
        named = {heading.level for heading in self.headings if heading.is_alert_name and heading.position}
        return [
            heading
            for heading in self.headings
            if not heading.in_passing and (heading.is_alert_name or heading.level < highest or heading.level in named)
        ]

    @cached_property
    def is_collection(self) -> bool:
        """Several alerts have a heading, and no part of a runbook stands above or beside them."""
        named = [heading for heading in self.alerts if heading.is_alert_name]
        levels = Counter(heading.level for heading in named)
        parts = [h.level for h in self.headings if h.position and not h.is_alert_name and _is_part(h.text)]
        return any(count > 1 and (count > 4 or all(part > level for part in parts)) for level, count in levels.items())

    def of_alert(self, name: str) -> Heading | None:
        key = runbook_key(name)
        return next((heading for heading in self.alerts if key in map(runbook_key, heading.names)), None)

    def at(self, anchor: str) -> Heading | None:
        """Site generators spell anchors in their own ways, so failing an exact match only letters and digits count."""
        exact = (heading for heading in self.headings if anchor in (heading.anchor, heading.own_id))
        alike = (heading for heading in self.headings if runbook_key(heading.text) == runbook_key(anchor))
        return next(exact, None) or next(alike, None)

    def step(self, heading: Heading | None = None) -> Step:
        if heading is None or self.is_title(heading):
            return Step() if self.is_collection else first_step(self._blocks)
        return first_step(section(self._blocks, heading.position))

    def is_title(self, heading: Heading) -> bool:
        return heading.position == 0 and all(other.level > heading.level for other in self.headings[1:])


def _is_part(text: str) -> bool:
    return bool(_PART_OF_A_RUNBOOK.match(text) or (len(text.split()) <= 3 and DOING.match(text)))
