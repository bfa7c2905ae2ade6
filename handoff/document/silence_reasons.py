"""Why a silence has its verdict, in words."""

from functools import reduce

from handoff.domain.silences import Forecast
from handoff.words import Words


def silence_reason(words: Words, forecast: Forecast) -> str:
    """A clause in lower case, which is true of every alert that earned the verdict: "it matches nothing"."""
    count = len(forecast.deciding)
    if len(forecast.reasons) == 1:
        return words.text(f"silence_reason.{forecast.reasons[0]}", count=count)
    fates = (words.text(f"silence_fate.{reason}") for reason in forecast.reasons)
    either = reduce(lambda first, last: words.text("silence_fate.or", first=first, last=last), fates)
    return words.text("silence_reason.mixed", count=count, fates=either)
