"""Short ways to describe a cluster's alerts, and to look at the problems that they make."""

from handoff.domain.base import Span
from handoff.domain.context import Context, Node, Pod, Topology, Week
from handoff.domain.prometheus import Episode
from tests.support.facts import at, findings, series

STATE = {"job": "kube-state-metrics", "instance": "10.2.0.9:8080"}


def kube(name, *episodes, **labels):
    """An alert on what kube-state-metrics reports."""
    return series(name, *episodes, **{**STATE, "severity": "warning", **labels})


def running(*placements, down=None):
    """Pods are "namespace/pod@node", of the workload before the pod's last dash. `down` is {node: "10:00"}."""
    pods = []
    for placement in placements:
        namespace, _, rest = placement.partition("/")
        name, _, node = rest.partition("@")
        seen = Span(at("08:00"), at("19:30"))
        pods.append(Pod(namespace=namespace, name=name, node=node, workload=name.rpartition("-")[0], seen=seen))
    nodes = [
        Node(name=name, down=[Span(at(time), at("19:30"))], pods_known=True) for name, time in (down or {}).items()
    ]
    return Context(topology=Topology(pods=pods, nodes=nodes))


def last_week(alert, clock, *days_ago, reach=7):
    """The same alert fired for ten minutes at that time on those days."""
    episodes = [Episode(at(clock, -days), at(clock, -days) + (at("00:10") - at("00:00"))) for days in days_ago]
    earlier = alert.model_copy(update={"episodes": tuple(sorted(episodes))})
    return Context(weeks=[Week(since=at("08:00", -reach), names=[alert.labels["alertname"]], series=[earlier])])


def problems(*alerts, **fields):
    return findings(*alerts, **fields).problems


def grouping(*alerts, **fields):
    """The names of each problem's alerts, by what the problem is called."""
    found = problems(*alerts, **fields)
    assert sum(len(problem.alerts) for problem in found) == len(alerts)
    named = [(problem.subject.name or problem.names[0], " ".join(sorted(problem.names))) for problem in found]
    return sorted(f"{subject}: {names}" for subject, names in named)
