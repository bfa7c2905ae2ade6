"""Lines of the handoff, and what is known about each.

A row leaves an invisible mark where a template prints it, and so does the edge of each block. So what the record says
about a line stays right however a team rearranges the template.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from handoff.document.escape import cell, markdown
from handoff.document.templating import BLOCK_MARK, Raw
from handoff.domain.handoff import Line
from handoff.domain.prose import Prose, plain
from handoff.domain.text import visible

# Escaping removes NUL from all text, so nothing outside can forge a mark.
_MARK = re.compile("\0(\\{[^\0\n]*)\0")
_BELOW = re.compile('\0(\\["[^\0\n]*)\0')
_CONTAINERS = re.compile(r"(?: *(?:> ?|[-*+] |[0-9]+[.)] ))*")
_UNMARKED = Line()
# GitHub's code search cuts a line at 1,024 characters.
_LONGEST_LINE = 900


@dataclass(frozen=True)
class Row:
    text: Prose
    line: Line = field(default=_UNMARKED)
    below: tuple[str, ...] = ()  # safe Markdown, which goes under whatever line the template makes of the row

    def __html__(self) -> str:
        return markdown(self.text) + self._marks

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def cell(self) -> Raw:
        return Raw(cell(self.text) + self._marks)

    @property
    def _marks(self) -> str:
        return _mark(self.line) + (f"\0{json.dumps(self.below)}\0" if self.below else "")

    @property
    def verbatim(self) -> Raw:
        """For words of our own inside an HTML comment, where a backslash would show."""
        return Raw(plain(self.text).replace("--", "–") + _mark(self.line))

    @property
    def star(self) -> Raw:
        """What tells the model's choices apart."""
        return Raw(" ✦" if self.line.origin == "model" else "")


def fenced(block: str, line: Line) -> Raw:
    """A code block that belongs to the list item above it."""
    rows = visible(block).strip("\n").split("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block))])
    return Raw("\n".join(f"  {row}{_mark(line)}" for row in (fence, *rows, fence)))


def in_lines(entries: Sequence[Prose]) -> Iterator[list[Prose]]:
    """As many entries at a time as fit into a line."""
    chunk: list[Prose] = []
    length = 0
    for entry in entries:
        length += (size := len(plain(entry)) + 4 * sum(piece.kind != "words" for piece in entry))
        if chunk and length > _LONGEST_LINE:
            yield chunk
            chunk, length = [], size
        chunk.append(entry)
    if chunk:
        yield chunk


def separate(rendered: str) -> tuple[str, tuple[Line, ...]]:
    """The Markdown without marks or doubled blank lines, and what the marks said about each line."""
    rows: list[str] = []
    lines: list[Line] = []
    blocks = [""]
    for row in rendered.split("\n"):
        text, block = "", None
        for position, part in enumerate(BLOCK_MARK.split(row)):
            if position % 2:
                blocks = [*blocks, part] if part else blocks[:-1] or [""]
            elif part:
                text, block = text + part, blocks[-1] if block is None else block
        text, below = _lift_below(text)
        mark, text = _MARK.search(text), _MARK.sub("", text).rstrip()
        if text or mark or (rows and rows[-1]):
            line = Line.model_validate_json(mark[1]) if mark else _UNMARKED
            role = line.role or ("heading" if re.match(r"#{1,6} |<summary>", text) else "")
            rows.append(text)
            lines.append(line.model_copy(update={"block": block or "", "role": role}) if text else line)
            rows += below
            lines += lines[-1:] * len(below)
    while rows and not rows[-1]:
        del rows[-1], lines[-1]
    return "".join(f"{row}\n" for row in rows), tuple(lines)


def _lift_below(row: str) -> tuple[str, list[str]]:
    """The row, and the lines that go below it, indented to stay within its list item."""
    below = [line for found in _BELOW.findall(row) for line in json.loads(found)]
    containers = _CONTAINERS.match(row)
    indent = re.sub(r"[^>]", " ", containers[0]) if containers else ""
    return _BELOW.sub("", row), [f"{indent}{line}".rstrip() for line in below]


def _mark(line: Line) -> str:
    return "" if line is _UNMARKED else f"\0{line.model_dump_json(exclude_defaults=True)}\0"
