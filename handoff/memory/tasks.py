"""Which tasks are open. Handoffs are applied in the order of their shifts, so the order of merging cannot matter."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from handoff.domain.memory import Carried, Task
from handoff.memory import format_1
from handoff.memory.authors import Authors
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.items import Box, identity
from handoff.memory.likeness import ALIKE, candidates, exact, likeness, words
from handoff.memory.writing import Writing


class Tasks:
    def __init__(self, carried: Carried, authors: Authors) -> None:
        self.open: dict[str, Task] = {}
        self.spent = dict(carried.spent)
        self._authors = authors
        self._by_gist: dict[str, dict[str, None]] = defaultdict(dict)  # ids that were open with such a first line
        for task in carried.tasks:
            self._put(task)

    def apply(self, page: HandoffFile, writing: Writing, withdrawn: Callable[[Task], bool]) -> None:
        """`withdrawn` says whether a task that the draft held, and that is not open, was taken back at its source."""
        self._reconcile(page, writing.boxes)
        current = self._current(list(page.held.values()))
        for task, box in writing.changed:
            if box is None or box.ticked:
                self._close(task, current.get(task.id))
            elif task.id not in self.spent:
                self._reword(task, current.get(task.id) or _adopted(task, page), page, box)
        for task in writing.kept:
            if task.id not in self.spent and task.id not in current and not withdrawn(task):
                self._put(_adopted(task, page))
        for box in writing.boxes:
            same = self._same(box.text, box.place, flat=box.flat)
            if box.ticked:
                twice = same and same.shift == page.id and not box.flat  # the other of two that are alike
                self._close(self._written(page, box), None if twice else same)
            elif box.id in self.open:
                self._put(self.open[box.id].model_copy(update={"url": page.url, "unreviewed": page.unreviewed}))
            elif box.id not in self.spent and not same and not (box.signed and self._shows_closed(box)):
                self._put(self._written(page, box))

    def add(self, task: Task) -> None:
        if task.id not in self.spent and task.id not in self.open and not self._same(task.text, task.place):
            self._put(task)

    def tick(self, boxes: Iterable[Box]) -> None:
        """Closes the tasks that were ticked where they were first written."""
        self._close(*(self.open.get(box.id) for box in boxes if box.ticked))

    def spend(self, spent: Mapping[str, str]) -> None:
        """What a page that was not read is known to have closed or printed."""
        self.spent.update(spent)
        for task_id in spent:
            self.open.pop(task_id, None)

    def _put(self, task: Task) -> None:
        self.open[task.id] = task
        self._by_gist[_gist(task.text)][task.id] = None

    def _reconcile(self, page: HandoffFile, boxes: list[Box]) -> None:
        """Later drafts took tasks from this page while it was open, and it has changed since."""
        now = {box.id for box in boxes}
        for task in [t for t in self.open.values() if t.shift == page.id and not t.commented and t.id not in now]:
            del self.open[task.id]
        self.tick(boxes)

    def _current(self, held: Sequence[Task]) -> dict[str, Task]:
        """The open task that a draft showed as each of these, even if its writer reworded it after the draft."""
        found = {task.id: self.open[task.id] for task in held if task.id in self.open and task.id not in self.spent}
        lost = [task for task in held if task.id not in found and task.id not in self.spent]
        others = [task for task in self.open.values() if task.id not in found] if lost else []
        old, new = ([set(words(task.text.partition("\n")[0])) for task in side] for side in (others, lost))

        def score(i: int, j: int) -> float:
            if identity(others[i].text, others[i].place) == identity(lost[j].text, lost[j].place):
                return 2
            return likeness(old[i], new[j]) * (others[i].shift == lost[j].shift)

        taken = set()
        for likely, i, j in sorted((-score(i, j), i, j) for i, j in candidates(old, new)):
            if -likely >= ALIKE and i not in taken and lost[j].id not in found:
                found[lost[j].id] = others[i]
                taken.add(i)
        return found

    def _same(self, text: str, place: str, *, flat: bool = False) -> Task | None:
        """The open task that these words would repeat."""
        wanted, rest = identity(text, place), exact(text.partition("\n")[2])
        for task in (self.open[task_id] for task_id in self._by_gist[_gist(text)] if task_id in self.open):
            is_same = identity(task.text, task.place) == wanted and rest in ("", exact(task.text.partition("\n")[2]))
            if is_same or (flat and _gist(task.text) == _gist(text)):
                return task
        return None

    def _reword(self, shown: Task, task: Task, page: HandoffFile, box: Box) -> None:
        # Whoever took the signature away made the words their own.
        kept = task if box.signed or identity(box.text) == identity(box.shown) else self._written(page, box)
        text = box.text if task.text == shown.text else _merged(box.shown, box.text, task.text)
        self._put(
            kept.model_copy(update={"id": task.id, "text": text, "unreviewed": task.unreviewed or page.unreviewed})
        )

    def _close(self, *tasks: Task | None) -> None:
        for task in filter(None, tasks):
            self.open.pop(task.id, None)
            self.spent[task.id] = task.shift

    def _shows_closed(self, box: Box) -> bool:
        """Whether a signed line shows a closed task, in a handoff whose record can no longer say."""
        return any(not self.spent.keys().isdisjoint(box.ids_in(shift_id)) for shift_id in set(self.spent.values()))

    def _written(self, page: HandoffFile, box: Box) -> Task:
        writers = () if box.signed or box.ticked else self._authors.writers(page, box.block)
        return Task(
            id=box.id,
            text=box.text,
            place=box.place,
            shift=page.id,
            author=writers[0] if writers else None,
            url=page.url,
            unreviewed=page.unreviewed,
        )


def _gist(text: str) -> str:
    return format_1.gist(text.partition("\n")[0])


def _merged(shown: str, changed: str, current: str) -> str:
    """Two handoffs changed one task, each unaware of the other. Where both changed a line, the later one counts."""
    base, ours, theirs = (text.split("\n") for text in (shown, changed, current))

    def versions(lines: list[str]) -> tuple[list[list[str]], list[list[str]]]:
        """For each line of the base, what was put before it, and what stands in its place."""
        before: list[list[str]] = [[] for _ in range(len(base) + 1)]
        instead: list[list[str]] = [[] for _ in range(len(base) + 1)]
        old, new = ([exact(line).replace("[x] ", "[ ] ") for line in side] for side in (base, lines))
        for _, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
            paired = min(end - start, last - first)
            instead[start : start + paired] = [[line] for line in lines[first : first + paired]]
            before[end] += lines[first + paired : last]
        return before, instead

    (our_new, our_lines), (their_new, their_lines) = versions(ours), versions(theirs)
    merged = []
    for n in range(len(base) + 1):
        merged += their_new[n] + (our_new[n] if our_new[n] != their_new[n] else [])
        merged += their_lines[n] if our_lines[n] == base[n : n + 1] else our_lines[n]
    return "\n".join(merged)


def _adopted(task: Task, page: HandoffFile) -> Task:
    return task.model_copy(update={"unprinted": False, "unreviewed": task.unreviewed and page.unreviewed})
