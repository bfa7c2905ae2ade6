"""Scores the trend forecast on made-up measures, and times it with 500 rules. Both run on a real Prometheus."""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.storm import HANDOFF, best, judge, measure, show
from tests.support.measures import DAY, DECOYS, HOUR
from tests.support.outlook import rule, score, with_rules
from tests.support.remote_write import gauge, write
from tests.support.store_proxy import StoreProxy

# The forecaster's constants were chosen on other seeds, and never on these.
SEEDS = (201, 202, 203, 204, 205)
MEASURES, RULES, INSTANCES = 260, 500, 4
COLUMNS = ("measures", "fire", "foreseen", "true", "on_time")

WITHOUT_OUTLOOK = """
from handoff.cli import main
from handoff.sources.context import QUESTIONS
del QUESTIONS["outlook"]
raise SystemExit(main())
"""


def accuracy(directory, seeds):
    scores = defaultdict(Counter)
    for seed in seeds:
        for kind, counts in score(directory / f"seed-{seed}", seed, MEASURES).items():
            scores[kind].update(counts)
    total, ramps = sum(scores.values(), Counter()), scores["ramp"] + scores["counter ramp"]
    print(f"{'':16}", *(f"{column:>9}" for column in COLUMNS))
    for kind, counts in (*scores.items(), ("all", total)):
        print(f"{kind:16}", *(f"{counts[column]:9}" for column in COLUMNS))
    return [
        judge("% of ramps missed or mistimed", 100 - 100 * ramps["on_time"] / ramps["fire"], 10),
        judge("cycles, teeth, steps and plateaus", sum(scores[k]["foreseen"] for k in (*DECOYS, "counter cycle")), 0),
        judge("% of forecasts that were false", 100 - 100 * total["true"] / total["foreseen"], 10),
    ]


def course(number, now):
    """One in 50 is a ramp that fires next shift, one in five a daily wave, and the rest are level."""
    chance = random.Random(number)
    level, phase = chance.uniform(30, 60), chance.uniform(0, DAY)
    if number % 50 == 0:
        return lambda t: max(level / 2, 64 + (t - now) / HOUR * 2) + chance.gauss(0, 0.2)
    wave = 15 if number % 5 == 0 else 0
    return lambda t: level + wave * math.sin((t + phase) / DAY * 2 * math.pi) + chance.gauss(0, 1)


def cost(directory, repeats):
    now = int(time.time())
    shapes = ('{0}{{job="node"}}', 'avg by (instance) (avg_over_time({0}{{job="node"}}[5m]))', "100 * {0} / 100")
    rules = [rule(f"High{n}", f"{shapes[n % 3].format(f'service_{n}_load')} > 80", 300) for n in range(RULES)]
    starts = (datetime.fromtimestamp(now + 20 * 60 + hours * HOUR, UTC) for hours in (0, 12))
    shifts = "".join(f'[[shifts]]\nname = "s{n}"\nstart = "{start:%H:%M}"\n' for n, start in enumerate(starts))
    (directory / "handoff.toml").write_text(shifts + '[[prometheus]]\nurl = "${PROMETHEUS_URL}"\n')
    draft = ["draft", "--no-model"]
    with with_rules(directory / "rules", rules) as server:
        span = now - 2 * DAY, now + 20 * 60
        write(server, gauge("up", *span, job="node"))
        for number in range(RULES * INSTANCES):
            labels = {"job": "node", "instance": f"node-{number // RULES}:9100"}
            own = course(number % RULES + number // RULES * 501, now)
            write(server, gauge(f"service_{number % RULES}_load", *span, own, step=60, **labels))
        with StoreProxy(server) as proxy:
            report = json.loads(measure([HANDOFF, *draft, "--json"], directory, PROMETHEUS_URL=proxy.url).output)
        commands = [[HANDOFF, *draft], [sys.executable, "-c", WITHOUT_OUTLOOK, *draft]]
        whole, without = best(commands, repeats, directory, PROMETHEUS_URL=server.url)
    received = sum(call.received for call in proxy.calls)
    print(
        f"\n{RULES} critical rules on {RULES * INSTANCES:,} series: {len(report['outlook'])} alerts foreseen,", end=" "
    )
    print(f"{len(report['gaps'])} gaps; {len(proxy.calls)} requests and {received / 2**20:.1f} MB in all")
    show("handoff draft --no-model", whole)
    show("the same without the outlook", without)
    return [judge("times the draft's own time added", whole.wall / without.wall - 1, 1), not report["gaps"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("accuracy", "cost"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each command; the quickest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        met = [] if options.only == "cost" else accuracy(Path(scratch), options.seeds)
        met += [] if options.only == "accuracy" else cost(Path(scratch), options.repeats)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
