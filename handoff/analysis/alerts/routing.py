"""Where Alertmanager sends an alert, and when a time interval holds it back (its dispatch/route.go)."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from handoff.domain.alertmanager import AlertmanagerState, LiveAlert, Period, Ranges, Route
from handoff.domain.base import Labels
from handoff.domain.matchers import all_match


class Delivery(NamedTuple):
    """A route that an alert ends at."""

    receiver: str
    mute_intervals: tuple[str, ...] = ()
    active_intervals: tuple[str, ...] = ()


Deliveries = tuple[Delivery, ...]


def deliveries(route: Route, labels: Labels, inherited: str = "") -> Deliveries:
    """For a route that matches: the first child that matches takes over, and later ones too after `continue`."""
    receiver = route.receiver or inherited
    found: list[Delivery] = []
    for child in route.routes:
        if all_match(child.matchers, labels):
            found += deliveries(child, labels, receiver)
            if not child.continues:
                break
    return tuple(found) or (Delivery(receiver, route.mute_intervals, route.active_intervals),)


class Router:
    """One Alertmanager's routing. It remembers answers: a storm has many alerts and few ways through the tree."""

    def __init__(self, state: AlertmanagerState) -> None:
        self._routing = state.routing
        paging = state.routing.paging_receivers if state.routing else state.paging_receivers
        self._paging = None if paging is None else frozenset(paging)
        self._consulted = sorted(set(_label_names(state.routing.route))) if state.routing else []
        self._routed: dict[tuple[str, ...], Deliveries] = {}
        self._muted: dict[tuple[Deliveries, datetime], tuple[str, ...] | None] = {}

    def route(self, labels: Labels, live: LiveAlert | None = None) -> Deliveries:
        """Empty if unknown. For an alert that Alertmanager holds, its own word on the receivers is final."""
        routed: Deliveries = ()
        if self._routing:
            key = tuple(labels.get(name, "") for name in self._consulted)
            if key not in self._routed:
                self._routed[key] = deliveries(self._routing.route, labels)
            routed = self._routed[key]
        if not (live and live.receivers):
            return routed
        confirmed = tuple(delivery for delivery in routed if delivery.receiver in live.receivers)
        known = {delivery.receiver for delivery in confirmed}
        return confirmed + tuple(Delivery(receiver) for receiver in live.receivers if receiver not in known)

    def pages(self, routed: Deliveries) -> bool | None:
        if self._paging is None or not routed:
            return None
        return any(delivery.receiver in self._paging for delivery in routed)

    def knows(self, interval: str) -> bool:
        return self._routing is not None and interval in self._routing.time_intervals

    def muted_by(self, routed: Deliveries, instant: datetime) -> tuple[str, ...] | None:
        """The intervals that hold back every paging route (or, with none, every route). None if unknown."""
        if self._routing is None:
            return None
        if (routed, instant) not in self._muted:
            paging = [delivery for delivery in routed if self.pages((delivery,))]
            held = [self._holding(delivery, instant) for delivery in paging or routed]
            names = tuple(sorted({name for intervals in held for name in intervals or ()}))
            self._muted[routed, instant] = () if () in held else None if None in held else names
        return self._muted[routed, instant]

    def _holding(self, delivery: Delivery, instant: datetime) -> tuple[str, ...] | None:
        muting = {name: self._contains(name, instant) for name in delivery.mute_intervals}
        active = [self._contains(name, instant) for name in delivery.active_intervals]
        if any(muting.values()):
            return tuple(name for name, holds in muting.items() if holds)
        if active and not any(active):
            return None if None in active else delivery.active_intervals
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
