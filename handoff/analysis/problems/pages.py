"""When a problem paged, as far as the routes and the silences tell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter

from handoff.analysis.alerts.survey import Copy, Survey
from handoff.domain.alertmanager import Silence
from handoff.domain.alerts import Alert
from handoff.domain.base import fact_id
from handoff.domain.problems import Paged
from handoff.domain.prometheus import Episode

_Exposure = tuple[datetime, datetime | None, str]  # from, until, and the alert's id


class Pages:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._copies: dict[str, Copy] = {}
        self._silences: dict[str, list[Silence]] = defaultdict(list)
        paging = {position for position in survey.shown if survey.copies[position].pages}
        for position in paging:
            self._copies[survey.alerts[survey.copies[position].of].id] = survey.copies[position]
        for cover in sorted(survey.covers, key=lambda cover: cover.silence.starts_at):
            for alert in survey.ids(cover.copies & paging):
                self._silences[alert].append(cover.silence)

    def inferred(self, alerts: Iterable[Alert]) -> tuple[Paged, ...]:
        """One page for each time that an alert name went from reaching nobody to reaching a pager. Oldest first."""
        by_name: dict[str, list[_Exposure]] = defaultdict(list)
        for alert in alerts:
            if alert.id in self._copies and not alert.info:
                by_name[alert.name] += self._exposures(alert)
        pages = (page for name, exposures in by_name.items() for page in _merged(name, exposures))
        return tuple(sorted((p for p in pages if p.at >= self._survey.window.since), key=lambda p: (p.at, p.name)))

    def was_exposed(self, alert: Alert, instant: datetime) -> bool:
        """It was firing then, on a route that pages, with nothing known to hold it back."""
        exposures = self._exposures(alert) if alert.id in self._copies else ()
        return any(start <= instant and (end is None or instant <= end) for start, end, _ in exposures)

    def _exposures(self, alert: Alert) -> Iterator[_Exposure]:
        window, copy = self._survey.window, self._copies[alert.id]
        router = self._survey.routers[copy.server]
        can_be_muted = any(route.mute_intervals or route.active_intervals for route in copy.routed)
        for episode in alert.episodes:
            is_latest = episode is alert.episodes[-1]
            end = episode.end or (None if alert.firing else max(window.as_of, episode.start))
            start = self._unsilenced(episode, alert)
            is_held = (is_latest and alert.state == "inhibited") or (
                can_be_muted and router.muted_by(copy.routed, start)
            )
            if start <= window.now and (end is None or start < end) and not is_held:
                yield start, end, alert.id

    def _unsilenced(self, episode: Episode, alert: Alert) -> datetime:
        start = episode.start
        for silence in self._silences.get(alert.id, ()):
            if silence.holds_at(start):
                start = silence.ends_at
        return start


def _merged(name: str, exposures: Sequence[_Exposure]) -> Iterator[Paged]:
    together: list[_Exposure] = []
    until: datetime | None = None
    for exposure in sorted(exposures, key=itemgetter(0, 2)):
        start, end, _ = exposure
        if together and until is not None and start > until:
            yield _page(name, together, until)
            together = []
        until = end if not together else None if end is None or until is None else max(end, until)
        together.append(exposure)
    if together:
        yield _page(name, together, until)


def _page(name: str, exposures: Sequence[_Exposure], until: datetime | None) -> Paged:
    at, _, first = exposures[0]
    alerts = tuple(dict.fromkeys(alert for _, _, alert in exposures))
    return Paged(id=fact_id("page", first, at), at=at, until=until, name=name, alerts=alerts)
