"""Counts the rules in some rule files that give a reading, and checks the readings on a real Prometheus.

    python -m benchmarks.rule_shapes FOLDER...

Every selector of a rule gets made-up series of many sizes. At each instant, the series for which the rule is true
must be those whose measure is beyond the threshold and whose guards are open.
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import promql_parser as promql
import yaml

from handoff.analysis.measures import guards
from handoff.analysis.measures.conditions import condition_of
from handoff.analysis.measures.units import unit_of
from tests.support.remote_write import series, write
from tests.support.servers import Prometheus

START, STEP, SAMPLES = 1_700_000_040, 60, 120


def rules_in(folder):
    for path in sorted(Path(folder).rglob("*.y*ml")):
        content = yaml.safe_load(path.read_text())
        for group in content.get("spec", content).get("groups") or ():
            yield from (rule for rule in group["rules"] or () if "alert" in rule)


def selectors(expression):
    """The name and labels of a series for each selector. A regular expression gets its first choice, if that fits."""
    found = []

    def visit(node):
        node = node.vector_selector if isinstance(node, promql.MatrixSelector) else node
        if isinstance(node, promql.VectorSelector) and node.name:
            labels = {}
            for matcher in node.matchers.matchers:
                if matcher.op in (promql.MatchOp.Equal, promql.MatchOp.Re):
                    labels[matcher.name] = matcher.value.split("|")[0].strip("()^$").replace(".*", "").replace(".", "0")
                elif not matcher.value:
                    labels[matcher.name] = "some"
            found.append((node.name, tuple(sorted((name, value) for name, value in labels.items() if value))))

    try:
        promql.walk(promql.parse(expression), visit)
    except ValueError:
        return []
    return found


def made_up(name, labels):
    chance = random.Random(f"{name}{labels}")
    for instance in range(4):
        values = []
        while len(values) < SAMPLES:
            size, grows = (
                chance.choice((0, 1, *(10 ** chance.uniform(-3, 10) for _ in range(4)))),
                chance.random() < 0.5,
            )
            values += [size * (1 + grows * n) for n in range(15)]
        samples = [(START + STEP * n, value) for n, value in enumerate(values)]
        yield series(name, samples, **{"instance": f"host-{instance}", **dict(labels)})


def points(server, expression):
    times = {"start": START, "end": START + STEP * (SAMPLES - 1), "step": STEP}
    reply = server.client.post("/api/v1/query_range", data={"query": expression, **times})
    rows = reply.json()["data"]["result"] if reply.is_success else None
    return rows and [
        (time, {name: value for name, value in row["metric"].items() if name != "__name__"}, float(value))
        for row in rows
        for time, value in row["values"]
    ]


def compare(server, rule, condition):
    truth = points(server, rule["expr"])
    if truth is None:
        return "the made-up series do not suit the rule"
    measured = points(server, condition.measure)
    if measured is None:
        return "DIFFERS"
    beyond = [(time, labels) for time, labels, value in measured if condition.holds(value)]
    for guard in condition.guards:
        compared, seen = guards.compared(guard), points(server, guards.watched(guard)) or ()
        true = {(t, guard.pairs_by(labels)) for t, labels, value in seen if not compared or compared.holds(value)}
        beyond = [(time, labels) for time, labels in beyond if ((time, guard.pairs_by(labels)) in true) != guard.unless]
    if {(t, frozenset(labels.items())) for t, labels in beyond} != {(t, frozenset(s.items())) for t, s, _ in truth}:
        return "DIFFERS"
    return "agrees, both true and false" if 0 < len(truth) < len(measured) else "agrees, but never changes"


def main():
    differs = False
    for folder in sys.argv[1:] or sys.exit(__doc__):
        rules = list(rules_in(folder))
        read = [(rule, condition) for rule in rules if (condition := condition_of(str(rule["expr"])))]
        zero = sum(condition.threshold == 0 for _, condition in read)
        units = sum(unit_of(rule.get("annotations", {})) != ("plain", "") for rule, _ in read)
        print(f"{folder}: {len(read)} of {len(rules)} rules give a reading; {zero} against zero, {units} with a unit")
        wanted = {selector for rule, _ in read for selector in selectors(rule["expr"])}
        made = {str(sorted(each[0].labels.items())): each for selector in sorted(wanted) for each in made_up(*selector)}
        with tempfile.TemporaryDirectory() as scratch, Prometheus(scratch) as server:
            write(server, *made.values())
            results = [(compare(server, rule, condition), rule["alert"]) for rule, condition in read]
        for result, count in Counter(result for result, _ in results).most_common():
            print(f"  {count:4} {result}", *(name for each, name in results if each == result == "DIFFERS"))
            differs |= result == "DIFFERS"
    sys.exit(differs)


if __name__ == "__main__":
    main()
