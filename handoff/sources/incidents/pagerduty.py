"""Incidents from PagerDuty's REST API, version 2."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from handoff.config.changes import IncidentSettings
from handoff.config.job import Job
from handoff.domain.base import Frozen, Instant, fact_id
from handoff.domain.changes import Incident
from handoff.domain.errors import SourceError
from handoff.domain.evidence import Collected
from handoff.domain.shifts import Window
from handoff.sources.incidents.selection import reading
from handoff.system.http import Http, Params

PUBLIC_API = "https://api.pagerduty.com"
PAGE_SIZE = 100
MAX_PAGES = 10


class _Incident(Frozen):
    id: str = Field(pattern=r"^[A-Za-z0-9_-]+$")  # it becomes part of a path
    title: str
    status: str
    urgency: str | None = None
    html_url: str | None = None
    created_at: Instant | None = None
    resolved_at: Instant | None = None
    last_status_change_at: Instant | None = None
    resolve_reason: dict[str, Any] | None = None

    def fact(self) -> Incident:
        resolved = self.status == "resolved"
        return Incident(
            id=fact_id("incident", "pagerduty", self.id),
            title=self.title,
            url=self.html_url,
            open=not resolved,
            opened_at=self.created_at,
            closed_at=(self.resolved_at or self.last_status_change_at) if resolved else None,
        )


class _Page(Frozen):
    incidents: tuple[_Incident, ...]
    more: bool = False


class _Note(Frozen):
    content: str = ""
    created_at: str = ""


class _Notes(Frozen):
    notes: tuple[_Note, ...]


def read(settings: IncidentSettings, window: Window, job: Job) -> Collected:
    headers = {"Accept": "application/vnd.pagerduty+json;version=2", "Authorization": f"Token token={settings.token}"}
    ids: dict[str, str] = {}

    def incidents() -> Iterator[Incident]:
        for found in _open_then_resolved(http, settings, window):
            merged = (found.resolve_reason or {}).get("type") == "merge_resolve_reason"  # it lives on in another
            # Filtered here, because the server refuses `urgencies[]` on plans that lack them.
            if not merged and found.urgency not in {"high", "low"}.difference(settings.urgencies):
                incident = found.fact()
                ids[incident.id] = found.id
                yield incident

    def notes(incident: Incident) -> list[str]:
        found = _Notes.model_validate(http.get_json(f"/incidents/{ids[incident.id]}/notes")).notes
        return [note.content for note in sorted(found, key=lambda note: note.created_at)]

    with Http(settings.at(settings.url or PUBLIC_API), headers=headers) as http:
        return reading("pagerduty incidents", incidents(), notes, window)


def _open_then_resolved(http: Http, settings: IncidentSettings, window: Window) -> Iterator[_Incident]:
    # `since` is about when an incident began, and by default it hides what began over a month ago.
    ours: Params = {"date_range": "all", "service_ids[]": settings.services, "team_ids[]": settings.teams}
    yield from _each(http, {**ours, "statuses[]": ("triggered", "acknowledged"), "sort_by": "created_at:desc"})
    for incident in _each(http, {**ours, "statuses[]": ("resolved",), "sort_by": "resolved_at:desc"}):
        if incident.resolved_at and incident.resolved_at < window.since:
            return
        yield incident


def _each(http: Http, params: Params) -> Iterator[_Incident]:
    offset = 0
    for _ in range(MAX_PAGES):
        page = _Page.model_validate(http.get_json("/incidents", {**params, "limit": PAGE_SIZE, "offset": offset}))
        yield from page.incidents
        if not page.more:
            return
        offset += len(page.incidents)
    raise SourceError(
        "TooMany", f"only the newest {offset:,} incidents were read", remedy="Narrow them with services or teams."
    )
