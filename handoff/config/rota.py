"""`[[shifts]]`, `[rota]` and `[people]`."""

import re
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from handoff.config.connection import Credentials
from handoff.config.fields import Duration, Expanded, Section, Slug, Zone
from handoff.domain.shifts import Slot

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)


def _time_of_day(value: Any) -> Any:
    if isinstance(value, time):
        return value.replace(second=0, microsecond=0)
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?", value) if isinstance(value, str) else None
    if not match:
        raise ValueError(f'{value!r} is not a time of day such as "08:00"')
    return time(int(match[1]), int(match[2]))


def _weekday(value: Any) -> Any:
    names = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
    known = isinstance(value, str) and len(value) >= 3 and any(name.startswith(value.lower()) for name in names)
    return value[:3].lower() if known else value


class ShiftSettings(Section):
    """A shift runs until the next one starts."""

    name: Slug = "shift"
    start: Annotated[time, BeforeValidator(_time_of_day), WithJsonSchema({"type": "string", "examples": ["08:00"]})]
    days: tuple[Annotated[Weekday, BeforeValidator(_weekday)], ...] = Field(WEEKDAYS, min_length=1)
    """The days on which it starts."""
    timezone: Zone | None = None
    staffed: bool = True
    """An unstaffed shift gets no handoff."""
    engineers: tuple[str, ...] = ()
    """Their names on the forge. Without `rotate`, all of them are on call."""
    rotate: Duration | None = None
    """How long one engineer's turn lasts, in whole days."""
    since: date | None = None
    """The day on which the first engineer's turn began."""

    @model_validator(mode="after")
    def _rotation_is_whole(self) -> Self:
        if (self.rotate is None) != (self.since is None):
            raise ValueError("rotate and since go together")
        if self.rotate is not None and (not self.rotate.days or self.rotate % timedelta(days=1)):
            raise ValueError('rotate must be a whole number of days, such as "7d"')
        return self

    def slot(self, default_zone: str) -> Slot:
        return Slot(
            name=self.name,
            start=self.start,
            timezone=self.timezone or default_zone,
            days=frozenset(map(WEEKDAYS.index, self.days)),
            staffed=self.staffed,
            engineers=tuple(name.removeprefix("@") for name in self.engineers),
            rotate_days=self.rotate.days if self.rotate else None,
            rotate_since=self.since,
        )


class CalendarSettings(Credentials):
    ical: Expanded
    """An iCalendar feed of who is on call: an address, or a file."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.ical:
            raise ValueError("ical has no address: set the variable that it names")
        return self

    def secrets(self) -> Iterator[str]:
        yield from super().secrets()
        if self.ical and "://" in self.ical:
            yield self.ical


class Person(Section):
    names: tuple[str, ...] = ()
    """What the calendar calls this person."""
    slack: str | None = Field(None, pattern=r"^[A-Z0-9]+$")
    """Their Slack member id."""
