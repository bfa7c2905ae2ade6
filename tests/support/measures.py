"""Made-up measures with a known kind of course, each beside a rule that is true above or below a threshold."""

import math
import random
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEP = MINUTE
BEFORE, AFTER = 9 * DAY, 14 * HOUR  # of the draft
HOLDS = (0, 5 * MINUTE, 15 * MINUTE, HOUR)
# These never keep a steady course to the threshold, and must not be foreseen.
DECOYS = ("daily", "weekly", "sawtooth", "step", "plateau")
KINDS = ("ramp", "ramp", "ramp", "counter ramp", "far ramp", *DECOYS, "walk", "walk", "counter cycle")


class Measure(NamedTuple):
    name: str
    kind: str
    rising: bool
    hold: int
    values: list  # one a minute, from BEFORE the draft until AFTER it; the rule is true above 80, or below 20

    @property
    def is_counter(self):
        return self.kind.startswith("counter")


def measures(seed, count):
    for number in range(count):
        chance = random.Random(f"{seed}/{number}")
        kind = KINDS[number % len(KINDS)]
        course, noise = _COURSES[kind](chance)
        # Half have noise that lingers for some minutes, as that of a rate does.
        memory, wobble, values = chance.choice((0, 0.8)), 0, []
        for time in range(-BEFORE, AFTER + 1, STEP):
            wobble = memory * wobble + math.sqrt(1 - memory**2) * chance.gauss(0, noise)
            values.append(course(time) + wobble)
        rising = kind.startswith("counter") or chance.random() < 0.5
        yield Measure(f"m{number}", kind, rising, chance.choice(HOLDS), values if rising else [100 - v for v in values])


def counted(measure):
    """A counter that grows at the measure's rate, and starts again from zero about once a day."""
    chance, total, totals = random.Random(measure.values[0]), 0, []
    for rate in measure.values:
        total = (0 if chance.random() < STEP / DAY else total) + max(rate, 0) * STEP
        totals.append(total)
    return totals


def _ramp(chance, arrives=(0.5, 12)):
    """Level, and then rising since between eight hours and four days ago. Its noise is up to 20 minutes' rise."""
    crossing = chance.uniform(*arrives) * HOUR
    began = -_spread(chance, 8 * HOUR, 4 * DAY)
    pace = chance.uniform(15, 70) / (crossing - began)
    return lambda t: 80 + pace * (max(t, began) - crossing), pace * chance.uniform(0, 20 * MINUTE)


def _cycle(chance, period):
    """A wave, a triangle or office hours, whose tops differ a little and stay short of the threshold."""
    top, depth, phase = chance.uniform(65, 77), chance.uniform(20, 55), chance.random()
    form = chance.choice(
        (
            lambda x: (1 - math.cos(2 * math.pi * x)) / 2,
            lambda x: 1 - abs(2 * x - 1),
            lambda x: min(max(math.sin(math.pi * x) * 2.5 - 1.2, 0), 1),
        )
    )
    heights = [chance.uniform(0.92, 1) for _ in range(20)]

    def course(t):
        turn, within = divmod(t / period + phase, 1)
        return top - depth + depth * heights[int(turn)] * form(within)

    return course, chance.uniform(0, 0.5)


def _sawtooth(chance):
    period, top, depth = _spread(chance, 2 * HOUR, 7 * DAY), chance.uniform(65, 78), chance.uniform(20, 60)
    phase = chance.random()
    return lambda t: top - depth + depth * ((t / period + phase) % 1), chance.uniform(0, 0.3)


def _step(chance):
    """One to three jumps in the last 14 hours."""
    top, jumps = chance.uniform(65, 78), [-chance.uniform(0, 14 * HOUR) for _ in range(chance.randint(1, 3))]
    height = chance.uniform(15, 50) / len(jumps)
    return lambda t: top - height * sum(t < jump for jump in jumps), chance.uniform(0, 0.4)


def _plateau(chance):
    """A ramp that stopped at least half an hour ago, or a cache that fills ever more slowly."""
    top, depth, noise = chance.uniform(68, 78), chance.uniform(20, 60), chance.uniform(0, 0.3)
    if chance.random() < 0.5:
        stopped, length = -chance.uniform(0.5, 6) * HOUR, _spread(chance, 6 * HOUR, 2 * DAY)
        return lambda t: top - depth * min(max((stopped - t) / length, 0), 1), noise
    slowness = _spread(chance, 2 * HOUR, DAY)
    began = -slowness * chance.uniform(0.7, 3)
    return lambda t: top - depth * math.exp(-max(t - began, 0) / slowness), noise


def _walk(chance):
    stride, level, levels = chance.uniform(0.03, 0.4), 0, {}
    for time in range(-BEFORE, AFTER + 1, STEP):
        levels[time] = level = level + chance.gauss(0, stride)
    shift = chance.uniform(60, 78) - levels[0]
    return lambda t: levels[t] + shift, 0


def _spread(chance, low, high):
    return math.exp(chance.uniform(math.log(low), math.log(high)))


_COURSES = {
    "ramp": _ramp,
    "counter ramp": _ramp,
    "far ramp": lambda chance: _ramp(chance, arrives=(14, 60)),
    "daily": lambda chance: _cycle(chance, DAY),
    "counter cycle": lambda chance: _cycle(chance, DAY),
    "weekly": lambda chance: _cycle(chance, 7 * DAY),
    "sawtooth": _sawtooth,
    "step": _step,
    "plateau": _plateau,
    "walk": _walk,
}
