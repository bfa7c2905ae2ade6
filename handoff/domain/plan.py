"""What a composer chose. It holds no sentence: `document` words it."""

from typing import Literal

from handoff.domain.base import Frozen
from handoff.domain.findings import Character, Problem

# What only the outgoing engineer can say about a problem.
Question = Literal["behind_silence", "silence", "tried", "rollback", "after_rollback", "incident", "no_runbook"]


class Ask(Frozen):
    problem: str  # its id
    question: Question


class ModelUse(Frozen):
    """The calls that were made for one handoff."""

    name: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    rejected: tuple[str, ...] = ()  # why each reply was rejected, without its text


class Plan(Frozen):
    character: Character
    problems: tuple[Problem, ...] = ()  # all of them, in the order of the page; the first is the headline
    told: tuple[str, ...] = ()  # the ids of those that deserve more than a line
    asks: tuple[Ask, ...] = ()
    composed_by: Literal["model", "rules"] = "rules"
    why_rules: str = ""  # a clause for the footer: "no model credentials"
    model_failed: bool = False  # the model was wanted and did not deliver
    model: ModelUse | None = None
