"""Chooses what the incoming engineer must read: by rules, or by a model whose reply code checks."""

from handoff.compose import rules
from handoff.compose.model.credentials import find_access
from handoff.config.job import Job
from handoff.domain.findings import Findings
from handoff.domain.handoff import Composition
from handoff.domain.plan import Plan


def compose(findings: Findings, job: Job, *, use_model: bool) -> Plan:
    by_rules = rules.compose(findings)
    if not use_model:
        reason = "--no-model"
    elif (access := find_access(job)) is None:
        reason = "no model credentials"
    elif not needs_judgement(findings, by_rules):
        reason = "a quiet shift needs no model" if findings.character == "quiet" else "there is nothing to rank"
    else:
        from handoff.compose.model import claude

        written = claude.compose(findings, job, access, Composition(character=findings.character, headline=()))
        kept = ("character", "composed_by", "why_rules", "model_failed", "model")
        return by_rules.model_copy(update={name: getattr(written, name) for name in kept})
    return by_rules.model_copy(update={"why_rules": reason})


def needs_judgement(findings: Findings, by_rules: Plan) -> bool:
    """A quiet shift still does, where a silence will page or a budget is burning."""
    return findings.character in ("noisy", "incident") or bool(by_rules.told)
