"""The difference between a draft and what was merged."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from handoff.system.textfile import decode

_TABLE_PADDING = re.compile(r" ?(?::?-+:? ?)?\| ?(?::?-+:?(?= ?\|))?")
_OTHER_BULLET = re.compile(r"^[*+] ")


@dataclass(frozen=True)
class Edits:
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)


@dataclass(frozen=True)
class Alignment:
    """Positions of the lines that are not blank."""

    kept: dict[int, int]  # in the merged text -> in the draft
    added: tuple[int, ...]
    removed: tuple[int, ...]


def diff(draft: str | bytes, merged: str | bytes) -> Edits:
    """The lines that people added and removed. Encoding, line ends, white space and moved lines are no edit."""
    before, after = split(draft), split(merged)
    alignment = align(before, after)
    return Edits(tuple(after[n] for n in alignment.added), tuple(before[n] for n in alignment.removed))


def split(text: str | bytes) -> list[str]:
    """Lines as an editor numbers them, without trailing space."""
    text = decode(text if isinstance(text, bytes) else text.encode(errors="replace"))
    return [line.rstrip() for line in text.removesuffix("\n").split("\n")]


def key(line: str) -> str:
    """Equal for two lines that differ only in what an editor or a formatter changes by itself."""
    line = " ".join(line.split())
    return _TABLE_PADDING.sub("|", line) if line.startswith("|") else _OTHER_BULLET.sub("- ", line)


def align(before: Sequence[str], after: Sequence[str]) -> Alignment:
    old = [n for n, line in enumerate(before) if line]
    new = [n for n, line in enumerate(after) if line]
    if before == after:
        return Alignment({n: n for n in new}, (), ())
    matcher = SequenceMatcher(None, [key(before[n]) for n in old], [key(after[n]) for n in new], autojunk=False)
    kept = {new[j + n]: old[i + n] for i, j, size in matcher.get_matching_blocks() for n in range(size)}

    loose: defaultdict[str, deque[int]] = defaultdict(deque)
    for position in sorted(set(old) - set(kept.values())):
        loose[key(before[position])].append(position)
    for position in new:
        if position not in kept and (moved := loose.get(key(after[position]))):
            kept[position] = moved.popleft()
    removed = sorted(position for positions in loose.values() for position in positions)
    return Alignment(kept, tuple(n for n in new if n not in kept), tuple(removed))
