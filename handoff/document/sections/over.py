"""What is over: the pages that woke somebody, and what else is worth a line."""

from collections.abc import Iterator, Mapping, Sequence

from handoff.analysis.alerts.activity import firing_spans
from handoff.document.phrases import Phrases, line_about
from handoff.document.rows import Row
from handoff.document.sections import advice, readings, reasons
from handoff.domain.findings import Problem
from handoff.domain.prometheus import Episode
from handoff.domain.prose import Prose

_MOST_SPANS = 3


def pages(say: Phrases, problems: Sequence[Problem], told: Mapping[str, int], most: int) -> list[Row]:
    """A line for each problem that has pages which are over, in order of time. The most urgent get the room."""
    found = []
    for problem in problems:
        firing = {alert.name for alert in problem.alerts if alert.firing}
        if ended := [page for page in problem.pages if page.until and page.name not in firing]:
            found.append((ended, problem))
    rows = []
    for ended, problem in sorted(found[:most], key=lambda pair: pair[0][0].at):
        names = list(dict.fromkeys(page.name for page in ended))
        spans = firing_spans((Episode(page.at, page.until) for page in ended), say.window.as_of)
        are_many = len(spans) > _MOST_SPANS
        span = say.listing(
            [say.clock.span(*each) for each in ([(spans[0].start, spans[-1].end)] if are_many else spans)]
        )
        what = (
            say.covered([alert for page in ended for alert in page.alerts])
            if problem.open
            else say.alerts_on(problem, names)
        )
        paged = [say.findings.alerts_by_id[alert] for page in ended for alert in page.alerts]
        peak = readings.peak(say, paged) if paged and len(names) == 1 else None
        line = say("over.line", span=span, what=say.series([what, say.times(len(spans)) if are_many else None, peak]))
        if problem.id in told:
            rest = [say("over.see", number=told[problem.id])]
        else:
            rest = [] if problem.open else [*_story(say, problem), advice.steps(say, problem)]
        rows.append(Row(say.sentences([line, *rest]), line_about(problem, "problem")))
    return rows + ([Row(say("over.more", count=len(found) - most))] if len(found) > most else [])


def resolved(say: Phrases, problems: Sequence[Problem], most: int) -> list[Row]:
    """Problems that paged nobody this shift, but were wide or critical, or have a deploy, an incident or a note."""
    rows = []
    for problem in (p for p in problems if p.alerts and not (p.open or p.pages or p.info)):
        has_a_story = problem.changes or problem.incidents or any(a.note and not a.about for a in problem.guidance)
        if has_a_story or problem.tie != "subject" or any(alert.critical for alert in problem.alerts):
            end = problem.ended or say.window.as_of
            span = say.clock.span(problem.began, end) if problem.began and problem.began_known else None
            peak = readings.peak(say, problem.alerts) if len(problem.names) == 1 else None
            what = say.series([say.alerts_on(problem), peak])
            line = say("over.line", span=span or say("time.until", time=say.at(end)), what=what)
            rows.append(Row(say.sentences([line, *_story(say, problem)]), line_about(problem, "problem")))
        if len(rows) == most:
            break
    return rows


def _story(say: Phrases, problem: Problem) -> Iterator[Prose]:
    yield from reasons.timing(say, problem)
    yield reasons.habit(say, problem)
    yield from advice.notes(say, problem, most=1)
