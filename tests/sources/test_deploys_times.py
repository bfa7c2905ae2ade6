from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from handoff.sources.deploys.times import BadTime, evident_order, parse_time

BERLIN = ZoneInfo("Europe/Berlin")
MOMENT = datetime(2026, 3, 2, 18, 3, tzinfo=UTC)

SPELLINGS = """\
2026-03-02T18:03:00Z
2026-03-02t18:03:00z
2026-03-02T18:03:00.000000000Z
2026-03-02T18:03Z
2026-03-02T19:03:00+01:00
2026-03-02T19:03:00+01
2026-03-02T13:03:00-0500
2026-03-02 23:33:00 +05:30
2026-03-02T19:03:00+01:00[Europe/Berlin]
2026-03-02 19:03:00 +0100 CET
2026-03-02 19:03:00,000
2026-03-02 19:03
2026-03-02_19:03:00
2026-03-02_19-03-00
2026-03-02 18:03 UTC
2026-03-02 20:03 UTC+2
2026-03-02 10:03 PST
2026-03-03 03:03 Asia/Tokyo
2026/3/2 19:03
2026年3月2日 19:03
20260302T180300Z
20260302190300
02.03.2026 19:03
2.3.26, 19:03 Uhr
2 March 2026 at 19:03
02-Mar-26 19:03
02-MAR-2026 7:03 PM
02/Mar/2026:19:03:00 +0100
March 2nd, 2026 7:03 p.m.
Mar 2, 2026, 7:03:00\u202fPM
7:03pm Monday, 2 March 2026
Mon, 02 Mar 2026 18:03:00 GMT
Mon Mar  2 19:03:00 CET 2026
Mon Mar 2 19:03:00 2026 +0100
Mon Mar 02 2026 19:03:00 GMT+0100 (Central European Standard Time)
1772474580
1772474580.0
1,772,474,580
1772474580000
1772474580000000000
46083.79375
46083,79375"""


@pytest.mark.parametrize("text", SPELLINGS.split("\n"))
def test_every_usual_spelling_gives_the_same_instant(text):
    assert parse_time(text, BERLIN) == MOMENT


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("02/03/2026 19:03", 'could be 2 March or 3 February: set date_order = "dmy" or "mdy"'),
        ("02-03-26 19:03", "could be 2 March or 3 February"),
        ("2026-03-02 19:03 IST", "unknown or ambiguous"),
        ("2026-03-02", "no time of day"),
        ("1.77247E+09", "lost digits"),
        ("2026-02-30 10:00", "is not a date"),
        ("2026-03-02 25:00", "is not a date"),
        ("2026-03-02T19:0", "is not a date"),
        ("00/03/2026 10:00", "is not a date"),
        ("Mar 2 19:03", "is not a date"),
        ("19:03", "is not a date"),
        ("yesterday", "is not a date"),
        ("42", "is not a date"),
    ],
)
def test_what_is_not_one_instant_is_refused_with_the_reason(text, reason):
    with pytest.raises(BadTime, match=reason):
        parse_time(text, BERLIN)


def test_the_order_of_day_and_month_is_the_one_given():
    assert parse_time("02/03/2026 19:03", BERLIN, "dmy") == parse_time("3/2/26 7:03 PM", BERLIN, "mdy") == MOMENT
    with pytest.raises(BadTime):
        parse_time("13/03/2026 19:03", BERLIN, "mdy")


def test_a_files_dates_prove_an_order_only_if_they_agree():
    assert evident_order(["02/03/2026 10:00", "27/02/2026 10:00"]) == "dmy"
    assert evident_order(["02/27/2026 10:00"]) == "mdy"
    assert evident_order(["02/27/2026 10:00", "27/02/2026 10:00"]) is None
    assert evident_order(["2026-02-27 10:00", "02/03/2026 10:00"]) is None


def test_the_teams_own_abbreviation_is_not_ambiguous():
    assert parse_time("2026-03-02 23:33 IST", ZoneInfo("Asia/Kolkata")) == MOMENT


def test_a_repeated_local_time_is_the_first_unless_its_zone_says_otherwise():
    assert parse_time("2026-10-25 02:30", BERLIN).hour == 0
    assert parse_time("2026-10-25 02:30 CET", BERLIN).hour == 1
