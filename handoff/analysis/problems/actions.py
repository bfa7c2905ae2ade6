"""What to do if an alert pages. Every answer is somebody's own words or link; none is made up."""

from collections.abc import Iterable, Iterator, Mapping

from handoff.analysis.problems.guidance import configured
from handoff.analysis.problems.runbooks import Runbooks
from handoff.domain.alertmanager import Silence
from handoff.domain.evidence import Evidence
from handoff.domain.findings import STATES_BY_URGENCY, Action, Alert


def actions(alerts: Iterable[Alert], evidence: Evidence) -> dict[str, tuple[Action, ...]]:
    """By alert name, best first: a person's note, runbooks, the config, the silence's comment."""
    by_name: dict[str, list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: (STATES_BY_URGENCY.index(alert.state), not alert.critical, alert.id)):
        by_name.setdefault(alert.name, []).append(alert)
    runbooks = Runbooks(evidence)
    silences = {silence.id: silence for server in evidence.alertmanagers for silence in server.silences}

    found = {
        name: (
            *_noted(name, evidence),
            *runbooks.of(next((alert for alert in instances if alert.runbook_url), instances[0])),
            *configured(name, evidence.policy.actions),
            *_commented(instances, silences),
        )
        for name, instances in by_name.items()
    }
    return {name: known for name, known in found.items() if known}


def _noted(name: str, evidence: Evidence) -> Iterator[Action]:
    if note := evidence.memory.notes.get(name):
        yield Action(origin="note", text=note.text, url=note.url, author=note.author, note=note)


def _commented(instances: list[Alert], silences: Mapping[str, Silence]) -> Iterator[Action]:
    """An alert pages when the last of its silences ends; of the instances, the first to do so counts."""
    covers = {alert.suppressed_by for alert in instances if alert.state == "silenced"}
    spoken = ([silences[id] for id in ids if id in silences and silences[id].comment.strip()] for ids in covers)
    last = [max(cover, key=_end) for cover in spoken if cover]
    if last:
        silence = min(last, key=_end)
        yield Action(origin="silence", text=silence.comment.strip(), url=silence.url, author=silence.created_by or None)


def _end(silence: Silence) -> tuple[float, str]:
    return silence.ends_at.timestamp(), silence.id
