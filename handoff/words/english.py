"""For the command line and for diagnostics, which are English whatever the page's language is."""

from handoff.words.catalogue import ENGLISH

duration, listing, percent = ENGLISH.duration, ENGLISH.listing, ENGLISH.percent


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
