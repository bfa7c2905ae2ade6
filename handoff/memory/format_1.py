"""How the first release told tasks and comments apart, line by line.

Its ids stand in records, as open and as closed. So what it has read is still given the ids that it gave.
"""

import re
from collections.abc import Iterator, Sequence

from handoff.memory import markup
from handoff.memory.handoff_file import HandoffFile

_SIGNATURE = re.compile(r" ?\((?:[^()]{0,200}, )?open since [^()]{0,500}(?:\([^()]*\)[^()]*)?\)")


def gist(text: str) -> str:
    """Equal for two tasks that it took for one."""
    return " ".join(re.findall(r"\w+", markup.unescape(text).casefold())) or text.strip()


def task_lines(page: HandoffFile) -> Iterator[tuple[int, str, bool]]:
    """Each added line with a box, nested or not: its position, its words, and whether it is ticked."""
    for position in page.alignment.added:
        text, _, ticked = markup.item(page.lines[position])
        if ticked is None or not text or page.kinds[position] != "text":
            continue
        for later in range(position + 1, len(page.lines)):
            line = page.lines[later]
            wrapped = line[:1].isspace() and page.kinds[later] == "text" and not markup.item(line).listed
            if not wrapped or later in page.alignment.kept:
                break
            text += f" {line.strip()}"
        yield position, markup.unescape(_SIGNATURE.sub("", text).strip()), ticked


def comment_items(lines: Sequence[str]) -> dict[int, str]:
    """Each list entry or paragraph on one line, with the code that follows it; by where it begins."""
    items: dict[int, str] = {}
    last = -1
    for position, (line, kind) in enumerate(zip(lines, markup.kinds(lines), strict=True)):
        if kind not in ("text", "heading", "code") or not line.strip():
            continue
        text, listed, _ = (f"`{line.strip()}`", False, None) if kind == "code" else markup.item(line)
        if items and not listed and (kind == "code" or lines[position - 1]):
            items[last] += f" {text}"
        elif text:
            items[last := position] = text
    return items
