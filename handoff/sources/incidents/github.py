"""Incidents from GitHub issues that carry a label."""

from collections.abc import Iterator
from typing import Any

from handoff.config.changes import IncidentSettings
from handoff.config.job import Job
from handoff.domain.base import Frozen, Instant, fact_id
from handoff.domain.changes import Incident
from handoff.domain.evidence import Collected
from handoff.domain.shifts import Window
from handoff.sources.github_rest import Repository
from handoff.sources.incidents.selection import postmortem_link, reading

# Anyone can comment on a public issue, and a link in the handoff carries the team's authority.
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class _Issue(Frozen):
    number: int
    title: str
    state: str
    html_url: str | None = None
    body: str | None = None
    comments: int = 0
    created_at: Instant | None = None
    closed_at: Instant | None = None
    pull_request: Any = None  # the list of issues holds pull requests too


class _Comment(Frozen):
    body: str | None = None
    author_association: str = ""


def read(settings: IncidentSettings, window: Window, job: Job) -> Collected:
    repository = Repository(settings, job, "issues")
    issues: dict[str, _Issue] = {}

    def incidents() -> Iterator[Incident]:
        # `since` is about the last update, and closing is one.
        for params in ({"state": "open"}, {"state": "closed", "since": f"{window.since:%Y-%m-%dT%H:%M:%SZ}"}):
            for issue in repository.each(_Issue, "issues", labels=settings.label, **params):
                if issue.pull_request is None:
                    incident = _incident(issue, repository.name)
                    issues[incident.id] = issue
                    yield incident

    def comments(incident: Incident) -> list[str]:
        issue = issues[incident.id]
        found = repository.each(_Comment, f"issues/{issue.number}/comments") if issue.comments else ()
        return [comment.body or "" for comment in found if comment.author_association in _INSIDERS]

    with repository.http:
        return reading("github incidents", incidents(), comments, window)


def _incident(issue: _Issue, repo: str) -> Incident:
    closed = issue.state == "closed"
    return Incident(
        id=fact_id("incident", "github", repo.lower(), str(issue.number)),
        title=issue.title,
        url=issue.html_url,
        open=not closed,
        opened_at=issue.created_at,
        closed_at=issue.closed_at if closed else None,
        postmortem_url=postmortem_link([issue.body or ""]),
    )
