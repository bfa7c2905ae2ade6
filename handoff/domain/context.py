"""What the second read found out about this shift's alerts: where they ran, and how their last week went."""

from handoff.domain.base import Frozen, Instant, Labels, Span
from handoff.domain.outlook import Approach, Measured
from handoff.domain.prometheus import AlertSeries


class Pod(Frozen):
    """One pod on one node. A StatefulSet's pod that moved keeps its name, and has an entry for each node."""

    cluster: str = ""  # empty: the store does not say
    namespace: str
    name: str
    node: str = ""  # empty: not scheduled
    workload: str = ""  # its Deployment, StatefulSet, DaemonSet or CronJob; empty: unknown, or it has no owner
    workload_kind: str = ""  # as Kubernetes spells it: "Deployment"
    seen: Span  # to within a few minutes, and no further than the time that was asked about


class CronRun(Frozen):
    """A Kubernetes job that a CronJob made."""

    cluster: str = ""
    namespace: str
    name: str
    cronjob: str


class Node(Frozen):
    cluster: str = ""
    name: str
    address: str = ""  # its internal IP
    down: tuple[Span, ...] = ()  # when it was not Ready, oldest first; a span that lasts ends at the window's `now`
    pods_known: bool = False  # `Topology.pods` holds all that ran on it when it failed


class Topology(Frozen):
    """From kube-state-metrics. It holds only what this shift's alerts touch."""

    pods: tuple[Pod, ...] = ()
    cron_runs: tuple[CronRun, ...] = ()
    nodes: tuple[Node, ...] = ()


class Week(Frozen):
    """What fired under this shift's alert names in the seven days before the window, to within a few minutes."""

    cluster: str = ""  # it says nothing of the alerts of another cluster
    since: Instant  # how far back the store's alerts really reach
    names: tuple[str, ...] = ()  # the alert names that were asked about and answered in full
    # With external labels and without replica labels, like an alert's. No episode is open.
    series: tuple[AlertSeries, ...] = ()


class Context(Frozen):
    topology: Topology = Topology()
    weeks: tuple[Week, ...] = ()  # one for each store that answered, and each cluster that has alerts there
    readings: tuple[Measured, ...] = ()  # most urgent first, for each store
    approaches: tuple[Approach, ...] = ()
    mended: tuple[Labels, ...] = ()  # of the alerts that the previous handoff foresaw, those that were headed off
