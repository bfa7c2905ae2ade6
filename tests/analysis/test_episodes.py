from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff.analysis.alerts.episodes import Hole, Trace, cut, episodes, instant, spacing, stalls

T = 1_772_438_400_000


def trace(picture, interval=30_000):
    """One character an evaluation: a digit is a firing sample, with that activation's number; `.` is none."""
    samples = [(T + n * interval, mark) for n, mark in enumerate(picture) if mark != "."]
    began = {mark: time for time, mark in reversed(samples)}
    states = [(time, began[mark]) for time, mark in samples if mark.isdigit()]
    return Trace(interval, cut([time for time, _ in samples], interval), states)


def spans(picture, blind=(), interval=30_000):
    as_of = T + (len(picture) - 1) * interval + 1
    found = episodes(
        trace(picture, interval), read_from=0, since=T, as_of=as_of, hold=None, blind=blind, still_firing=False
    )
    return [(episode.start, episode.end) for episode in found]


def tick(n, interval=30_000):
    return instant(T + n * interval)


@given(st.text("#.", min_size=1, max_size=60), st.sampled_from([1000, 15_000, 30_000, 600_000]))
def test_episodes_are_exactly_the_stretches_of_samples(picture, interval):
    expected = []
    for mark, group in groupby(range(len(picture)), picture.__getitem__):
        if mark == "#":
            ticks = list(group)
            end = None if ticks[-1] == len(picture) - 1 else tick(ticks[-1] + 1, interval)
            expected.append((tick(ticks[0], interval), end))
    assert spans(picture, interval=interval) == expected


def test_a_hole_is_a_recovery_only_if_the_alert_began_anew():
    assert spans("11...22.") == [(tick(0), tick(2)), (tick(5), tick(7))]
    assert spans("11...11.") == [(tick(0), tick(7))]


def test_one_skipped_evaluation_is_not_reported_as_blind_time():
    assert stalls(trace("11.11")) == []
    assert stalls(trace("11..11")) == [Hole(T + 60_000, T + 120_000)]


def test_blind_time_bridges_only_what_fired_on_both_sides_of_it():
    blind = [Hole(T + 180_000, T + 300_000)]
    assert len(spans("111111......22.", blind)) == 1
    assert len(spans("11..........22.", blind)) == 2
    assert len(spans("111111............22.", blind)) == 2


def test_an_alert_that_was_firing_when_monitoring_stopped_stays_open():
    assert spans("111.......", [Hole(T + 90_000, T + 999_000)]) == [(tick(0), None)]


@pytest.mark.parametrize(
    ("seconds", "interval"),
    [
        ([30.1, 29.8, 30.2, 7, 30], 30_000),
        ([60, 60, 60, 30, 60], 30_000),
        ([600, 600, 600], 600_000),
        ([240], None),
        ([], None),
    ],
)
def test_the_interval_is_inferred_through_jitter_and_flaps(seconds, interval):
    assert spacing(round(step * 1000) for step in seconds) == interval
