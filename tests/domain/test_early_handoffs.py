from datetime import UTC, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff.domain.errors import UsageError
from handoff.domain.shifts import Rota, Slot
from handoff.domain.turns import Turn, longest_and_last
from tests.support.facts import ROTA, at

WEEKLY = Rota(slots=(Slot(name="week", start=time(10), days=frozenset({0})),))
BERLIN = Rota(slots=tuple(slot.model_copy(update={"timezone": "Europe/Berlin"}) for slot in ROTA.slots))
NUMBERED = Rota(slots=(Slot(name="day", start=time(8)), Slot(name="day-1300", start=time(20))))


@pytest.mark.parametrize(
    ("rota", "now", "expected"),
    [
        (ROTA, at("13:00:41"), "2026-03-02-day-1300"),
        (ROTA, at("08:00"), "2026-03-02-day-0800"),
        (ROTA, at("02:00", 1), "2026-03-02-night-0200"),
        (BERLIN, at("12:00"), "2026-03-02-day-1300"),
        (WEEKLY, at("13:00"), "2026-03-02-week-1300"),
        (WEEKLY, at("13:00", 2), "2026-03-02-week-wed-1300"),
        (WEEKLY, at("09:00", 7), "2026-03-02-week-mon-0900"),
        (BERLIN, datetime(2026, 10, 25, 0, 30, tzinfo=UTC), "2026-10-24-night-0230"),
        (BERLIN, datetime(2026, 10, 25, 1, 30, tzinfo=UTC), "2026-10-24-night-0230b"),
        (NUMBERED, at("13:00"), "2026-03-02-day-mon-1300"),
        (NUMBERED, at("21:00"), "2026-03-02-day-1300-2100"),
    ],
)
def test_an_early_id_is_the_shifts_with_the_local_time_and_leads_back_to_that_minute(rota, now, expected):
    early = rota.early(now)
    assert (early.id, early.end, early.part_of) == (expected, now, rota.at(now).id)
    assert rota.find(expected).end == now.replace(second=0)


def test_a_shift_that_is_named_like_an_early_handoff_stays_a_shift():
    shift = NUMBERED.find("2026-03-02-day-1300")
    assert (shift.start, shift.part_of) == (at("20:00"), None)


@pytest.mark.parametrize("name", ["day-2100", "day-0759", "day-2500", "day-tue-1300", "day-1300b", "noon-1300"])
def test_a_time_outside_the_shift_is_no_handoff(name):
    assert ROTA.find(f"2026-03-02-{name}") is None


def test_a_time_to_come_cannot_be_chosen():
    with pytest.raises(UsageError, match="still to come"):
        ROTA.choose("2026-03-02-day-1300", at("12:00"))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    zone=st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    days=st.sampled_from([frozenset({0}), frozenset({2, 5}), frozenset(range(7))]),
    start=st.sampled_from([time(0), time(2, 30), time(23, 45)]),
    change=st.sampled_from(["03-29T01", "10-25T01", "04-05T03", "09-06T04", "04-04T15", "10-03T15"]),
    minutes=st.integers(-120, 120) | st.integers(-5000, 5000),
)
def test_every_minute_around_a_clock_change_has_an_id_of_its_own(zone, days, start, change, minutes):
    rota = Rota(slots=(Slot(name="shift", start=start, days=days, timezone=zone),))
    now = datetime.fromisoformat(f"2026-{change}:00Z") + timedelta(minutes=minutes)
    assert rota.find(rota.early(now).id).end == now


def test_the_review_goes_to_whoever_held_most_in_all_and_whoever_is_last():
    hours = [("08", "11", "alice"), ("11", "15", "carol"), ("15", "18", "alice"), ("18", "20", "dan")]
    turns = [Turn(start=at(start), end=at(end), engineers=(who,)) for start, end, who in hours]
    assert longest_and_last(turns) == ("alice", "dan")
    assert longest_and_last(turns[:2]) == ("carol",)
