"""Alerts that begin at the same hour on most days."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta, tzinfo
from statistics import median_low
from typing import NamedTuple

from handoff.domain.shifts import Window

DAYS = 7
LEAST_DAYS = 3
_NEAR = timedelta(minutes=30)


class Pattern(NamedTuple):
    at: datetime
    days: int


def next_time(starts: Collection[datetime], window: Window) -> Pattern | None:
    """The first hour, up to the next shift's end, at which it began on three of the last seven days.

    Hours are read on the team's clock and in UTC, since a cron job may follow either when the clocks change.
    """
    found = (pattern for zone in (UTC, window.zone) if (pattern := _on_clock(starts, window, zone)))
    return max(found, key=lambda pattern: pattern.days, default=None)


def _on_clock(starts: Collection[datetime], window: Window, zone: tzinfo) -> Pattern | None:
    again = []  # when that time of day next comes, and how many days after the start
    for start in starts:
        for days in range(1, DAYS + 2):
            if (time := (start.astimezone(zone) + timedelta(days=days)).astimezone(UTC)) > window.now - _NEAR:
                again += [(time, days)] if days <= DAYS else []
                break
    patterns = []
    for first, _ in sorted(again):
        near = [(time, days) for time, days in again if first <= time <= first + 2 * _NEAR]
        pattern = Pattern(median_low(time for time, _ in near), len({days for _, days in near}))
        # What flaps all day long has no hour.
        if pattern.days >= LEAST_DAYS and len(near) * 5 >= len(again):
            patterns.append(pattern)
    coming = [pattern for pattern in patterns if window.now < pattern.at <= window.next_shift.end]
    first_hour = [pattern for pattern in coming if pattern.at <= coming[0].at + 2 * _NEAR]
    return max(first_hour, key=lambda pattern: pattern.days, default=None)
