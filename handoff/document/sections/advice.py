"""What people and runbooks say to do. It is quoted, with who said it and what about, and never endorsed."""

from handoff.document.phrases import Phrases, line_about, name
from handoff.document.rows import Row
from handoff.domain.memory import Note
from handoff.domain.problems import Action, Problem
from handoff.domain.prose import Prose

_MOST_NOTES = 3
_LONGEST_STEP = 600


def notes(say: Phrases, problem: Problem, most: int = _MOST_NOTES) -> list[Prose]:
    """Each on one line."""
    return [_on_one_line(say, note, who) for note, who in _credited(say, problem)[:most]]


def said(say: Phrases, problem: Problem) -> list[Row]:
    """A note with a list or some code is quoted below its line."""
    rows = []
    for note, who in _credited(say, problem)[:_MOST_NOTES]:
        below = say.reprint(note).quotation(note.text)
        text = say("note.follows", credit=who) if below else _on_one_line(say, note, who)
        rows.append(Row(text, line_about(problem, "said"), below))
    return rows


def _on_one_line(say: Phrases, note: Note, who: Prose) -> Prose:
    return say("sign.introduces", clause=who, quote=say.quote(say.reprint(note).line(note.text)))


def _credited(say: Phrases, problem: Problem) -> list[tuple[Note, Prose]]:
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
            found.append((action.note, who))
    return found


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
