"""Deploys from kube-state-metrics: the rollouts of Deployments, StatefulSets and DaemonSets."""

from collections.abc import Iterator
from functools import partial

from handoff.config.changes import DeploySettings
from handoff.config.connection import Connection
from handoff.config.job import Job
from handoff.domain.errors import SourceError
from handoff.domain.evidence import Collected, Gap, Policy
from handoff.domain.message import Message
from handoff.domain.shifts import Window
from handoff.sources.deploys.kubernetes.history import Workload, events
from handoff.sources.deploys.kubernetes.queries import MOST_WORKLOADS, WorkloadReader
from handoff.sources.deploys.sequence import Event, counts, named, reading
from handoff.sources.prometheus.promql import RAW_RESOLUTION, Store, millis
from handoff.sources.prometheus.state_metrics import Name, StateMetrics
from handoff.sources.prometheus.status import read_external_labels
from handoff.system.deadline import in_background
from handoff.system.http import Http
from handoff.words import messages

_SOURCE = "kubernetes deploys"


def read(settings: DeploySettings, window: Window, job: Job) -> Collected:
    servers = dict(_servers(settings, job))
    started = {
        name: in_background(partial(_read_store, server, settings, window, job.config.policy))
        for name, server in servers.items()
    }
    # Each workload is taken from the first server that has it: the two of a pair would report each rollout twice.
    found: dict[tuple[str, Name], list[Event]] = {}
    errors: list[Gap] = []
    answered = False
    for name, future in started.items():
        try:
            workloads, problems = future.result()
            found, answered = {(each.kind, each.name): list(events(each)) for each in workloads} | found, True
        except SourceError as error:
            problems = [Gap.of(error, _SOURCE, "deploys")]
        where = Message.verbatim(f"Prometheus {name}")
        errors += [messages.costing(gap, where) if len(servers) > 1 else gap for gap in problems]
    gaps = (gap.model_copy(update={"source": _SOURCE, "partial": answered}) for gap in errors)
    return reading((event for key in sorted(found) for event in found[key]), settings, window, gaps)


def _servers(settings: DeploySettings, job: Job) -> Iterator[tuple[str, Connection]]:
    if settings.url:
        yield "", settings.at(settings.url)
        return
    for number, server in enumerate(job.config.prometheus, start=1):
        if not settings.prometheus or server.name in settings.prometheus:
            yield server.name or str(number), server


def _read_store(
    server: Connection, settings: DeploySettings, window: Window, policy: Policy
) -> tuple[list[Workload], list[Gap]]:
    """The team's workloads that may have rolled out, and what could not be seen."""
    with Http(server) as http:
        external = read_external_labels(Store(http)) or {}
        store = Store(http, RAW_RESOLUTION)
        metrics = StateMetrics(
            store, policy.cluster_labels, lambda labels: policy.cluster_of({**external, **labels}), millis(window.as_of)
        )
        reader = WorkloadReader(metrics, window)
        if not reader.has_state_metrics():
            if not _is_ours(Name(policy.cluster_of(external), "", ""), settings, policy):
                return [], []
            raise messages.failure("NoData", Message.of("trouble.no_state_metrics", server=http.origin))
        ours = [changed for changed in reader.changed() if _is_ours(changed.name, settings, policy)]
        workloads = reader.workloads(ours[:MOST_WORKLOADS])
    problems = list(store.partial_gaps("deploys"))
    if missing := reader.missing_metrics():
        lacking = Message.of("trouble.lacks_metrics", names=", ".join(missing))
        problems.append(messages.gap(_SOURCE, "deploys", "NoData", lacking))
    if len(ours) > MOST_WORKLOADS:
        cut = Message.of("trouble.many_workloads", read=str(MOST_WORKLOADS), count=len(ours))
        problems.append(messages.gap(_SOURCE, "deploys", "TooMany", cut))
    return workloads, problems


def _is_ours(workload: Name, settings: DeploySettings, policy: Policy) -> bool:
    """Judges by the parts that are known. Of the scope, only a namespace or a cluster can be held against a rollout."""
    cluster, namespace, name = workload
    # A team that watches a namespace's objects from outside has it as `exported_namespace`, and another as `namespace`.
    label = "exported_namespace" if any(m.name == "exported_namespace" for m in policy.scope) else "namespace"
    labels = {label: namespace, **dict.fromkeys(policy.cluster_labels, cluster)}
    return (
        policy.may_be_in_scope({label: value for label, value in labels.items() if value})
        and counts(cluster, settings)
        and (not namespace or named(namespace, settings.namespaces))
        and (not name or named(name, settings.apps))
    )
