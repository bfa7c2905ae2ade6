import pytest

from handoff import analysis
from handoff.analysis.alerts.heartbeats import cannot_stop, heartbeat_labels
from handoff.domain.prometheus import Rule
from tests.support.facts import series
from tests.support.live import analysed, history, live, manager, stack

BEATING = history(series("Alive", "08:00-", severity="critical"), heartbeat_labels={"alertname": ["Alive"]})


@pytest.mark.parametrize(
    "expression",
    [
        *("vector(1)", "1", "(vector(0))", "-vector(1)", "vector(1) > 0", "0 < vector(1)", "vector(1) == 1"),
        *("1 == bool 2", "vector(time())", "time()", "vector(1) + 1 >= 2", "count(vector(7)) == 1"),
        *("vector(1) and vector(0)", "sum(up) or vector(0)", 'label_replace(vector(1), "a", "b", "", "")'),
        "vector(1) # always\n",
    ],
)
def test_a_rule_that_cannot_stop_is_a_heartbeat(expression):
    assert cannot_stop(expression)


@pytest.mark.parametrize(
    "expression",
    [
        *("vector(1) unless x", "x or vector(0) > 0", "(x or vector(0)) > 0", "(sum(x) or vector(0)) > 0"),
        *("vector(1) and on () x", "vector(1) * on () x", "vector(0) > 0", "vector(1) unless vector(1)"),
        *("hour() > 8", "vector(time()) > 1e9", "vector(scalar(x)) > 0", "absent(x)", "up", "up > bool 0"),
        *("up == 0 or vector(1)", "sum by (job) (up) or vector(1)", "topk(1, up) or vector(1)"),
        *("", "vector(", '"text"', "(" * 5000 + "1" + ")" * 5000),
    ],
    ids=lambda expression: expression[:40],
)
def test_a_rule_that_can_stop_or_has_alerts_that_can_is_none(expression):
    assert not cannot_stop(expression)


def test_only_labels_that_no_other_rule_can_give_mark_a_heartbeat():
    rules = [
        Rule(name="Alive", expression="1", labels={"kind": "beat", "severity": "page", "team": "a"}),
        Rule(name="Down", expression="up == 0", labels={"severity": "page", "team": "{{ $labels.owner }}"}),
        *(Rule(name="Twins", expression=expression) for expression in ("1", "up == 0")),
    ]
    assert heartbeat_labels(rules) == {"alertname": ("Alive",), "kind": ("beat",)}


def test_a_critical_heartbeat_is_hidden_and_no_incident_also_in_the_record():
    everything = stack(BEATING, manager(live("Alive", severity="critical")))
    found = analysis.analyse(everything)
    assert (found.alerts, found.character) == ((), "quiet")
    assert analysis.analyse(analysis.relevant(everything, found)) == found


def test_a_name_that_is_an_ordinary_rule_on_another_server_is_not_hidden():
    other = history(series("Alive", "10:00-11:00"), rules=[Rule(name="Alive", expression="up == 0")])
    assert list(analysed(BEATING, other).groups) == ["Alive"]
