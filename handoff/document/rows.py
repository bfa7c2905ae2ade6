"""Lines of the handoff, and what is known about each.

A row leaves an invisible mark where a template prints it, so origins stay right however a team rearranges the blocks.
"""

import re
from dataclasses import dataclass, field

from handoff.document.escape import cell, markdown
from handoff.document.templating import Raw
from handoff.domain.handoff import Line
from handoff.domain.prose import Prose

# Escaping removes NUL from all text, so nothing outside can forge a mark.
_MARK = re.compile("\0([^\0\n]*)\0")
_UNMARKED = Line()


@dataclass(frozen=True)
class Row:
    text: Prose
    line: Line = field(default=_UNMARKED)

    def __html__(self) -> str:
        return markdown(self.text) + self._mark

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def cell(self) -> Raw:
        return Raw(cell(self.text) + self._mark)

    @property
    def star(self) -> Raw:
        """What tells the model's wording apart."""
        return Raw(" ✦" if self.line.origin == "model" else "")

    @property
    def _mark(self) -> str:
        return "" if self.line is _UNMARKED else f"\0{self.line.model_dump_json(exclude_defaults=True)}\0"


def separate(rendered: str) -> tuple[str, tuple[Line, ...]]:
    """The Markdown without marks or doubled blank lines, and what the marks said about each line."""
    rows = re.sub(r"\n{3,}", "\n\n", rendered).strip("\n").split("\n")
    marks = (_MARK.search(row) for row in rows)
    lines = tuple(Line.model_validate_json(mark[1]) if mark else _UNMARKED for mark in marks)
    return "".join(f"{_MARK.sub('', row).rstrip()}\n" for row in rows), lines
