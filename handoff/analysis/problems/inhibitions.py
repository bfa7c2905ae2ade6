"""Which alert inhibits which, where that says that the two are one thing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from handoff.analysis.alerts.survey import Survey
from handoff.analysis.problems.stretches import overlap
from handoff.domain.alertmanager import InhibitRule
from handoff.domain.alerts import Alert
from handoff.domain.matchers import all_match

# Labels that sort alerts into big classes. "Any critical inhibits the warnings of its namespace" only spares the pager.
_SWEEPING = frozenset({"alertname", "severity", "priority", "namespace", "team", "region", "job", "prometheus"})
_MOST_TRIED = 20


def inhibitions(survey: Survey, alerts: Sequence[Alert]) -> Iterator[tuple[Alert, Alert]]:
    """Pairs of an alert and one that inhibits it, or did while both fired."""
    sweeping = _SWEEPING.union(survey.evidence.policy.cluster_labels)
    states = survey.evidence.alertmanagers
    for rule in dict.fromkeys(rule for state in states if state.routing for rule in state.routing.inhibit_rules):
        names_a_side = any(matcher.name == "alertname" for matcher in rule.source)
        if names_a_side or set(rule.equal) - sweeping or {matcher.name for matcher in rule.source} - sweeping:
            yield from _by_rule(rule, alerts)
    # Without its rules, Alertmanager's word is all there is.
    by_id = {alert.id: alert for alert in alerts}
    for copy in survey.copies:
        routing = states[copy.server].routing
        if copy.inhibitors and copy.of in survey.alerts and not (routing and routing.inhibit_rules):
            target = by_id[survey.alerts[copy.of].id]
            sources = (by_id[survey.alerts[joined].id] for joined in copy.inhibitors if joined in survey.alerts)
            yield from ((target, source) for source in sources if _may_tie(target, source))


def _by_rule(rule: InhibitRule, alerts: Sequence[Alert]) -> Iterator[tuple[Alert, Alert]]:
    def key(alert: Alert) -> tuple[str, ...]:
        return alert.subject.cluster, *(alert.labels.get(name, "") for name in rule.equal)

    sources = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: not alert.firing):
        if all_match(rule.source, alert.labels):
            sources[key(alert)].append(alert)
    for target in alerts if sources else ():
        if all_match(rule.target, target.labels) and not all_match(rule.source, target.labels):
            candidates = sources.get(key(target), [])[:_MOST_TRIED]
            # Alertmanager takes two missing labels for equal, which says nothing about the two alerts.
            if not rule.equal or any(key(target)[1:]):
                yield from [(target, s) for s in candidates if _may_tie(target, s) and overlap(target, s)][:1]


def _may_tie(target: Alert, source: Alert) -> bool:
    """One volume's critical alert inhibits the warning of the same name on another, and they are still two volumes."""
    return target.subject.cluster == source.subject.cluster and target.name != source.name
