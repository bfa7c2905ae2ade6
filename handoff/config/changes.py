"""`[[deploys]]`, `[[incidents]]` and `[runbooks]`."""

from typing import Literal

from handoff.config.connection import Credentials
from handoff.config.fields import LocalPath, Section


class DeploySettings(Credentials):
    kind: Literal["file", "github", "argocd", "prometheus"]
    path: LocalPath | None = None
    apps: tuple[str, ...] = ()


class IncidentSettings(Credentials):
    kind: Literal["pagerduty", "github"]
    label: str = "incident"


class RunbookSettings(Section):
    directory: LocalPath
