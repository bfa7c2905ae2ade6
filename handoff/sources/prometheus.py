"""Alert history, from the ALERTS series of Prometheus, Thanos, Mimir or VictoriaMetrics. See docs/prometheus.md."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from handoff.analysis.episodes import HOUR, MINUTE, Hole, Trace, episodes, instant, merge
from handoff.config.prometheus import PrometheusSettings
from handoff.deadline import in_background
from handoff.document.wording import Clock, count, duration
from handoff.domain.base import Labels, Span
from handoff.domain.errors import SourceError
from handoff.domain.evidence import Gap, Policy, Reading
from handoff.domain.prometheus import AlertHistory, AlertSeries, Episode
from handoff.domain.shifts import Window
from handoff.http import Http
from handoff.job import Job
from handoff.sources.prometheus_blind import WATCHDOG, Inspector, Sight, may_be_in_scope
from handoff.sources.prometheus_samples import read_traces
from handoff.sources.prometheus_series import Key, name_of
from handoff.sources.prometheus_status import Status, read_status
from handoff.sources.promql import Store, millis

# Reading begins this much before the window, to tell an alert that was carried in from a new one.
_LEAD_IN = 20 * MINUTE
# How far before the window the start of a carried alert is looked for, step by step, if nothing else dates it.
_LOOK_BACK = (6 * HOUR, 48 * HOUR, 14 * 24 * HOUR)
_JUST_STARTED = 10 * MINUTE
# Thanos may otherwise answer from downsampled blocks.
_DEFAULT_PARAMS = {"max_source_resolution": "0s"}


def read(settings: PrometheusSettings, window: Window, job: Job) -> Reading:
    with Http(settings) as http:
        status = read_status(Store(http))
        store = Store(http, {name: value for name, value in _DEFAULT_PARAMS.items() if name not in settings.params})
        history = _History(store, status, window, job.config.policy)
        partial = store.partial_gaps("history")
        history.date_carried_alerts()
    report = _Report(history, window, settings.name)
    found = {key: episodes for key, episodes in sorted(history.episodes.items()) if episodes}
    rules = (rule for name in sorted({name_of(key) for key in found}) for rule in status.rules.get(name, ()))
    facts = AlertHistory(
        server=settings.name,
        # The episodes were made here, and validating those of a storm takes longer than reading them.
        series=tuple(AlertSeries.model_construct(labels=_labels(key), episodes=each) for key, each in found.items()),
        rules=tuple(rule.fact() for rule in rules),
        external_labels=status.external_labels,
        blind=tuple(Span(instant(hole.start), instant(hole.end)) for hole in report.blind),
    )
    return Reading(histories=(facts,), gaps=(*partial, *report.gaps()), remarks=tuple(report.remarks()))


class _History:
    def __init__(self, store: Store, status: Status, window: Window, policy: Policy) -> None:
        self.store, self.status, self.policy = store, status, policy
        self.since, self.as_of = millis(window.since), millis(window.as_of)
        slowest = max((rule.interval or 0 for rules in status.rules.values() for rule in rules), default=0)
        read_from = self.since - max(_LEAD_IN, 2 * slowest)

        self._inspector = Inspector(store, status, policy, self.since, self.as_of, millis(window.now))
        scrapes = in_background(lambda: self._inspector.check_scrapes(read_from))
        self._traces = read_traces(store, read_from, self.as_of, status.interval_of)
        scrapes.result()
        self.sight: Sight = self._inspector.check_alerts(self._traces)
        self._read_from = read_from
        self.episodes = {key: self._episodes(key) for key in self._traces}

    def date_carried_alerts(self) -> None:
        """Follows alerts back until they begin. A failure here leaves their start unknown, and costs nothing else."""
        try:
            for reach in _LOOK_BACK:
                undated = {key for key, found in self.episodes.items() if found and not found[0].start_known}
                undated = {key for key in undated if name_of(key) != WATCHDOG}
                if undated and self.since - reach < self._read_from:
                    self._look_back({key: self._traces[key] for key in undated}, self.since - reach)
            self._doubt_the_oldest()
        except SourceError:
            return

    def _look_back(self, traces: Mapping[Key, Trace], limit: int) -> None:
        # Nothing fires before it is pending.
        oldest = min(trace.active_since(trace.runs[0]) or 0 for trace in traces.values())
        start = max(limit, oldest - 2 * max(trace.interval for trace in traces.values()))
        start = min(start, self._read_from - MINUTE)
        intervals = {key: trace.interval for key, trace in traces.items()}
        for key, earlier in read_traces(self.store, start, self._read_from, intervals.get, traces.keys()).items():
            traces[key].prepend(earlier)
        self._read_from = start
        self.episodes.update({key: self._episodes(key) for key in traces})

    def _doubt_the_oldest(self) -> None:
        """An alert whose first sample is also the store's first may have begun long before."""
        carried = {
            key: trace
            for key, trace in self._traces.items()
            if not trace.states and (found := self.episodes[key]) and millis(found[0].start) < self.since
        }
        oldest = min((trace.runs[0].first for trace in carried.values()), default=None)
        if oldest is None or self._inspector.holds_anything(oldest - HOUR, oldest - MINUTE):
            return
        for key, trace in carried.items():
            first, *later = self.episodes[key]
            if millis(first.start) < oldest + trace.interval:
                self.episodes[key] = (first._replace(start_known=False), *later)

    def _episodes(self, key: Key) -> tuple[Episode, ...]:
        return episodes(
            self._traces[key],
            read_from=self._read_from,
            since=self.since,
            as_of=self.as_of,
            hold=self.status.hold_of(key),
            blind=self.sight.holes_of(key),
            still_firing=key in self.sight.still_firing,
        )


