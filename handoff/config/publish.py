"""`[publish]`, `[slack]` and `[heartbeat]`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from handoff.config.fields import Expanded, OptionalUrl, Section


class PublishSettings(Section):
    forge: Literal["github", "gitea", "local"] = "github"
    repo: Expanded = Field("${GITHUB_REPOSITORY}", validate_default=True)
    api_url: OptionalUrl = Field("${GITHUB_API_URL}", validate_default=True)
    token: Expanded = Field("${GITHUB_TOKEN}", validate_default=True)
    directory: str = "handoffs"
    """Relative to the config file. It may hold {year}."""

    def secrets(self) -> Iterator[str]:
        yield from filter(None, [self.token])


class SlackSettings(Section):
    webhook: OptionalUrl = None

    def secrets(self) -> Iterator[str]:
        yield from filter(None, [self.webhook])


class HeartbeatSettings(Section):
    url: OptionalUrl = None

    def secrets(self) -> Iterator[str]:
        yield from filter(None, [self.url])
