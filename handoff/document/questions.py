"""What only the outgoing engineer can answer."""

from collections.abc import Iterator, Sequence

from handoff.document.phrases import Phrases, name, person
from handoff.domain.handoff import WatchItem
from handoff.domain.prose import Prose, prose

_MOST = 3


def questions(say: Phrases, items: Sequence[WatchItem]) -> tuple[Prose, ...]:
    """One for each of the first watch items that leaves something open."""
    asked = (next(_about(say, item), None) for item in items[:10])
    return tuple(dict.fromkeys(filter(None, asked)))[:_MOST]


def _about(say: Phrases, item: WatchItem) -> Iterator[Prose]:
    findings = say.findings
    incoming = " and ".join(map(person, say.window.next_shift.engineers)) or "the next engineer"
    groups = [findings.groups[alert] for alert in item.alerts]
    for group in groups:
        if group.paging_now:
            found = say.closest_deploy.get(group.name)
            rollback = found and say.deploys[found.deploy].outcome == "deployed"
            ending = ", and is a rollback under way?" if rollback else "?"
            yield prose(name(group.name), f" is still firing. What have you tried{ending}")
    for silence in findings.silences:
        if silence.verdict == "will_page" and silence.id in item.facts:
            verb = "came" if say.has_ended(silence) else "comes"
            when = f" {verb} off silence at {say.clock.at(silence.ends_at)}. "
            yield prose(say.names(silence.deciding, most=1), when, f"Should {incoming} silence it again, or act on it?")
    if any(incident.open and incident.id in item.facts for incident in findings.incidents):
        yield prose(f"An incident is still open. Who leads it, and what is the next step for {incoming}?")
    for group in groups:
        if all(action.origin == "silence" for action in findings.actions.get(group.name, ())):
            event = "returns" if group.state == "resolved" else "pages"
            yield prose(name(group.name), f" has no runbook. What should {incoming} do if it {event}?")
