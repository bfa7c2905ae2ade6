import pytest

from handoff.domain.changes import Incident
from handoff.domain.evidence import Gap, Policy
from handoff.domain.prometheus import Episode
from tests.support.facts import at, findings, series, silence
from tests.support.live import analysed, history

FLAPS = [f"1{n}:00-1{n}:01" for n in range(5)]


def gap(topic, partial=False):
    return Gap(source="x", topic=topic, error="Timeout: no reply", partial=partial)


@pytest.mark.parametrize(
    ("episodes", "severity", "character"),
    [
        (["19:29-"], "critical", "incident"),
        (["19:29-"], "Page", "incident"),
        (["10:00-10:15"], "critical", "incident"),
        (["10:00-10:08", "11:00-11:07"], "critical", "incident"),
        (["10:00-10:14"], "critical", "noisy"),
        (["07:00-08:05"], "critical", "quiet"),
        (["07:00-"], "warning", "noisy"),
        (["10:00-10:01"], "warning", "noisy"),
        (["10:00-"], "info", "quiet"),
        (FLAPS[:4], "info", "quiet"),
        (FLAPS, "info", "quiet"),
        ([Episode(at("08:00"), at("08:05"), start_known=False)], "warning", "quiet"),
    ],
)
def test_the_first_character_that_applies_is_the_shifts(episodes, severity, character):
    assert findings(series("A", *episodes, severity=severity)).character == character


def test_the_team_says_what_is_critical():
    alert = series("A", "19:00-", severity="sev1")
    assert findings(alert, policy=Policy(critical_severities=["sev1"])).character == "incident"


@pytest.mark.parametrize(
    ("episode", "silence_ends", "character"),
    [("07:00-", "23:00", "quiet"), ("10:00-11:00", "10:50", "noisy"), ("10:00-11:00", "10:45", "incident")],
)
def test_time_under_a_silence_makes_no_incident(episode, silence_ends, character):
    alert = series("A", episode, severity="critical")
    assert findings(alert, silences=[silence("alertname=A", at(silence_ends))]).character == character


@pytest.mark.parametrize(("is_open", "character"), [(True, "incident"), (False, "quiet")])
def test_an_open_incident_decides(is_open, character):
    assert findings(incidents=[Incident(id="i", title="Outage", open=is_open)]).character == character


@pytest.mark.parametrize(
    ("missing", "character"),
    [(gap("history"), "unknown"), (gap("live", partial=True), "unknown"), (gap("deploys"), "quiet")],
)
def test_any_gap_in_the_alerts_rules_out_quiet(missing, character):
    assert findings(gaps=[missing]).character == character


def test_a_gap_does_not_hide_what_was_seen():
    assert findings(series("A", "10:00-"), gaps=[gap("history")]).character == "noisy"


def test_an_alert_of_unknown_routing_is_never_quiet():
    past = history(series("A", "10:00-10:05"))
    assert [analysed(past, gaps=gaps).character for gaps in ([], [gap("live")])] == ["noisy", "unknown"]


@pytest.mark.parametrize(
    ("labels", "policy", "severity", "character"),
    [
        ({"priority": "P1"}, Policy(severity_labels=["priority"], critical_severities=["p1"]), "P1", "incident"),
        ({"priority": "P3"}, Policy(severity_labels=["priority"], critical_severities=["p1"]), "P3", "noisy"),
        ({"priority": "P1"}, Policy(critical_severities=["P1"]), "", "noisy"),
        ({"severity": "pageteam", "sloth_severity": "page"}, Policy(), "page", "incident"),
        ({"severity": "slack", "sloth_severity": "ticket"}, Policy(), "slack", "noisy"),
    ],
)
def test_an_alert_is_critical_if_any_of_its_severity_labels_says_so(labels, policy, severity, character):
    found = findings(series("Down", "10:00-", **labels), policy=policy)
    assert (found.alerts[0].severity, found.character) == (severity, character)
