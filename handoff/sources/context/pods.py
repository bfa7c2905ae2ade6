"""Pods, with their nodes and workloads. Times are epoch milliseconds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from handoff.analysis.alerts.episodes import HOUR, MINUTE, Run, instant, join
from handoff.analysis.inquiry import Inquiry, Mention, may_be_same
from handoff.domain.base import Span
from handoff.domain.context import CronRun, Pod
from handoff.sources.context.week import WEEK
from handoff.sources.prometheus.promql import Row, millis, side_by_side
from handoff.sources.prometheus.state_metrics import Name, Owner, StateMetrics, own, owner_in, time_in

MOST_PODS_A_QUERY = 500
MOST_PODS = 2_000
# How far around an alert, or a node's failure, a pod is looked for.
_MARGIN = 5 * MINUTE
_LABELS = ("namespace", "pod", "uid", "node", "created_by_kind", "created_by_name")
_WORKLOADS = ("StatefulSet", "DaemonSet")


class _Stay(NamedTuple):
    """A pod that is made again under its old name has a new uid."""

    pod: Name
    uid: str
    node: str
    owner: Owner | None


class PodReader:
    """Gathers the pods that are asked for, and then finds the workloads of all at once."""

    def __init__(self, metrics: StateMetrics, inquiry: Inquiry) -> None:
        self._metrics, self._inquiry = metrics, inquiry
        self._since, self._now = millis(inquiry.window.since), millis(inquiry.window.now)
        self._seen: dict[_Stay, Run] = {}

    def add_named(self) -> None:
        # One old alert must not make every pod's past be read.
        ages: dict[bool, dict[Mention, Span]] = defaultdict(dict)
        for mention, span in self._inquiry.pods.items():
            ages[millis(span.start) < self._since - 12 * HOUR][mention] = span
        for mentions in ages.values():
            during = self._around([millis(edge) for span in mentions.values() for edge in span])
            rows = self._metrics.about("pod", (mention.name for mention in mentions), partial(self._ask, during))
            stays = self._stays(rows, during)
            named = _named(mentions, {stay.pod for stay in stays})
            self._add({stay: seen for stay, seen in stays.items() if stay.pod in named})

    def add_residents(self, moments: Mapping[Name, Collection[int]]) -> set[Name]:
        """Adds what ran on each node at these times. Returns the nodes for which that is all of it."""

        def residents(node: Name) -> dict[_Stay, Run] | None:
            during = self._around(moments[node])
            rows = self._metrics.about("node", [node.name], partial(self._ask, during))
            if not rows or len(rows) >= 2 * MOST_PODS_A_QUERY:  # two rows for each
                return None
            times = [max(at, during.first + _MARGIN) for at in moments[node]]
            return {
                stay: seen
                for stay, seen in self._stays(rows, during).items()
                if stay.pod.cluster == node.cluster and any(seen.first <= at <= seen.last + MINUTE for at in times)
            }

        complete = set()
        for node, stays in zip(moments, side_by_side(residents, moments), strict=True):
            if stays and len(self._seen.keys() | stays.keys()) <= MOST_PODS:
                self._add(stays)
                complete.add(node)
        return complete

    def finish(self) -> tuple[list[Pod], list[CronRun]]:
        jobs = self._inquiry.jobs
        times = [millis(edge) for span in jobs.values() for edge in span]
        during = self._around([*times, *(edge for seen in self._seen.values() for edge in seen)] or [self._now])
        orphans = (stay.pod.name for stay in self._seen if not stay.owner)
        listed = self._metrics.owners("kube_pod_owner", "pod", orphans, during)
        owners = {stay: owner for stay in self._seen if (owner := stay.owner or listed.get(stay.pod))}

        def of_kind(kind: str) -> list[str]:
            return [owner.name for owner in owners.values() if owner.kind == kind]

        deployments = self._metrics.owners("kube_replicaset_owner", "replicaset", of_kind("ReplicaSet"), during)
        of_jobs = self._metrics.owners("kube_job_owner", "job_name", [*(j.name for j in jobs), *of_kind("Job")], during)
        cronjobs = {job: owner for job, owner in of_jobs.items() if owner.kind == "CronJob"}

        def workload(stay: _Stay) -> Owner | None:
            if (owner := owners.get(stay)) is None or owner.kind in _WORKLOADS:
                return owner
            above = {"ReplicaSet": deployments, "Job": cronjobs}.get(owner.kind, {})
            return above.get(stay.pod._replace(name=owner.name))

        pods = [_pod(stay, seen, workload(stay)) for stay, seen in self._placed()]
        return pods, [CronRun(**job._asdict(), cronjob=cronjobs[job].name) for job in _named(jobs, cronjobs)]

    def _around(self, times: Collection[int]) -> Run:
        first = max(min(times) - _MARGIN, self._since - WEEK)
        return Run(first, min(max(*times, first) + _MARGIN, self._now))

    def _ask(self, during: Run, matchers: str) -> list[Row]:
        selector = self._metrics.select("kube_pod_info", matchers)
        return self._metrics.sightings(selector, _LABELS, during, MOST_PODS_A_QUERY)

    def _stays(self, rows: Iterable[Row], during: Run) -> dict[_Stay, Run]:
        times = defaultdict(list)
        for row in rows:
            labels = row["metric"]
            pod, owner = self._metrics.name(labels, "pod"), owner_in(labels, "created_by")
            times[_Stay(pod, labels.get("uid", ""), own(labels, "node"), owner)].append(min(time_in(row), during.last))
        return {stay: Run(min(found), max(found)) for stay, found in times.items()}

    def _add(self, stays: Mapping[_Stay, Run]) -> None:
        for stay, seen in stays.items():
            (self._seen[stay],) = join([seen, self._seen.get(stay, seen)], self._now)

    def _placed(self) -> Iterator[tuple[_Stay, Run]]:
        """Every pod waits a moment for its node, and that is no stay."""
        scheduled = {(stay.pod, stay.uid) for stay in self._seen if stay.node}
        for stay, seen in self._seen.items():
            if stay.node or (stay.pod, stay.uid) not in scheduled or seen.last - seen.first > _MARGIN:
                yield stay, seen


def _named(mentions: Iterable[Mention], found: Iterable[Name]) -> set[Name]:
    """Clusters and namespaces have pods of the same name."""
    by_name = defaultdict(list)
    for mention in mentions:
        by_name[mention.name].append(mention)
    return {
        each
        for each in found
        for mention in by_name[each.name]
        if may_be_same(mention.cluster, each.cluster) and may_be_same(mention.namespace, each.namespace)
    }


def _pod(stay: _Stay, seen: Run, workload: Owner | None) -> Pod:
    kind, name = workload or ("", "")
    span = Span(instant(seen.first), instant(seen.last))
    return Pod(**stay.pod._asdict(), node=stay.node, workload=name, workload_kind=kind, seen=span)
