"""Finds the label sets that matchers select, without trying every matcher on every set."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from handoff.domain.base import Labels
from handoff.domain.matchers import Matcher

# With this few candidates left, trying each is quicker than going through a label's values.
_FEW = 64


class LabelIndex:
    def __init__(self, label_sets: Sequence[Labels]) -> None:
        self._sets = label_sets
        self._columns: dict[str, tuple[list[str], dict[str, list[int]]]] = {}
        self._selected: dict[Matcher, frozenset[int]] = {}

    def select(self, matchers: Sequence[Matcher]) -> frozenset[int]:
        """The positions of the sets that all the matchers accept. No matchers select nothing."""
        found: frozenset[int] | None = None
        for matcher in sorted(matchers, key=lambda matcher: (matcher.op != "=", matcher.negative)):
            if found is None:
                found = self._accepted_by(matcher)
            elif len(found) <= _FEW:
                found = frozenset(position for position in found if matcher.matches(self._sets[position]))
            else:
                found &= self._accepted_by(matcher)
        return found or frozenset()

    def _accepted_by(self, matcher: Matcher) -> frozenset[int]:
        if matcher not in self._selected:
            values, positions = self._column(matcher.name)
            prefix = matcher.prefix
            likely = takewhile(lambda value: value.startswith(prefix), values[bisect_left(values, prefix) :])
            self._selected[matcher] = frozenset(p for v in likely if matcher.accepts(v) for p in positions[v])
        return self._selected[matcher]

    def _column(self, name: str) -> tuple[list[str], dict[str, list[int]]]:
        if name not in self._columns:
            positions = defaultdict(list)
            for position, labels in enumerate(self._sets):
                positions[labels.get(name, "")].append(position)
            self._columns[name] = sorted(positions), positions
        return self._columns[name]
