"""The aside in which a draft credits a task or a comment: `(dan, open since [28 Feb](2026-02-28-day.md))`.

It is known by where it stands and by its link, and so in any language.
"""

import re
from collections.abc import Collection, Iterator

_BRACKET = re.compile(r"\\.|[()（）]")
_TARGET = re.compile(r"\]\(([^()\s]+)\)")
_CREDITED = re.compile(r"(?:^|/)[0-9]{4}-[0-9]{2}-[0-9]{2}[^/]*\.md$|^https?://")


def target(line: str) -> str | None:
    """Where the signature of a line leads, if the line ends in one."""
    asides = list(_asides(line))
    return _TARGET.findall(line, *asides[-1])[-1] if asides and asides[-1][1] == len(line) else None


def presumed_target(line: str) -> str | None:
    """The same for a line that may be a person's own, in a draft that has lost its record."""
    found = target(line)
    label = line.rpartition(f"]({found})")[0].rpartition("[")[2]
    return found if found and _CREDITED.search(found) and re.match(r"[0-9]{1,4}\D", label) else None


def unsigned(text: str, targets: Collection[str | None]) -> tuple[str, str | None]:
    """The text without its last aside that leads to one of the targets, and that target."""
    for start, end in reversed(list(_asides(text))) if targets else ():
        if (found := _TARGET.findall(text, start, end)[-1]) in targets:
            return f"{text[:start].rstrip()}{text[end:]}".strip(), found
    return text, None


def _asides(text: str) -> Iterator[tuple[int, int]]:
    """The brackets around each link, where there are any. A person's own brackets need not be balanced."""
    opened: list[tuple[int, bool]] = []  # where, and whether a link stands directly within
    for bracket in _BRACKET.finditer(text) if "](" in text else ():
        if bracket[0] in ("(", "（"):
            opened.append((bracket.start(), False))
        elif bracket[0] in (")", "）") and opened:
            start, has_link = opened.pop()
            if start and _TARGET.match(text, start - 1):
                opened[-1:] = [(place, True) for place, _ in opened[-1:]]
            elif has_link:
                yield start, bracket.end()
