"""What people wrote in one handoff: their remarks, what each is about, and what they did to tasks."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from handoff.domain.handoff import Line
from handoff.domain.memory import Note, Task
from handoff.domain.subjects import Subject
from handoff.memory import markup
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.names import possible_alerts, without_addresses

_LABEL = re.compile(r"^\*\*(?:What|Why|If it pages):\*\*\s*")
_PRINTED_COMMENT = re.compile(r"\([^()]*\[[^\]]+\]\([^()]*\)[^()]*\)$")
_QUOTED_NOTE = re.compile(r"\)(?:, unreviewed)?: “(.+)”\.?$")
_TAG = re.compile(r"</?(?:details|summary)>")
_ALIKE = 0.6
# Pairing changed lines is quadratic; past this many pairs, the text was replaced and not edited.
_MOST_PAIRS = 20_000


@dataclass(frozen=True)
class Remark:
    """A line by a person that is no open task."""

    position: int
    text: str
    under: tuple[str, ...] = ()  # the alerts that it stands under
    context: str = ""  # the person's own heading or line that it belongs to
    subjects: tuple[Subject, ...] = ()  # that it stands under

    def names(self, name: str) -> bool:
        text = f"{self.text}\n{self.context}"
        return name in self.under or (name in text and bool(markup.whole_name(name).search(without_addresses(text))))


@dataclass(frozen=True)
class Box:
    """A task line that a person wrote or changed."""

    position: int
    text: str
    ticked: bool
    signed: bool  # it still says who wrote the task and when


@dataclass
class Writing:
    remarks: list[Remark] = field(default_factory=list)
    comments: list[Note] = field(default_factory=list)  # printed here, and not deleted
    boxes: list[Box] = field(default_factory=list)  # those that show no carried task
    kept: list[Task] = field(default_factory=list)
    changed: list[tuple[Task, Box | None]] = field(default_factory=list)  # None: deleted

    @property
    def all_remarks(self) -> list[Remark]:
        return [*self.remarks, *(Remark(-1, comment.text) for comment in self.comments)]


def likeness(first: str, second: str) -> float:
    """From 0 to 1. A text that only gained or lost words is very like what it was."""
    one, other = markup.gist(first)[:300], markup.gist(second)[:300]
    if one == other:
        return 1
    matcher = SequenceMatcher(None, one.split() if " " in one else one, other.split() if " " in one else other)
    return max(matcher.ratio(), 0.9 if f" {one} " in f" {other} " or f" {other} " in f" {one} " else 0)


def read_writing(page: HandoffFile) -> Writing:
    writing = Writing()
    own = _own_positions(page)
    replaced = replacements(page)
    boxes = {position: box for position in page.alignment.added if (box := _box(page, position))}

    successors = {old: new for new, old in replaced.items()}
    removed = set(page.alignment.removed)
    for position, task in page.held.items():
        if position not in removed:
            writing.kept.append(task)
            continue
        box = boxes.pop(successors.get(position, -1), None)
        writing.changed.append((task, box))
        if box:
            own.discard(box.position)
    writing.boxes = list(boxes.values())
    own -= {box.position for box in writing.boxes if not box.ticked or box.signed}
    writing.remarks = list(_remarks(page, own, replaced))

    if page.head:
        shown = [page.draft[n] for n in page.alignment.kept.values() if page.drafted_line(n).origin == "human"]
        gists = [markup.gist(markup.item(line).text) for line in shown]
        # The renderer may have cut a long comment short.
        comments = page.head.memory.comments
        writing.comments = [c for c in comments if any(g.startswith(markup.gist(c.text)[:80]) for g in gists)]
    return writing


def _own_positions(page: HandoffFile) -> set[int]:
    """The lines that a person wrote. Of a draft that has lost its record, only those under Notes are known to be."""
    if page.head or not page.drafted:
        return set(page.alignment.added)
    own, in_notes = set(), False
    for position, line in enumerate(page.lines):
        if line.startswith(("## ", "---")):
            in_notes = line == "## Notes"
        elif line and in_notes and not _PRINTED_COMMENT.search(line):
            own.add(position)
    return own


def _box(page: HandoffFile, position: int) -> Box | None:
    text, _, ticked = markup.item(page.lines[position])
    if ticked is None or not text or page.kinds[position] != "text":
        return None
    for later in range(position + 1, len(page.lines)):
        line = page.lines[later]
        wrapped = line[:1].isspace() and page.kinds[later] == "text" and not markup.item(line).listed
        if not wrapped or later in page.alignment.kept:
            break
        text += f" {line.strip()}"
    struck = text.startswith("~~") and markup.unsigned(text).endswith("~~")
    return Box(position, markup.unescape(markup.unsigned(text)), ticked or struck, bool(markup.signature(text)))


def replacements(page: HandoffFile) -> dict[int, int]:
    """For an added line that is a changed line of the draft, that line's position."""
    added, removed = page.alignment.added, page.alignment.removed
    if len(added) * len(removed) > _MOST_PAIRS:
        removed = tuple(n for n in removed if n in page.held)
    scores = [(_kinship(page.draft[old], page.lines[new]), old, new) for old in removed for new in added]
    pairs: dict[int, int] = {}
    for score, old, new in sorted(scores, key=lambda scored: (-scored[0], scored[1:])):
        if score >= _ALIKE and new not in pairs and old not in pairs.values():
            pairs[new] = old
    return pairs


