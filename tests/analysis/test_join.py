import pytest

from handoff.domain.evidence import Gap, Policy
from handoff.domain.matchers import parse_matchers
from handoff.domain.prometheus import Episode
from tests.support.facts import at, series, silence
from tests.support.live import analysed, history, live, manager

LATE = at("23:00")
DOWN = Gap(source="alertmanager", topic="live", error="ConnectError: refused")


def test_an_alert_that_alertmanager_has_forgotten_is_one_resolved_episode():
    (alert,) = analysed(history(series("DiskFull", "10:00-10:20")), manager()).alerts
    assert (alert.state, alert.episodes, alert.pages) == ("resolved", (Episode(at("10:00"), at("10:20")),), True)


@pytest.mark.parametrize("external", [{"cluster": "prod", "replica": "0"}, {}, None])
def test_two_replicas_and_their_history_are_one_alert(external):
    pair = [live("Down", "19:00", instance="a", cluster="prod", replica=n) for n in "01"]
    past = history(series("Down", "09:00-09:10", "18:00-", instance="a"), external_labels=external)
    (alert,) = analysed(past, manager(*pair)).alerts
    assert alert.labels == {"alertname": "Down", "cluster": "prod", "instance": "a"}
    assert (alert.state, alert.has_history) == ("firing", True)
    assert [episode.start for episode in alert.episodes] == [at("09:00"), at("18:00")]


def test_clusters_are_never_joined():
    past = history(series("Down", "18:00-"), external_labels={"cluster": "prod"})
    alerts = analysed(past, manager(live("Down", cluster="staging"))).alerts
    assert [(a.labels["cluster"], a.has_history) for a in alerts] == [("prod", True), ("staging", False)]


def test_an_alerts_own_label_beats_the_external_one():
    past = history(series("Down", "10:00-11:00", cluster="edge"), external_labels={"cluster": "prod"})
    assert analysed(past).alerts[0].labels["cluster"] == "edge"


def test_an_external_label_that_relabelling_drops_does_not_split_the_alert():
    past = history(series("Down", "18:00-"), external_labels={"prometheus": "k8s"})
    (alert,) = analysed(past, manager(live("Down", "18:00"))).alerts
    assert alert.has_history


def test_history_that_fits_two_live_alerts_joins_neither():
    past = history(series("Down", "18:00-"), external_labels=None)
    alerts = analysed(past, manager(live("Down", cluster="a"), live("Down", cluster="b"))).alerts
    assert [alert.has_history for alert in alerts] == [True, False, False]


def test_an_old_episode_is_not_given_to_a_new_alert_with_more_labels():
    alerts = analysed(history(series("Down", "09:00-09:30")), manager(live("Down", "19:00", source="loki"))).alerts
    assert [alert.state for alert in alerts] == ["resolved", "firing"]


def test_external_labels_learnt_from_watchdog_bring_resolved_alerts_into_scope():
    past = history(series("Watchdog", "08:00-"), series("Down", "10:00-10:20"), external_labels=None)
    policy = Policy(scope=parse_matchers('cluster="prod"'))
    (alert,) = analysed(past, manager(live("Watchdog", cluster="prod")), policy=policy).alerts
    assert alert.labels == {"alertname": "Down", "cluster": "prod"}


def test_the_episodes_of_a_pair_of_servers_are_united():
    first = history(series("Down", "10:00-10:20", "12:00-12:05"), external_labels={"replica": "0"})
    second = history(series("Down", "10:01-10:30", "15:00-"), external_labels={"replica": "1"})
    (alert,) = analysed(first, second).alerts
    assert alert.episodes == series("Down", "10:00-10:30", "12:00-12:05", "15:00-").episodes


def test_a_cluster_of_alertmanagers_gives_each_alert_and_silence_once():
    member = manager(live("Down", status={"silenced_by": ["s1"]}), silences=[silence("alertname=Down", at("22:00"))])
    found = analysed(member, member)
    assert [alert.state for alert in found.alerts] == ["silenced"]
    assert [(s.verdict, len(s.alerts)) for s in found.silences] == [("will_page", 1)]


def test_one_replica_that_escapes_the_silence_makes_the_alert_firing():
    pair = live("Down", replica="0", status={"silenced_by": ["s1"]}), live("Down", replica="1")
    assert analysed(manager(*pair)).alerts[0].state == "firing"


def test_an_alert_that_only_alertmanager_knows_is_kept():
    (alert,) = analysed(history(), manager(live("LogErrors", "18:00"))).alerts
    assert (alert.has_history, alert.episodes) == (False, (Episode(at("18:00")),))


def test_a_store_that_lags_does_not_end_a_live_alerts_episode():
    (alert,) = analysed(history(series("Down", "18:00-19:28")), manager(live("Down", "18:00"))).alerts
    assert alert.episodes == (Episode(at("18:00")),)


def test_an_open_episode_is_firing_though_alertmanager_lacks_it():
    assert analysed(history(series("Down", "19:29-")), manager()).alerts[0].state == "firing"


def test_on_a_late_run_state_is_of_now_and_episodes_are_of_the_shift():
    past = history(series("Gone", "19:00-"), series("Back", "10:00-10:20"))
    back, gone = analysed(past, manager(live("Back", "22:00")), now=LATE).alerts
    assert (gone.state, gone.episodes) == ("resolved", (Episode(at("19:00")),))
    assert (back.state, back.episodes[-1]) == ("firing", Episode(at("22:00")))


@pytest.mark.parametrize(
    ("servers", "gaps"),
    [([], [DOWN]), ([manager()], [DOWN]), ([manager(started_at=at("22:58"))], []), ([manager(alerts_read=False)], [])],
    ids=["down", "one of two down", "restarted", "alerts unread"],
)
def test_an_alertmanager_that_cannot_know_does_not_resolve_an_open_episode(servers, gaps):
    assert analysed(history(series("Down", "19:00-")), *servers, now=LATE, gaps=gaps).alerts[0].state == "firing"


def test_after_a_restart_an_open_episode_is_still_under_its_silence():
    restarted = manager(silences=[silence("alertname=Down", at("22:00"))], started_at=at("19:29"))
    found = analysed(history(series("Down", "10:00-")), restarted)
    assert (found.alerts[0].state, found.alerts[0].suppressed_by) == ("silenced", ("s1",))
    assert found.silences[0].verdict == "will_page"


def test_plumbing_and_hidden_alerts_are_left_out():
    names = ("Watchdog", "InfoInhibitor", "CPUThrottlingHigh", "Down")
    found = analysed(manager(*map(live, names)), policy=Policy(hidden_alerts=["CPU*"]))
    assert list(found.groups) == ["Down"]


def test_an_id_depends_on_the_labels_alone():
    firing = analysed(manager(live("Down", b="2", a="1", replica="0"))).alerts[0]
    resolved = analysed(history(series("Down", "11:00-12:00", a="1"), external_labels={"b": "2"})).alerts[0]
    assert firing.id == resolved.id != analysed(manager(live("Down", a="12"))).alerts[0].id
