"""Silences that hide a paging alert and are so broad, or so old, that nobody may mean them to."""

from collections.abc import Iterator
from datetime import timedelta

from handoff.analysis.alerts.survey import Survey
from handoff.domain.matchers import Matcher
from handoff.domain.silences import BroadSilence

OLD = timedelta(days=14)
MANY_NAMES = 5

# Labels that sort alerts into a few big classes.
_SWEEPING = frozenset({"severity", "env", "environment", "cluster", "region", "team"})
# A regex that accepts both of these accepts about anything.
_ARBITRARY = ("Zq7", "x-0.y:9/_")


def broad_silences(survey: Survey) -> tuple[BroadSilence, ...]:
    return tuple(sorted(_find(survey), key=lambda silence: (silence.starts_at, silence.id)))


def _find(survey: Survey) -> Iterator[BroadSilence]:
    paging = frozenset(
        position
        for position in survey.shown
        if (copy := survey.copies[position]).pages and survey.alerts[copy.of].state == "silenced"
    )
    sweeping = _SWEEPING.union(
        (matcher.name for matcher in survey.evidence.policy.scope),
        *(history.external_labels or {} for history in survey.histories),
    )
    for cover in survey.active:
        if not (hidden := cover.copies & paging):
            continue
        silence = cover.silence
        narrowed = {matcher.name for matcher in silence.matchers if _narrows(matcher)} - sweeping
        names = {survey.copies[position].of.name for position in hidden}
        broad = not narrowed or len(names) >= MANY_NAMES
        old = survey.window.now - silence.starts_at >= OLD
        if broad or old:
            yield BroadSilence(
                id=silence.id,
                matchers=silence.matchers,
                starts_at=silence.starts_at,
                ends_at=silence.ends_at,
                created_by=silence.created_by,
                url=silence.url,
                broad=broad,
                old=old,
                alerts=survey.ids(hidden),
            )


def _narrows(matcher: Matcher) -> bool:
    return not matcher.negative and not all(map(matcher.accepts, _ARBITRARY))
