"""A shift's id, and the only place that takes one apart."""

import re
from datetime import date
from typing import Any, Self

from pydantic_core import CoreSchema, core_schema

_DATED = re.compile(r"(?:19|2[0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}(?![0-9])")
_REGULAR = re.compile(r"[0-9-]{10}-[a-z0-9][a-z0-9_-]*")


class ShiftId(str):
    """The day on which a shift begins, in its own zone, and then a name: `2026-03-02-day`.

    A string, because it names a file and a branch. Ids sort by day; within a day, only the rota knows the order.
    """

    __slots__ = ()

    @classmethod
    def of(cls, day: date, name: str) -> Self:
        return cls(f"{day.isoformat()}-{name}")

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None unless it is written as handoff writes ids."""
        return cls.loose(text) if _REGULAR.fullmatch(text) else None

    @classmethod
    def loose(cls, text: str) -> Self | None:
        """Whatever begins with a date, for files that people named: `2026-03-02`, `2026-03-02 Night`."""
        try:
            return cls(text) if _DATED.match(text) and date.fromisoformat(text[:10]) else None
        except ValueError:
            return None

    @property
    def day(self) -> date:
        return date.fromisoformat(self[:10])

    @property
    def year(self) -> str:
        """As it stands in a path."""
        return self[:4]

    @property
    def name(self) -> str:
        """All that follows the day and one separator. The rota need not know it, and it may be empty."""
        return self[11:]

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        # Unchecked, so that a record with a damaged id still opens. `usable_head` keeps it out of memory.
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
