"""Checks that each step the model advises is one that a person gave, and that it was not turned around."""

import re
from collections.abc import Iterator, Sequence

from handoff.compose.model.checks.lexicon import STEPS
from handoff.compose.model.checks.passage import Passage
from handoff.compose.model.facts import Fact
from handoff.compose.model.reply import Objection

UNSOURCED = "advice that no note, runbook or config gives"

_STEPS = [re.compile(rf"(?i)(?<![\w-])(?:{spellings})(?![\w-])") for spellings in STEPS.values()]
_AGAINST = re.compile(r"(?i)(?:\b(?:not|never|no|avoid|without|rather than|instead of|against)|n't)\b(?: \S+){0,3} $")
_DOUBT = re.compile(r"(?i)\bonly (?:buys|delays|hides|masks)|(?:not|n't|never) (?:help|work|fix)|useless|worse")
# Outside the action, the same verbs also describe: "the pods keep restarting".
_URGING = re.compile(
    r"(?i)(?:^ ?|[,:] |\b(?:should|must|please|just|then|so|consider|try|recommend|suggest"
    r"|(?:can|may|should|must)(?: safely)? be|you can|(?:need|needs|have|safe|best|ready|prepare|is) to|safely) )$"
)


def check_advice(passage: Passage, sources: Sequence[Fact], *, is_action: bool) -> Iterator[Objection]:
    said = " . ".join(source.said for source in sources)
    for step in _STEPS:
        given = {_against(said, match.start()) for match in step.finditer(said)}
        for match in step.finditer(passage.text):
            before = passage.text[passage.clause(match.start())[0] : match.start()]
            against = _against(passage.text, match.start())
            describes = match[0].lower().endswith(("ing", "s")) and not re.search(r"(?i)(?:consider|try) $", before)
            if re.search(r"(?i)\b(?:keeps?|is|are|was|were|still) $", before) and describes:
                continue
            if not is_action and (describes or not _URGING.search(before)):
                continue
            # Warning against a step is safe, unless it is the very step that the source advises.
            if against:
                sourced = given != {False} or _doubted(said, step)
            else:
                sourced = False in given and (describes or not _doubted(said, step))
            if not sourced:
                yield Objection(UNSOURCED, passage.excerpt(*match.span()))


def _against(text: str, position: int) -> bool:
    return _AGAINST.search(re.split(r"[.;:,]", text[:position])[-1]) is not None


def _doubted(said: str, step: re.Pattern[str]) -> bool:
    """As in "Clearing logs only buys an hour"."""
    sentences = (sentence for sentence in re.split(r"[.;]", said) if step.search(sentence))
    return all(_DOUBT.search(sentence) for sentence in sentences)
