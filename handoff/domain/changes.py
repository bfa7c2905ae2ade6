"""What people did during the shift: deploys and incidents."""

from datetime import timedelta
from typing import Literal

from handoff.domain.base import Frozen, Instant

# An alert that begins within this time of a deploy is said to follow it. Sources read this far before the window.
LEAD_UP = timedelta(hours=1)

Outcome = Literal["deployed", "rollback", "failed"]


class Deploy(Frozen):
    id: str
    app: str
    version: str | None = None
    deployed_at: Instant
    author: str | None = None
    previous_version: str | None = None
    outcome: Outcome = "deployed"
    url: str | None = None
    environment: str = ""  # as its source names it; for a Kubernetes rollout, the cluster
    namespace: str = ""  # only where the source knows it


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


def runbook_key(name: str) -> str:
    """The same for the alert `NodeDiskFull` and the file `node-disk-full`."""
    return "".join(filter(str.isalnum, name.casefold())) or name
