"""A Kubernetes cluster under rules that have kube-prometheus's names, labels and `for`, and the ways it fails."""

from dataclasses import dataclass
from typing import NamedTuple

from tests.support.planted.site import APPS, DAY, HOUR, MINUTE, NEVER, START, Site

LONG_AGO = START - 30 * DAY
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_NAMESPACES = ("shop", "payments", "accounts", "content")
_STATEFUL = {"postgres": "db", "redis": "db", "kafka": "streams", "loki": "logging", "minio": "storage", "solr": "shop"}
_DAEMONS = {
    "node-exporter": "monitoring",
    "kube-proxy": "kube-system",
    "fluent-bit": "logging",
    "cilium": "kube-system",
}


class Workload(NamedTuple):
    kind: str
    namespace: str
    name: str


@dataclass
class Pod:
    workload: Workload
    name: str
    owner: tuple
    node: str  # empty: not scheduled
    born: int
    gone: int = NEVER


class KubernetesSite(Site):
    def __init__(self, chance, labels, *, shared):
        super().__init__(chance, labels, shared=shared)
        # The Helm chart leaves the exporter's own pod, service and namespace on whatever has none.
        self.helm = self.maybe(0.6)
        naming = chance.choice(("ip-10-0-1-{}.ec2.internal", "worker-{}", "gke-main-pool-7f3a9c1e-n{}"))
        self.addresses = {naming.format(n): f"10.0.1.{n}" for n in range(11, 11 + chance.randint(7, 20))}
        self.pods, self.down, self.removed, self.jobs = [], {}, {}, {}
        self.doomed, self.doomed_at = None, NEVER
        spread = chance.choice((1, 4, 4))  # some teams keep everything in one namespace
        self.apps = [Workload("Deployment", _NAMESPACES[n % spread], name) for n, name in enumerate(APPS)]
        self.stores = [Workload("StatefulSet", namespace, name) for name, namespace in _STATEFUL.items()]
        self.daemons = [Workload("DaemonSet", space, name) for name, space in _DAEMONS.items()][: chance.randint(2, 4)]
        self.dns = Workload("Deployment", "kube-system", "coredns")
        self.state_metrics = Workload("Deployment", "monitoring", "kube-state-metrics")
        self._sets = {}
        for workload in (*self.apps, self.dns):
            for _ in range(chance.choice((1, 2, 2, 3))):
                self.start_pod(workload, LONG_AGO, chance.choice(list(self.addresses)))
        for workload in self.stores:
            for number, node in enumerate(chance.sample(list(self.addresses), chance.choice((1, 3)))):
                self.start_pod(workload, LONG_AGO, node, f"{workload.name}-{number}")
        for workload in self.daemons:
            for node in self.addresses:
                self.start_pod(workload, LONG_AGO, node)
        self._reporter = self.start_pod(self.state_metrics, LONG_AGO, next(iter(self.addresses)))

    def start_pod(self, workload, born, node, name=None):
        owner = workload.kind, workload.name
        if workload.kind == "Deployment":
            owner = "ReplicaSet", self._sets.setdefault(workload, f"{workload.name}-{self._generated(9, 10)}")
        self.pods.append(Pod(workload, name or f"{owner[1]}-{self._generated(5, 5)}", owner, node, born))
        return self.pods[-1]

    def alive(self, time, workload=None, node=None):
        pods = (pod for pod in self.pods if pod.born <= time < pod.gone and pod.node)
        return [pod for pod in pods if workload in (None, pod.workload) and node in (None, pod.node)]

    def doom(self, start):
        """Chooses the node that will fail, before any other failure chooses what to hit."""
        self.doomed, self.doomed_at = self.chance.choice(list(self.addresses)[1:]), start
        self.taken |= {self.doomed, *(pod.workload for pod in self.alive(START, node=self.doomed))}

    def _place(self, time):
        avoided = None if self.shared and time < self.doomed_at else self.doomed
        return self.chance.choice([node for node in self.addresses if node != avoided])

    def _generated(self, shortest, longest):
        return "".join(self.chance.choices(_LETTERS, k=self.chance.randint(shortest, longest)))

    # The labels that each exporter leaves on an alert.

    def _state(self, **labels):
        target = {"job": "kube-state-metrics", "instance": "10.42.0.9:8443", "container": "kube-rbac-proxy-main"}
        if self.helm:
            target |= {"container": "kube-state-metrics", "endpoint": "http", "namespace": "monitoring"}
            target |= {"pod": self._reporter.name, "service": "prom-kube-state-metrics"}
        return target | labels

    def _kubelet(self, node, **labels):
        target = {"job": "kubelet", "namespace": "kube-system", "service": "prom-kubelet" if self.helm else "kubelet"}
        target |= {"node": node, "instance": f"{self.addresses[node]}:10250", "endpoint": "https-metrics"}
        return target | {"metrics_path": "/metrics"} | labels

    def _exporter(self, node, **labels):
        pod = next(pod for pod in self.pods if pod.workload == self.daemons[0] and pod.node == node)
        target = {"job": "node-exporter", "namespace": "monitoring", "pod": pod.name, "container": "node-exporter"}
        if self.helm:
            return target | {"instance": f"{self.addresses[node]}:9100", "service": "prom-node-exporter"} | labels
        return target | {"instance": node} | labels

    def _service(self, workload):
        return {"namespace": workload.namespace, self.service_label: workload.name}

    def _scraped(self, pod):
        name, address = pod.workload.name, f"10.42.1.{self.pods.index(pod)}:9090"
        return {"namespace": pod.workload.namespace, "pod": pod.name, "job": name, "service": name, "instance": address}

    # What several failures do to a pod or a workload.

    def _unready(self, cause, pod, span):
        labels = {"namespace": pod.workload.namespace, "pod": pod.name}
        self.holds(cause, "KubePodNotReady", 15, span, labels | ({} if self.helm else {"job": "kube-state-metrics"}))

    def _waiting(self, pod, reason):
        own = {"namespace": pod.workload.namespace, "pod": pod.name, "container": pod.workload.name}
        return self._state(**own, reason=reason, uid=f"{self.pods.index(pod):08x}-5e1f")

    def _crashes(self, cause, pod, span):
        # The back-off shows after a few restarts, and the rule looks back five minutes.
        looping = span[0] + self.minutes(0.3, 2), span[1] + 5 * MINUTE
        self.holds(cause, "KubePodCrashLooping", 15, looping, self._waiting(pod, "CrashLoopBackOff"))
        if self.maybe(0.5):
            self._unready(cause, pod, span)

    def _short(self, cause, workload, span, *, updated=False):
        """Where the count of updated pods has just changed, the rule waits ten minutes more."""
        labels = self._state(namespace=workload.namespace, **{workload.kind.lower(): workload.name})
        name = "KubeDaemonSetRolloutStuck" if workload.kind == "DaemonSet" else f"Kube{workload.kind}ReplicasMismatch"
        self.holds(cause, name, 15, (span[0] + 10 * MINUTE * updated, span[1]), labels)
        if workload.kind != "DaemonSet" and self.maybe(0.2):
            budget = self._state(namespace=workload.namespace, poddisruptionbudget=workload.name)
            self.holds(cause, "KubePdbNotEnoughHealthyPods", 15, span, budget)

    def _target_down(self, cause, labels, span):
        kept = {name: labels[name] for name in ("job", "namespace", "service") if name in labels}
        self.holds(cause, "TargetDown", 10, span, kept)

    def _measured(self, pod, span):
        """A kubelet that is down measures nothing."""
        died, back = self.down.get(pod.node, (NEVER, NEVER))
        end = min(span[1], pod.gone)
        return [(span[0], min(end, died)), (max(span[0], back), end)]

    # The failures.

    def node(self, start):
        if self.maybe(0.2):
            return self._pressure(self.doomed, start)
        node, back = self.doomed, self.ending(start)
        if self.maybe(0.25):
            gasping = start - self.minutes(18, 50), start
            for name in self.chance.sample(("NodeMemoryHighUtilization", "NodeMemoryMajorPagesFaults"), 1):
                self.holds("node", name, 15, gasping, self._exporter(node))
        noticed = start + self.chance.randint(40, 55)
        self.down[node] = span = noticed, back
        if back < NEVER and self.maybe(0.4):
            self.removed[node] = back
        self.holds("node", "KubeNodeNotReady", 15, span, self._state(node=node, condition="Ready", status="true"))
        if self.maybe(0.8):  # else only the kubelet is ill, and says so
            taint = self._state(node=node, key="node.kubernetes.io/unreachable", effect="NoSchedule")
            self.holds("node", "KubeNodeUnreachable", 15, span, taint)
            if not self.helm:
                self.holds("node", "KubeletInstanceUnreachable", 15, (start, back), self._kubelet(node))
            for target in (self._kubelet(node), self._exporter(node)) if len(self.addresses) < 10 else ():
                self._target_down("node", target, (start, back))
        crowded = self.maybe(0.35)
        if crowded:
            self.holds("node", "KubeCPUOvercommit", 10, (noticed + 5 * MINUTE, back), {})
        for pod in self.alive(start, node=node):
            self._lose(pod, span, crowded)
        return None

    def _lose(self, pod, span, crowded):
        """After five minutes a pod is evicted. It stays Terminating for as long as its node is away."""
        (noticed, back), workload = span, pod.workload
        evicted = noticed + 5 * MINUTE
        if workload.kind != "DaemonSet" or pod.node in self.removed:
            pod.gone = min(pod.gone, back)
        if not self.helm:  # the chart's older rule asks only for the phase, which stays Running
            self._unready("node", pod, (noticed, min(back, pod.gone)))
        if workload.kind == "DaemonSet":
            self._short("node", workload, span)
            if self.maybe(0.4):
                labels = self._state(namespace=workload.namespace, daemonset=workload.name)
                self.holds("node", "KubeDaemonSetMisScheduled", 15, span, labels)
        elif workload.kind == "StatefulSet":
            self._short("node", workload, (noticed, back + self.minutes(1, 4)))
            self.start_pod(workload, back + MINUTE, self._place(back), pod.name)
        elif crowded and self.maybe(0.6):
            waiting = self.start_pod(workload, evicted, "")
            waiting.gone = back
            self.start_pod(workload, back, self._place(back), waiting.name)
            self._unready("node", waiting, (evicted, back))
            self._short("node", workload, (noticed, back + MINUTE))
        else:
            self.start_pod(workload, evicted, self._place(evicted))
        if workload in self.apps and self.maybe(0.2):
            self.suffers("node", workload.name, self._service(workload), (noticed - 45, evicted + MINUTE), 1)

    def _pressure(self, node, start):
        """The root disk fills, and the kubelet evicts pods. The node stays Ready."""
        evicting = start + self.minutes(35, 90)
        end = self.ending(evicting)
        disk = self._exporter(node, device="/dev/nvme0n1p1", fstype="ext4", mountpoint="/")
        self.holds("node", "NodeFilesystemSpaceFillingUp", 60, (start, end), disk)
        self.holds("node", "NodeFilesystemAlmostOutOfSpace", 30, (evicting - self.minutes(0, 20), end), disk)
        if self.maybe(0.5):
            self.holds("node", "NodeFilesystemAlmostOutOfSpace", 30, (evicting + 300, end), disk, "critical")
        pressure = self._state(node=node, condition="DiskPressure", status="true")
        self.holds("node", "KubeNodePressure", 10, (evicting, end + 5 * MINUTE), pressure, "info")
        signal = {"node": node, "instance": f"{self.addresses[node]}:10250", "eviction_signal": "nodefs.available"}
        self.holds("node", "KubeNodeEviction", 0, (evicting, evicting + 20 * MINUTE), signal, "info")
        for pod in self.alive(evicting, node=node):
            if pod.workload.namespace not in ("kube-system", "monitoring") and self.maybe(0.6):
                pod.gone = evicting + self.minutes(0, 4)
                if pod.workload.kind == "Deployment":
                    self.start_pod(pod.workload, pod.gone, self._place(pod.gone))
                else:  # it can run nowhere else
                    self._short("node", pod.workload, (pod.gone, end + 5 * MINUTE))

    def rollout(self, start):
        (app,) = self.take(self.apps)
        fault = self.chance.choice(("crash", "crash", "image", "errors", "errors"))
        replicas, spans = len(self.alive(start, app)), self.releases(app.name, start)
        for span in spans:
            del self._sets[app]
            begins = span[0] + self.minutes(0.2, 1.5)
            for old in self.alive(begins, app) if fault == "errors" else ():
                old.gone = begins + MINUTE
            for _ in range(replicas if fault == "errors" else self.chance.randint(1, 2)):
                pod = self.start_pod(app, begins, self._place(begins))
                pod.gone = span[1] + 30
                if fault == "crash":
                    self._crashes("rollout", pod, (begins, span[1]))
                elif fault == "image":
                    self._unready("rollout", pod, (begins, span[1]))
                    waiting = self._waiting(pod, "ImagePullBackOff")
                    self.holds("rollout", "KubeContainerWaiting", 60, (begins + 30, span[1]), waiting)
            if fault != "errors":
                stuck = self._state(namespace=app.namespace, deployment=app.name, condition="Progressing")
                self.holds("rollout", "KubeDeploymentRolloutStuck", 15, (begins + 10 * MINUTE, span[1]), stuck)
                if self.maybe(0.6):
                    self._short("rollout", app, (begins, span[1]), updated=True)
        whole = start + MINUTE, spans[-1][1]
        if fault == "errors":
            self.suffers("rollout", app.name, self._service(app), whole, self.chance.randint(1, 3))
            if self.maybe(0.3):
                scaler = self._state(namespace=app.namespace, horizontalpodautoscaler=app.name)
                self.holds("rollout", "KubeHpaMaxedOut", 15, (start + self.minutes(3, 10), whole[1]), scaler)
            for _ in range(replicas):
                self.start_pod(app, whole[1], self._place(whole[1]))
        elif fault == "crash" and self.maybe(0.4):
            self._target_down("rollout", self._scraped(pod), whole)

    def volume(self, start):
        (store,) = self.take(self.stores) or [self.chance.choice(self.stores)]
        pod = self.chance.choice([pod for pod in self.pods if pod.workload == store and pod.born < START])
        claim = f"{self.chance.choice(('data', 'storage'))}-{pod.name}"
        labels = self._kubelet(pod.node, namespace=store.namespace, persistentvolumeclaim=claim)
        name = self.chance.choice((*["KubePersistentVolumeFillingUp"] * 4, "KubePersistentVolumeInodesFillingUp"))
        critical = start + self.minutes(10, 300)
        end = self.ending(max(critical, start + HOUR), 5, 120)
        for span in self._measured(pod, (start, end)):
            self.holds("volume", name, 60, span, labels)
        for span in self._measured(pod, (critical, end)):
            self.holds("volume", name, 1, span, labels, "critical")
        if self.maybe(0.25):  # it fills to the last byte
            full = critical + self.minutes(20, 90), min(end, pod.gone)
            self._crashes("volume", pod, full)
            self._short("volume", store, full)

    def dependency(self, start):
        span = start, self.ending(start, 12, 120)
        root = self.chance.choice(("store", "store", "dns", "provider"))
        for store in self.take(self.stores[:3]) if root == "store" else ():
            pod, title = self.chance.choice(self.alive(START, store)), store.name.title()
            self.holds("dependency", f"{title}Down", 1, span, self._scraped(pod), "critical")
            for other in self.alive(start, store):
                if other is not pod:
                    lagging = start + self.minutes(0.5, 3), span[1]
                    self.holds("dependency", f"{title}ReplicationLag", 5, lagging, self._scraped(other))
            if self.maybe(0.5):
                self._crashes("dependency", pod, span)
                self._short("dependency", store, span)
        if root == "dns":
            self.holds("dependency", "CoreDNSErrorsHigh", 5, span, self._service(self.dns), "critical")
            for pod in self.alive(start, self.dns):
                self.holds("dependency", "CoreDNSLatencyHigh", 10, (start + 30, span[1]), self._scraped(pod))
        elif root == "provider":
            probe = {"job": "blackbox", "namespace": "monitoring", "instance": "https://api.cards.example.com/health"}
            self.holds("dependency", "ProbeFailed", 2, span, probe, "critical")
        for app in self.take(self.apps, self.chance.randint(2, 7)):
            self.suffers("dependency", app.name, self._service(app), span, self.chance.randint(1, 3))
            if self.maybe(0.15):  # its liveness probe asks the dependency
                for pod in self.alive(start, app):
                    self._crashes("dependency", pod, (start + self.minutes(0.5, 2), min(span[1], pod.gone)))
                self._short("dependency", app, (start + MINUTE, span[1]))

    def noise(self, start):
        kind, spans = self.chance.choice(("throttled", "throttled", "job", "clock", "scaler")), self.habit(start)
        if kind == "throttled":
            (workload,) = self.take([*self.apps, self.daemons[0]])
            for pod in self.alive(START, workload)[:4]:
                labels = {"namespace": workload.namespace, "pod": pod.name, "container": workload.name}
                labels |= {"instance": f"{self.addresses[pod.node]}:10250", "service": "kubelet"}
                for first, last in spans:
                    for span in self._measured(pod, (first + self.minutes(0, 4), last)):
                        self.holds("noise", "CPUThrottlingHigh", 15, span, labels, "info")
        elif kind == "job":
            for days in range(7, -1, -1):  # the last two failed jobs are kept
                failed = start - days * DAY
                job = f"sitemap-export-{failed // 60 - 2}"
                self.jobs["content", job] = "sitemap-export", failed
                labels = self._state(namespace="content", job_name=job, condition="true")
                self.holds("noise", "KubeJobFailed", 15, (failed, failed + 2 * DAY), labels)
        elif kind == "clock":
            (node,) = self.take(self.addresses)
            name = self.chance.choice(("NodeClockNotSynchronising", "NodeClockSkewDetected"))
            (pod,) = self.alive(START, self.daemons[0], node)
            for span in (part for whole in spans for part in self._measured(pod, whole)):
                self.holds("noise", name, 10, span, self._exporter(node))
        else:
            (app,) = self.take(self.apps)
            labels = self._state(namespace=app.namespace, horizontalpodautoscaler=app.name)
            for span in spans:
                self.holds("noise", "KubeHpaMaxedOut", 15, span, labels)
