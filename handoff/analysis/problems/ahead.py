"""Gives each problem its part of the outlook."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from handoff.domain.findings import Findings
from handoff.domain.outlook import Coming
from handoff.domain.problems import Problem
from handoff.domain.subjects import Subject


def with_outlook(problems: Iterable[Problem], findings: Findings) -> Iterator[Problem]:
    coming: dict[Subject, list[Coming]] = defaultdict(list)
    for entry in findings.outlook:
        if entry.foresees_an_alert and entry.subject.name:
            coming[entry.subject.identity].append(entry)
    end = findings.window.next_shift.end
    for problem in problems:
        limits = {
            at: alert
            for alert in reversed(problem.alerts)
            if alert.reading and (at := alert.reading.limit_at) and at <= end and alert.firing and not alert.info
        }
        own = tuple(coming.get(problem.subject.identity, ()))
        update = {"running_out": limits[min(limits)] if limits else None, "coming": own}
        yield problem.model_copy(update=update) if limits or own else problem
