"""How a question of the second read hands back half an answer."""

from handoff.domain.context import Context


class Unfinished(Exception):
    def __init__(self, found: Context, cause: Exception) -> None:
        self.found, self.cause = found, cause
