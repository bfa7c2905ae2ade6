"""The parts of a watch item that code writes for the model: its title, its sources and its citations."""

from collections.abc import Iterable, Sequence

from handoff.compose.model.facts import Fact
from handoff.compose.model.phrases import Phrases, name, sentence
from handoff.compose.model.titles import alert_title, silence_title
from handoff.domain.findings import AlertGroup, Findings, Forecast
from handoff.domain.handoff import WatchItem
from handoff.domain.prose import Prose, join, prose

_MOST_IN_A_TITLE = 3


def subjects(cited: Sequence[Fact]) -> list[Fact]:
    """What an item is about, in the model's order. Nothing, if none of its facts is a thing to watch."""
    silences = [fact for fact in cited if fact.kind == "silence" and fact.subject.verdict != "will_not_page"]
    unsilenced = {alert for silence in silences for alert in silence.alerts}

    def is_subject(fact: Fact) -> bool:
        if fact.kind == "alert":  # a silence that is about to end speaks for its alert
            return fact.required or fact.subject.name not in unsilenced
        return fact in silences or fact.kind == "incident"

    burning = [fact for fact in cited if fact.kind == "budget" and fact.traits["at_risk"]]
    return [fact for fact in cited if is_subject(fact)] or burning or [fact for fact in cited if fact.kind == "deploy"]


def watch_item(
    say: Phrases, cited: Sequence[Fact], what: Prose, why: Prose, advice: Prose, source: Fact | None
) -> WatchItem:
    about = subjects(cited)
    alerting = (fact for fact in about if fact.kind in ("alert", "silence"))
    names = tuple(dict.fromkeys(alert for fact in alerting for alert in sorted(fact.alerts)))
    unsilenced = (id for fact in about if fact.kind == "silence" for id in fact.subject.deciding)
    return WatchItem(
        title=_title(say, about),
        what=what,
        why=why,
        action=_sourced(say, advice, source, names) if advice and source else (),
        facts=tuple(dict.fromkeys([*(id for fact in cited for id in fact.ids), *unsilenced])),
        alerts=names,
        by_model=("what", "why", "action") if advice and source else ("what", "why"),
    )


def completed(written: Sequence[WatchItem], by_rules: Iterable[WatchItem], findings: Findings) -> tuple[WatchItem, ...]:
    """Adds the rules' item for whatever is urgent and uncovered, such as what did not fit into the prompt."""
    urgent = {alert.id for alert in findings.alerts if alert.state == "firing"}
    urgent |= {silence.id for silence in findings.silences if silence.verdict == "will_page"}
    urgent |= {incident.id for incident in findings.incidents if incident.open}
    urgent -= {id for item in written for id in item.facts}
    return (*written, *(item for item in by_rules if urgent.intersection(item.facts)))


def _sourced(say: Phrases, advice: Prose, source: Fact, names: Sequence[str]) -> Prose:
    """The source's own words follow the model's, so that the reader can compare. No note or runbook is displaced."""
    known = (action for alert in names[:3] for action in say.findings.actions.get(alert, ()))
    others = [action for action in known if action.origin in ("note", "runbook") and action != source.subject]
    quoted = [sentence(say.action(action)) for action in dict.fromkeys([source.subject, *others[:2]])]
    return prose(sentence(advice), " Source: ", join(" Also: ", quoted))


def _title(say: Phrases, about: Sequence[Fact]) -> Prose:
    # What must be covered is never the part that "and 2 more" stands for.
    shown = sorted(about, key=lambda fact: not fact.required)[:_MOST_IN_A_TITLE]
    more = f"and {len(about) - len(shown)} more" if len(about) > len(shown) else None
    return join("; ", [*(_heading(say, fact) for fact in about if fact in shown), more])


def _heading(say: Phrases, fact: Fact) -> Prose:
    subject = fact.subject
    if isinstance(subject, AlertGroup):
        return alert_title(say, subject)
    if isinstance(subject, Forecast):
        return silence_title(say, subject)
    if fact.kind == "incident":
        return prose("Incident ", say.incident_title(subject), f" · {say.incident_state(subject)}")
    if fact.kind == "budget":
        return prose(name(subject.name), " · error budget")
    return prose("Deploy · ", say.deploy(subject))
