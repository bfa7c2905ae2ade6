import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff.analysis.alerts.templates import expand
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
        ('{{ $labels.instance | reReplaceAll "db" "x" }}', "x-1"),
        ('{{ reReplaceAll "(?P<a>.*)-(.*)" "$2 ${a}x $1x$$" $labels.instance }}', "1 dbx $"),
        ('{{ reReplaceAll ".*" "x" $labels.instance }} {{ reReplaceAll "(" "" "a" }}', "x …"),
        ('{{ "a.b.c:80" | stripPort }} {{ stripPort "[::1]:80" }} {{ stripPort "::1" }}', "a.b.c ::1 ::1"),
        ('{{ stripDomain "a.b.c:80" }} {{ stripDomain "10.0.0.1:80" }}', "a:80 10.0.0.1:80"),
        ('{{ title "disk on_a db-one" }}', "Disk On_a Db-One"),
        ('{{ printf "%s/%q 5%%" $labels.instance (toUpper "a") }} {{ printf "%.2f" $value }}', 'db-1/"A" 5% …'),
        ("down {{- with $labels.instance }} on {{ . }} {{- end }}.", "down on db-1."),
        ("down {{- with $labels.cluster }} in {{ . }} {{- end }}.", "down."),
        ("down{{ with $externalLabels.cluster }} in {{ . }}{{ end }}", "down…"),
        ('{{ if eq $labels.instance "a" }}A{{ else if match "^db" $labels.instance }}B{{ else }}C{{ end }}', "B"),
        ('{{ if and $labels.instance (not $labels.pod) }}{{ or $labels.pod "none" }}{{ end }}', "none"),
        ("{{ $labels := .Labels }}{{ $value := .Value }}{{ $labels.instance }} {{ $value }}", "db-1 …"),
        ('{{ $a := "x" }}{{ if true }}{{ $a := "y" }}{{ end }}{{ $a }}', "x"),
        ('{{ $a := "low" }}{{ if gt $value 1.0 }}{{ $a = "high" }}{{ end }} {{ $a }}', "… …"),
        ('{{ with query "up" }}{{ . | first | value }}{{ else }}none{{ end }}', "…"),
        ("{{ range $k, $v := $labels }}{{ $k }}{{ end }} {{ $labels }}", "… …"),
        ('{{ printf "%s:80" $labels.absent }} {{ toUpper $labels }}', "… …"),
        ("{{ if gt $value 1.0 }}very {{ with .X }}a{{ end }}{{ else }}not {{ end }}bad", "…bad"),
        ("{{/* note */}}{{ $x := 1 }}down", "down"),
        ("down {{ $labels.instance", "down db-1"),
        ("{{ if .X }}never closed", "…"),
    ],
)
def test_labels_are_filled_in_and_nothing_is_invented(template, text):
    assert expand(template, {"instance": "db-1"}) == text


WORDS = (
    '{{ {{ }} }} - if with else end $labels.a $labels $value $x := | ( ) . "%s" ` printf reReplaceAll index or title x'
)


@given(st.lists(st.sampled_from(WORDS.split())).map(" ".join))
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


DUMP = "\n  VALUE = {{ $value }}\n  LABELS = {{ $labels }}"


@pytest.mark.parametrize(
    ("annotations", "shown"),
    [
        ({"summary": "Burning", "description": "{{ $labels.slo }}: refused" + DUMP}, ("Burning", "api: refused")),
        ({"summary": "Burning", "message": "It is {{ $value }}."}, ("Burning", "It is ….")),
        ({"description": "Burning" + DUMP}, ("Burning", "")),
        ({"summary": "Burning (api)", "description": "burning."}, ("Burning (api)", "")),
        ({"summary": "Burning", "description": "{{ $value }}"}, ("Burning", "")),
    ],
)
def test_a_description_is_kept_where_it_says_more_than_the_summary(annotations, shown):
    past = history(series("Burn", "10:00-10:20", slo="api"), rules=[rule(**annotations)])
    (alert,) = analysed(past).alerts
    assert (alert.summary, alert.description) == shown


def test_a_live_description_keeps_its_value_and_loses_its_label_dump():
    sent = {"summary": "Full", "description": "Disk is 93% full\n  VALUE = 93.1\n  LABELS = map[device:sda]"}
    (alert,) = analysed(manager(live("Disk", status={"annotations": sent}))).alerts
    assert alert.description == "Disk is 93% full"
