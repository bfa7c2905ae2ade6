"""Counts what a reply says, and what of it fails."""

from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Tally:
    made: int = 0
    dropped: list[str] = field(default_factory=list)  # in our own words, and never in the reply's

    def check(self, kind: str, verified: T) -> T:
        self.made += 1
        if not verified:
            self.dropped.append(kind)
        return verified
