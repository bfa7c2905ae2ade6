"""For the command line and for diagnostics, which are English whatever the page's language is."""

from handoff.words.catalogue import ENGLISH

duration, percent = ENGLISH.duration, ENGLISH.percent


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


rate = ENGLISH.rate


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")
