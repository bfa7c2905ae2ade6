"""The list items of a handoff that are people's: tasks with all that stands under them, and what a draft quoted."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from handoff.domain.base import fact_id
from handoff.domain.memory import Note, Task
from handoff.domain.text import one_line
from handoff.memory import format_1, signatures
from handoff.memory.corrections import Corrections
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.likeness import exact, words
from handoff.memory.markup import unescape
from handoff.system.markdown import Block, Container, descendants, unnested, write

_STRUCK = re.compile(r"(~~?)[^~](?:.*[^~])?\1\.?")


@dataclass(frozen=True)
class Box:
    """A task as it stands in a handoff."""

    id: str  # if it was first written here
    block: Block  # its first
    text: str
    ticked: bool
    signed: bool  # it still says who wrote the task and when
    place: str = ""
    shown: str = ""  # its text in the draft
    flat: bool = False  # the first release has read it

    def ids_in(self, shift_id: str) -> tuple[str, str]:
        """The ids that it would have had, had it been written in another handoff."""
        line = self.text.partition("\n")[0]
        return fact_id("task", shift_id, identity(line, self.place)), fact_id("task", shift_id, format_1.gist(line))


def identity(text: str, place: str = "") -> str:
    """Equal for the same task in the same place. Only the first capital and the last full stop make no difference."""
    line = exact(text.partition("\n")[0]).rstrip(".。")
    return f"{exact(place)}\n{line[:1].lower()}{line[1:]}"


class Items:
    def __init__(self, page: HandoffFile, corrections: Corrections, *, flat: bool) -> None:
        """In a `flat` handoff, which the first release has read, a subtask is a task of its own."""
        self._page, self._corrections, self._flat = page, corrections, flat
        self._blocks = page.blocks
        self.taken: set[int] = set()  # where the blocks begin that belong to an item

    def carried(self) -> Iterator[tuple[Task, Box | bool | None]]:
        """Each task that the draft held, with what it has become: True if it is as it was, None if it is gone."""
        for position, task in self._page.held.items():
            place, drafted = self._successors.get(position), self._drafted(position)
            if place is None or not drafted or drafted[0].box is None:  # a template may print it otherwise
                yield task, position not in self._removed or None
                continue
            blocks = self._subtree(place)
            if blocks[0].box is None:
                yield task, None
                continue
            self.taken.update(block.start for block in blocks)
            box = replace(self._box(blocks), place=task.place, shown=self._text(drafted)[0])
            is_same = not box.ticked and box.signed and _spelled(box.text) == _spelled(box.shown)
            yield task, is_same or box

    def written(self, own: Collection[int]) -> list[Box]:
        """The tasks that were first written here, in these lines. Call it after `carried`."""
        if self._flat:
            return list(self._written_flat())
        found: list[tuple[list[Block], str, str]] = []
        heading, within, firsts = "", set[int](), dict[Container, Block]()
        for place, block in enumerate(self._blocks):
            heading = block.text.lstrip("# ") if block.kind == "heading" else heading
            firsts.update(dict.fromkeys(block.opens, block))
            source = self._corrections.source(block.start)
            is_new = block.start in own and (source is None or block.start in self._corrections.replaced)
            is_moved = source is not None and self._page.drafted_line(source).task and source not in self._page.held
            is_free = block.start not in self.taken and block.start not in within
            if block.box and block.text and is_free and (is_new or is_moved):
                blocks = self._subtree(place)
                within.update(each.start for each in blocks)
                parents = (firsts[each] for each in block.containers[:-1] if each in firsts)
                found.append((blocks, self._place(block, [each for each in parents if each.start in own]), heading))
        return self._numbered(found)

    def comments(self) -> Iterator[tuple[Note, list[Block], str | None]]:
        """The comments that the draft printed and nobody deleted, each with its new text if that was changed."""
        waiting = list(self._page.head.memory.comments) if self._page.head else []
        for position in self._starts("comment"):
            drafted = self._drafted(position)
            shown = words(self._text(drafted)[0]) if drafted else []
            comment = next((each for each in waiting if _begins_alike(words(each.text), shown)), None)
            if comment:
                waiting.remove(comment)
            if comment and (place := self._successors.get(position)) is not None:
                blocks = self._subtree(place)
                self.taken.update(block.start for block in blocks)
                text = self._text(blocks)[0]
                yield comment, blocks, None if _spelled(text) == _spelled(self._text(drafted)[0]) else text

    def quotations(self) -> Iterator[tuple[Note, list[Block], str]]:
        """The notes of several blocks that the draft quoted and somebody changed, with their new text."""
        notes = self._page.head.memory.every_note if self._page.head else ()
        for position in self._starts("said"):
            place = self._successors.get(position)
            drafted, blocks = _quoted(self._drafted(position)), _quoted([] if place is None else self._subtree(place))
            if drafted and blocks:
                self.taken.update(block.start for block in blocks)
                shown, text = (write(self._page.links.settled(each)) for each in (drafted, blocks))
                note = min(notes, key=lambda note: len(set(words(note.text)) ^ set(words(shown))), default=None)
                if note and _spelled(text) != _spelled(shown):
                    yield note, blocks, text

    # The draft's items, and what became of them

    def _starts(self, role: str) -> list[int]:
        blocks = self._page.drafted_blocks
        return [b.start for b in blocks if len(b.containers) <= 1 and self._is_first(b) and self._role(b) == role]

    def _role(self, block: Block) -> str:
        return self._page.drafted_line(block.start).role

    @staticmethod
    def _is_first(block: Block) -> bool:
        return bool(block.opens) or not block.containers

    @cached_property
    def _removed(self) -> set[int]:
        return set(self._page.alignment.removed)

    @cached_property
    def _drafted_places(self) -> dict[int, int]:
        return {block.start: place for place, block in enumerate(self._page.drafted_blocks)}

    def _drafted(self, position: int) -> list[Block]:
        blocks, place = self._page.drafted_blocks, self._drafted_places.get(position)
        return [] if place is None else [blocks[place], *descendants(blocks, place)]

    @cached_property
    def _successors(self) -> dict[int, int]:
        """For a line of the draft, the place of the first block that was made from it."""
        sources = [(self._corrections.source(block.start), place) for place, block in enumerate(self._blocks)]
        return {source: place for source, place in reversed(sources) if source is not None}

    @cached_property
    def _roots(self) -> set[int]:
        """The places of items that stand for themselves, wherever somebody has moved them."""
        starts = (*self._page.held, *self._starts("comment"))
        roots = {self._successors[start] for start in starts if start in self._successors}
        return roots | {place for place, block in enumerate(self._blocks) if block.box and self._flat}

    def _subtree(self, place: int) -> list[Block]:
        blocks, skipped = [self._blocks[place]], set[Container]()
        for later, block in enumerate(descendants(self._blocks, place), start=place + 1):
            skipped.update(block.opens[-1:] if later in self._roots else ())
            if skipped.isdisjoint(block.containers) and block.kind != "hidden":
                blocks.append(block)
        return blocks

    def _text(self, blocks: Sequence[Block]) -> tuple[str, bool]:
        """Without its marker, box and signature; and whether it had one."""
        first = blocks[0]
        lost = self._page.drafted and not self._page.head
        targets = {signatures.presumed_target(first.text)} if lost else self._corrections.targets
        text, signature = signatures.unsigned(first.text, targets) if first.kind == "text" else (first.text, None)
        said = [first.saying(text), *blocks[1:]] if text else blocks[1:]
        return write(unnested(self._page.links.settled(said), len(first.containers))), signature is not None

    # Tasks

    def _box(self, blocks: Sequence[Block], place: str = "") -> Box:
        text, signed = self._text(blocks)
        ticked = blocks[0].ticked or bool(_STRUCK.fullmatch(text.partition("\n")[0]))
        return Box(fact_id("task", self._page.id, identity(text, place)), blocks[0], text, ticked, signed, place)

    def _place(self, block: Block, parents: Sequence[Block]) -> str:
        """What a task stands under: the person's own bullet, or one of the draft's problems."""
        if parents:
            return one_line(unescape(re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", parents[-1].text)).rstrip(":："), 80)
        line = self._corrections.places.line_above(block)
        names = [subject.qualified for subject in line.subjects] or line.alerts
        return f"`{names[0]}`" if names else ""

    def _numbered(self, found: Sequence[tuple[list[Block], str, str]]) -> list[Box]:
        """The same words twice on a page are told apart by their headings, or else by what stands under them."""
        boxes = [self._box(blocks, place) for blocks, place, _ in found]
        headings: dict[str, set[str]] = {}
        for box, (_, _, heading) in zip(boxes, found, strict=True):
            headings.setdefault(box.id, set()).add(heading)
        seen = Counter[str]()
        for number, (blocks, _, heading) in enumerate(found):
            box = self._box(blocks, one_line(heading, 80)) if len(headings[boxes[number].id]) > 1 else boxes[number]
            seen[box.id] += 1
            boxes[number] = replace(box, id=f"{box.id}-{seen[box.id]}") if seen[box.id] > 1 else box
            if not box.ticked or box.signed:  # what was done is worth remembering, as a note
                self.taken.update(block.start for block in blocks)
        return boxes

    def _written_flat(self) -> Iterator[Box]:
        places = {block.start: place for place, block in enumerate(self._blocks) if block.box}
        for position, text, ticked in format_1.task_lines(self._page):
            if position not in self.taken:
                stray = Block("text", position, position + 1, (text,), box="x" if ticked else " ")
                blocks = self._subtree(places[position]) if position in places else [stray]
                box = self._box(blocks)
                self.taken.update(block.start for block in blocks if not box.ticked or box.signed)
                yield replace(box, id=fact_id("task", self._page.id, format_1.gist(text)), flat=True)


def _spelled(text: str) -> list[str]:
    """Indentation matters, and so does every space in code."""
    lines, in_code = [], False
    for line in filter(str.strip, text.split("\n")):
        in_code ^= line.lstrip("> ").startswith("```")
        item = re.sub(r"^([ >]*)[0-9]+\. ", r"\g<1>1. ", line)
        lines.append(line if in_code else item[: len(item) - len(item.lstrip())] + exact(item))
    return lines


def _begins_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    return set(one[:3]) <= set(other) and set(other[:3]) <= set(one) and len(set(one) ^ set(other)) <= len(one) / 2 + 2


def _quoted(item: Sequence[Block]) -> list[Block]:
    depth = len(item[0].containers) if item else 0
    return unnested(
        [block for block in item if not all(each.is_item for each in block.containers[depth:][:1])], depth + 1
    )