def _kinship(old_line: str, new_line: str) -> float:
    old, new = markup.item(old_line), markup.item(new_line)
    if (old.ticked is None) != (new.ticked is None) or old_line.startswith("#") != new_line.startswith("#"):
        return 0
    signed = markup.signature(old.text)
    same_signature = bool(signed) and signed == markup.signature(new.text)
    return likeness(markup.unsigned(old.text), markup.unsigned(new.text)) + (_ALIKE if same_signature else 0)


def _remarks(page: HandoffFile, own: Collection[int], replaced: dict[int, int]) -> Iterator[Remark]:
    under = Line()
    heading = parent = ""
    for position, (line, kind) in enumerate(zip(page.lines, page.kinds, strict=True) if own else ()):
        in_draft = page.alignment.kept.get(position, replaced.get(position))
        if in_draft is not None:
            under, heading, parent = page.drafted_line(in_draft), "", ""
        elif kind == "heading":
            under, heading, parent = Line(), line, ""
        elif kind == "blank" and page.lines[position - 1].startswith("|"):
            under = Line()  # what follows a table is not about its last row
        if position not in own or kind not in ("text", "code", "heading") or (kind == "heading" and in_draft is None):
            continue
        text = _text(line, kind) if in_draft is None else _new_words(page.draft[in_draft], line)
        listed = markup.item(line).listed
        runs_on = not listed and page.lines[position - 1] != "" and not possible_alerts(text)
        if not (kind == "code" or line[:1].isspace() or runs_on):
            parent = ""
        if markup.words(text):
            # A changed line that names no alert any more is still about the one that it named.
            at = under if in_draft is not None or under.alerts or under.subjects else _displaced(page, position)
            yield Remark(
                position, markup.unescape(text), at.alerts, markup.unescape(f"{heading}\n{parent}"), at.subjects
            )
        parent = parent or text


def _displaced(page: HandoffFile, position: int) -> Line:
    """A line of the deleted watch item that a line stands in place of."""
    kept = page.alignment.kept
    after = max((old for new, old in kept.items() if new < position), default=-1)
    before = min((old for new, old in kept.items() if new > position), default=len(page.draft))
    gone = [page.drafted_line(n) for n in page.alignment.removed if after < n < before]
    return gone[0] if len({(line.alerts, line.subjects) for line in gone}) == 1 else Line()


def _text(line: str, kind: markup.Kind) -> str:
    if kind == "code":
        return line.strip() if "`" in line else f"`{line.strip()}`"
    return _TAG.sub("", _LABEL.sub("", markup.item(line).text)).strip()


def _new_words(old_line: str, new_line: str) -> str:
    """The person's part of a changed line, so that the draft's stale facts do not come back as their words."""
    old, new = _text(old_line, "text"), _text(new_line, "text")
    if not {word for word in markup.words(new) if not word.isdigit()} - set(markup.words(old)):
        return ""
    if new.startswith("|"):
        cells = zip([*old.split("|"), *[""] * new.count("|")], new.split("|"), strict=False)
        return "; ".join(filter(None, (_new_words(before, after) for before, after in cells)))
    stem = old.rstrip(" .✦")
    if stem and new.startswith(stem):
        return new.removeprefix(stem).lstrip(" .,;:✦—–-")
    corrected_note = _QUOTED_NOTE.search(new)
    return corrected_note[1] if corrected_note else new
