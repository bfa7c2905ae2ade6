"""Whether the alerts that the previous handoff foresaw were headed off. `stats` scores its forecasts by this."""

from handoff.analysis.inquiry import Inquiry
from handoff.analysis.measures import course
from handoff.analysis.measures.conditions import condition_of
from handoff.domain.context import Context
from handoff.sources.context.outlook.asker import Asker
from handoff.sources.context.outlook.rules import Instance
from handoff.sources.prometheus.status import Status


def read(asker: Asker, status: Status, inquiry: Inquiry) -> Context:
    foreseen = [
        Instance(labels, rule, condition)
        for labels in inquiry.foreseen
        if inquiry.policy.cluster_of(inquiry.external_labels) in ("", inquiry.policy.cluster_of(labels))
        if (rule := status.rule_of(labels)) and (condition := condition_of(rule.expression))
    ]
    span = max(asker.now - inquiry.window.since.timestamp(), 0) + course.HOUR
    found = asker.until_now([each.wanted for each in foreseen], span, round(span / course.POINTS))
    return Context(
        mended=tuple(
            each.labels
            for each, series in zip(foreseen, found, strict=True)
            if course.was_mended(each.among(series), asker.now, each.condition.threshold, rising=each.condition.rising)
        )
    )
