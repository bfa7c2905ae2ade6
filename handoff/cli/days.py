"""The `--since` and `--until` options."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import click

from handoff.cli.app import App
from handoff.domain.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])


def period_options(function: F) -> F:
    function = click.option("--until", metavar="DAY", help="The last day, spelled like --since.")(function)
    return click.option("--since", metavar="DAY", help="The first day: 2026-03-02, 2026-03, 30d or 4w ago.")(function)


def today(app: App) -> date:
    return app.now.astimezone(ZoneInfo(app.job.config.timezone)).date()


def period(app: App, since: str | None, until: str | None) -> tuple[date | None, date | None]:
    """Both days are included. A shift belongs to the day in its id."""
    first = _days(app, "--since", since)[0] if since else None
    last = _days(app, "--until", until)[1] if until else None
    if first and last and first > last:
        raise UsageError(f"--since {first} is after --until {last}", remedy="Swap them.")
    return first, last


def _days(app: App, option: str, text: str) -> tuple[date, date]:
    """The first and the last day that the text means."""
    try:
        if ago := re.fullmatch(r"([0-9]{1,5})([dw])", text):
            day = today(app) - timedelta(days=int(ago[1]) * (7 if ago[2] == "w" else 1))
        elif re.fullmatch(r"[0-9]{4}-[0-9]{2}", text):
            day = date.fromisoformat(f"{text}-01")
            return day, (day + timedelta(days=31)).replace(day=1) - timedelta(days=1)
        else:
            day = date.fromisoformat(text[:10] if text[10:11] in ("-", "T") else text)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} {text!r} is not a day", remedy="Write 2026-03-02, a month such as 2026-03, or 30d or 4w."
        ) from None
    return day, day
