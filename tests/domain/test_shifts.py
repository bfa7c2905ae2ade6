from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff.domain.errors import UsageError
from handoff.domain.shifts import Previous, Rota, Slot
from tests.support.facts import ROTA, at

ZONES = [
    *("UTC", "Europe/Berlin", "Europe/London", "America/New_York", "America/Santiago", "America/Nuuk"),
    *("Asia/Tokyo", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati", "Pacific/Pago_Pago"),
]
WEEKDAYS = frozenset(range(5))
OFFICE = Rota(
    slots=(
        Slot(name="day", start=time(9), days=WEEKDAYS),
        Slot(name="off", start=time(17), days=WEEKDAYS, staffed=False),
    )
)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def berlin(*starts):
    return Rota(slots=[Slot(name=name, start=start, timezone="Europe/Berlin") for name, start in starts])


@st.composite
def rotas(draw):
    slots = [
        Slot(
            name=f"s{number}",
            start=time(draw(st.sampled_from([0, 1, 2, 3, 8, 23])), draw(st.sampled_from([0, 30]))),
            timezone=draw(st.sampled_from(ZONES)),
            days=draw(st.just(frozenset(range(7))) | st.frozensets(st.integers(0, 6), min_size=1)),
            staffed=number == 0 or draw(st.booleans()),
        )
        for number in range(draw(st.integers(1, 4)))
    ]
    return Rota(slots=slots, lead=timedelta(minutes=draw(st.integers(0, 120))))


clock_changes = st.sampled_from(["2026-03-08", "2026-03-29", "2026-04-05", "2026-09-06", "2026-10-25", "2026-12-31"])
instants = st.builds(lambda day, m: utc(day) + timedelta(minutes=m), clock_changes, st.integers(-20_000, 20_000))


@given(rotas(), instants)
def test_shifts_neither_overlap_nor_leave_a_hole_and_ids_are_unique(rota, now):
    start, end = now - timedelta(days=10), now + timedelta(days=10)
    shifts = rota.between(start, end)

    assert shifts[0].start <= start
    assert shifts[-1].end > end
    assert all(earlier.start < earlier.end == later.start for earlier, later in pairwise(shifts))
    assert len({shift.id for shift in shifts}) == len(shifts)
    assert rota.find(rota.at(now).id) == rota.at(now)


@given(rotas(), instants)
def test_the_due_shift_is_the_newest_staffed_one_whose_lead_has_begun(rota, now):
    due = rota.due(now)
    following = rota.after(due)

    assert due.staffed
    assert due.end - rota.lead <= now
    assert following.end - rota.lead > now or following.start > now


@given(rotas(), instants)
def test_every_minute_belongs_to_some_handoff(rota, now):
    first = rota.window(rota.due(now), now)
    second = rota.window(first.next_shift, first.next_shift.end, Previous(id=first.shift.id, as_of=first.as_of))

    assert (second.since, second.uncovered) == (first.as_of, None)


@pytest.mark.parametrize(("now", "due"), [("19:29", "2026-03-01-night"), ("19:30", "2026-03-02-day")])
def test_a_handoff_is_due_from_the_lead_time(now, due):
    assert ROTA.due(at(now)).id == due


def test_a_run_six_hours_late_across_midnight_and_a_clock_change_describes_the_same_shift():
    rota = berlin(("day", time(9)), ("night", time(21)))
    punctual, late = utc("2026-03-28T19:30"), utc("2026-03-29T01:30")

    window = rota.window(rota.due(late), late)

    assert window.shift == rota.due(punctual)
    assert (window.shift.id, window.as_of, window.late) == ("2026-03-28-day", utc("2026-03-28T20:00"), True)
    assert window.next_shift.end - window.next_shift.start == timedelta(hours=11)


def test_a_skipped_time_moves_forward_and_a_repeated_one_takes_the_first():
    rota = berlin(("early", time(2, 30)))

    assert rota.find("2026-03-29-early").start == utc("2026-03-29T01:30")
    assert rota.find("2026-10-25-early").start == utc("2026-10-25T00:30")


def test_shifts_across_zones_are_dated_in_their_own_and_shown_in_the_incoming_one():
    zones = {"apac": "Asia/Tokyo", "emea": "Europe/Berlin", "amer": "America/Los_Angeles"}
    rota = Rota(slots=[Slot(name=name, start=time(8), timezone=zone) for name, zone in zones.items()])

    apac = rota.at(utc("2026-03-01T23:30"))

    assert (apac.id, rota.before(apac).id) == ("2026-03-02-apac", "2026-03-01-amer")
    assert rota.window(apac, apac.end).zone.key == "Europe/Berlin"


def test_an_unstaffed_weekend_is_forecast_before_and_looked_back_over_after():
    friday = OFFICE.window(OFFICE.due(utc("2026-03-08T12:00")), utc("2026-03-06T16:30"))
    monday = OFFICE.window(friday.next_shift, utc("2026-03-09T16:30"), Previous(id=friday.shift.id, as_of=friday.as_of))

    assert (friday.shift.id, friday.next_shift.end) == ("2026-03-06-day", utc("2026-03-09T17:00"))
    assert monday.since == utc("2026-03-06T16:30")


@pytest.mark.parametrize(
    ("previous", "since", "uncovered"),
    [
        (None, at("08:00"), None),
        (Previous(id="2026-03-01-night", as_of=at("07:30")), at("07:30"), None),
        (Previous(id="2026-03-01-day", as_of=at("19:30", -1)), at("19:30", -1), None),
        (Previous(id="2026-02-28-night", as_of=at("08:00", -1)), at("20:00", -1), (at("08:00", -1), at("20:00", -1))),
    ],
)
def test_a_handoff_reaches_back_over_one_missed_shift_and_names_the_rest(previous, since, uncovered):
    window = ROTA.window(ROTA.find("2026-03-02-day"), at("19:30"), previous)

    assert (window.since, window.uncovered) == (since, uncovered)


def test_engineers_take_turns():
    slot = Slot(name="day", start=time(8), engineers=("a", "b"), rotate_days=7, rotate_since=date(2026, 1, 5))

    assert [slot.engineers_on(date(2026, 1, day)) for day in (4, 5, 11, 12, 19)] == [(name,) for name in "baaba"]


@pytest.mark.parametrize(
    ("shift", "why"),
    [
        ("2026-03-02-evening", "no shift"),
        ("2026-02-30-day", "no shift"),
        ("0001-01-01-day", "no shift"),
        ("2026-03-01-day", "no shift"),
        ("2026-02-27-off", "unstaffed"),
        ("2026-03-03-day", "not started"),
    ],
)
def test_a_shift_that_cannot_have_a_handoff_is_refused_with_the_reason(shift, why):
    with pytest.raises(UsageError, match=why):
        OFFICE.choose(shift, at("12:00"))
