"""What `handoff init` is told about a team, and the config that this makes."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import urlsplit

from handoff.config.rota import WEEKDAYS
from handoff.domain.errors import UsageError
from handoff.tools.scaffold.rendering import render

SHIFT_FORM = "NAME HH:MM [mon-fri] [Area/City] [@engineer ...] [rotate=7d since=YYYY-MM-DD] [unstaffed]"
_DAYS = "(?:{0})(?:-(?:{0}))?".format("|".join(WEEKDAYS))


@dataclass(frozen=True)
class Answers:
    team: str | None = None
    timezone: str = "UTC"
    shifts: tuple[str, ...] = ("day 08:00", "night 20:00")  # each in SHIFT_FORM
    lead: str = "30m"
    scope: tuple[str, ...] = ()
    prometheus: tuple[str, ...] = ("${PROMETHEUS_URL}",)
    alertmanager: tuple[str, ...] = ("${ALERTMANAGER_URL}",)
    deploys: str = ""
    forge: str = "github"
    directory: str = "handoffs"


def config_text(answers: Answers, *, shares_repository: bool = False) -> str:
    if not (answers.prometheus or answers.alertmanager):
        raise UsageError("Nothing was written: a handoff needs a Prometheus or an Alertmanager to read")
    for url in (*answers.prometheus, *answers.alertmanager):
        if _holds_password(url):
            raise UsageError(
                "Nothing was written: an address holds a password, and the config is committed",
                remedy="Leave the address out, and keep it in the secret PROMETHEUS_URL or ALERTMANAGER_URL.",
            )
    # Secrets belong to the repository. Teams often share their monitoring, but never a channel or a heartbeat.
    suffix = f"_{answers.team.upper().replace('-', '_')}" if shares_repository and answers.team else ""
    return render("handoff.toml", answers=answers, shifts=list(map(parse_shift, answers.shifts)), suffix=suffix)


def parse_shift(text: str) -> dict[str, Any]:
    """A `[[shifts]]` table from a few words. Its values are checked with the rest of the config."""
    table: dict[str, Any] = {}
    value: Any
    for position, word in enumerate(text.split()):
        if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}", word):
            key, value = "start", word.zfill(5)
        elif position == 0:
            key, value = "name", word
        elif word.startswith("@"):
            table.setdefault("engineers", []).append(word[1:].rstrip(","))
            continue
        else:
            key, value = _detail(word, text)
        if key in table:
            raise _not_a_shift(text, f"it gives its {key} twice")
        table[key] = value
    if "start" not in table:
        raise _not_a_shift(text, "it has no start time")
    return table


def _detail(word: str, text: str) -> tuple[str, Any]:
    if word == "unstaffed":
        return "staffed", False
    if re.fullmatch(f"{_DAYS}(?:,{_DAYS})*", word.lower()):
        return "days", _days(word.lower())
    if word.startswith("rotate="):
        return "rotate", word.removeprefix("rotate=")
    if word.startswith("since="):
        try:
            return "since", date.fromisoformat(word.removeprefix("since="))
        except ValueError:
            raise _not_a_shift(text, f"{word!r} is not a date") from None
    if "/" in word or word == "UTC":
        return "timezone", word
    raise _not_a_shift(text, f"{word!r} is neither days, a time zone nor an @engineer")


def _days(text: str) -> list[str]:
    days: list[str] = []
    for part in text.split(","):
        first, last = WEEKDAYS.index(part[:3]), WEEKDAYS.index(part[-3:])
        days += (WEEKDAYS[(first + step) % 7] for step in range((last - first) % 7 + 1))
    return list(dict.fromkeys(days))


def _holds_password(url: str) -> bool:
    try:
        password = urlsplit(url).password
    except ValueError:  # the config's own check explains what is wrong with it
        return False
    return bool(password) and not re.fullmatch(r"\$\{\w+\}", password or "")


def _not_a_shift(text: str, why: str) -> UsageError:
    return UsageError(f"{text!r} is not a shift: {why}", remedy=f"Write {SHIFT_FORM}.")
