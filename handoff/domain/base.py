"""What every fact is built from."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict

Instant = Annotated[AwareDatetime, AfterValidator(lambda value: value.astimezone(UTC))]
Labels = dict[str, str]


class Frozen(BaseModel):
    # Unknown fields are ignored, so a record from a later release still opens.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Span(NamedTuple):
    start: Instant
    end: Instant


def fact_id(kind: str, *identity: str | datetime) -> str:
    """An opaque id that is the same on every run for the same fact."""
    parts = (part if isinstance(part, str) else part.astimezone(UTC).isoformat() for part in identity)
    digest = hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()
    return f"{kind}-{digest[:12]}"
