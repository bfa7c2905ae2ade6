"""The titles of watch items. Code writes them, whichever composer wrote the rest."""

from handoff.compose.model.phrases import Phrases, name, person
from handoff.domain.findings import AlertGroup, Forecast
from handoff.domain.prose import Prose, join, prose


def alert_title(say: Phrases, group: AlertGroup) -> Prose:
    status = f"firing {say.since(group)}" if group.state == "firing" else group.state
    return join(" · ", [name(group.name), person(group.lead.severity), status])


def silence_title(say: Phrases, silence: Forecast) -> Prose:
    when = say.clock.at(silence.ends_at)
    if silence.verdict != "will_page":
        return prose(say.unsilenced(silence), f" · may page from {when}")
    status = f"silence ended at {when}, so it will page" if say.has_ended(silence) else f"will page at {when}"
    return prose(say.unsilenced(silence), f" · {status} if still firing")
