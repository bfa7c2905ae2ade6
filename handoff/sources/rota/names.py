"""Who a calendar event is about. A login comes from the config or from nowhere."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from handoff.config import Config
from handoff.domain.text import one_line

# In these, the rest of the summary is the schedule's name, which must not be taken for a person.
_VENDORS = (
    re.compile(r"On Call - (?P<who>.+?)(?: - .*)?"),  # PagerDuty
    re.compile(r"(?P<who>.+?)(?: \(\w+\))? is on call for .*"),  # Opsgenie
)
_LEVEL = re.compile(r"\[L([0-9]{1,3})\]")  # Grafana: the highest layer is the one on call
_OVERRIDE = re.compile(r"(?i)\boverride\b")
_ROLE = re.compile(r"(?i)(?<![\w@.-])(?:(?:is )?on[- ]?call|primary|secondary|override|shift|duty)(?![\w@.-])")
_COVERED = re.compile(r"(?i)\b(?:(?:covering|covers|cover|standing in) for|covering|covers|for|instead of) .*")
_SEPARATOR = re.compile(r" [-–—] | and |[:,;/|&+()\[\]<>]")


class Naming(NamedTuple):
    logins: tuple[str, ...]
    called: str  # what the calendar says, for a message
    is_turn: bool  # it is plainly a turn on call, even if nobody in it is known
    rank: tuple[bool, int]  # of two at the same time, the higher one holds


class Directory:
    def __init__(self, config: Config) -> None:
        logins = [*(login for slot in config.schedule.slots for login in slot.engineers), *config.people]
        self._logins = {_key(login): {login} for login in logins}
        claimed: dict[str, set[str]] = {}
        for login, person in config.people.items():
            for name in person.names:
                claimed.setdefault(_key(name), set()).add(login)
        self._logins |= claimed

    def name(self, summary: str, attendees: Sequence[str]) -> Naming:
        """The summary counts before the attendees, because a whole team is often invited to one person's turn."""
        summary = one_line(summary)
        vendor = next((match for pattern in _VENDORS if (match := pattern.fullmatch(summary[:500]))), None)
        level = _LEVEL.search(summary)
        if vendor:
            logins = self.known([vendor["who"]])
        else:
            words = _LEVEL.sub("", summary)
            parts = _SEPARATOR.split(_ROLE.sub("|", words))
            logins = self.known([words]) or self.known(_COVERED.sub("", part) for part in parts)
        return Naming(
            logins=logins or self.known(attendees),
            called=vendor["who"] if vendor else summary or next(iter(attendees), ""),
            is_turn=bool(vendor or level or _ROLE.search(summary)),
            rank=(not vendor and bool(_OVERRIDE.search(summary)), int(level[1]) if level else 0),
        )

    def known(self, names: Iterable[str]) -> tuple[str, ...]:
        """A name that two people claim is nobody's."""
        found = (self._logins.get(_key(name), set()) for name in names)
        return tuple(dict.fromkeys(login for logins in found if len(logins) == 1 for login in logins))


def _key(name: str) -> str:
    return one_line(unicodedata.normalize("NFKC", name)).casefold().removeprefix("mailto:").removeprefix("@")
