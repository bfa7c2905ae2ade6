"""Makes a person's links independent of the page that they were written on."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from handoff.system.markdown import Block, parser

_LINK = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`))|\\."
    r"|\]\(\s*(?:<(?P<enclosed>[^<>\n]*)>|(?P<target>[^\s()<]+))"
    r"|\[(?P<text>[^\[\]]{1,999})\](?!\()(?:\[(?P<label>[^\[\]]{0,999})\])?"
)
_ABSOLUTE = re.compile(r"(?i)[a-z][a-z0-9+.-]*:|//")


class Links:
    def __init__(self, markdown: str, resolve: Callable[[str], str]) -> None:
        """`markdown` is the whole page, which may define `[labels]` anywhere. `resolve` gets each relative target."""
        self._resolve = resolve
        found: dict[str, Any] = {}
        if "]:" in markdown:
            parser().block.parse(markdown, parser(), found, [])
        self._defined: Mapping[str, Mapping[str, str]] = found.get("references", {})

    def settled(self, blocks: Sequence[Block]) -> list[Block]:
        return [b.saying(_LINK.sub(self._link, b.text)) if b.kind != "code" and "]" in b.text else b for b in blocks]

    def _link(self, found: re.Match[str]) -> str:
        if found["enclosed"] or found["target"]:
            target = self._target(found["enclosed"] or found["target"])
            return f"](<{target}>" if found["enclosed"] or " " in target else f"]({target}"
        label = " ".join((found["label"] or found["text"] or "").split()).upper()
        if label in self._defined:
            return f"[{found['text']}](<{self._target(self._defined[label]['href'])}>)"
        return found[0]

    def _target(self, target: str) -> str:
        return target if _ABSOLUTE.match(target) else self._resolve(target)
