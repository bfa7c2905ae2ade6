"""Where a team's handoffs live in its repository."""

import posixpath

from handoff.domain.base import Frozen
from handoff.domain.shift_id import ShiftId


class Layout(Frozen):
    team: str | None = None
    directory: str = "handoffs"  # from the repository's root; may hold {year}

    @property
    def branch_prefix(self) -> str:
        return f"handoff/{self.team}/" if self.team else "handoff/"

    def branch(self, shift_id: str) -> str:
        return self.branch_prefix + shift_id

    def markdown(self, shift_id: str) -> str:
        return self._path(shift_id, f"{shift_id}.md")

    def record(self, shift_id: str) -> str:
        return self._path(shift_id, f".records/{shift_id}.json")

    def link(self, from_shift: str, path: str) -> str:
        """A path in the repository, as seen from one shift's handoff."""
        return posixpath.relpath(f"/{path}", posixpath.dirname(f"/{self.markdown(from_shift)}"))

    def _path(self, shift_id: str, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory.replace("{year}", ShiftId(shift_id).year), name))
