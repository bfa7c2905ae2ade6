"""Which of an alert's annotations are worth a reader's time."""

import re

from handoff.domain.findings import Alert

# A word, a number, or one character of a script that has no spaces.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-zß-ÿ]*|[0-9]+(?:[.,][0-9]+)*|[^\W\d_]")
_DURATION = re.compile(r"(?i)\b[0-9]+ ?(?:m|mins?|minutes?)\b")  # mostly the rule's own `for`
_FILLER = frozenset(
    [
        "a",
        "an",
        "and",
        "are",
        "at",
        "be",
        "been",
        "by",
        "cluster",
        "currently",
        "for",
        "from",
        "has",
        "have",
        "in",
        "instance",
        "is",
        "it",
        "its",
        "last",
        "longer",
        "more",
        "namespace",
        "of",
        "on",
        "or",
        "over",
        "state",
        "than",
        "that",
        "the",
        "this",
        "to",
        "was",
        "were",
        "with",
    ]
)
_STEM = 5


def worth_quoting(alert: Alert) -> list[str]:
    """The summary and the description, each only if it says more than the alert's name and labels do."""
    known = _stems(" ".join((alert.name, *alert.labels, *alert.labels.values())))
    summary, description = (_stems(_DURATION.sub("", text)) - known for text in (alert.summary, alert.description))
    quotes = []
    if _says_something(description - summary, words=3):
        quotes.append(alert.description)
        summary -= description
    if _says_something(summary, words=3 if quotes else 1):
        quotes.insert(0, alert.summary)
    return quotes


def _says_something(stems: set[str], *, words: int) -> bool:
    return len(stems) >= words or any(stem[0].isdigit() for stem in stems)


def _stems(text: str) -> set[str]:
    words = (word.casefold() for word in _WORD.findall(text))
    return {word if word[0].isdigit() else word.removesuffix("s")[:_STEM] for word in words if word not in _FILLER}
