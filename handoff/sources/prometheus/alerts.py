"""Alert history, from the ALERTS series of Prometheus, Thanos, Mimir or VictoriaMetrics. See docs/prometheus.md."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from handoff.analysis.alerts.episodes import HOUR, MINUTE, Hole, episodes, instant, merge
from handoff.config.job import Job
from handoff.config.prometheus import PrometheusSettings
from handoff.domain.base import Labels, Span
from handoff.domain.errors import SourceError, describe
from handoff.domain.evidence import Collected, Gap, Policy
from handoff.domain.prometheus import AlertHistory, AlertSeries, Episode
from handoff.domain.shifts import Window
from handoff.sources.prometheus.blind import Inspector, Sight
from handoff.sources.prometheus.promql import RAW_RESOLUTION, Store, millis
from handoff.sources.prometheus.samples import read_traces
from handoff.sources.prometheus.series import FIRING, Key, key_of, name_of, select
from handoff.sources.prometheus.status import Status, read_status
from handoff.system.deadline import in_background
from handoff.system.http import Http
from handoff.words import Clock
from handoff.words.english import count, duration

# Reading begins this much before the window, to tell an alert that was carried in from a new one.
_LEAD_IN = 20 * MINUTE
# How far before the window the start of a carried alert is looked for, step by step, if nothing else dates it.
_LOOK_BACK = (6 * HOUR, 48 * HOUR, 14 * 24 * HOUR)
_MOST_LOOKS = 12
_JUST_STARTED = 10 * MINUTE


def read(settings: PrometheusSettings, window: Window, job: Job) -> Collected:
    with Http(settings) as http:
        status = read_status(Store(http))
        store = Store(http, RAW_RESOLUTION)
        history = _AlertReader(store, status, window, job.config.policy, alone=not job.config.alertmanager)
        partial = store.partial_gaps("history")
        history.date_carried_alerts()
        partial += history.follow_to_now()
    report = _Report(history, window, settings.name)
    found = {key: episodes for key, episodes in sorted(history.episodes.items()) if episodes}
    rules = (rule for name in sorted({name_of(key) for key in found}) for rule in status.rules.get(name, ()))
    facts = AlertHistory(
        server=settings.name,
        # The episodes were made here, and validating those of a storm takes longer than reading them.
        series=tuple(AlertSeries.model_construct(labels=_labels(key), episodes=each) for key, each in found.items()),
        rules=tuple(rule.fact() for rule in rules),
        external_labels=status.external_labels,
        heartbeat_labels=status.heartbeat_labels,
        blind=tuple(Span(instant(hole.start), instant(hole.end)) for hole in report.blind),
    )
    return Collected(histories=(facts,), gaps=(*partial, *report.gaps()), remarks=tuple(report.remarks()))


class _AlertReader:
    def __init__(self, store: Store, status: Status, window: Window, policy: Policy, *, alone: bool) -> None:
        """`alone`: no Alertmanager is configured, so what is firing now must come from here."""
        self.store, self.status, self.policy, self._alone = store, status, policy, alone
        self.since, self.as_of, self.now = millis(window.since), millis(window.as_of), millis(window.now)
        slowest = max((rule.interval or 0 for rules in status.rules.values() for rule in rules), default=0)
        read_from = self.since - max(_LEAD_IN, 2 * slowest)

        self._inspector = Inspector(store, status, policy, self.since, self.as_of, self.now)
        scrapes = in_background(lambda: self._inspector.check_scrapes(read_from))
        self._traces = read_traces(store, read_from, self.as_of, status.interval_of)
        scrapes.result()
        self.sight: Sight = self._inspector.check_alerts(self._traces, alone=alone)
        self._read_from = dict.fromkeys(self._traces, read_from)
        self.episodes = {key: self._episodes(key) for key in self._traces}

    def date_carried_alerts(self) -> None:
        """Looks for the start of alerts that no rule dates. A failure leaves it unknown, and costs nothing else."""
        try:
            self._look_where_pending_began()
            for reach in _LOOK_BACK:
                if undated := [key for key in self._undated() if self.since - reach < self._read_from[key]]:
                    self._look_back(undated, self.since - reach, max(self._read_from[key] for key in undated))
            self._doubt_the_oldest()
        except SourceError:
            return

    def follow_to_now(self) -> tuple[Gap, ...]:
        """After the shift's end, finds out whether what was firing then still is."""
        if self.now - self.as_of <= MINUTE:
            return ()
        keys = {key for key, found in self.episodes.items() if found and found[-1].end is None}
        try:
            if self._alone:
                keys.update(map(key_of, self.store.query(select(FIRING, ""), self.now)))
            keys = {key for key in keys if name_of(key) not in self.status.heartbeats}
            # A store that has received nothing since cannot show a recovery.
            if keys and self._inspector.holds_anything(self.as_of + MINUTE, self.now):
                self._follow(keys)
        except SourceError as error:
            return (_partial(describe(error).replace(": ", ": what is firing now could not be read: ", 1)),)
        return ()

    def _follow(self, keys: set[Key]) -> None:
        def interval_of(key: Key) -> int | None:
            return self._traces[key].interval if key in self._traces else self.status.interval_of(key)

        traces = {key: self._traces[key] for key in keys if key in self._traces}
        for key, later in read_traces(self.store, self.as_of, self.now, interval_of, keys).items():
            traces[key] = later.after(traces[key]) if key in traces else later
        inspector = Inspector(self.store, self.status, self.policy, self.as_of, self.now, self.now)
        sight = inspector.check_alerts(traces, alone=self._alone)
        as_of = instant(self.as_of)
        for key, trace in traces.items():
            found = list(self.episodes.get(key, ()))
            later_ones = episodes(
                trace,
                read_from=self._read_from.get(key, self.since),
                since=self.as_of - 1,
                as_of=self.now,
                hold=self.status.hold_of(key),
                blind=self.sight.holes_of(key) + sight.holes_of(key),
                still_firing=key in sight.still_firing,
            )
            if found and found[-1].end is None:
                if not later_ones:  # it was lost from sight before the shift ended
                    continue
                found[-1], later_ones = found[-1]._replace(end=later_ones[0].end), later_ones[1:]
            # What came and went after the shift belongs to the next handoff.
            self.episodes[key] = (*found, *(e for e in later_ones if e.end is None and e.start > as_of))

    def _undated(self) -> list[Key]:
        carried = (key for key, found in self.episodes.items() if found and not found[0].start_known)
        return [key for key in carried if name_of(key) not in self.status.heartbeats]

    def _look_where_pending_began(self) -> None:
        """The state says when an alert went pending, so the days of firing since then need not be read."""
        near: dict[int, dict[Key, int]] = defaultdict(dict)
        for key in self._undated():
            trace = self._traces[key]
            if active := trace.active_since.get(trace.runs[0]):
                near[active // _LOOK_BACK[0]][key] = active
        for rank, (_, began) in enumerate(sorted(near.items(), reverse=True)):
            start = min(began.values()) - 2 * max(self._traces[key].interval for key in began)
            end = min(max(began.values()) + _LOOK_BACK[0], *(self._read_from[key] for key in began))
            self._look_back(list(began), start, end if rank < _MOST_LOOKS else start)

    def _look_back(self, keys: list[Key], start: int, end: int) -> None:
        intervals = {key: self._traces[key].interval for key in keys}
        earlier = read_traces(self.store, start, end, intervals.get, intervals.keys()) if start < end else {}
        for key in keys:
            if key in earlier:
                self._traces[key] = self._traces[key].after(earlier[key])
            self._read_from[key] = min(start, self._read_from[key])
            self.episodes[key] = self._episodes(key)

    def _doubt_the_oldest(self) -> None:
        """An alert whose first sample is also the store's first may have begun long before."""
        carried = {
            key: trace
            for key, trace in self._traces.items()
            if not trace.states and (found := self.episodes[key])
            if found[0].start_known and millis(found[0].start) < self.since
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
            read_from=self._read_from[key],
            since=self.since,
            as_of=self.as_of,
            hold=self.status.hold_of(key),
            blind=self.sight.holes_of(key),
            still_firing=key in self.sight.still_firing,
        )


class _Report:
    """Puts what could not be seen into words."""

    def __init__(self, history: _AlertReader, window: Window, server: str) -> None:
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
        # A start after the shift's end has cost the shift nothing.
        if status.started and self._history.now - _JUST_STARTED <= status.started <= self._history.as_of:
            at = self._clock.at(instant(status.started))
            yield f"{self._server} restarted at {at}."
        if doubtful := self._within(self._history.sight.doubtful):
            yield f"{self._server} holds no scrapes for {self._when(doubtful)}."
        if status.rules_problem:
            yield f"{self._server} did not list its rules ({status.rules_problem}), so resolved alerts have no summary."

    def _matters(self, labels: Labels) -> bool:
        policy = self._history.policy
        hidden = policy.hides(labels.get("alertname", ""))
        return not hidden and policy.may_be_in_scope({**(self._history.status.external_labels or {}), **labels})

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
