import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff.analysis.alerts.annotations import expand
from handoff.domain.prometheus import Rule
from tests.support.facts import series
from tests.support.live import analysed, history, live, manager


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ $labels.instance }} is down", "db-1 is down"),
        ('{{.Labels.instance}} {{ index $labels "instance" | toUpper }}', "db-1 DB-1"),
        ("on {{- $labels.instance -}} !", "ondb-1!"),
        ("disk is {{ $value | humanizePercentage }} full", "disk is … full"),
        ("on {{ $labels.absent }}", "on …"),
        ('{{ $labels.instance | reReplaceAll "db" "x" }}', "…"),
        ("{{ if gt $value 1.0 }}very {{ with .X }}a{{ end }}{{ else }}not {{ end }}bad", "…bad"),
        ("{{/* note */}}{{ $x := 1 }}down", "down"),
        ("down {{ $labels.instance", "down db-1"),
        ("{{ if .X }}never closed", "…"),
    ],
)
def test_labels_are_filled_in_and_nothing_is_invented(template, text):
    assert expand(template, {"instance": "db-1"}) == text


@given(st.lists(st.sampled_from(["{{", "}}", "-", " ", "if ", "end", "$labels.a", "$value", "|", "x"])).map("".join))
def test_no_action_is_left_in_the_text(template):
    assert "{{" not in expand(template, {"a": "b"})


def described(rules, *alerts):
    past = history(series("Burn", "10:00-10:20", severity="page", slo="api"), rules=rules)
    alert = analysed(past, manager(*alerts)).alerts[0]
    return alert.summary, alert.runbook_url


def rule(labels=None, **annotations):
    return Rule(name="Burn", labels=labels or {}, annotations=annotations)


def test_a_resolved_alert_takes_summary_and_runbook_from_its_own_rule():
    rules = [
        rule({"severity": "ticket"}, summary="slow burn"),
        rule({"severity": "page"}, summary="{{ $labels.slo }} burns", runbook_url="https://r.example/{{$labels.slo}}"),
    ]
    assert described(rules) == ("api burns", "https://r.example/api")


def test_rules_that_cannot_be_told_apart_give_only_what_they_share():
    rules = [rule(summary=text, runbook_url="https://r.example/burn") for text in ("one", "two")]
    assert described(rules) == ("", "https://r.example/burn")


@pytest.mark.parametrize("address", ["https://r.example/{{ $value }}", "javascript:alert(1)", "ask dan"])
def test_a_runbook_is_a_whole_web_address_or_nothing(address):
    assert described([rule(summary="{{ $value }}", description="burning", runbook_url=address)]) == ("burning", None)


@pytest.mark.parametrize(("sent", "shown"), [("at 14×", "at 14×"), ("<error expanding template: x>", "at …×")])
def test_alertmanagers_text_is_preferred_unless_it_is_broken(sent, shown):
    alert = live("Burn", severity="page", slo="api", status={"annotations": {"summary": sent}})
    assert described([rule(summary="at {{ $value }}×")], alert)[0] == shown
