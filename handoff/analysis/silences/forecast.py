"""What happens when each silence ends. See docs/alertmanager.md."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from enum import Enum
from typing import NamedTuple

from handoff.analysis.alerts.routing import Destinations
from handoff.analysis.alerts.survey import Cover, Survey
from handoff.domain.findings import Forecast, Verdict
from handoff.domain.matchers import Matcher


class Fate(Enum):
    """Worst first: the verdict, the reason for one alert, and the reason for several."""

    PAGES = (
        "will_page",
        "its alert is firing and routes to a paging receiver",
        "its alerts are firing and route to a paging receiver",
    )
    UNROUTED = ("may_page", "its alert's routing is unknown", "its alerts' routing is unknown")
    MUTED = ("may_page", "a time interval mutes its alert then", "a time interval mutes its alerts then")
    INHIBITED = ("may_page", "another alert inhibits its alert for now", "another alert inhibits its alerts for now")
    RESOLVED = ("may_page", "its alert fired and has resolved", "its alerts fired and have resolved")
    UNSEEN = ("may_page", "the live alerts could not be read", "the live alerts could not be read")
    UNREADABLE = ("may_page", "its matchers could not be read", "its matchers could not be read")
    TAKEN_OVER = ("will_not_page", "another silence takes over", "another silence takes over")
    NO_PAGER = ("will_not_page", "its alert reaches no paging receiver", "its alerts reach no paging receiver")

    def __init__(self, verdict: Verdict, of_one: str, of_several: str) -> None:
        self.verdict = verdict
        self.of_one = of_one
        self.of_several = of_several


class _Standing(NamedTuple):
    """All that decides a copy's fate once no silence covers it. Thousands of copies share a few."""

    server: int
    routed: Destinations
    pages: bool | None
    firing: bool
    inhibited: bool
    muted_by: tuple[str, ...]


def forecast(survey: Survey) -> tuple[Forecast, ...]:
    window, scope = survey.window, survey.evidence.policy.scope
    ending = [
        cover
        for cover in survey.covers
        if window.as_of <= cover.silence.ends_at <= window.next_shift.end
        and (cover.copies or satisfies(cover.silence.matchers, scope))
    ]
    standings = _standings(survey) if ending else {}
    return tuple(_judge(cover, standings, survey) for cover in ending)


def satisfies(matchers: Sequence[Matcher], scope: Sequence[Matcher]) -> bool:
    """Whether a silence's matchers say that it is about alerts in scope."""
    pinned = {matcher.name: matcher.value for matcher in matchers if matcher.op == "="}

    def offered(wanted: Matcher) -> bool:
        named = [matcher for matcher in matchers if matcher.name == wanted.name and matcher.op == "=~"]
        if wanted.name in pinned or not named:
            return wanted in matchers or wanted.matches(pinned)
        # team=~"payments|search" is about the payments team too.
        values = {*wanted.value.split("|"), *(value for matcher in named for value in matcher.value.split("|"))}
        return wanted in named or any(wanted.accepts(v) and all(m.accepts(v) for m in named) for v in values)

    return all(map(offered, scope))


def _standings(survey: Survey) -> dict[_Standing, set[int]]:
    standings = defaultdict(set)
    for position in survey.shown:
        copy = survey.copies[position]
        muted_by = (copy.live.muted_by or ()) if copy.live else ()
        firing = survey.alerts[copy.of].firing
        standings[_Standing(copy.server, copy.routed, copy.pages, firing, copy.inhibited, muted_by)].add(position)
    return standings


def _judge(cover: Cover, standings: dict[_Standing, set[int]], survey: Survey) -> Forecast:
    silence = cover.silence
    covered = exposed = cover.copies & survey.shown
    for other in survey.covers:
        if other.silence.holds_at(silence.ends_at) and not exposed.isdisjoint(other.copies):
            exposed -= other.copies
    outcomes: dict[Fate, set[int]] = defaultdict(set)
    if taken_over := covered - exposed:
        outcomes[Fate.TAKEN_OVER] |= taken_over
    for standing, positions in standings.items():
        if found := exposed & positions:
            outcomes[_outcome(standing, silence.ends_at, survey)] |= found
    if not any(survey.evidence.alertmanagers[server].alerts_read for server in cover.servers):
        outcomes[Fate.UNSEEN] = set()
    elif not (silence.matchers and all(matcher.valid for matcher in silence.matchers)):
        outcomes[Fate.UNREADABLE] = set()

    verdict: Verdict = "will_not_page"
    deciding: tuple[str, ...] = ()
    if worst := next((outcome for outcome in Fate if outcome in outcomes), None):
        alike = [outcome for outcome in Fate if outcome in outcomes and outcome.verdict == worst.verdict]
        verdict, deciding = worst.verdict, survey.ids([p for outcome in alike for p in outcomes[outcome]])
        reason = worst.of_one if len(deciding) == 1 else worst.of_several
        if len(alike) > 1 and deciding:
            reason = _mixed(alike, len(deciding))
    else:
        reason = _why_nothing(cover, survey.evidence.policy.scope)
    return Forecast(
        id=silence.id,
        matchers=silence.matchers,
        starts_at=silence.starts_at,
        ends_at=silence.ends_at,
        created_by=silence.created_by,
        comment=silence.comment,
        url=silence.url,
        verdict=verdict,
        reason=reason,
        alerts=survey.ids(covered),
        deciding=deciding,
    )


def _outcome(standing: _Standing, instant: datetime, survey: Survey) -> Fate:
    if standing.pages is False:
        return Fate.NO_PAGER
    if not standing.firing:
        return Fate.RESOLVED
    if standing.inhibited:
        return Fate.INHIBITED
    router = survey.routers[standing.server]
    muted_by = router.muted_by(standing.routed, instant)
    # An interval that mutes it now, and whose end we cannot work out, may still do so then.
    if muted_by or not all(map(router.knows, standing.muted_by)):
        return Fate.MUTED
    return Fate.UNROUTED if standing.pages is None or muted_by is None else Fate.PAGES


def _mixed(outcomes: Sequence[Fate], alerts: int) -> str:
    """A reason that is true of every alert, where they earned one verdict in different ways."""
    words = {
        Fate.UNROUTED: "of unknown routing",
        Fate.MUTED: "muted then",
        Fate.INHIBITED: "inhibited for now",
        Fate.RESOLVED: "resolved",
        Fate.TAKEN_OVER: "under another silence then",
        Fate.NO_PAGER: "routed to no paging receiver",
    }
    subject = "its alert is" if alerts == 1 else "its alerts are"
    return f"{subject} {' or '.join(words[outcome] for outcome in outcomes if outcome in words)}"


def _why_nothing(cover: Cover, scope: Sequence[Matcher]) -> str:
    if cover.copies:
        return "it matches only hidden alerts"
    pinned = {matcher.name for matcher in cover.silence.matchers if matcher.op == "="}
    return "it matches nothing" if all(matcher.name in pinned for matcher in scope) else "it matches nothing in scope"
