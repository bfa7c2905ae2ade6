"""Who is on call, from an iCalendar feed. The shifts themselves come from the config. See docs/rota.md."""

import re
import warnings
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from handoff.config.job import Job
from handoff.config.rota import CalendarSettings
from handoff.domain.base import Span
from handoff.domain.errors import SourceError
from handoff.domain.evidence import Collected
from handoff.domain.message import Message
from handoff.domain.shifts import Window
from handoff.domain.text import visible
from handoff.sources.rota.names import Directory, Naming
from handoff.system.http import Http
from handoff.system.textfile import decode, read_bytes
from handoff.words import messages

MAX_CALENDAR_BYTES = 8 * 2**20
# Wider than any zone's offset, so that floating times and whole days are found before they are placed.
_MARGIN = timedelta(days=2)
_TIMING = frozenset({"DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID"})


class _Turn(NamedTuple):
    span: Span
    who: Naming


def read(settings: CalendarSettings, window: Window, job: Job) -> Collected:
    calendars = _parse(_unfolded(_load(settings, job)))
    moments = {
        window.shift.id: ("end", window.shift.end - timedelta(seconds=1)),
        window.next_shift.id: ("start", window.next_shift.start),
    }
    around = Span(window.shift.end - _MARGIN, window.next_shift.start + _MARGIN)
    turns, broken = _turns(calendars, around, Directory(job.config), ZoneInfo(job.config.timezone))
    errors = [("BadEvent", _unreadable(broken))] if broken else []
    engineers = {}
    for shift, (edge, moment) in moments.items():
        holding = _holding([turn for turn in turns if turn.span.start <= moment < turn.span.end])
        if logins := tuple(sorted({login for turn in holding for login in turn.who.logins})):
            engineers[shift] = logins
        errors += [
            ("UnknownPerson", Message.of("trouble.unknown_person", name=turn.who.called))
            for turn in holding
            if not turn.who.logins
        ][:3]
        if not holding:
            errors.append(("NoData", Message.of(f"trouble.nobody_at.{edge}", shift=shift)))
    gaps = (messages.gap("rota calendar", "rota", kind, message) for kind, message in errors)
    return Collected(engineers=engineers, gaps=tuple(dict.fromkeys(gaps)))


def _load(settings: CalendarSettings, job: Job) -> bytes:
    address = re.sub(r"(?i)^webcals?://", "https://", settings.ical or "")
    if "://" not in address:
        return read_bytes(job.config.directory / address, limit=MAX_CALENDAR_BYTES)
    if not address.lower().startswith(("https://", "http://")):
        raise SourceError("NotConfigured", "ical must be a file, or begin with https://, http:// or webcal://")
    with Http(settings.at(address)) as http:
        reply = http.request("GET")
    if not 200 <= reply.status < 300:  # its body is not quoted: it may repeat the path, which is the feed's secret
        raise SourceError(
            f"HTTP {reply.status}", f"{http.origin} refused the request", remedy="Check ical and the credentials."
        )
    return reply.body


def _unfolded(data: bytes) -> str:
    if len(data) > MAX_CALENDAR_BYTES:
        raise SourceError("TooLarge", f"the calendar is over {MAX_CALENDAR_BYTES // 2**20} MB")
    # Lines may be folded in the middle of a UTF-8 letter (RFC 5545, 3.1), which must be mended before decoding.
    text = decode(re.sub(rb"(?<=[\x80-\xff])\r?\n[ \t](?=[\x80-\xbf])", b"", data))
    return re.sub(r"\n[ \t]", "", visible(text))


def _parse(text: str) -> list[Any]:
    begin = re.search(r"(?im)^[ \t]*BEGIN:VCALENDAR", text)
    if not begin:
        what = "a web page, perhaps a login page" if text.lstrip().startswith("<") else "not iCalendar"
        raise SourceError("BadCalendar", f"the calendar is {what}", remedy="Check ical: it must give an .ics file.")
    ends = list(re.finditer(r"(?i)END:VCALENDAR", text))
    if not ends:  # what is missing may be the override that matters
        raise SourceError("BadCalendar", "the calendar is cut off before END:VCALENDAR")
    lines = map(str.strip, text[begin.start() : ends[-1].end()].split("\n"))
    try:
        with warnings.catch_warnings(action="ignore"):  # about zone names that it had to guess at
            return list(icalendar.Calendar.from_ical("\r\n".join(filter(None, lines)).encode(), multiple=True))
    except ValueError as error:
        raise SourceError("BadCalendar", f"the calendar is not valid iCalendar (ValueError: {error})") from error


def _turns(calendars: list[Any], around: Span, directory: Directory, zone: ZoneInfo) -> tuple[list[_Turn], list[str]]:
    """The turns near the handoff, and the summaries of events that could not be read."""
    turns, broken = [], []
    for calendar in calendars:
        series: dict[object, list[Any]] = {}
        for event in calendar.walk("VEVENT"):
            series.setdefault(str(event.get("UID", "")) or id(event), []).append(event)
        for events in series.values():
            try:
                for event in _occurrences(events, calendar, around):
                    span = Span(_instant(event.start, zone), _instant(event.end, zone))
                    cancelled = str(event.get("STATUS", "")).upper() == "CANCELLED"
                    if span.start < around.end and span.end > around.start and not cancelled:
                        turns.append(_Turn(span, directory.name(str(event.get("SUMMARY", "")), _attendees(event))))
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError):  # the libraries raise all of these
                broken.append(str(events[0].get("SUMMARY", "an event")))
    return turns, broken


def _occurrences(events: list[Any], calendar: Any, around: Span) -> Iterator[Any]:
    """One series at a time, so that a broken one costs no other."""
    for event in events:
        unplaced = event["DTSTART"].params.get("TZID") and getattr(event.start, "tzinfo", UTC) is None
        if unplaced or any(name in _TIMING for name, _ in event.errors):
            raise ValueError("a time or a zone is not valid")
    if not any(name in event for event in events for name in ("RRULE", "RDATE", "RECURRENCE-ID")):
        yield from events
        return
    alone = icalendar.Calendar()
    if "X-WR-TIMEZONE" in calendar:  # Google's: events that are written in UTC repeat in this zone
        alone["X-WR-TIMEZONE"] = calendar["X-WR-TIMEZONE"]
    alone.subcomponents = events
    yield from recurring_ical_events.of(alone).between(*around)


def _instant(value: date, zone: ZoneInfo) -> datetime:
    """Whole days and times without a zone are the team's."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def _attendees(event: Any) -> list[str]:
    found = event.get("ATTENDEE", [])
    coming = (a for a in (found if isinstance(found, list) else [found]) if a.params.get("PARTSTAT") != "DECLINED")
    return [str(name) for attendee in coming for name in (attendee, attendee.params.get("CN")) if name]


def _holding(turns: list[_Turn]) -> list[_Turn]:
    """Of the events at one moment, those that say who is on call: overrides and higher layers replace the rest."""
    turns = [turn for turn in turns if turn.who.logins or turn.who.is_turn] or turns
    top = max((turn.who.rank for turn in turns), default=None)
    turns = [turn for turn in turns if turn.who.rank == top]
    spans = {turn.span for turn in turns}
    # A turn that lies inside a longer one stands in for it.
    outer = {a for a in spans for b in spans if a != b and a.start <= b.start and b.end <= a.end}
    return [turn for turn in turns if turn.span not in outer]


def _unreadable(broken: list[str]) -> Message:
    return Message.of(
        "trouble.bad_events" if broken[1:] else "trouble.bad_event", name=broken[0], count=len(broken) - 1
    )
