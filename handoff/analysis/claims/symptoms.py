"""A problem's alerts, as a plan speaks of them: by name and subject, and not instance by instance."""

from handoff.domain.alerts import Alert
from handoff.domain.base import Labels
from handoff.domain.claims import Symptom
from handoff.domain.problems import Problem
from handoff.domain.subjects import Subject

# They say who measured or how loudly, and not what is wrong.
_PLUMBING = frozenset({"alertname", "severity", "prometheus", "endpoint", "metrics_path", "uid", "id", "image"})


def symptoms(problem: Problem) -> list[Symptom]:
    """Most urgent first."""
    found: dict[tuple[str, Subject], list[Alert]] = {}
    for alert in problem.alerts:
        found.setdefault((alert.name, alert.subject), []).append(alert)
    return [Symptom(alerts=tuple(alerts)) for alerts in found.values()]


def common_labels(symptom: Symptom) -> Labels:
    """Those that all its instances have."""
    first, *others = symptom.alerts
    return {
        name: value
        for name, value in first.labels.items()
        if value and name not in _PLUMBING and all(other.labels.get(name) == value for other in others)
    }
