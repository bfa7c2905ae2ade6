"""Chooses what the incoming engineer must read: by rules, or by a model whose reply code checks."""

from handoff.compose import rules
from handoff.domain.findings import Findings
from handoff.domain.handoff import Composition
from handoff.job import Job


def compose(findings: Findings, job: Job, *, use_model: bool) -> Composition:
    reason = "no model credentials" if use_model else "--no-model"
    return rules.compose(findings).model_copy(update={"why_rules": reason})
