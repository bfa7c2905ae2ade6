"""The failures that a user is told about. `handoff.cli` turns them into exit codes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every command loads this module, and few need pydantic
    from handoff.domain.message import Message


class HandoffError(Exception):
    """Says what did not happen and why; `remedy` says what to do. Exit code 1."""

    def __init__(self, message: str, *, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self.remedy}" if self.remedy else self.message


class UsageError(HandoffError):
    """The command line or the config is wrong. Exit code 2."""


class SourceError(HandoffError):
    """An outside system could not be read or written. The message begins with the kind of failure."""

    def __init__(
        self, kind: str, detail: str, *, status: int | None = None, remedy: str = "", said: "Message | None" = None
    ) -> None:
        super().__init__(f"{kind}: {detail}", remedy=remedy)
        self.kind = kind
        self.detail = detail
        self.said = said  # the detail, for a page in any language
        self.status = status


def describe(error: BaseException) -> str:
    """The kind of failure, then its cause, on one line."""
    text = str(error) if isinstance(error, HandoffError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split()).rstrip(":")
