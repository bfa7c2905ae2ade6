"""The scores have to fall when a handoff is wrong, or their 100% means nothing."""

import pytest

from handoff import analysis, document
from handoff.compose import rules
from handoff.domain.handoff import WatchItem
from handoff.domain.prose import code, link, prose
from handoff.tools.evaluation.scores import score
from tests.support import facts
from tests.support.model_shift import busy_shift


@pytest.fixture(scope="module")
def busy():
    return analysis.analyse(busy_shift())


def scored(findings, expected=None, **changes):
    return score("x", document.render(findings, rules.compose(findings).model_copy(update=changes)), expected)


def with_first_item(findings, **changes):
    first, *others = rules.compose(findings).items
    return scored(findings, items=(first.model_copy(update=changes), *others))


def test_a_right_handoff_passes_every_check(busy):
    result = scored(busy, "incident")

    assert result.failures == []
    assert min(result.grounding.checks, result.completeness.checks, result.calibration.checks) > 1


@pytest.mark.parametrize(
    ("why", "failure"),
    [
        (code("CheckoutError"), "the name CheckoutError"),
        (code("NodeDiskFull"), "the name NodeDiskFull"),
        (prose("since 14:40"), "the time 14:40"),
        (prose("after 2.14.1"), "2.14.1"),
        (prose("like DatabaseDown"), "DatabaseDown"),
        (link("runbook", "https://example.com/other"), "the link https://example.com/other"),
    ],
)
def test_a_value_that_the_cited_facts_do_not_hold_is_ungrounded(busy, why, failure):
    assert with_first_item(busy, why=why).grounding.failures == (f"item 1: no fact holds {failure}",)


def test_an_unknown_id_is_ungrounded(busy):
    assert "item 1 cites alert-0: no such fact" in with_first_item(busy, facts=("alert-0",)).grounding.failures


def test_leaving_out_what_pages_is_incomplete(busy):
    assert scored(busy, items=()).completeness.failures == (
        "CheckoutErrorRate is paging and is no watch item",
        "CheckoutLatencyHigh is paging and is no watch item",
        "silence s1 will page and is no watch item",
    )


def test_a_lowered_or_mislabelled_character_is_miscalibrated(busy):
    assert scored(busy, character="noisy").calibration.failures == ("called noisy, where the facts say incident",)
    assert scored(busy, "noisy").calibration.failures == ("called incident, and labelled noisy",)


def test_a_padded_quiet_shift_is_miscalibrated():
    padding = WatchItem(title=prose("Stay alert"), why=prose("you never know " * 40), action=prose("wait"), facts=())

    assert "padded" in scored(facts.findings(), items=(padding,)).calibration.failures[0]
    assert "words" in scored(facts.findings(), headline=padding.why).calibration.failures[0]
