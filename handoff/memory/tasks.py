"""Which tasks are open. Handoffs are applied in the order of their shifts, so the order of merging cannot matter."""

from collections.abc import Callable, Iterable, Mapping

from handoff.domain.base import fact_id
from handoff.domain.memory import Carried, Task
from handoff.memory.authors import Authors
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.markup import gist
from handoff.memory.writing import Box, Writing, likeness

_REWORDED = 0.6


class Tasks:
    def __init__(self, carried: Carried, authors: Authors) -> None:
        self.open = {task.id: task for task in carried.tasks}
        self.spent = dict(carried.spent)
        self._authors = authors

    def apply(self, page: HandoffFile, writing: Writing, withdrawn: Callable[[Task], bool]) -> None:
        """`withdrawn` says whether a task that the draft held, and that is not open, was taken back at its source."""
        self._reconcile(page, writing.boxes)
        held = {task.id for task in page.held.values()}
        for task, box in writing.changed:
            current = self._find(task, held)
            if box is None or box.ticked:
                self._close(task, current)
            elif task.id not in self.spent:
                self._reword(current or _adopted(task, page), page, box)
        for task in writing.kept:
            if task.id not in self.spent and not self._find(task, held) and not withdrawn(task):
                self.open[task.id] = _adopted(task, page)
        for box in writing.boxes:
            task = self._written(page, box)
            if box.ticked:
                self._close(task, self._same_words(box.text))
            elif task.id in self.open:
                self.open[task.id] = self.open[task.id].model_copy(
                    update=task.model_dump(include={"url", "unreviewed"})
                )
            elif not (box.signed and _shows_closed(box, self.spent)):
                self.add(task)

    def add(self, task: Task) -> None:
        if task.id not in self.spent and task.id not in self.open and not self._same_words(task.text):
            self.open[task.id] = task

    def tick(self, page: HandoffFile, boxes: Iterable[Box]) -> None:
        """Closes the tasks that were ticked where they were first written."""
        for box in boxes:
            if box.ticked and (task := self.open.get(_id(page.id, box))):
                self._close(task)

    def spend(self, spent: Mapping[str, str]) -> None:
        """What a page that was not read is known to have closed or printed."""
        self.spent.update(spent)
        for task_id in spent:
            self.open.pop(task_id, None)

    def _reconcile(self, page: HandoffFile, boxes: list[Box]) -> None:
        """Later drafts took tasks from this page while it was open, and it has changed since."""
        now = {_id(page.id, box): box for box in boxes}
        for task in [t for t in self.open.values() if t.shift == page.id and not t.commented and t.id not in now]:
            del self.open[task.id]
        self.tick(page, boxes)

    def _find(self, task: Task, held: set[str]) -> Task | None:
        """The open task that a draft showed, even if its writer reworded it after that draft was made."""
        if task.id in self.spent:
            return None
        if found := self.open.get(task.id):
            return found
        others = [other for other in self.open.values() if other.id not in held]
        alike = [(likeness(task.text, other.text), other) for other in others]
        alike = [(score, t) for score, t in alike if score == 1 or (score >= _REWORDED and t.shift == task.shift)]
        return max(alike, key=lambda scored: scored[0])[1] if alike else None

    def _same_words(self, text: str) -> Task | None:
        return next((task for task in self.open.values() if gist(task.text) == gist(text)), None)

    def _reword(self, task: Task, page: HandoffFile, box: Box) -> None:
        # Whoever took the signature away made the words their own.
        kept = task if box.signed or gist(box.text) == gist(task.text) else self._written(page, box)
        self.open[task.id] = kept.model_copy(
            update={"id": task.id, "text": box.text, "unreviewed": task.unreviewed or page.unreviewed}
        )

    def _close(self, *tasks: Task | None) -> None:
        for task in filter(None, tasks):
            self.open.pop(task.id, None)
            self.spent[task.id] = task.shift

    def _written(self, page: HandoffFile, box: Box) -> Task:
        author = None if box.signed or box.ticked else self._authors.of(page, box.position)
        return Task(
            id=_id(page.id, box), text=box.text, shift=page.id, author=author, url=page.url, unreviewed=page.unreviewed
        )


def _id(shift_id: str, box: Box) -> str:
    return fact_id("task", shift_id, gist(box.text))


def _shows_closed(box: Box, spent: dict[str, str]) -> bool:
    """Whether a signed line shows a closed task, in a handoff whose record can no longer say."""
    return any(task_id == _id(shift_id, box) for task_id, shift_id in spent.items())


def _adopted(task: Task, page: HandoffFile) -> Task:
    return task.model_copy(update={"unprinted": False, "unreviewed": task.unreviewed and page.unreviewed})
