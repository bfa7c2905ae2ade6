"""Takes a rule's expression apart into a measure, a threshold and guards.

    (free / size) < 0.03 and used > 0 unless on (claim) read_only == 1

has the measure `(free / size)`, is true below 0.03, and has two guards.

promql-parser says what the parts are, but they are cut from the rule's own text. Its printer loses escapes in
strings, the colon of `[5m:]` and milliseconds, and would ask the store another question than the rule does.
"""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import promql_parser as promql

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
    "^": math.pow,
}
_MIRRORED = str.maketrans("<>", "><")
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#[^\n]*""", re.DOTALL)
_TOKEN = re.compile(r"[(\[{}\])]|[<>=!]=|[<>]|[A-Za-z_:][\w:]*")
_MODIFIER = re.compile(r"\s*(?:bool\b|(on|ignoring)\s*\(([^)]*)\))?", re.IGNORECASE)
_NESTING = re.compile(r"[-+*/%^<>=(]|\b(?:and|or|unless|atan2)\b", re.IGNORECASE)
# The parser recurses in native code, and a few thousand operators end the whole process.
_MOST_OPERATORS = 300


@dataclass(frozen=True)
class Guard:
    """The right side of an `and` or an `unless`."""

    expression: str
    unless: bool = False
    on: bool = False  # True: series are paired by `labels`; False: by all others
    labels: tuple[str, ...] = ()

    def pairs_by(self, labels: Mapping[str, str]) -> frozenset[tuple[str, str]]:
        """Equal for a series of the measure and those of the guard that decide about it."""
        return frozenset(pair for pair in labels.items() if (pair[0] in self.labels) == self.on)


@dataclass(frozen=True)
class Condition:
    measure: str
    comparison: str  # with the measure on its left
    threshold: float
    guards: tuple[Guard, ...] = ()
    is_value: bool = True  # the measure is what the rule's annotations get as $value

    @property
    def rising(self) -> bool:
        return self.comparison.startswith(">")

    def holds(self, value: float) -> bool:
        return _COMPARISONS[self.comparison](value, self.threshold)


class _Part(NamedTuple):
    """A piece of an expression. `masked` is as long as `text`, and its strings hold nothing that looks like syntax."""

    node: promql.Expr
    text: str
    masked: str

    def cut(self, node: promql.Expr, start: int, end: int | None = None) -> "_Part":
        masked = self.masked[start:end]
        first, last = len(masked) - len(masked.lstrip()), len(masked.rstrip())
        return _Part(node, self.text[start:end][first:last], masked[first:last])


@lru_cache(maxsize=4096)
def condition_of(expression: str) -> Condition | None:
    """None for a rule of another shape, and for one that is not PromQL."""
    text = _STRING_OR_COMMENT.sub(lambda found: " " if found[0][0] == "#" else found[0], expression).strip()
    # Masking also keeps regular expressions from the parser, whose dialect is not the store's.
    masked = _STRING_OR_COMMENT.sub(lambda found: '"' + "x" * (len(found[0]) - 2) + '"', text)
    if len(_NESTING.findall(masked)) > _MOST_OPERATORS:
        return None
    try:
        return _condition(_Part(promql.parse(masked), text, masked))
    except (ValueError, ArithmeticError):
        return None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported and is no Exception
            raise
        return None


def _condition(part: _Part) -> Condition | None:
    part = _unwrapped(part)
    sign = _sign(part.node)
    if sign in ("and", "unless"):
        left, modifier, right = _sides(part)
        found = _condition(left)
        return found and replace(found, guards=(*found.guards, _guard(sign, modifier, right)))
    compared = _compared(part)
    if compared is None or _is_bool(part.node):  # `bool` filters nothing, so such a rule is always true
        return None
    measure, sign, threshold = compared
    inner = _unwrapped(measure)
    if within := _compared(inner):
        if _is_bool(inner.node):
            return _of_flag(within, sign, threshold)
        # Of a band such as `80 < x < 90`, nothing says which end is the bad one. `x > 0` only drops what is unset.
        if within[1] != "!=" and within[2] != 0:
            return None
    return Condition(measure.text, sign, threshold) if sign in _COMPARISONS else None


def _of_flag(flag: tuple[_Part, str, float], sign: str, number: float) -> Condition | None:
    """`(x > bool 5) == 1` is `x > 5`, and `(x > bool 5) == 0` is `x <= 5`."""
    measure, comparison, threshold = flag
    test = {**_COMPARISONS, "==": operator.eq, "!=": operator.ne}[sign]
    if comparison not in _COMPARISONS or test(0, number) == test(1, number):
        return None
    if test(0, number):
        comparison = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}[comparison]
    return Condition(measure.text, comparison, threshold, is_value=False)


def _compared(part: _Part) -> tuple[_Part, str, float] | None:
    """The measure, the sign and the number of a comparison with a constant on either side."""
    sign = _sign(part.node)
    if sign not in (*_COMPARISONS, "==", "!="):
        return None
    left, _, right = _sides(part)
    first, second = _constant(left.node), _constant(right.node)
    if first is None and second is not None and math.isfinite(second):
        return left, sign, second
    if second is None and first is not None and math.isfinite(first):
        return right, sign.translate(_MIRRORED), first
    return None


def _constant(node: promql.Expr) -> float | None:
    if isinstance(node, promql.NumberLiteral):
        return node.val
    if isinstance(node, promql.ParenExpr | promql.UnaryExpr):
        value = _constant(node.expr)
        return -value if value is not None and isinstance(node, promql.UnaryExpr) else value
    if isinstance(node, promql.BinaryExpr) and _sign(node) in _ARITHMETIC:
        right = _constant(node.rhs)
        left = None if right is None else _constant(node.lhs)
        return None if left is None or right is None else _ARITHMETIC[_sign(node)](left, right)
    return None


def _guard(sign: str, modifier: str, right: _Part) -> Guard:
    keyword, _, listed = modifier.partition("(")
    labels = tuple(name for each in listed.removesuffix(")").split(",") if (name := each.strip().strip("\"'`")))
    return Guard(right.text, sign == "unless", keyword.strip().lower() == "on", labels)


def _sides(part: _Part) -> tuple[_Part, str, _Part]:
    """Comparisons, `and` and `unless` bind to the left, so the topmost is the last one outside all brackets."""
    node = part.node
    assert isinstance(node, promql.BinaryExpr)
    sign, depth, found = _sign(node), 0, None
    for token in _TOKEN.finditer(part.masked):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth and token[0].lower() == sign:
            found = token
    modifier = found and _MODIFIER.match(part.masked, found.end())
    if not (found and modifier and part.masked[modifier.end() :].strip()):
        raise ValueError("a metric is named like an operator")
    spelled = part.text[found.end() : modifier.end()].strip()
    return part.cut(node.lhs, 0, found.start()), spelled, part.cut(node.rhs, modifier.end())


def _unwrapped(part: _Part) -> _Part:
    while isinstance(part.node, promql.ParenExpr):
        if not (part.masked.startswith("(") and part.masked.endswith(")")):
            raise ValueError("the parser dropped a sign")  # as that of `+(x)`
        part = part.cut(part.node.expr, 1, -1)
    return part


def _sign(node: promql.Expr) -> str:
    return str(node.op) if isinstance(node, promql.BinaryExpr) else ""


def _is_bool(node: promql.Expr) -> bool:
    return isinstance(node, promql.BinaryExpr) and node.modifier is not None and node.modifier.return_bool
