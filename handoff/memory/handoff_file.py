"""One handoff beside its draft: who or what each line came from."""

from dataclasses import dataclass
from functools import cached_property

from handoff.domain.base import fact_id
from handoff.domain.handoff import Line, Origin
from handoff.domain.memory import Task
from handoff.domain.shift_id import ShiftId
from handoff.memory import markup
from handoff.memory.edits import Alignment, Edits, align, key, split
from handoff.record import RecordHead

# The first words of the hint under "Notes" and the last of the footer. They tell a draft that has lost its record.
NOTES_HINT = "<!-- Add what monitoring cannot see"
_DRAFT_MARKS = (NOTES_HINT, "Only what is monitored appears here")


@dataclass(frozen=True, eq=False)
class HandoffFile:
    id: ShiftId
    text: str
    head: RecordHead | None = None
    path: str = ""  # from the repository's root; empty where it was read from a pull request
    has_record: bool = False  # readable or not
    url: str | None = None  # of the pull request that it was read from
    unreviewed: bool = False

    @cached_property
    def lines(self) -> list[str]:
        return split(self.text)

    @cached_property
    def kinds(self) -> list[markup.Kind]:
        return list(markup.kinds(self.lines))

    @cached_property
    def draft(self) -> list[str]:
        return split(self.head.draft) if self.head else []

    @cached_property
    def alignment(self) -> Alignment:
        """Without a record, every line counts as added."""
        return align(self.draft, self.lines)

    @cached_property
    def drafted(self) -> bool:
        """It began as a draft, and was not written by hand."""
        return self.has_record or any(mark in self.text for mark in _DRAFT_MARKS)

    @cached_property
    def held(self) -> dict[int, Task]:
        """The carried tasks, by their position in the draft."""
        tasks = {task.id: task for task in self.head.memory.tasks} if self.head else {}
        return {n: tasks[task] for n in range(len(self.draft)) if (task := self.drafted_line(n).task) in tasks}

    @property
    def edits(self) -> Edits | None:
        """None where there is no draft to compare with."""
        if not self.head:
            return None
        added, removed = self.alignment.added, self.alignment.removed
        return Edits(tuple(self.lines[n] for n in added), tuple(self.draft[n] for n in removed))

    def drafted_line(self, position: int) -> Line:
        lines = self.head.lines if self.head else ()
        return lines[position] if position < len(lines) else Line(origin="unknown")

    def source(self, position: int) -> Line:
        """What is known about a line of the merged text. Only a printed comment has its author here."""
        if not self.head:
            return Line(origin="unknown")
        if not self.lines[position]:
            return Line()
        if (in_draft := self.alignment.kept.get(position)) is None:
            return Line(origin="human")
        if (task := self.held.get(in_draft)) and task.unprinted:
            return Line(origin="human", author=task.author, task=task.id)
        return self.drafted_line(in_draft)

    def origin(self, position: int) -> Origin:
        return self.source(position).origin

    def only_ticked(self, position: int) -> bool:
        """The person changed a carried task's box, and wrote none of its words."""
        text = markup.item(self.lines[position]).text
        return any(not task.unprinted and markup.item(self.draft[n]).text == text for n, task in self.held.items())

    def line_id(self, position: int) -> str:
        return f"{self.id}#{fact_id('line', key(self.lines[position]))[-8:]}"
