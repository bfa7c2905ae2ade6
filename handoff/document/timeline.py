"""A busy shift's alerts, deploys and silence ends, as the tasks of a Mermaid Gantt chart."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from handoff.document.phrases import Phrases, stretches
from handoff.document.templating import Raw
from handoff.domain.prose import plain

_BUSY = 5  # alert names, deploys and silences
_MOST_PER_SECTION = 12
# Mermaid draws nothing for a bar that is too short to see.
_SHORTEST_BAR = timedelta(minutes=2)


@dataclass(frozen=True)
class Timeline:
    axis: Raw
    tick: str
    sections: dict[str, list[Raw]]


def timeline(say: Phrases) -> Timeline | None:
    findings, window = say.findings, say.window
    groups = [group for group in findings.groups.values() if not say.is_unchanged(group)]
    if not groups or len(groups) + len(findings.deploys) + len(findings.silences) < _BUSY:
        return None

    def task(label: str, tag: str, start: datetime, end: datetime | None = None) -> Raw:
        until = f"{max(end, start + _SHORTEST_BAR).astimezone(window.zone):%Y-%m-%d %H:%M}" if end else "0m"
        # Inside a fence nothing is escaped, so only harmless characters stay. Every label begins with a word of ours,
        # because one that begins with "click" or "title" would be a Mermaid command.
        words = " ".join(re.sub(r"[^\w.,-]", " ", label).split())[:60]
        return Raw(f"{words} :{tag}, {start.astimezone(window.zone):%Y-%m-%d %H:%M}, {until}")

    alerts = []
    for group in groups[:_MOST_PER_SECTION]:
        spans = stretches(group.episodes, window.as_of)
        label = f"{group.state} {group.name}" + (", on and off" if len(spans) > 1 else "")
        tag = {"firing": "crit", "resolved": "done"}.get(group.state, "active")
        alerts.append(task(label, tag, max(spans[0].start, window.since), spans[-1].end))
    deploys = [
        task(f"{deploy.outcome} {deploy.app} {deploy.version or ''}", "milestone", deploy.deployed_at)
        for deploy in reversed(findings.deploys[:_MOST_PER_SECTION])
    ]
    silences = [
        task(
            f"ends {next(iter(say.names_of(s.alerts)), None) or plain(say.matchers(s, most=1))}", "milestone", s.ends_at
        )
        for s in findings.silences[:_MOST_PER_SECTION]
    ]
    sections = {"Alerts": alerts, "Deploys": deploys, "Silences": silences}
    axis, tick = ("%a %d", "1day") if window.next_shift.end - window.since > timedelta(days=2) else ("%H:%M", "3hour")
    return Timeline(Raw(axis), tick, {key: tasks for key, tasks in sections.items() if tasks})
