"""Sums a measure's samples up as a reading. Times are epoch seconds."""

import math
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from handoff.analysis.measures import course
from handoff.analysis.measures.conditions import Condition
from handoff.analysis.measures.course import MINUTE, Samples
from handoff.analysis.measures.units import unit_of
from handoff.domain.alerts import Alert
from handoff.domain.outlook import Reading

_FULL = {"ratio": 1.0, "percent": 100.0}
_RUNS_OUT = re.compile(r"bytes|[kKMGT]?i?B|seconds|minutes|hours|days")
_FRESH = 4 * MINUTE


def reading(
    condition: Condition, annotations: Mapping[str, str], recent: Samples, now: float, active: Sequence[float] = ()
) -> Reading:
    """`active` holds the measure's values while the alert was pending or firing."""
    scale, unit = unit_of(annotations) if condition.is_value else ("plain", "")
    value = recent[-1][1] if recent and now - recent[-1][0] <= _FRESH else None
    # Where the rule has since been changed, no value need be beyond today's threshold.
    beyond = list(filter(condition.holds, active))
    peak = (max if condition.rising else min)(beyond, default=None)
    return Reading(
        threshold=condition.threshold,
        rising=condition.rising,
        scale=scale,
        unit=unit,
        value=_short(value, condition),
        peak=_short(peak, condition),
        shape=course.shape(recent),
        trend=None if value is None else course.trend(recent, condition.threshold, rising=condition.rising),
    )


def end_of_scale(reading: Reading) -> float | None:
    """Where the measure must end, if it is a share or something that runs out."""
    if reading.rising:
        full = _FULL.get(reading.scale)
        return full if full and reading.threshold < full else None
    runs_out = reading.scale != "plain" or _RUNS_OUT.fullmatch(reading.unit)
    return 0.0 if runs_out and reading.threshold > 0 else None


def limit_of(reading: Reading) -> float | None:
    """The end of its scale, unless it is there already."""
    end = end_of_scale(reading)
    if end is None or reading.value is None:
        return None
    return end if (reading.value < end if reading.rising else reading.value > end) else None


def active_spans(alert: Alert, since: float, now: float) -> list[tuple[float, float]]:
    """When it was pending or firing, from `since` on."""
    return [
        (
            max((episode.pending_since or episode.start).timestamp(), since),
            episode.end.timestamp() if episode.end else now,
        )
        for episode in alert.episodes
    ]


def within(samples: Samples, spans: Sequence[tuple[float, float]]) -> list[float]:
    parts = (samples[bisect_left(samples, (start,)) : bisect_left(samples, (end, math.inf))] for start, end in spans)
    return [value for part in parts for _, value in part]


def minute(time: float) -> datetime:
    """Rounded up, so that what lies ahead stays there."""
    return datetime.fromtimestamp(math.ceil(time / MINUTE) * MINUTE, UTC)


def _short(value: float | None, condition: Condition) -> float | None:
    """Six digits keep the record small, unless they would move the value across the threshold."""
    if value is None or value.is_integer():
        return value
    short = float(f"{value:.6g}")
    return short if condition.holds(short) == condition.holds(value) else value
