"""Times as scripts, spreadsheets and people write them. What could mean two instants is refused, not guessed."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from handoff.config.changes import DateOrder

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
# Hours from UTC. CST, IST and BST each name several zones, so they count only where they are the team's own.
_ZONES = {
    "UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
_EXAMPLE = "write it as 2026-03-02T19:03:00Z"
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)

_RFC_3339 = re.compile(r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")
_COMPACT = re.compile(r"(20\d\d)-?(\d\d)-?(\d\d)[T_ -]?(\d\d)[-.]?(\d\d)(?:[-.]?(\d\d))?(Z|[+-]\d{4})?")
_GIT_DATE = re.compile(r"(\d\d:\d\d:\d\d) (\d{4}) ([+-]\d{4})$")  # the year parts the time from its offset
_NUMBER = re.compile(r"@?(\d+|\d{1,3}(?:([,. '’])\d{3})(?:\2\d{3})+)(?:[.,](\d+))?")
_CLOCK = re.compile(
    r"(?ix)(?:(?<=\d)[T_:]|(?<![\d:+-])|(?<=\d{4})-)(?P<hour>\d{1,2})"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?![\d:])|(?=\s?[ap]\.?m\b))"
    r"(?:\s?(?P<half>[ap])\.?m\b\.?)?"
    r"(?:\s?(?:UTC|GMT)?\s?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?![\d/.-]))?"
    r"(?:\s?(?P<zone>\([^)]*\)|\[[^]]*\]|[A-Z]+(?:/[\w+-]+)+|(?-i:[A-Z]{2,5}\b(?!\s\d\d?\b))|(?:utc|gmt|z)\b))?"
)
_FILLER = re.compile(r"(?i)\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|of|uhr)\b|,")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/. 年] ?(\d\d?) ?[-/. 月] ?(\d\d?)[日.]?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")


class BadTime(ValueError):
    """The message goes on from the quoted value, and ends with the fix."""


class NoTimeOfDay(BadTime):
    def __init__(self, day: date) -> None:
        super().__init__(f"has no time of day: {_EXAMPLE}")
        self.day = day


def evident_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that a file's own dates prove, as 13/03/2026 does, if they all agree."""
    found = [(int(match[1]), int(match[3])) for text in texts if (match := _YEAR_LAST.search(text))]
    day_first, month_first = any(a > 12 >= b for a, b in found), any(b > 12 >= a for a, b in found)
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def parse_time(text: str, zone: ZoneInfo, order: DateOrder | None = None) -> datetime:
    """In UTC. A time that names no zone is in `zone`. Raises BadTime."""
    try:
        instant = datetime.fromisoformat(text) if _RFC_3339.fullmatch(text) else _spelled(text, zone, order)
        if not 1990 <= instant.year <= 2200:
            raise ValueError(text)
        return instant.astimezone(UTC)
    except BadTime:
        raise
    except (ValueError, OverflowError, OSError):
        raise BadTime(f"is not a date and time: {_EXAMPLE}") from None


def _spelled(text: str, zone: ZoneInfo, order: DateOrder | None) -> datetime:
    if len(text) > 100:
        raise ValueError(text)
    text = " ".join(text.replace("−", "-").replace("–", "-").split())
    text = _GIT_DATE.sub(r"\2 \1 \3", text)
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{}{}".format(*compact.groups("")[:5], compact[6] or "00", compact[7] or "")
    if re.fullmatch(r"(?i)\d[.,]\d{1,8}e\+?\d+", text):
        raise BadTime("has lost digits to a spreadsheet: format the column as text")
    if (number := _NUMBER.fullmatch(text)) and not re.fullmatch(r"20\d{6}", text):
        return _counted(int(re.sub(r"\D", "", number[1])), number[3], zone)
    clock = _CLOCK.search(text)
    if not clock:
        raise NoTimeOfDay(_day(text, order))
    local = datetime.combine(_day(f"{text[: clock.start()]} {text[clock.end() :]}", order), _time_of_day(clock))
    return _placed(local, clock, zone)


def _counted(whole: int, decimals: str | None, zone: ZoneInfo) -> datetime:
    """Seconds, or thousandths, millionths or billionths of them, since 1970; or a spreadsheet's days."""
    fraction = float(f"0.{decimals or 0}")
    if 32_000 < whole < 80_000:
        day = _SPREADSHEET_DAY_ZERO + timedelta(days=whole)
        if not decimals:
            raise NoTimeOfDay(day)
        return datetime.combine(day, time(), zone) + timedelta(seconds=round(fraction * 86400))
    scale = next((scale for scale in (1, 10**3, 10**6) if whole < 10**10 * scale), 10**9)
    return datetime.fromtimestamp((whole + fraction) / scale, UTC)


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"].lower() == "p" else 0)
    microseconds = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microseconds)


def _placed(local: datetime, clock: re.Match[str], team: ZoneInfo) -> datetime:
    name = (clock["zone"] or "").strip("()[]")
    zone: tzinfo
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        zone = timezone(-offset if clock["sign"] == "-" else offset)
    elif not name:
        zone = team  # as at a shift's boundary: a skipped time moves forward, a repeated one takes the first
    elif own := [at for fold in (0, 1) if (at := local.replace(tzinfo=team, fold=fold)).tzname() == name]:
        return own[0]
    elif name.upper() in _ZONES:
        zone = timezone(timedelta(hours=_ZONES[name.upper()]))
    else:
        try:
            zone = ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise BadTime("names a zone that is unknown or ambiguous: give an offset, such as +05:30") from None
    return local.replace(tzinfo=zone)


def _day(text: str, order: DateOrder | None) -> date:
    text = " ".join(_FILLER.sub(" ", text).split()).strip(" -@")
    if match := _YEAR_FIRST.fullmatch(text):
        return date(*map(int, filter(None, match.groups())))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), _year(match[4])
        if not (1 <= first <= 12 and 1 <= second <= 12) or first == second:
            order = order or ("dmy" if first > 12 else "mdy")
        elif order is None and match[2] != ".":  # nobody writes the month first with dots
            either = f"{first} {_MONTHS[second - 1].title()} or {second} {_MONTHS[first - 1].title()}"
            raise BadTime(f'could be {either}: set date_order = "dmy" or "mdy" in [[deploys]]')
        return date(year, first, second) if order == "mdy" else date(year, second, first)
    words = re.findall(r"[^\W\d]+", re.sub(r"(?i)(?<=\d)(?:st|nd|rd|th)\b", "", text))
    (word,), (first_number, last_number) = words, re.findall(r"\d+", text)
    (month,) = (n for n, name in enumerate(_MONTHS, start=1) if len(word) >= 3 and name.startswith(word.lower()))
    if len(first_number) == 4:
        return date(int(first_number), month, int(last_number))
    return date(_year(last_number), month, int(first_number))


def _year(digits: str) -> int:
    return int(digits) + (2000 if len(digits) == 2 else 0)
