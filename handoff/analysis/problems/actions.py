"""What to do if an alert pages. Every answer is somebody's own words or link; none is made up."""

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from handoff.domain.alertmanager import Silence
from handoff.domain.changes import Runbook, runbook_key
from handoff.domain.evidence import Evidence
from handoff.domain.findings import STATES_BY_URGENCY, Action, Alert


def actions(alerts: Iterable[Alert], evidence: Evidence) -> dict[str, tuple[Action, ...]]:
    """By alert name, best first: a person's note, runbooks, the config, the silence's comment."""
    by_name: dict[str, list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: (STATES_BY_URGENCY.index(alert.state), not alert.critical, alert.id)):
        by_name.setdefault(alert.name, []).append(alert)
    runbooks: dict[str, list[Runbook]] = {}
    for runbook in evidence.runbooks:
        runbooks.setdefault(runbook_key(runbook.alert), []).append(runbook)
    silences = {silence.id: silence for server in evidence.alertmanagers for silence in server.silences}

    found = {
        name: (
            *_noted(name, evidence),
            *_runbooks(name, instances, runbooks.get(runbook_key(name), [])),
            *_configured(name, evidence.policy.actions),
            *_commented(instances, silences),
        )
        for name, instances in by_name.items()
    }
    return {name: known for name, known in found.items() if known}


def _noted(name: str, evidence: Evidence) -> Iterator[Action]:
    if note := evidence.memory.notes.get(name):
        yield Action(origin="note", text=note.text, url=note.url, author=note.author, note=note)


def _runbooks(name: str, instances: list[Alert], files: list[Runbook]) -> Iterator[Action]:
    """The rule's own link comes first, unless it leads to the file, which also gives a first step."""
    url = next((alert.runbook_url for alert in instances if alert.runbook_url), None)
    file = min(files, key=lambda runbook: runbook.alert != name, default=None)
    if url and not (file and url.partition("#")[0].endswith(f"/{file.path}")):
        yield Action(origin="runbook", url=url)
    if file:
        yield Action(origin="runbook", text=file.first_step, path=file.path)


def _configured(name: str, configured: Mapping[str, str]) -> Iterator[Action]:
    """The exact name, else the glob that spells out most of it."""
    globs = (pattern for pattern in configured if fnmatchcase(name, pattern))
    key = name if name in configured else max(globs, key=lambda glob: len(glob.replace("*", "")), default=None)
    if key is not None and configured[key].strip():
        yield Action(origin="config", text=configured[key].strip())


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
