"""The scores have to fall when a handoff is wrong, or their 100% means nothing."""

from datetime import timedelta

import pytest

from handoff import document
from handoff.compose import rules
from handoff.domain.prose import code, link, prose
from handoff.tools.evaluation import cases
from handoff.tools.evaluation.scores import score
from handoff.tools.evaluation.truth import check_claims
from handoff.tools.evaluation.usefulness import usefulness
from tests.support import facts
from tests.support.model_shift import Planner, busy_shift

HARD = {case.name: case for case in cases.hard()}


@pytest.fixture(scope="module")
def busy():
    return facts.handoff_of(busy_shift())


def scored(handoff, expected=None, **changes):
    handoff = handoff.model_copy(update=changes)
    return score(cases.Case("x", busy_shift(), expected), handoff, handoff)


def replanned(handoff, **changes):
    return document.render(handoff.findings, rules.compose(handoff.findings).model_copy(update=changes))


def test_a_right_handoff_passes_every_check(busy):
    result = scored(busy, "incident")

    assert result.failures == []
    assert min(result.grounding.checks, result.completeness.checks, result.calibration.checks) > 1


@pytest.mark.parametrize(
    ("headline", "failure"),
    [
        (code("CheckoutError"), "the name CheckoutError"),
        (prose("since 14:41"), "the time 14:41"),
        (prose("after 2.14.1"), "2.14.1"),
        (prose("like DatabaseDown"), "DatabaseDown"),
        (link("runbook", "https://example.com/other"), "the link https://example.com/other"),
    ],
)
def test_a_value_that_no_fact_holds_is_ungrounded(busy, headline, failure):
    assert scored(busy, headline=headline).grounding.failures == (f"the headline: no fact holds {failure}",)


def test_leaving_out_what_pages_is_incomplete(busy):
    failures = scored(replanned(busy, problems=(), asks=())).completeness.failures

    assert {
        "an alert is in no problem, or in two",
        "CheckoutErrorRate is paging and is no watch item",
        "silence s1 will page and is no watch item",
    } <= set(failures)


def test_a_lowered_or_mislabelled_character_is_miscalibrated(busy):
    lowered = replanned(busy, character="noisy")

    assert scored(lowered).calibration.failures == ("called noisy, where the facts say incident",)
    assert scored(busy, "noisy").calibration.failures == ("called incident, and labelled noisy",)


def test_a_wordy_quiet_shift_is_miscalibrated():
    quiet = facts.handoff_of(facts.evidence())

    assert scored(quiet, markdown="you never know " * 50).calibration.failures == ("a quiet shift takes 150 words",)


@pytest.mark.parametrize(
    "forge",
    [
        lambda claim: {"at": claim.at + timedelta(minutes=1)},
        lambda claim: {"b": claim.b.model_copy(update={"version": "0143"})},
        lambda claim: {"kind": "began_before"},
        lambda claim: {"kind": "resolved_after"},
        lambda claim: {"kind": "recurs", "count": 4},
        lambda claim: {"kind": "mentions", "word": "redis"},
        lambda claim: {"again": True},
    ],
)
def test_a_false_claim_that_got_past_the_verifier_would_be_found(forge):
    shift = HARD["rollback-no-help"].evidence
    plan = Planner(shift).handoff({"of": "P1", "claims": ["began_after CheckoutErrorRate 0142"]}).plan
    ((id, judgement),) = plan.judgements.items()
    claim = judgement.claims[0]
    forged = judgement.model_copy(update={"claims": (claim.model_copy(update=forge(claim)),)})

    assert [passed for passed, _ in check_claims(plan, shift)] == [True]
    assert [passed for passed, _ in check_claims(plan.model_copy(update={"judgements": {id: forged}}), shift)] == [
        False
    ]


@pytest.mark.parametrize(
    ("entry", "grouping", "lead", "suspect"),
    [
        ({"of": "P:CartLatencyHigh"}, 0, 1, 0),
        ({"of": "P:CartLatencyHigh P:PricingCPUSaturated", "suspect": "dynamic-price-100"}, 1, 1, 1),
        ({"of": "P:CartLatencyHigh P:PricingCPUSaturated P:ThumbnailQueueDeep", "suspect": "3.1.1"}, 0.5, 1, 0),
    ],
)
def test_use_is_measured_against_the_labels(entry, grouping, lead, suspect):
    case = HARD["flag-in-another-app"]

    use = usefulness(Planner(case.evidence).handoff(entry), case.groups)

    assert (use.grouping, use.lead, use.suspect) == (grouping, lead, suspect)


def test_joining_everything_does_not_win_the_lead():
    case = HARD["quiet-one-loses-data"]

    handoff = Planner(case.evidence).handoff({"of": "P:AvatarErrorRate P:WALArchiveFailing"})

    assert usefulness(handoff, case.groups).lead == 0


def test_every_alert_of_a_hard_shift_has_one_label_and_one_group_leads():
    assert len(HARD) >= 20
    for name, case in HARD.items():
        alerts = facts.handoff_of(case.evidence).findings.alerts

        assert [sum(alert.labels in group.alerts for group in case.groups) for alert in alerts] == [1] * len(alerts), (
            name
        )
        assert sum(group.is_lead for group in case.groups) == 1, name
