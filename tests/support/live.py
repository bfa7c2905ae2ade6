"""Builders for evidence in which Alertmanager and Prometheus need not agree."""

from handoff import analysis
from handoff.domain.alertmanager import AlertmanagerState, LiveAlert
from handoff.domain.prometheus import AlertHistory
from tests.support.facts import ROUTING, at, evidence


def live(name, since="10:00", *, status=None, **labels):
    """`status` holds LiveAlert's other fields."""
    return LiveAlert(labels={"alertname": name, **labels}, starts_at=at(since), **(status or {}))


def manager(*alerts, **fields):
    return AlertmanagerState(alerts=alerts, **{"routing": ROUTING, **fields})


def history(*series, **fields):
    return AlertHistory(series=series, **{"external_labels": {}, **fields})


def stack(*servers, **fields):
    histories = [server for server in servers if isinstance(server, AlertHistory)]
    managers = [server for server in servers if isinstance(server, AlertmanagerState)]
    return evidence(histories=histories, alertmanagers=managers, **fields)


def analysed(*servers, **fields):
    return analysis.analyse(stack(*servers, **fields))
