"""Alertmanager's label matchers."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, cast

import re2

from handoff.domain.base import Frozen

Operator = Literal["=", "!=", "=~", "!~"]

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_MATCHER = re.compile(
    rf'\s*(?P<name>{_QUOTED}|[^\s{{}}!=~,"]+)\s*(?P<op>=~|!~|!=|=)\s*(?P<value>{_QUOTED}|[^,"]*?)\s*(?:,|$)', re.DOTALL
)


class Matcher(Frozen):
    name: str
    op: Operator = "="
    value: str = ""

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.name, "")
        found = value == self.value if self.op in ("=", "!=") else _regex(self.value).fullmatch(value) is not None
        return found != self.op.startswith("!")

    def __str__(self) -> str:
        value = self.value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        return f'{self.name}{self.op}"{value}"'


def all_match(matchers: Iterable[Matcher], labels: Mapping[str, str]) -> bool:
    return all(matcher.matches(labels) for matcher in matchers)


def parse_matchers(text: str) -> tuple[Matcher, ...]:
    """Reads `a="b"` or `{a="b", c=~"d.*"}`. Raises ValueError."""
    rest = text.strip()
    if rest.startswith("{") and rest.endswith("}"):
        rest = rest[1:-1].strip()
    matchers = []
    while rest:
        match = _MATCHER.match(rest)
        if not match:
            raise ValueError(f'{text!r} is not a matcher such as team="payments"')
        matcher = Matcher(name=_unquote(match["name"]), op=cast(Operator, match["op"]), value=_unquote(match["value"]))
        matcher.matches({})  # compiles the regex, so that a bad one is refused here
        matchers.append(matcher)
        rest = rest[match.end() :].strip()
    return tuple(matchers)


def _unquote(text: str) -> str:
    if text.startswith('"'):
        text = text[1:-1]
    return re.sub(r'\\(["\\n])', lambda escape: "\n" if escape[1] == "n" else escape[1], text)


@lru_cache(maxsize=4096)
def _regex(pattern: str) -> Any:
    # RE2, as in Alertmanager: Python's re reads \w, [[:alpha:]] and a{,2} differently, and can take exponential time.
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"{pattern!r} is not a valid RE2 expression") from error
