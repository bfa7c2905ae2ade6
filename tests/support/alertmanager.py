"""Alertmanager's API v2 in its own spelling, and the product pointed at a server that speaks it."""

from datetime import UTC, datetime
from pathlib import Path

from handoff import sources
from handoff.config.job import Job
from handoff.config.load import parse_config
from handoff.domain.matchers import parse_matchers


def collect(url, now=None, *, settings="", top=""):
    """The evidence of the shift that is due. `settings` and `top` are TOML for the server's table and the file."""
    config = parse_config(f'{top}\n[[alertmanager]]\nurl = "{url}"\n{settings}', Path("handoff.toml"), {})
    now = now or datetime.now(UTC)
    return sources.collect(Job(config, {}, now), config.schedule.window(config.schedule.due(now), now))


def wire_silence(matchers, starts_at, ends_at, **fields):
    return {
        "matchers": [
            {"name": m.name, "value": m.value, "isRegex": "~" in m.op, "isEqual": not m.negative}
            for m in parse_matchers(matchers)
        ],
        "startsAt": starts_at.isoformat(),
        "endsAt": ends_at.isoformat(),
        "createdBy": "alice",
        "comment": "planned work",
        **fields,
    }


def post_silence(server, matchers, starts_at, ends_at):
    return server.post("silences", wire_silence(matchers, starts_at, ends_at))["silenceID"]
