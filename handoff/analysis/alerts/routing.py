"""Where Alertmanager sends an alert, and when a time interval holds it back (its dispatch/route.go)."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from handoff.domain.alertmanager import AlertmanagerState, LiveAlert, Period, Ranges, Route
from handoff.domain.base import Labels
from handoff.domain.matchers import all_match


class Destination(NamedTuple):
    """A route that an alert ends at."""

    receiver: str
    mute_intervals: tuple[str, ...] = ()
    active_intervals: tuple[str, ...] = ()


Destinations = tuple[Destination, ...]


def destinations(route: Route, labels: Labels, inherited: str = "") -> Destinations:
    """For a route that matches: the first child that matches takes over, and later ones too after `continue`."""
    receiver = route.receiver or inherited
    found: list[Destination] = []
    for child in route.routes:
        if all_match(child.matchers, labels):
            found += destinations(child, labels, receiver)
            if not child.continues:
                break
    return tuple(found) or (Destination(receiver, route.mute_intervals, route.active_intervals),)


class Router:
    """One Alertmanager's routing. It remembers answers: a storm has many alerts and few ways through the tree."""

    def __init__(self, state: AlertmanagerState) -> None:
        self._routing = state.routing
        paging = state.routing.paging_receivers if state.routing else state.paging_receivers
        self._paging = None if paging is None else frozenset(paging)
        self._consulted = sorted(set(_label_names(state.routing.route))) if state.routing else []
        self._routed: dict[tuple[str, ...], Destinations] = {}
        self._muted: dict[tuple[Destinations, datetime], tuple[str, ...] | None] = {}

    def route(self, labels: Labels, live: LiveAlert | None = None) -> Destinations:
        """Empty if unknown. For an alert that Alertmanager holds, its own word on the receivers is final."""
        routed: Destinations = ()
        if self._routing:
            key = tuple(labels.get(name, "") for name in self._consulted)
            if key not in self._routed:
                self._routed[key] = destinations(self._routing.route, labels)
            routed = self._routed[key]
        if not (live and live.receivers):
            return routed
        confirmed = tuple(destination for destination in routed if destination.receiver in live.receivers)
        known = {destination.receiver for destination in confirmed}
        return confirmed + tuple(Destination(receiver) for receiver in live.receivers if receiver not in known)

    def pages(self, routed: Destinations) -> bool | None:
        if self._paging is None or not routed:
            return None
        return any(destination.receiver in self._paging for destination in routed)

    def knows(self, interval: str) -> bool:
        return self._routing is not None and interval in self._routing.time_intervals

    def muted_by(self, routed: Destinations, instant: datetime) -> tuple[str, ...] | None:
        """The intervals that hold back every paging route (or, with none, every route). None if unknown."""
        if self._routing is None:
            return None
        if (routed, instant) not in self._muted:
            paging = [destination for destination in routed if self.pages((destination,))]
            held = [self._holding(destination, instant) for destination in paging or routed]
            names = tuple(sorted({name for intervals in held for name in intervals or ()}))
            self._muted[routed, instant] = () if () in held else None if None in held else names
        return self._muted[routed, instant]

    def _holding(self, destination: Destination, instant: datetime) -> tuple[str, ...] | None:
        muting = {name: self._contains(name, instant) for name in destination.mute_intervals}
        active = [self._contains(name, instant) for name in destination.active_intervals]
        if any(muting.values()):
            return tuple(name for name, holds in muting.items() if holds)
        if active and not any(active):
            return None if None in active else destination.active_intervals
        return None if None in muting.values() else ()

    def _contains(self, interval: str, instant: datetime) -> bool | None:
        if self._routing is None or not self.knows(interval):
            return None
        try:
            return any(contains(period, instant) for period in self._routing.time_intervals[interval])
        except (KeyError, ValueError, OSError):  # a zone that only the server knows, such as "Local"
            return None


def contains(period: Period, instant: datetime) -> bool:
    local = instant.astimezone(ZoneInfo(period.location))
    length = monthrange(local.year, local.month)[1]
    days = tuple((_day(first, length), _day(last, length)) for first, last in period.days_of_month)
    return (
        _within(period.minutes, local.hour * 60 + local.minute)
        and _within(period.weekdays, local.isoweekday() % 7)
        and _within(days, local.day)
        and _within(period.months, local.month)
        and _within(period.years, local.year)
    )


def _day(day: int, days_in_month: int) -> int:
    return days_in_month + day + 1 if day < 0 else day


def _within(ranges: Ranges, value: int) -> bool:
    return not ranges or any(first <= value <= last for first, last in ranges)


def _label_names(route: Route) -> Iterator[str]:
    yield from (matcher.name for matcher in route.matchers)
    for child in route.routes:
        yield from _label_names(child)
