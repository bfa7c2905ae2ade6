"""Which alerts began soon after a deploy of their service. Timing, never cause."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Literal

from handoff.domain.base import fact_id
from handoff.domain.changes import LEAD_UP, Deploy
from handoff.domain.evidence import Evidence, Policy
from handoff.domain.findings import Alert, Correlation


def recent_deploys(evidence: Evidence) -> tuple[Deploy, ...]:
    """The window's deploys and those of the hour before it, newest first. What two sources report counts once."""
    earliest, latest = evidence.window.since - LEAD_UP, evidence.window.as_of
    merged: dict[tuple[str, str | None, datetime], Deploy] = {}
    for deploy in evidence.deploys:
        if earliest <= deploy.deployed_at <= latest:
            key = deploy.app, deploy.version, deploy.deployed_at
            merged[key] = _completed(merged[key], deploy) if key in merged else deploy
    return tuple(sorted(merged.values(), key=lambda d: (latest - d.deployed_at, d.app, d.id)))


def correlate(alerts: Iterable[Alert], deploys: Sequence[Deploy], policy: Policy) -> tuple[Correlation, ...]:
    """One for each alert and deploy, from the first episode that followed the deploy; an alert's closest first."""
    if not deploys:
        return ()
    services = _Services(deploys, policy)
    found: list[Correlation] = []
    for alert in alerts:
        if candidates := services.deploys_of(alert):
            found += sorted(_timings(alert, candidates), key=lambda correlation: correlation.minutes)
    return tuple(found)


def _completed(first: Deploy, second: Deploy) -> Deploy:
    """The first report, with what only the second knows."""
    extra = {name: value for name, value in second if getattr(first, name) is None}
    return first.model_copy(update=extra | ({"outcome": second.outcome} if first.outcome == "deployed" else {}))


class _Services:
    """Finds an alert's deploys. A storm has many alerts and few services, so each service is looked up once."""

    def __init__(self, deploys: Sequence[Deploy], policy: Policy) -> None:
        self._labels = policy.service_labels
        self._aliases = [(app.casefold(), name.casefold()) for app, names in policy.services.items() for name in names]
        self._by_app: dict[str, list[Deploy]] = {}
        for deploy in deploys:
            self._by_app.setdefault(deploy.app.casefold(), []).append(deploy)
        self._known: dict[frozenset[str], list[Deploy]] = {}

    def deploys_of(self, alert: Alert) -> list[Deploy]:
        """Oldest first."""
        values = frozenset(value.casefold() for label in self._labels if (value := alert.labels.get(label)))
        if values not in self._known:
            mapped = {
                app for app, name in self._aliases for value in values if name == value or fnmatchcase(value, name)
            }
            deploys = (deploy for app in values | mapped for deploy in self._by_app.get(app, ()))
            self._known[values] = sorted(deploys, key=lambda deploy: (deploy.deployed_at, deploy.id))
        return self._known[values]


def _timings(alert: Alert, deploys: list[Deploy]) -> Iterator[Correlation]:
    unpaired = 0  # episodes and deploys are both oldest first, so the deploys before this one are done with
    for episode in alert.episodes:
        if not episode.start_known:  # it may have been firing long before any deploy
            continue
        began = episode.pending_since or episode.start
        # A rule with no `for` is never pending, but its state is in whole seconds and can seem a moment earlier.
        edge: Literal["pending", "firing"] = "pending" if episode.start - began > timedelta(seconds=1) else "firing"
        first = bisect_left(deploys, began - LEAD_UP, lo=unpaired, key=_time)
        unpaired = bisect_right(deploys, began, lo=first, key=_time)
        for deploy in reversed(deploys[first:unpaired]):
            yield Correlation(
                id=fact_id("timing", alert.id, deploy.id),
                alert=alert.id,
                deploy=deploy.id,
                minutes=(began - deploy.deployed_at + timedelta(seconds=30)) // timedelta(minutes=1),
                edge=edge,
            )
        if unpaired == len(deploys):
            return


def _time(deploy: Deploy) -> datetime:
    return deploy.deployed_at
