"""How times, durations and numbers are spelled."""

from datetime import date, datetime, timedelta

from handoff.domain.shifts import Window

# Not strftime: its names follow the locale.
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Clock:
    """Times in the reader's zone, with as much of the date as they need beside `as_of`."""

    def __init__(self, window: Window) -> None:
        self._zone = window.zone
        self._today = window.as_of.astimezone(self._zone).date()
        self._first_day = window.since.astimezone(self._zone).date()
        self._last_day = window.next_shift.end.astimezone(self._zone).date()

    def time(self, instant: datetime) -> str:
        return f"{instant.astimezone(self._zone):%H:%M}"

    def _exact(self, instant: datetime) -> str:
        """With its zone, in the hour that comes twice when the clocks go back."""
        local = instant.astimezone(self._zone)
        repeated = local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()
        return self.time(instant) + f" {local:%Z}" * repeated

    def at(self, instant: datetime) -> str:
        """`19:12`, `Tue 02:00`, `Mon 9 Mar 02:00`, or `18 Feb` for what lies far away."""
        day = instant.astimezone(self._zone).date()
        distance = abs((day - self._today).days)
        if distance == 0:
            return self._exact(instant)
        if distance <= 3:
            return f"{_DAYS[day.weekday()]} {self._exact(instant)}"
        if distance <= 8 or self._first_day <= day <= self._last_day:
            return f"{_DAYS[day.weekday()]} {self.date(day)} {self._exact(instant)}"
        return self.date(day)

    def span(self, start: datetime, end: datetime) -> str:
        same_day = start.astimezone(self._zone).date() == end.astimezone(self._zone).date()
        if same_day and self._exact(start) == self._exact(end):
            return self.at(start)
        if same_day:
            return f"{self.at(start)}–{self._exact(end)}" if ":" in self.at(start) else self.at(start)
        # A bare time after the dash would be read as the same day.
        last_day = end.astimezone(self._zone).date()
        return f"{self.at(start)}–{_DAYS[last_day.weekday()] + ' ' if last_day == self._today else ''}{self.at(end)}"

    def date(self, day: date) -> str:
        return f"{day.day} {_MONTHS[day.month - 1]}" + (f" {day.year}" if day.year != self._today.year else "")

    def day_of(self, shift_id: str) -> str:
        return self.date(date.fromisoformat(shift_id[:10]))


def long_date(day: date) -> str:
    return f"{_DAYS[day.weekday()]} {day.day} {_MONTHS[day.month - 1]} {day.year}"


def duration(length: timedelta) -> str:
    seconds = round(length.total_seconds())
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return " ".join(f"{amount} {unit}" for amount, unit in ((hours, "h"), (minutes, "min")) if amount)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def percent(share: float) -> str:
    """Never rounds something to nothing, or to everything."""
    value = share * 100
    if 0 < value < 0.01:
        return "under 0.01%"
    if 99.5 <= value < 100:
        return f"{min(value, 99.9):.1f}%"
    return f"{value:,.0f}%" if abs(value) >= 10 else f"{round(value, 2 if value < 2 else 1):g}%"


def rate(burn_rate: float) -> str:
    return f"{burn_rate:,.0f}×" if burn_rate >= 10 else f"{round(burn_rate, 2 if burn_rate < 0.1 else 1):g}×"
