"""What people and runbooks say to do. It is quoted, with who said it and what about, and never endorsed."""

from handoff.document.phrases import Phrases, name
from handoff.domain.findings import Action, Problem
from handoff.domain.prose import Prose

_MOST_NOTES = 3
_LONGEST_STEP = 600


def notes(say: Phrases, problem: Problem, most: int = _MOST_NOTES) -> list[Prose]:
    found = []
    for action in problem.guidance:
        if action.note:
            who = say.credit(action.note)
            if action.about:
                is_elsewhere = action.about.cluster != problem.subject.cluster
                about = (
                    say.located(say.subject(action.about), action.about) if is_elsewhere else say.subject(action.about)
                )
                who = say("note.about", credit=who, subject=about)
            elif action.alert:
                who = say("note.about", credit=who, subject=name(action.alert))
            found.append(say("sign.introduces", clause=who, quote=say.written(action.text)))
    return found[:most]


def steps(say: Phrases, problem: Problem) -> Prose:
    """From runbooks and the config. An incident with no alert has only its own page to offer."""
    found = [_step(say, action) for action in problem.guidance if not action.note]
    if problem.tie == "incident" and problem.incidents[0].url:
        found.append(say("do.incident", url=problem.incidents[0].url))
    return say.sentences(found)


def _step(say: Phrases, action: Action) -> Prose:
    url = action.url
    if action.path:
        url = say.findings.layout.link(say.window.shift.id, action.path) + (action.anchor and f"#{action.anchor}")
    entry = f"do.{action.origin}_for" if action.alert else f"do.{action.origin}"
    clause = say(entry, url=url, alert=name(action.alert))
    if not action.text:
        return say.sentence(clause)
    return say("sign.introduces", clause=clause, quote=say.written(action.text, _LONGEST_STEP))
