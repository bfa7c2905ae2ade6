"""Which runbooks an alert has, and the first step of each."""

from handoff.domain.changes import Runbook, runbook_key
from handoff.domain.evidence import Evidence
from handoff.domain.findings import Action, Alert


class Runbooks:
    def __init__(self, evidence: Evidence) -> None:
        self._by_key: dict[str, list[Runbook]] = {}
        for runbook in evidence.runbooks:
            self._by_key.setdefault(runbook_key(runbook.alert), []).append(runbook)

    def of(self, alert: Alert) -> tuple[Action, ...]:
        """The rule's own link comes first, unless it leads to the file, which also gives a first step."""
        files = self._by_key.get(runbook_key(alert.name), ())
        file = min(files, key=lambda runbook: runbook.alert != alert.name, default=None)
        url, found = alert.runbook_url, []
        if url and not (file and url.partition("#")[0].endswith(f"/{file.path}")):
            found.append(Action(origin="runbook", url=url))
        if file:
            found.append(Action(origin="runbook", text=file.first_step, path=file.path))
        return tuple(found)
