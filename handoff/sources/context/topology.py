"""What runs where, from kube-state-metrics, as far as this shift's alerts touch it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from handoff.analysis.alerts.episodes import Run, instant, join
from handoff.analysis.inquiry import Inquiry
from handoff.domain.base import Span
from handoff.domain.context import Context, Node, Pod, Topology
from handoff.sources.context.nodes import FoundNode, NodeReader
from handoff.sources.context.pods import PodReader
from handoff.sources.prometheus.promql import Store, millis, one_of
from handoff.sources.prometheus.state_metrics import Name, StateMetrics

MOST_NODES_WITH_PODS = 20
# A pod that was back on its node within this time has one stay there.
_PAUSE = timedelta(minutes=5)


def read(store: Store, inquiry: Inquiry) -> Context:
    now = millis(inquiry.window.now)
    metrics = StateMetrics(store, inquiry.policy.cluster_labels, inquiry.cluster_of, now, list(_narrowing(inquiry)))
    found = NodeReader(metrics, inquiry).read()
    reader = PodReader(metrics, inquiry)
    reader.add_named()
    troubled = [name for name, node in found.items() if node.down or node.alerted]
    troubled.sort(key=lambda name: (not found[name].down, not found[name].named, name))
    complete = reader.add_residents({name: _moments(found[name]) for name in troubled[:MOST_NODES_WITH_PODS]})
    pods, cron_runs = reader.finish()
    nodes = (
        Node(
            cluster=name.cluster,
            name=name.name,
            address=node.address,
            down=_spans(node.down),
            pods_known=name in complete and not store.warnings,
        )
        for name, node in found.items()
    )
    return Context(topology=Topology(pods=tuple(pods), cron_runs=tuple(cron_runs), nodes=tuple(nodes)))


def merged(topologies: Sequence[Topology]) -> Topology:
    """In a fixed order, and with each thing once: the two stores of a pair tell of the same."""
    views: dict[Name, list[Node]] = defaultdict(list)
    for node in (node for topology in topologies for node in topology.nodes):
        views[Name(node.cluster, "", node.name)].append(node)
    runs = {(run.cluster, run.namespace, run.name): run for topology in topologies for run in topology.cron_runs}
    return Topology(
        pods=_pods(pod for topology in topologies for pod in topology.pods),
        cron_runs=tuple(runs[key] for key in sorted(runs)),
        nodes=tuple(_node(views[name]) for name in sorted(views)),
    )


def _narrowing(inquiry: Inquiry) -> Iterator[str]:
    """Matchers that leave out the other clusters of a store that has several."""
    for label in inquiry.policy.cluster_labels:
        # A label that is in the store's own alerts has a name that the store accepts.
        if any(label in (asked.stored or ()) for asked in inquiry.alerts):
            values = {asked.alert.labels.get(label, "") for asked in inquiry.alerts}
            if "" not in values:
                yield one_of(label, {"", *values})


def _moments(node: FoundNode) -> set[int]:
    """When its troubles began. An alert that begins while it is down is part of that."""
    apart = (at for at in node.alerted if not any(run.first <= at <= run.last for run in node.down))
    return {*apart, *(run.first for run in node.down)}


def _spans(runs: Iterable[Run]) -> tuple[Span, ...]:
    return tuple(Span(instant(run.first), instant(run.last)) for run in runs)


def _node(views: Sequence[Node]) -> Node:
    down = join((Run(*map(millis, span)) for view in views for span in view.down), 0)
    known = any(view.pods_known for view in views)
    address = max(view.address for view in views)
    return views[0].model_copy(update={"down": _spans(down), "pods_known": known, "address": address})


def _pods(pods: Iterable[Pod]) -> tuple[Pod, ...]:
    def place(pod: Pod) -> tuple[str, ...]:
        return pod.cluster, pod.namespace, pod.name, pod.node

    kept: list[Pod] = []
    for pod in sorted(pods, key=lambda pod: (place(pod), pod.seen)):
        if kept and place(last := kept[-1]) == place(pod) and pod.seen.start <= last.seen.end + _PAUSE:
            seen = Span(last.seen.start, max(last.seen.end, pod.seen.end))
            kept[-1] = (last if last.workload else pod).model_copy(update={"seen": seen})
        else:
            kept.append(pod)
    return tuple(sorted(kept, key=lambda pod: (place(pod)[:3], pod.seen)))
