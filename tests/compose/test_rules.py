import pytest

from handoff.compose import rules
from handoff.domain.changes import Incident
from handoff.domain.evidence import Gap, Policy
from handoff.domain.prometheus import SloReading
from handoff.domain.prose import plain
from tests.support.facts import at, deploy, findings, series, silence

DOWN = Gap(source="prometheus", topic="history", error="ConnectError: refused")
EMPTY = Gap(source="prometheus", topic="history", error="NoData: the store holds no samples")


def composed(*alerts, **fields):
    return rules.compose(findings(*alerts, **fields))


def test_what_burns_comes_before_what_will_page_and_what_may_return():
    counts = {"bad_shift": 1, "total_shift": 9, "bad_period": 1, "total_period": 1e6, "error_ratio_hour": 0.1}
    composition = composed(
        series("Flaps", "10:00-10:05", "11:00-11:05", "12:00-12:05"),
        series("Blip", "10:00-10:05"),
        series("Chatter", "09:00-", severity="info"),
        series("Hushed", "09:00-"),
        series("Warns", "09:00-", severity="warning"),
        series("Burns", "19:00-", severity="critical"),
        silences=[silence('alertname="Hushed"', at("23:00"))],
        incidents=[Incident(id="i", title="Outage", open=True)],
        slos=[SloReading(name="api", objective=99.9, **counts)],
    )

    assert [plain(item.title) for item in composition.items] == [
        "Incident “Outage”",
        "Burns · critical · firing since 19:00",
        "Warns · warning · firing since 09:00",
        "Hushed · will page at 23:00 if still firing",
        "api · error budget burning at 100×",
        "Flaps · resolved",
    ]
    assert plain(composition.headline) == (
        "The incident “Outage” is open, Burns and Warns are firing, and Hushed comes off silence at 23:00."
    )


@pytest.mark.parametrize(
    ("alerts", "fields", "headline"),
    [
        ([], {}, "Nothing is firing, nothing fired, no silence ends next shift, and nothing was deployed."),
        ([], {"gaps": [DOWN]}, "Prometheus could not be read, so this may miss alerts that resolved."),
        ([series("A", "19:00-")], {"gaps": [DOWN]}, "A has been firing since 19:00, and Prometheus could not be read."),
        (
            [series("A", "10:00-10:05")],
            {"silences": [silence('alertname="A"', at("23:00"))]},
            "A fired and resolved, nothing is firing now, and A may page from 23:00.",
        ),
        (
            [series("A", "10:00-")],
            {"silences": [silence('alertname="A"', at("23:00", 5))]},
            "A is firing without paging, and no silence ends next shift.",
        ),
        ([series(name, "19:00-") for name in "ABC"], {}, "A has been firing since 19:00 (2 more alerts are firing)."),
        ([], {"gaps": [EMPTY]}, "Prometheus has no data, so this may miss alerts that resolved."),
    ],
)
def test_the_headline_claims_only_what_was_seen(alerts, fields, headline):
    assert plain(composed(*alerts, **fields).headline) == headline


def test_a_deploy_is_worded_as_timing_and_cited():
    shipped = deploy("api", "2.0", at("18:50"), author="carol", previous_version="1.9")

    (item,) = composed(series("Errors", "19:00-", service="api"), deploys=[shipped]).items

    assert plain(item.why) == "began firing 10 min after api 2.0 was deployed (18:50, carol)"
    assert plain(item.action) == "no runbook known. The previous version was 1.9"
    assert shipped.id in item.facts


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({}, "no runbook known."),
        (
            {"annotations": {"A": {"runbook_url": "https://example.com/a"}}},
            "follow the runbook (https://example.com/a).",
        ),
        ({"policy": Policy(actions={"A": "Restart it."})}, "the team's config says “Restart it.”"),
    ],
)
def test_an_action_says_where_it_comes_from(fields, action):
    assert plain(composed(series("A", "19:00-"), **fields).items[0].action) == action


def test_an_instance_that_does_not_page_hides_no_sibling_that_does():
    muted = series("A", "10:00-", severity="info", instance="a")
    policy = Policy(critical_severities=("info",))

    (item,) = composed(muted, series("A", "19:00-", instance="b"), policy=policy).items

    assert plain(item.why) == "it is firing unsilenced, and routes to a paging receiver"
