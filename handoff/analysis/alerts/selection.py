"""Finds the label sets that matchers select, without trying every matcher on every set."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from handoff.domain.base import Labels
from handoff.domain.matchers import Matcher


class LabelIndex:
    def __init__(self, label_sets: Sequence[Labels]) -> None:
        self._sets = label_sets
        self._columns: dict[str, tuple[list[str], dict[str, list[int]]]] = {}
        self._selected: dict[Matcher, frozenset[int]] = {}

    def select(self, matchers: Sequence[Matcher]) -> frozenset[int]:
        """The positions of the sets that all the matchers accept. No matchers select nothing."""
        found: frozenset[int] | None = None
        # The matcher with the fewest values to try goes first, and leaves few sets for the others.
        for matcher in sorted(matchers, key=lambda matcher: len(self._likely(matcher))):
            if found is None:
                found = self._accepted_by(matcher)
            elif len(found) < len(self._likely(matcher)):
                found = frozenset(position for position in found if matcher.matches(self._sets[position]))
            else:
                found &= self._accepted_by(matcher)
        return found or frozenset()

    def _accepted_by(self, matcher: Matcher) -> frozenset[int]:
        if matcher not in self._selected:
            values, positions = self._column(matcher.name)
            accepted = filter(matcher.accepts, (values[n] for n in self._likely(matcher)))
            self._selected[matcher] = frozenset(position for value in accepted for position in positions[value])
        return self._selected[matcher]

    def _likely(self, matcher: Matcher) -> range:
        """Where, among a label's sorted values, those are that the matcher may accept."""
        values, _ = self._column(matcher.name)
        prefix = matcher.prefix
        length = None if matcher.op == "=" else len(prefix)
        return range(bisect_left(values, prefix), bisect_right(values, prefix, key=lambda value: value[:length]))

    def _column(self, name: str) -> tuple[list[str], dict[str, list[int]]]:
        if name not in self._columns:
            positions = defaultdict(list)
            for position, labels in enumerate(self._sets):
                positions[labels.get(name, "")].append(position)
            self._columns[name] = sorted(positions), positions
        return self._columns[name]
