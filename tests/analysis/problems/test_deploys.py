from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff.analysis.problems.deploys import Deploys, recent_deploys
from handoff.domain.alerts import Alert
from handoff.domain.evidence import Policy
from handoff.domain.prometheus import Episode
from tests.support.facts import at, deploy, evidence

CHECKOUT = deploy("checkout", "2.14.0", at("14:00"))


def correlate(alerts, deploys, policy):
    return Deploys(deploys, policy).correlate(alerts)


def alert(*episodes, id="a", **labels):
    spans = [Episode(at(episode)) if isinstance(episode, str) else episode for episode in episodes]
    return Alert(id=id, name="Errors", labels=labels or {"service": "checkout"}, state="firing", episodes=spans)


def minutes(one, deploys=(CHECKOUT,), **policy):
    return [correlation.minutes for correlation in correlate([one], deploys, Policy(**policy))]


@pytest.mark.parametrize(
    ("began", "expected"), [("13:59:59", []), ("14:00", [0]), ("14:20", [20]), ("15:00", [60]), ("15:00:01", [])]
)
def test_an_alert_follows_a_deploy_for_one_hour(began, expected):
    assert minutes(alert(began)) == expected


def test_the_time_runs_to_when_the_alert_went_pending():
    (found,) = correlate([alert(Episode(at("15:20"), None, at("14:50")))], [CHECKOUT], Policy())
    assert (found.minutes, found.edge, found.alert, found.deploy) == (50, "pending", "a", CHECKOUT.id)
    assert correlate([alert("14:50")], [CHECKOUT], Policy())[0].edge == "firing"


def test_an_alert_that_was_pending_before_the_deploy_does_not_follow_it():
    assert minutes(alert(Episode(at("14:05"), None, at("13:55")))) == []


def test_an_alert_whose_start_is_unknown_follows_nothing():
    assert minutes(alert(Episode(at("14:05"), start_known=False))) == []


@pytest.mark.parametrize("label", ["service", "app", "job", "deployment", "namespace"])
def test_any_service_label_names_the_app(label):
    assert minutes(alert("14:10", **{label: "checkout"})) == [10]
    assert minutes(alert("14:10", **{label: "checkout-db"})) == []


def test_the_config_chooses_the_labels_and_maps_other_values():
    assert minutes(alert("14:10", workload="checkout")) == []
    assert minutes(alert("14:10", workload="checkout"), service_labels=["workload"]) == [10]
    assert minutes(alert("14:10", **{"service.name": "checkout"}), service_labels=["service.name"]) == [10]
    assert minutes(alert("14:10", job="shop/web"), services={"checkout": ["shop/*"]}) == [10]


def test_a_flapping_alert_with_two_matching_labels_pairs_once_with_each_deploy():
    deploys = [deploy("checkout", "2.14.1", at("14:30"), outcome="failed"), CHECKOUT]
    assert minutes(alert("14:10", "14:20", "14:35", "14:40", job="checkout", app="checkout"), deploys) == [5, 10]


def test_a_storm_gets_one_pair_an_alert_each_with_its_own_id():
    alerts = [alert("14:10", id=str(n), service="checkout", pod=str(n)) for n in range(20_000)]
    assert len({found.id for found in correlate(alerts, [CHECKOUT], Policy())}) == 20_000


@given(st.sets(st.integers(0, 400), min_size=1, max_size=8), st.sets(st.integers(0, 400), max_size=8))
def test_pairs_are_those_that_trying_every_episode_with_every_deploy_gives(starts, times):
    def clock(minute):
        return at("08:00") + timedelta(minutes=minute)

    deploys = [deploy("checkout", "1", clock(time)) for time in times]
    delays = ([start - time for start in starts if 0 <= start - time <= 60] for time in times)
    flapping = alert(*(Episode(clock(start)) for start in sorted(starts)))
    assert minutes(flapping, deploys) == sorted(min(each) for each in delays if each)


def test_recent_deploys_reach_an_hour_before_the_window_and_come_newest_first():
    deploys = [deploy("a", clock, at(clock)) for clock in ("06:59", "07:00", "19:30", "12:00", "19:31")]
    assert [found.version for found in recent_deploys(evidence(deploys=deploys))] == ["19:30", "12:00", "07:00"]


def test_a_deploy_that_two_sources_report_counts_once_with_what_each_knows():
    reports = [deploy("a", "2", at("12:00"), author="dan"), deploy("a", "2", at("12:00"), previous_version="1")]
    (found,) = recent_deploys(evidence(deploys=reports))
    assert (found.author, found.previous_version) == ("dan", "1")
