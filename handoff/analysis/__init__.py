"""Evidence in, findings out. Pure: the same evidence always gives the same findings."""

from handoff.analysis import budgets, character
from handoff.analysis.alerts.survey import Survey
from handoff.analysis.problems import actions, correlation
from handoff.analysis.relevance import relevant
from handoff.analysis.silences import broad_silences, forecast
from handoff.domain.evidence import Evidence
from handoff.domain.findings import Findings

__all__ = ["analyse", "relevant", "with_memory"]


def analyse(evidence: Evidence) -> Findings:
    survey = Survey(evidence)
    alerts = tuple(survey.alerts.values())
    deploys = correlation.recent_deploys(evidence)
    correlations = correlation.correlate(alerts, deploys, evidence.policy)
    # An earlier deploy belongs to the previous handoff, unless an alert of this one followed it.
    cited = {pair.deploy for pair in correlations}
    return Findings(
        window=evidence.window,
        layout=evidence.layout,
        character=character.character(survey),
        alerts=alerts,
        silences=forecast.forecast(survey),
        broad_silences=broad_silences.broad_silences(survey),
        deploys=tuple(d for d in deploys if d.deployed_at >= evidence.window.since or d.id in cited),
        incidents=evidence.incidents,
        correlations=correlations,
        budgets=budgets.budgets(evidence),
        actions=actions.actions(alerts, evidence),
        memory=evidence.memory,
        sources=evidence.sources,
        gaps=evidence.gaps,
        remarks=evidence.remarks,
    )


def with_memory(findings: Findings, evidence: Evidence) -> Findings:
    """The findings, as if the evidence had held its memory when they were made."""
    # The alerts stay the same, so the groups that the copy takes along are still right.
    update = {"memory": evidence.memory, "actions": actions.actions(findings.alerts, evidence)}
    return findings.model_copy(update=update)
