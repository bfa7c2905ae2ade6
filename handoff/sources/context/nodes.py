"""The nodes that were not Ready or that an alert names. Times are epoch milliseconds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from handoff.analysis.alerts.episodes import HOUR, MINUTE, Run
from handoff.analysis.inquiry import Inquiry, may_be_same
from handoff.sources.context.week import WEEK
from handoff.sources.prometheus.promql import Row, millis, value_of
from handoff.sources.prometheus.state_metrics import Name, StateMetrics, time_in

MOST_DOWN = 50
_MOST_LISTED = 1_000
_MOST_STEPS = 10_500  # Prometheus refuses 11,000
# A new node is not Ready at first. One that is Ready within this time has not failed.
_JOINING = 10 * MINUTE
_INFO = "kube_node_info"


@dataclass
class FoundNode:
    address: str = ""
    down: list[Run] = field(default_factory=list)
    named: bool = False
    alerted: set[int] = field(default_factory=set)  # when alerts about the node itself began


class NodeReader:
    def __init__(self, metrics: StateMetrics, inquiry: Inquiry) -> None:
        self._metrics, self._store, self._inquiry = metrics, metrics.store, inquiry
        window = inquiry.window
        self._window = Run(millis(window.since) // MINUTE * MINUTE, millis(window.as_of))
        self._now = millis(window.now)
        self._step = MINUTE * (1 + (self._now - self._window.first) // (_MOST_STEPS * MINUTE))

    def read(self) -> dict[Name, FoundNode]:
        if not self._has_nodes():
            return {}
        nodes = self._named()
        failed = sorted(self._failed(), key=lambda name: name not in nodes)
        for name in failed[MOST_DOWN:]:  # with no spans it would pass for healthy
            nodes.pop(name, None)
        for name, down in self._down(failed[:MOST_DOWN]).items():
            nodes.setdefault(name, FoundNode()).down = down
        for name, address in self._addresses("node", [name.name for name, node in nodes.items() if not node.named]):
            if name in nodes:
                nodes[name].address = address
        return nodes

    def _ready(self, matchers: str = "") -> str:
        return self._metrics.select("kube_node_status_condition", 'condition="Ready",status="true"', matchers)

    def _has_nodes(self) -> bool:
        """The only query that a store without kube-state-metrics gets, unless an alert names a pod or a job."""
        either = f"count({self._metrics.select(_INFO)}) or count({self._ready()})"
        length = self._window.last - self._window.first + HOUR
        return bool(self._store.number(f"max_over_time(({either})[{length}ms:15m]) or {either}", self._window.last))

    def _named(self) -> dict[Name, FoundNode]:
        by_host = defaultdict(list)
        for mention, began in self._inquiry.hosts.items():
            by_host[mention.name].append((mention.cluster, began))
        addresses = [host for host in by_host if ":" in host or host.replace(".", "").isdecimal()]
        nodes: dict[Name, FoundNode] = {}
        for name, address in (*self._addresses("node", list(by_host)), *self._addresses("internal_ip", addresses)):
            for cluster, began in (*by_host.get(name.name, ()), *by_host.get(address, ())):
                if may_be_same(cluster, name.cluster):
                    nodes.setdefault(name, FoundNode(address, named=True)).alerted.update(map(millis, began))
        return nodes

    def _addresses(self, label: str, values: Sequence[str]) -> Iterator[tuple[Name, str]]:
        def ask(matchers: str) -> list[Row]:
            return self._metrics.present(self._metrics.select(_INFO, matchers), ("node", "internal_ip"), self._window)

        for row in self._metrics.about(label, values, ask):
            yield self._metrics.name(row["metric"], "node"), row["metric"].get("internal_ip", "")

    def _failed(self) -> list[Name]:
        """In the alerts' clusters, the longest down first."""
        samples = f"{self._ready()}[{max(MINUTE, self._window.last - self._window.first)}ms]"
        unready = f"max {self._metrics.by('node')} (count_over_time({samples}) - sum_over_time({samples})) > 0"
        rows = self._store.query(f"topk({_MOST_LISTED}, {unready})", self._window.last)
        ranked = sorted((-(value_of(row) or 0), self._metrics.name(row["metric"], "node")) for row in rows)
        clusters = self._inquiry.clusters
        ours = (name for _, name in ranked if any(may_be_same(name.cluster, cluster) for cluster in clusters))
        return list(dict.fromkeys(ours))

    def _down(self, names: Sequence[Name]) -> dict[Name, list[Run]]:
        by, start = self._metrics.by("node"), self._window.first

        def ask(matchers: str) -> list[Row]:
            ready = self._ready(matchers)
            # A point for each step at which it was down. The value says whether it had been Ready just before.
            lately = f"max_over_time({ready}[{self._step + _JOINING}ms])"
            down = f"max {by} ({lately}) and (max {by} ({ready}) == 0)"
            return self._store.query_range(down, start, self._now, self._step)

        points: dict[Name, dict[int, bool]] = defaultdict(dict)
        for row in self._metrics.about("node", (name.name for name in names), ask):
            if (name := self._metrics.name(row["metric"], "node")) in names:
                points[name] |= {round(float(at) * 1000): float(value) > 0 for at, value in row["values"]}
        down = {name: runs for name, found in points.items() if (runs := self._runs(found))}
        for name, since in self._down_since([name for name, runs in down.items() if runs[0].first == start]).items():
            down[name][0] = Run(min(since, start), down[name][0].last)
        return down

    def _runs(self, points: dict[int, bool]) -> list[Run]:
        runs: list[Run] = []
        for at, was_ready in sorted(points.items()):
            # Without a Ready in between, a hole is kube-state-metrics' own absence.
            if runs and (at <= runs[-1].last or not was_ready):
                runs[-1] = Run(runs[-1].first, at + self._step)
            else:
                runs.append(Run(at, at + self._step))
        if runs and runs[0].first > self._window.first and not points[runs[0].first]:
            first, last = runs[0]
            runs = runs[1:] if last - first <= _JOINING and last <= self._now else runs
        return [Run(first, min(last, self._now)) for first, last in runs if first <= self._window.last]

    def _down_since(self, names: Sequence[Name]) -> dict[Name, int]:
        """When each was last Ready before the window, or else first seen in that week."""

        def ask(matchers: str) -> list[Row]:
            state, week = f"max {self._metrics.by('node')} ({self._ready(matchers)})", f"[{WEEK}ms:1m]"
            last_ready = f"max_over_time((({state} == 1) * 0 + time()){week}) + 60"
            return self._store.query(f"{last_ready} or min_over_time(({state} * 0 + time()){week})", self._window.first)

        rows = sorted(self._metrics.about("node", (name.name for name in names), ask), key=time_in)
        found = {self._metrics.name(row["metric"], "node"): time_in(row) for row in rows}
        return {name: since for name, since in found.items() if name in names}
