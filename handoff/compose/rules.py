"""The rules composer: ranks and explains the findings with no model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from handoff.compose.titles import alert_title, silence_title
from handoff.document.frame import SUBJECTS, failure, is_known, source_name
from handoff.document.phrases import Phrases, name, person, said, sentence
from handoff.domain.changes import Incident
from handoff.domain.findings import AlertGroup, Budget, Findings, Forecast
from handoff.domain.handoff import Composition, WatchItem
from handoff.domain.prose import Prose, join, link, listing, plain, prose
from handoff.words.english import count, rate

NO_RUNBOOK = prose("no runbook known")

_FLAPPING = 3  # episodes of one instance
_FAST_BURN = 6  # the SRE workbook's threshold for paging on a six-hour window
_MOST_RESOLVED = 3
_OTHERS = {"incident": ("incident", "open"), "silence": ("silence", "ending"), "budget": ("SLO", "burning")}


@dataclass(frozen=True)
class _Concern:
    item: WatchItem
    clause: Prose  # for the headline
    kind: str


def compose(findings: Findings) -> Composition:
    say = Phrases(findings)
    concerns = list(_concerns(say))
    return Composition(
        character=findings.character,
        headline=sentence(_capitalised(_headline(say, concerns))),
        items=tuple(concern.item for concern in concerns),
    )


def action_for(findings: Findings, alert_names: Iterable[str]) -> Prose:
    return _action(Phrases(findings), alert_names)


def _concerns(say: Phrases) -> Iterator[_Concern]:
    """Most urgent first: what is burning, what will page, what may come back."""
    findings = say.findings
    groups = findings.groups.values()
    burning = [group for group in groups if group.paging_now or (group.state == "firing" and group.lead.critical)]
    yield from (_incident(say, incident) for incident in findings.incidents if incident.open)
    yield from (_firing(say, group) for group in burning if not say.is_unchanged(group))
    yield from (_silence(say, silence) for silence in findings.silences if silence.verdict == "will_page")
    yield from (_budget(say, budget) for budget in findings.budgets if _is_burning(say, budget, bool(burning)))
    returning = [group for group in groups if group.state == "resolved" and _may_return(group)]
    returning.sort(key=lambda group: (not group.lead.critical, -len(group.episodes)))
    yield from (_resolved(say, group) for group in returning[:_MOST_RESOLVED])
    yield from (_firing(say, group) for group in burning if say.is_unchanged(group))


def _may_return(group: AlertGroup) -> bool:
    flapping = any(len(alert.episodes) >= _FLAPPING and alert.pages is not False for alert in group.alerts)
    return flapping or group.lead.critical


def _is_burning(say: Phrases, budget: Budget, alerting: bool) -> bool:
    """It runs out next shift, or burns fast with no alert to say so."""
    runs_out = budget.runs_out_at is not None and budget.runs_out_at <= say.window.next_shift.end
    burn_rate = budget.burn_rate or 0
    return (runs_out and burn_rate >= 1) or (not alerting and burn_rate >= _FAST_BURN)


def _incident(say: Phrases, incident: Incident) -> _Concern:
    item = WatchItem(
        title=prose("Incident ", say.incident_title(incident)),
        why=prose(f"it has been {say.incident_state(incident)}" if incident.opened_at else "it is still open"),
        action=prose("no runbook known; see the ", link("incident", incident.url)) if incident.url else NO_RUNBOOK,
        facts=(incident.id,),
    )
    untitled = say.incident_title(incident.model_copy(update={"url": None}))
    return _Concern(item, prose("the incident ", untitled, " is open"), "incident")


def _firing(say: Phrases, group: AlertGroup) -> _Concern:
    routes = {alert.pages for alert in group.leading}
    if None in routes and True not in routes:
        routing = "it is firing and nothing is known to silence it"
    else:
        routing = f"it is firing unsilenced, and routes to {'a' if True in routes else 'no'} paging receiver"
    repeated = len(group.episodes) > len(group.alerts) and f"it has fired {_often(say, group)}"
    item = _alert_item(say, group, [repeated or None], otherwise=routing)
    clause = prose(name(group.name), f" has been firing {say.since(group)}")
    return _Concern(item, clause, "unchanged" if say.is_unchanged(group) else "firing")


def _resolved(say: Phrases, group: AlertGroup) -> _Concern:
    if len(group.episodes) == len(group.alerts):
        fired, clause = f"fired {say.activity(group)}", " fired and has resolved"
    else:
        last = max(episode.end or say.window.as_of for episode in group.episodes)
        often = _often(say, group)
        fired = f"fired {often} between {say.clock.at(group.episodes[0].start)} and {say.clock.at(last)}"
        clause = f" fired {often} and has resolved"
    return _Concern(_alert_item(say, group, [fired]), prose(name(group.name), clause), "resolved")


def _often(say: Phrases, group: AlertGroup) -> str:
    return say.how_often(group) if len(group.alerts) == 1 else f"in {say.how_often(group)}"


def _alert_item(say: Phrases, group: AlertGroup, reasons: Sequence[str | None], otherwise: str = "") -> WatchItem:
    found = say.closest_deploy.get(group.name)
    deploy = found and say.deploys[found.deploy]
    shifts, of = say.recurrence(group.name), say.findings.memory.recent_shifts
    lately = f"it came up in {shifts} of the last {count(of, 'shift')}" if shifts > 1 else None
    action = _action(say, [group.name])
    if deploy and deploy.previous_version and deploy.outcome == "deployed":
        action = prose(sentence(action), f" The previous version was {person(deploy.previous_version)}")
    return WatchItem(
        title=alert_title(say, group),
        what=_what(say, group),
        why=join("; ", [*reasons, say.timing(found) if found else None, lately]) or prose(otherwise),
        action=action,
        facts=(*(alert.id for alert in group.alerts), *([found.deploy] if found else [])),
        alerts=(group.name,),
    )


def _what(say: Phrases, group: AlertGroup) -> Prose:
    places = say.places(group.leading)
    if not group.lead.summary:
        return places and prose("on ", places)
    # One instance's summary often names that instance, so it must not be read as true of all.
    if any(alert.summary != group.lead.summary for alert in group.leading):
        return join("; ", [places and prose("on ", places), prose("for example ", said(group.lead.summary))])
    return join(", on ", [said(group.lead.summary), places])


def _silence(say: Phrases, silence: Forecast) -> _Concern:
    names, when = say.names_of(silence.deciding or silence.alerts), say.clock.at(silence.ends_at)
    author = f" by {person(silence.created_by)}" if silence.created_by else ""
    began = f" {'from' if silence.starts_at > say.window.now else 'since'} {say.clock.at(silence.starts_at)}"
    lead = say.findings.alerts_by_id[(silence.deciding or silence.alerts)[0]]
    item = WatchItem(
        title=silence_title(say, silence),
        what=said(lead.summary) if lead.summary and len(silence.deciding) == 1 else (),
        why=join(
            ": ", [prose(link("silenced", silence.url), author, began), silence.comment and said(silence.comment)]
        ),
        action=_action(say, names, quoted=silence.comment),
        facts=(silence.id, *(silence.deciding or silence.alerts)),
        alerts=names,
    )
    verb = "came" if say.has_ended(silence) else "comes" if len(names) == 1 else "come"
    clause = prose(listing([name(text) for text in names], most=2), f" {verb} off silence at {when}")
    return _Concern(item, clause, "silence")


def _budget(say: Phrases, budget: Budget) -> _Concern:
    speed = rate(budget.burn_rate or 0)
    item = WatchItem(
        title=prose(name(budget.name), f" · error budget burning at {speed}"),
        why=prose(f"this shift used {say.budget_used(budget)}, {budget.basis}. {say.budget_outlook(budget)}"),
        action=NO_RUNBOOK,
        facts=(budget.id,),
    )
    return _Concern(item, prose(name(budget.name), f" is burning its error budget at {speed}"), "budget")


def _action(say: Phrases, alert_names: Iterable[str], quoted: str = "") -> Prose:
    """The best advice for each alert. A note does not displace the runbook."""
    names, advice = list(alert_names), []
    for alert in names[:3]:
        actions = say.findings.actions.get(alert, ())
        firm = [action for action in actions if action.origin != "silence"][:2]
        if not firm and actions and actions[0].text == quoted:
            text = prose(NO_RUNBOOK, "; go by the silence's comment")
        else:
            first, *others = [say.action(action) for action in firm or actions[:1]] or [NO_RUNBOOK]
            text = join(" ", [sentence(first), *(_capitalised(other) for other in others)])
        advice.append(sentence(prose(name(alert), ": ", text)) if len(names) > 1 else text)
    return join(" ", advice) or NO_RUNBOOK


def _headline(say: Phrases, concerns: Sequence[_Concern]) -> Prose:
    findings = say.findings
    by_kind: dict[str, list[_Concern]] = {}
    for concern in concerns:
        by_kind.setdefault(concern.kind, []).append(concern)
    if len(by_kind) > 1 and list(by_kind) != ["resolved", "unchanged"]:
        by_kind.pop("unchanged", None)
    clauses = [_together(same) for same in by_kind.values()]
    if len(clauses) > 2 and "silence" in by_kind:  # the page that is still to come is never left out
        return _series(clauses[: max(2, list(by_kind).index("silence") + 1)])
    if blind := [gap for gap in findings.gaps if gap.topic in ("history", "live")]:
        sources = plain(listing([*dict.fromkeys(map(source_name, blind))], most=2))
        failures = {"did not see the whole shift" if gap.partial else failure(gap.error) for gap in blind}
        warning = f"{sources} {failures.pop() if len(failures) == 1 else 'could not be read in full'}"
        missing = " or ".join(dict.fromkeys(SUBJECTS[gap.topic] for gap in blind))
        return _series([*clauses[:2], prose(warning)]) if clauses else prose(f"{warning}, so this may miss {missing}")
    if clauses and list(by_kind) != ["resolved"]:
        return _series(clauses[:2])
    return _series(list(_calm(say, clauses)))


def _together(concerns: Sequence[_Concern]) -> Prose:
    first, others = concerns[0], len(concerns) - 1
    noun, state = _OTHERS.get(first.kind, ("alert", "firing"))
    if not others or first.kind == "resolved":
        return first.clause
    if others == 1 and first.kind == "silence":
        return _series([first.clause, concerns[1].clause])
    if others == 1 and noun == "alert":
        return prose(listing([name(concern.item.alerts[0]) for concern in concerns]), " are firing")
    return prose(first.clause, f" ({count(others, f'more {noun}')} {'is' if others == 1 else 'are'} {state})")


def _calm(say: Phrases, resolved: Sequence[Prose]) -> Iterator[Prose]:
    """Only what a source that was read can vouch for."""
    findings = say.findings
    firing = [name(group.name) for group in findings.groups.values() if group.state != "resolved"]
    over = [name(group.name) for group in findings.groups.values() if group.state == "resolved"]
    if over:
        yield resolved[0] if resolved else prose(listing(over, most=2), " fired and resolved")
    if findings.broad_silences:
        yield prose("a silence is hiding ", say.names(findings.broad_silences[0].alerts, most=2))
    elif firing and over:
        yield prose("nothing is paging now")
    elif firing:
        yield prose(listing(firing, most=2), f" {'is' if len(firing) == 1 else 'are'} firing without paging")
    else:
        yield prose("nothing is firing now" if over else "nothing is firing")
    if not findings.alerts and is_known(findings, "history"):
        yield prose("nothing fired")
    if maybe := [silence for silence in findings.silences if silence.verdict == "may_page"]:
        yield prose(say.names(maybe[0].deciding, most=2), f" may page from {say.clock.at(maybe[0].ends_at)}")
    elif findings.silences:
        yield prose("no silence that ends next shift will page")
    elif is_known(findings, "live"):
        yield prose("no silence ends next shift")
    if not (findings.deploys or findings.alerts) and is_known(findings, "deploys"):
        yield prose("nothing was deployed")


def _series(clauses: Sequence[Prose]) -> Prose:
    return join(", and ", [join(", ", clauses[:-1]), clauses[-1]])


def _capitalised(text: Prose) -> Prose:
    first = text[0]
    return (first._replace(text=first.text[:1].upper() + first.text[1:]), *text[1:]) if first.kind == "words" else text
