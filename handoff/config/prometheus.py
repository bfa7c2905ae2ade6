"""`[[prometheus]]` and `[[slos]]`."""

from typing import Literal

from pydantic import Field

from handoff.config.connection import Connection
from handoff.config.fields import Duration, Section


class PrometheusSettings(Connection):
    name: str = ""
    """Tells several servers apart."""


class SloSettings(Section):
    kind: Literal["counters", "sloth", "pyrra"] = "counters"
    name: str = ""
    objective: float | None = Field(None, gt=0, lt=100)
    """In percent."""
    period: Duration = Field("30d", validate_default=True)
    bad: str | None = None
    good: str | None = None
    total: str | None = None