class _Report:
    """Puts what could not be seen into words."""

    def __init__(self, history: _History, window: Window, server: str) -> None:
        self._history, self._window, self._clock = history, window, Clock(window)
        self._server = f"Prometheus {server}".strip()
        sight = history.sight
        signs: dict[str, list[Hole]] = defaultdict(list)
        signs["it restarted"] = [hole for found in sight.restarted.values() for hole in found]
        for blind in sight.blind:
            where = ", ".join(f"{name}={value}" for name, value in blind.where.items())
            signs[f"{blind.sign} for {where}" if where else blind.sign].append(blind.hole)
        self._signs = [sign for sign, found in signs.items() if self._within(found)]
        self._outages = self._within(hole for found in signs.values() for hole in found)
        self._stalls: dict[str, list[Hole]] = defaultdict(list)
        for key, found in sight.stalled.items():
            for hole in self._within(found) if self._matters(dict(key)) else ():
                if not any(hole.start < outage.end and outage.start < hole.end for outage in self._outages):
                    self._stalls[name_of(key)].append(hole)
        self.blind = merge([*self._outages, *(hole for found in self._stalls.values() for hole in found)])

    def gaps(self) -> Iterator[Gap]:
        if not self._history.sight.has_data:
            span = self._clock.span(self._window.since, self._window.as_of)
            error = f"NoData: the store holds no samples for {span}. Check its retention, and the tenant or url."
            yield Gap(source="prometheus", topic="history", error=error)
        if self._outages:
            yield _partial(f"Blind: alerts may be missing for {self._when(self._outages)}: {'; '.join(self._signs)}")
        if self._stalls:
            when = self._when(merge(hole for found in self._stalls.values() for hole in found))
            yield _partial(f"Blind: {_some(self._stalls)} could not be evaluated for {when}")
        failing = {
            rule.name: rule.error
            for rules in self._history.status.rules.values()
            for rule in rules
            if rule.error and self._matters({**rule.fixed_labels, "alertname": rule.name})
        }
        if failing:
            yield _partial(f"RuleError: {_some(failing)} cannot be evaluated now: {failing[min(failing)]}")

    def remarks(self) -> Iterator[str]:
        status = self._history.status
        if status.started and 0 <= millis(self._window.now) - status.started <= _JUST_STARTED:
            at = self._clock.at(instant(status.started))
            yield f"{self._server} restarted at {at}, so some alerts may not be firing again yet."
        if doubtful := self._within(self._history.sight.doubtful):
            yield f"{self._server} holds no scrapes for {self._when(doubtful)}."
        if status.rules_problem:
            yield f"{self._server} did not list its rules ({status.rules_problem}), so resolved alerts have no summary."

    def _matters(self, labels: Labels) -> bool:
        policy = self._history.policy
        hidden = any(fnmatchcase(labels.get("alertname", ""), pattern) for pattern in policy.hidden_alerts)
        return not hidden and may_be_in_scope({**(self._history.status.external_labels or {}), **labels}, policy)

    def _within(self, found: Iterable[Hole]) -> list[Hole]:
        since, as_of = self._history.since, self._history.as_of
        clipped = (Hole(max(hole.start, since), min(hole.end, as_of)) for hole in found)
        return merge(hole for hole in clipped if hole.start < hole.end)

    def _when(self, found: list[Hole]) -> str:
        spans = [(instant(hole.start), instant(hole.end)) for hole in found]
        total = duration(instant(sum(hole.end - hole.start for hole in found)) - instant(0))
        listed = ", ".join(self._clock.span(*span) for span in spans[:3])
        return f"{total} ({listed}{f' and {len(spans) - 3} more' if len(spans) > 3 else ''})"


def _labels(key: Key) -> Labels:
    if not all(isinstance(value, str) for _, value in key):
        raise SourceError("BadReply", "a series came with a label that is not text")
    return dict(key)


def _partial(error: str) -> Gap:
    return Gap(source="prometheus", topic="history", error=error, partial=True)


def _some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    others = f" and {count(len(ordered) - 3, 'other')}" if len(ordered) > 3 else ""
    return f"the {'rule' if len(ordered) == 1 else 'rules'} {', '.join(ordered[:3])}{others}"
