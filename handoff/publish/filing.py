"""Puts notes into a handoff that is already drafted.

A note goes into the file and into the record's draft alike. So a file that nobody has edited stays untouched, the
record says who wrote each new line, and a note that a person deletes from the file is not added again.
"""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import TypeVar

from markdown_it import MarkdownIt

from handoff.document.phrases import Phrases
from handoff.document.sections.notes import list_item
from handoff.domain.findings import Findings
from handoff.domain.handoff import Line
from handoff.domain.layout import Layout
from handoff.domain.memory import Note, Task
from handoff.memory import markup
from handoff.memory.edits import align, split
from handoff.record import RecordHead
from handoff.words import Words

R = TypeVar("R", bound=RecordHead)
_Rows = list[tuple[str, Line]]
_BLANK = ("", Line())


def unfiled(record: RecordHead, notes: Sequence[Note | Task]) -> list[Note | Task]:
    known = {said.id for said in (*record.memory.comments, *record.memory.tasks)}
    return list({note.id: note for note in notes if note.id not in known}.values())


def printed(record: RecordHead, layout: Layout, notes: Sequence[Note | Task]) -> _Rows:
    """As the Notes section prints them."""
    say = Phrases(Findings(window=record.window, layout=layout, character=record.character), Words(record.language))
    rows: _Rows = []
    for note in notes:
        text, lines = list_item(say, note)
        rows += zip(split(text), (line.model_copy(update={"filed": note.id}) for line in lines), strict=True)
    return rows


def in_record(record: R, layout: Layout, notes: Sequence[Note | Task]) -> R:
    if not (notes := unfiled(record, notes)):
        return record
    rows = list(zip(split(record.draft), chain(record.lines, repeat(Line())), strict=False))
    section = [position for position, (text, line) in enumerate(rows) if text and line.block == "notes"]
    position = section[-1] + 1 if section else len(rows)
    rows[position:position] = _set_off(record, layout, notes, split(record.draft), position, has_section=bool(section))
    memory = record.memory.model_copy(
        update={
            "comments": (*record.memory.comments, *(note for note in notes if isinstance(note, Note))),
            "tasks": (*record.memory.tasks, *(note for note in notes if isinstance(note, Task))),
        }
    )
    draft, lines = "".join(f"{text}\n" for text, _ in rows), tuple(line for _, line in rows)
    return record.model_copy(update={"draft": draft, "lines": lines, "memory": memory})


def in_file(markdown: bytes, record: RecordHead, layout: Layout, notes: Sequence[Note | Task]) -> bytes:
    """At the end of Notes in what people made of the record's draft. Their lines keep every byte, if it is UTF-8."""
    lines = split(markdown)
    kept = align(split(record.draft), lines).kept
    ours = sorted(n for n, old in kept.items() if old < len(record.lines) and record.lines[old].block == "notes")
    for position in _places(lines, ours, set(kept)):
        new = [text for text, _ in _set_off(record, layout, notes, lines, position, has_section=bool(ours))]
        # A fence or an HTML comment that somebody left open would swallow it on a forge.
        if MarkdownIt().parse("\n".join([*lines[:position], "", "- x"]))[-1].type == "bullet_list_close":
            break
    raw = markdown.splitlines(keepends=True)
    if len(raw) != len(lines) or not _is_utf_8(markdown):
        raw = [f"{line}\n".encode() for line in lines]
    end = b"\r\n" if raw and raw[0].endswith(b"\r\n") else b"\n"
    before = b"".join(raw[:position])
    before += end * (bool(before) and not before.endswith((b"\n", b"\r")))
    return before + b"".join(text.encode() + end for text in new) + b"".join(raw[position:])


def _places(lines: Sequence[str], ours: Sequence[int], kept: set[int]) -> list[int]:
    """Best first: after what people added to the section, before that, and at the very top."""
    if not ours:
        return [len(lines), 0]
    kinds = list(markup.kinds(lines))
    later = range(ours[-1] + 1, len(lines))
    end = next((n for n in later if n in kept or kinds[n] == "heading"), len(lines))
    while not lines[end - 1]:
        end -= 1
    return [end, ours[-1] + 1, 0]


def _set_off(
    record: RecordHead,
    layout: Layout,
    notes: Sequence[Note | Task],
    lines: Sequence[str],
    position: int,
    *,
    has_section: bool,
) -> _Rows:
    """With the blank lines that they need at this position, and a heading where the page has no Notes."""
    rows = printed(record, layout, notes)
    if not has_section:
        heading = f"## {Words(record.language).text('heading.notes')}"
        rows = [(heading, Line(block="notes", role="heading", filed="heading")), _BLANK, *rows]
    above, below = lines[position - 1] if position else "", "".join(lines[position : position + 1])
    follows_on = has_section and above.startswith(("- ", "  "))
    return [*[_BLANK] * (bool(above) and not follows_on), *rows, *[_BLANK] * bool(below)]


def _is_utf_8(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
