"""What people did during the shift: deploys and incidents."""

from typing import Literal

from handoff.domain.base import Frozen, Instant


class Deploy(Frozen):
    id: str
    app: str
    version: str | None = None
    deployed_at: Instant
    author: str | None = None
    previous_version: str | None = None
    outcome: Literal["deployed", "rollback", "failed"] = "deployed"
    url: str | None = None


class Incident(Frozen):
    id: str
    title: str
    url: str | None = None
    open: bool
    opened_at: Instant | None = None
    closed_at: Instant | None = None
    postmortem_url: str | None = None


class Runbook(Frozen):
    """A file in the on-call repository that says what to do about an alert."""

    alert: str
    path: str  # from the repository's root
    first_step: str = ""  # one line of Markdown; only its code spans are kept as markup
