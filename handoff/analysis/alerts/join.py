"""Joins Prometheus' history to Alertmanager's live alerts, across external and replica labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from operator import itemgetter

from handoff.domain.alertmanager import LiveAlert
from handoff.domain.base import Labels
from handoff.domain.evidence import Evidence
from handoff.domain.prometheus import AlertHistory, AlertSeries, Episode

Key = frozenset[tuple[str, str]]

UNNAMED = "(unnamed)"
# How far a store may lag behind Alertmanager.
_LAG = timedelta(minutes=15)


@dataclass(eq=False)
class Joined:
    """One label set, with everything that any server said about it."""

    labels: Labels
    series: list[tuple[int, AlertSeries]] = field(default_factory=list)  # with the position of its history
    live: list[tuple[int, LiveAlert]] = field(default_factory=list)  # with the position of its Alertmanager
    contested: bool = False  # it was a candidate in a join of unequal labels

    @property
    def name(self) -> str:
        return self.labels.get("alertname", UNNAMED)

    @cached_property
    def episodes(self) -> tuple[Episode, ...]:
        """Oldest first. The last is open if an Alertmanager holds the alert."""
        recorded = _union([series.episodes for _, series in self.series])
        if not self.live or (recorded and recorded[-1].end is None):
            return recorded
        since = min(alert.starts_at for _, alert in self.live)
        if recorded and (end := recorded[-1].end) and since < end:  # the store lags, or lost samples
            return (*recorded[:-1], recorded[-1]._replace(end=None))
        return (*recorded, Episode(since))


def join(evidence: Evidence) -> tuple[list[Joined], tuple[AlertHistory, ...]]:
    """Every alert in a fixed order, and the histories with their external labels filled in."""
    replicas = frozenset(evidence.policy.replica_labels)
    as_of = evidence.window.as_of
    joined: dict[Key, Joined] = {}

    def entry(labels: Labels) -> Joined:
        key = _key(labels, replicas)
        if key not in joined:
            joined[key] = Joined(dict(sorted(key)))
        return joined[key]

    for position, state in enumerate(evidence.alertmanagers):
        for alert in state.alerts:
            entry(alert.labels).live.append((position, alert))
    histories = tuple(_with_external_labels(history, joined, replicas, as_of) for history in evidence.histories)
    for position, history in enumerate(histories):
        for series in history.series:
            if series.episodes:
                # Prometheus adds an external label only where the alert lacks it.
                entry({**(history.external_labels or {}), **series.labels}).series.append((position, series))
    absorbed = _join_unequal(list(joined.values()), replicas, as_of)
    alerts = (alert for alert in joined.values() if alert not in absorbed)
    return sorted(alerts, key=lambda alert: (alert.name, *alert.labels.items())), histories


def _key(labels: Mapping[str, str], replicas: frozenset[str]) -> Key:
    # An empty label is the same as none.
    return frozenset(pair for pair in labels.items() if pair[1] and pair[0] not in replicas)


class _Supersets:
    """Finds the alerts that carry all of some labels."""

    def __init__(self, alerts: Iterable[Joined]) -> None:
        self._carrying: dict[tuple[str, str], list[Joined]] = defaultdict(list)
        for alert in alerts:
            for pair in alert.labels.items():
                self._carrying[pair].append(alert)

    def of(self, key: Key) -> list[Joined]:
        rarest = min((self._carrying.get(pair, []) for pair in key), key=len, default=[])
        return [alert for alert in rarest if alert.labels.items() >= key]


def _overlaps(series: AlertSeries, live: Joined, as_of: datetime) -> bool:
    since = min(as_of, *(alert.starts_at for _, alert in live.live))
    return any(episode.end is None or since - episode.end <= _LAG for episode in reversed(series.episodes))


def _with_external_labels(
    history: AlertHistory, live: Mapping[Key, Joined], replicas: frozenset[str], as_of: datetime
) -> AlertHistory:
    """Where a store does not tell its external labels, they are what all of its live alerts have gained."""
    if history.external_labels is not None:
        return history
    supersets = _Supersets(live.values())

    def gains() -> Iterator[Key]:
        for series in history.series:
            key = _key(series.labels, replicas)
            fits = [live[key]] if key in live else supersets.of(key)
            if len(fits) == 1 and _overlaps(series, fits[0], as_of):
                yield frozenset(fits[0].labels.items()) - key

    gained = set(gains())
    shared = frozenset.intersection(*gained) if gained else frozenset()
    return history.model_copy(update={"external_labels": dict(sorted(shared))})


def _join_unequal(alerts: Sequence[Joined], replicas: frozenset[str], as_of: datetime) -> set[Joined]:
    """Relabelling adds and drops labels on the way to Alertmanager. Joins the pairs that leave no doubt.

    Returns the history-only entries that went into a live one.
    """
    supersets = _Supersets(alert for alert in alerts if not alert.series)
    pairs = []
    for past in alerts:
        if past.live:
            continue
        own = frozenset.intersection(*(_key(series.labels, replicas) for _, series in past.series))
        for live in supersets.of(own):
            # An external label may be gone, but another value of it means another cluster.
            agrees = all(live.labels.get(name, value) == value for name, value in past.labels.items())
            if agrees and live.name == past.name and any(_overlaps(s, live, as_of) for _, s in past.series):
                pairs.append((past, live))
    suitors = Counter(alert for pair in pairs for alert in pair)
    absorbed = set()
    for past, live in pairs:
        past.contested = live.contested = True
        if suitors[past] == suitors[live] == 1:
            live.series = past.series
            absorbed.add(past)
    return absorbed


def _union(replicas: Sequence[tuple[Episode, ...]]) -> tuple[Episode, ...]:
    """An alert fired whenever any replica saw it fire."""
    if len(replicas) == 1:
        return tuple(sorted(replicas[0], key=itemgetter(0)))
    merged: list[Episode] = []
    for episode in sorted((episode for episodes in replicas for episode in episodes), key=itemgetter(0)):
        last = merged[-1] if merged else None
        if last is None or (last.end is not None and last.end < episode.start):
            merged.append(episode)
        else:
            end = None if last.end is None or episode.end is None else max(last.end, episode.end)
            merged[-1] = Episode(last.start, end, last.pending_since, last.start_known)
    return tuple(merged)
