"""Gives pages, incidents and error budgets to their problems. One that belongs to none may be a problem itself."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

from handoff.analysis.problems.pager import Pager
from handoff.domain.base import fact_id
from handoff.domain.budgets import Budget
from handoff.domain.changes import Incident
from handoff.domain.findings import Findings
from handoff.domain.problems import Problem
from handoff.domain.shifts import Window
from handoff.domain.subjects import Subject

FAST_BURN = 6  # the SRE workbook's threshold for paging on a six-hour window

# People open an incident some time after the alert, or before one, when a customer was quicker.
_SLACK = timedelta(hours=1)
# Labels whose value says what, outside the system, an alert is about.
_TELLING = ("provider", "vendor", "upstream", "dependency", "partner", "customer", "tenant", "database", "datname")
_SLO_LABELS = ("slo", "sloth_id", "sloth_slo", "sloth_service")
# Names that a title may hold without meaning the subject. So may any of three letters, such as `api`.
_COMMON = ("backend", "data", "database", "default", "frontend", "host", "node", "server", "service", "worker")
_MOST_ALERTS = 50


def with_pages(problems: Sequence[Problem], findings: Findings, pager: Pager) -> list[Problem]:
    """Real pages in place of inferred ones. An incident goes to one problem, and its page to all that it was for."""
    if not pager.is_there:
        return list(problems)
    found = {p.id: p.model_copy(update={"pages": pager.still_inferred(p.pages)}) for p in problems}
    home = {alert.id: problem.id for problem in problems for alert in problem.alerts}
    # When a plan splits a problem, these are only its pieces, and its incidents.
    to_give = {incident.id for incident in findings.incidents}
    for tied in pager.tied:
        homes = (home[alert.id] for alert in tied.causes or tied.alerts if alert.id in home)
        owners = [found[id] for id in dict.fromkeys(homes)]
        if tied.page and not owners and tied.incident.id in to_give:
            owners = [_of_incident(tied.incident)]
        for place, owner in enumerate(sorted(owners, key=lambda problem: (problem.info, not problem.open))):
            pages = tuple(sorted((*owner.pages, *filter(None, [tied.page])), key=lambda page: page.at))
            is_its = place == 0 and tied.incident.id in to_give and tied.incident not in owner.incidents
            incidents = (*owner.incidents, tied.incident) if is_its else owner.incidents
            found[owner.id] = owner.model_copy(update={"pages": pages, "incidents": incidents})
    return list(found.values())


def with_belongings(problems: Sequence[Problem], findings: Findings) -> list[Problem]:
    found = {problem.id: problem for problem in problems}

    def give(owners: Sequence[Problem], field: str, fact: Incident | Budget) -> bool:
        """Only where it is plain whose it is."""
        owners = [problem for problem in owners if problem.open] or owners
        if len(owners) == 1:
            owner = found[owners[0].id]
            found[owner.id] = owner.model_copy(update={field: (*getattr(owner, field), fact)})
        return len(owners) == 1

    weighty = [problem for problem in problems if problem.alerts and not problem.info]
    given = {incident.id for problem in problems for incident in problem.incidents}
    for incident in (incident for incident in findings.incidents if incident.id not in given):
        owners = [problem for problem in weighty if _coincides(incident, problem) and _names(incident.title, problem)]
        if not give(owners, "incidents", incident) and incident.open:
            own = _of_incident(incident)
            found[own.id] = own
    is_alerting = any(problem.paging or problem.critical_since for problem in weighty)
    for budget in findings.budgets:
        if is_burning(budget, findings.window):
            owners = [problem for problem in weighty if problem.open and budget.name in _services(problem)]
            # While something pages, a fast burn is most likely more of the same, and has its own section.
            stands_alone = runs_out_next_shift(budget, findings.window) or not is_alerting
            if not give(owners, "budgets", budget) and stands_alone:
                id, subject = fact_id("problem", budget.id), Subject(kind="service", name=budget.name)
                found[id] = Problem(id=id, tie="budget", subject=subject, rank="watch", open=True, budgets=(budget,))
    return list(found.values())


def runs_out_next_shift(budget: Budget, window: Window) -> bool:
    return budget.runs_out_at is not None and budget.runs_out_at <= window.next_shift.end


def is_burning(budget: Budget, window: Window) -> bool:
    return runs_out_next_shift(budget, window) or (budget.burn_rate or 0) >= FAST_BURN


def _of_incident(incident: Incident) -> Problem:
    """For one that is about none of the alerts."""
    return Problem(
        id=fact_id("problem", incident.id),
        tie="incident",
        rank="act",
        open=incident.open,
        began=incident.opened_at,
        ended=incident.closed_at,
        incidents=(incident,),
    )


def _coincides(incident: Incident, problem: Problem) -> bool:
    if incident.closed_at and problem.began and incident.closed_at < problem.began:
        return False
    return not (incident.opened_at and problem.ended and incident.opened_at > problem.ended + _SLACK)


def _names(title: str, problem: Problem) -> bool:
    def words() -> Iterator[str]:
        yield problem.subject.name
        yield from problem.names
        yield from (alert.labels.get(name, "") for alert in problem.alerts[:_MOST_ALERTS] for name in _TELLING)

    text = title.casefold()
    named = (word for word in map(str.casefold, words()) if len(word) > 3 and word not in _COMMON and word in text)
    return any(re.search(rf"(?<![a-z0-9-]){re.escape(word)}(?![a-z0-9]|-[a-z0-9])", text) for word in named)


def _services(problem: Problem) -> set[str]:
    labels = (alert.labels.get(name, "") for alert in problem.alerts[:_MOST_ALERTS] for name in _SLO_LABELS)
    return {*(subject.name for subject in problem.subjects), *labels}
