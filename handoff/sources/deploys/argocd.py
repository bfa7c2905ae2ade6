"""Deploys from Argo CD. An application's history holds its last successful syncs; a failure is only in its state."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from handoff.config.changes import DeploySettings
from handoff.config.job import Job
from handoff.domain.base import Frozen, Instant
from handoff.domain.errors import SourceError
from handoff.domain.evidence import Collected
from handoff.domain.message import Message
from handoff.domain.shifts import Window
from handoff.sources.deploys.sequence import Event, named, reach, reading, short_revision
from handoff.system.http import Http
from handoff.words import messages

_DEFAULT_HISTORY_LIMIT = 10


class _Wire(Frozen):
    model_config = ConfigDict(alias_generator=to_camel)


class _Initiator(_Wire):
    username: str | None = None


class _Revised(_Wire):
    revision: str = ""
    revisions: tuple[str, ...] = ()  # instead, where the application has several sources

    @property
    def version(self) -> str | None:
        return "+".join(map(short_revision, dict.fromkeys(filter(None, (self.revision, *self.revisions))))) or None


class _Synced(_Revised):
    id: int | None = None  # counts from 0
    deployed_at: Instant
    initiated_by: _Initiator | None = None


class _Sync(_Revised):
    dry_run: bool = False


class _Operation(_Wire):
    sync: _Sync | None = None
    initiated_by: _Initiator | None = None


class _OperationState(_Wire):
    phase: str = ""
    finished_at: Instant | None = None
    operation: _Operation | None = None
    sync_result: _Revised | None = None


class _Status(_Wire):
    history: tuple[_Synced, ...] | None = None
    operation_state: _OperationState | None = None


class _Destination(_Wire):
    name: str = ""
    server: str = ""  # instead of the name
    namespace: str = ""

    @property
    def cluster(self) -> str:
        """Empty for the cluster that Argo CD itself runs in, which it knows by no name of its own."""
        host = re.sub(r"^\w+://(?:[^/]*@)?|(?::\d+)?(?:/.*)?$", "", self.server)
        cluster = self.name or host
        return "" if cluster == "in-cluster" or cluster.startswith("kubernetes.default.svc") else cluster


class _Spec(_Wire):
    destination: _Destination | None = None
    revision_history_limit: int = _DEFAULT_HISTORY_LIMIT


class _Metadata(_Wire):
    name: str
    namespace: str = ""


class _Application(_Wire):
    metadata: _Metadata
    spec: _Spec | None = None
    status: _Status | None = None


def read(settings: DeploySettings, window: Window, job: Job) -> Collected:
    applications, errors = [], []
    for number, item in enumerate(_fetch(settings), start=1):
        try:
            applications.append(_Application.model_validate(item))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            errors = [("BadReply", Message.of("trouble.odd_application", count=number, detail=where))]
    ours = [application for application in applications if named(application.metadata.name, settings.apps)]
    if not (ours or errors):
        # Argo CD answers a token that may read nothing with an empty list.
        raise messages.failure("NoData", Message.of("trouble.no_application"))
    if cut := [application.metadata.name for application in ours if _is_cut(application, reach(window).start)]:
        errors.append(("Truncated", Message.of("trouble.short_history", messages.some(cut, 5))))
    events = (event for application in ours for event in _events(application, settings.url or ""))
    gaps = (messages.gap("argocd deploys", "deploys", kind, message, partial=bool(ours)) for kind, message in errors)
    return reading(events, settings, window, gaps)


def _fetch(settings: DeploySettings) -> list[Any]:
    """The list is not paged. Its `fields` filter cannot select the history (pkg/apiclient/application)."""
    params = {"projects": settings.projects, "selector": settings.selector}
    with Http(settings.at(settings.url or "")) as http:
        reply = http.get_json("/api/v1/applications", {key: value for key, value in params.items() if value})
    if not (isinstance(reply, dict) and isinstance(items := reply.get("items") or [], list)):
        raise SourceError("BadReply", f"{http.origin} did not answer as Argo CD does")
    return items


def _is_cut(application: _Application, start: datetime) -> bool:
    status, limit = application.status or _Status(), (application.spec or _Spec()).revision_history_limit
    if not status.history:
        finished = (status.operation_state or _OperationState()).finished_at
        return limit == 0 and finished is not None and finished >= start
    oldest = min(status.history, key=lambda synced: synced.deployed_at)
    return len(status.history) >= limit and oldest.id != 0 and oldest.deployed_at > start


def _events(application: _Application, server: str) -> Iterator[Event]:
    name, namespace = application.metadata.name, application.metadata.namespace
    parts = urlsplit(server)
    page = "/".join(quote(part, safe="") for part in (namespace, name) if part)
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/applications/{page}"
    status = application.status or _Status()
    to = (application.spec or _Spec()).destination or _Destination()
    event = partial(Event, name, url=url, environment=to.cluster, namespace=to.namespace)
    for synced in status.history or ():
        yield event(synced.version, synced.deployed_at, _author(synced.initiated_by))
    state = status.operation_state
    if state and state.phase in ("Failed", "Error") and state.finished_at:
        operation = state.operation or _Operation()
        sync = operation.sync or _Sync()
        if not sync.dry_run:
            version = (state.sync_result or sync).version or sync.version
            yield event(version, state.finished_at, _author(operation.initiated_by), "failed")


def _author(initiator: _Initiator | None) -> str | None:
    return (initiator.username or None) if initiator else None
