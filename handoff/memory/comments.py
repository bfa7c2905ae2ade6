"""`/note` and `/ack` in the comments on a handoff's pull request."""

import re
from collections.abc import Collection, Iterator

from handoff.domain.base import fact_id
from handoff.domain.memory import Acceptance, Comment, Note, Review, Task
from handoff.memory import markup
from handoff.memory.edits import split

# Phones capitalise the first letter.
_COMMAND = re.compile(r"(?i)\s*/(note|ack)(?![\w/-])[:.!]?\s*")
# Where a reply by mail starts to quote, or to sign.
_MAIL_TAIL = re.compile(r"On .{10,200} wrote:$|--$|Sent from my \w+$")


def written(review: Review) -> Iterator[Note | Task]:
    """What people with write access noted, oldest first."""
    for comment in sorted(review.comments, key=lambda comment: comment.created_at):
        for text, ticked in _items(_commands(comment).get("note", [])):
            identity = (review.shift, comment.author, comment.created_at, text)
            said = {"text": text, "shift": review.shift, "author": comment.author, "url": comment.url or review.url}
            if ticked is False:
                yield Task(id=fact_id("task", *identity), commented=True, unprinted=True, **said)
            else:
                yield Note(id=fact_id("note", *identity), **said)


def acceptance(review: Review, incoming: Collection[str]) -> Acceptance | None:
    """The first `/ack` by an incoming engineer, or else by anyone with write access."""
    expected = {name.casefold() for name in incoming}
    acks = [comment for comment in review.comments if "ack" in _commands(comment)]
    first = min(acks, key=lambda ack: (ack.author.casefold() not in expected, ack.created_at), default=None)
    return Acceptance(shift=review.shift, by=first.author, at=first.created_at) if first else None


def _commands(comment: Comment) -> dict[str, list[str]]:
    """The lines that follow each command. A comment that only quotes or mentions one has none."""
    found: dict[str, list[str]] = {}
    if not (comment.can_write and _COMMAND.match(comment.body)):
        return found
    lines: list[str] = []
    for line in split(comment.body.strip()):
        if command := _COMMAND.match(line):
            lines = found.setdefault(command[1].lower(), [])
            lines += ["", line[command.end() :]]
        elif _MAIL_TAIL.match(line):
            break
        else:
            lines.append(line)
    return found


def _items(lines: list[str]) -> list[tuple[str, bool | None]]:
    """One item for each list entry or paragraph, with the code that follows it."""
    items: list[tuple[str, bool | None]] = []
    for position, (line, kind) in enumerate(zip(lines, markup.kinds(lines), strict=True)):
        if kind not in ("text", "heading", "code") or not line.strip():
            continue
        # On a phone, the dash before the box is easily left out.
        text, listed, ticked = markup.item(f"- {line}" if line.startswith("[ ]") else line)
        if kind == "code":
            text, listed, ticked = f"`{line.strip()}`", False, None
        if items and not listed and (kind == "code" or lines[position - 1]):
            items[-1] = (f"{items[-1][0]} {text}", items[-1][1])
        elif text:
            items.append((text, ticked))
    return items
