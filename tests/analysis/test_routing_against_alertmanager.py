"""Routes that are easy to misread, held against a real Alertmanager and amtool."""

import subprocess

import pytest

from handoff import analysis
from handoff.analysis.alerts.routing import Router
from tests.support.alertmanager import collect, fire, webhook
from tests.support.servers import GENERATION, Alertmanager, program, wait_for

# A route, and labels that tell a right reading of it from a wrong one.
ODD_ROUTES = [
    ({"match_re": {"a": ""}}, [{}, {"a": "null"}]),
    ({"match": {"a": ""}}, [{}, {"a": "null"}]),
    ({"matchers": ['a="x\ty"']}, [{"a": "x\ty"}, {"a": r"x\ty"}]),
    ({"matchers": [r'a="x\ty"']}, [{"a": "x\ty"}, {"a": r"x\ty"}]),
    ({"matchers": [r'a="\"\\\n"', "a!=b"], "group_by": ["..."]}, [{"a": '"\\\n', "b": "é支\x01\x7f\u00a0\U000e0001"}]),
    ({"match_re": {"a": "x|y"}, "match": {"b": "z"}, "matchers": ['a!~"q"', 'a!="q"']}, [{"a": "y", "b": "z"}]),
    (
        {"group_by": ["a", "a1", "a_b", "absent"], "routes": [{"continue": True}, {}]},
        [{"a": "1", "a1": "2", "a_b": "3"}],
    ),
]
if GENERATION == "sid":  # names in quotes came with 0.27
    ODD_ROUTES += [
        ({"matchers": [r'"a b"="x\ty\u00a0"'], "group_by": ["a b"]}, [{"a b": "x\ty\u00a0"}, {"a b": r"x\ty\u00a0"}]),
        ({"matchers": [r'"a.b"="x\ty"'], "group_by": ["a.b"]}, [{"a.b": "x\ty"}, {"a.b": r"x\ty"}]),
    ]
ALERTS = [
    {"alertname": f"A{case}_{n}", "case": str(case), **labels}
    for case, (_, label_sets) in enumerate(ODD_ROUTES)
    for n, labels in enumerate(label_sets)
]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """The server after it has sent every alert, what it sent, and the evidence."""
    routes = [
        {"match": {"case": str(case)}, "routes": [route | {"receiver": "odd"}]}
        for case, (route, _) in enumerate(ODD_ROUTES)
    ]
    routes.append({"match": {"alertname": "Never"}, "mute_time_intervals": ["never"]})
    with webhook() as (sink, received):
        config = {
            "route": {"receiver": "rest", "group_by": ["alertname"], "group_wait": "100ms", "routes": routes},
            "receivers": [{"name": name, "webhook_configs": [{"url": sink}]} for name in ("odd", "rest")],
            "time_intervals": [{"name": "never", "time_intervals": [{"weekdays": []}]}],
        }
        with Alertmanager(tmp_path_factory.mktemp("alertmanager"), config) as server:
            fire(server, [*ALERTS, {"alertname": "Never"}])
            wait_for(lambda: len({name for sent in received for name in sent.firing}) > len(ALERTS), "every alert")
            yield server, received, collect(server.url)


def test_odd_matchers_route_as_amtool_routes_them(running):
    server, _, evidence = running
    router = Router(evidence.alertmanagers[0])
    command = [program("amtool"), "config", "routes", "test", f"--config.file={server.directory / 'alertmanager.yml'}"]
    for labels in ALERTS:
        escaped = {name: value.replace("\\", "\\\\").replace('"', '\\"') for name, value in labels.items()}
        pairs = [
            f'"{name}"="{value}"' if set(name) & set(" .") else f'{name}="{value}"' for name, value in escaped.items()
        ]
        answer = subprocess.run(command + pairs, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
        assert ",".join(destination.receiver for destination in router.route(labels)) == answer, labels


def test_the_group_key_is_the_one_that_the_webhook_gets(running):
    _, received, evidence = running
    router = Router(evidence.alertmanagers[0])
    for labels in ALERTS:
        (sent,) = {sent.body["groupKey"] for sent in received if labels["alertname"] in sent.firing}
        assert sent in router.group_keys(labels)


def test_an_alert_that_an_empty_list_of_weekdays_let_through_is_not_called_muted(running):
    assert analysis.analyse(running[2]).groups["Never"].state == "firing"
