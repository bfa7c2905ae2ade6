"""What people left for this shift: open tasks, and `/note` comments."""

from handoff.document.phrases import Phrases
from handoff.document.rows import Row
from handoff.domain.handoff import Line
from handoff.domain.prose import with_code_spans
from handoff.domain.text import one_line


def tasks(say: Phrases) -> list[Row]:
    return [
        Row(
            say.aside(with_code_spans(one_line(task.text)), say.credit(task, is_task=True)),
            Line(role="task", task=task.id),
        )
        for task in say.findings.memory.tasks
    ]


def comments(say: Phrases) -> list[Row]:
    return [
        Row(
            say.aside(with_code_spans(one_line(note.text)), say.credit(note)),
            Line(origin="human", role="comment", author=note.author, alerts=note.alerts, subjects=note.subjects),
        )
        for note in say.findings.memory.comments
    ]
