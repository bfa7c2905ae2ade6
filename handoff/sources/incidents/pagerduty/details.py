"""The alerts that Alertmanager lists in an event's details: as text up to 0.29 and in Grafana, as JSON from 0.30."""

import json
import re
from collections.abc import Iterator
from typing import Any

from handoff.domain.base import Labels

_MOST = 200
_PAIR = re.compile(r" - (.+?) = (.*)")


def firing(body: dict[str, Any] | None) -> tuple[Labels, ...]:
    """Their label sets. None where a team has its own details, or they were too large to send."""
    for holder in (body, (body or {}).get("cef_details")):
        details = holder.get("details") if isinstance(holder, dict) else None
        listed = details.get("firing") if isinstance(details, dict) else None
        if found := [labels for labels in _label_sets(listed) if labels.get("alertname")]:
            return tuple(found[:_MOST])
    return ()


def _label_sets(listed: Any) -> Iterator[Labels]:
    if isinstance(listed, str):
        yield from _from_text(listed)
    for alert in listed if isinstance(listed, list) else ():
        if isinstance(alert, dict) and isinstance(labels := alert.get("labels"), dict):
            # Some releases read each value as YAML on the way, so that "500" arrives as a number.
            yield {name: value if isinstance(value, str) else json.dumps(value) for name, value in labels.items()}


def _from_text(text: str) -> Iterator[Labels]:
    labels: Labels | None = None
    name = ""
    for line in text.split("\n"):
        if labels is None:
            labels, name = {} if line == "Labels:" else None, ""
        elif line == "Annotations:":
            yield labels
            labels = None
        elif pair := _PAIR.fullmatch(line):
            name = pair[1]
            labels[name] = pair[2]
        elif name:  # a line break in a value is not escaped
            labels[name] += f"\n{line}"
