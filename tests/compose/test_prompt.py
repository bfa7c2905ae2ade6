import json
import re

import pytest

from handoff import analysis, compose, document
from handoff.compose.model.briefing import Briefing
from handoff.compose.model.prompt import MAX_REQUEST_BYTES, show_prompt
from handoff.compose.model.reply import ModelReply, ReplyItem, schema
from handoff.domain.prose import plain
from handoff.tools import samples
from handoff.tools.evaluation.scores import score
from tests.support import facts
from tests.support.fake_anthropic import KEY, says, schema_faults
from tests.support.model_shift import DISK, ERRORS, LATENCY, busy_shift, item, job, reply


@pytest.fixture(scope="module")
def busy():
    return analysis.analyse(busy_shift())


def sent(api, findings, config=""):
    compose.compose(findings, job(api.environ, config), use_model=True)
    return api.requests[0]


def test_the_request_has_no_tools_and_nothing_that_current_models_refuse(api, busy):
    body = sent(api, busy, 'model.effort = "low"').body

    assert body.keys() == {"model", "max_tokens", "system", "messages", "output_config"}
    assert body["output_config"]["effort"] == "low"


def test_the_schema_keeps_to_the_apis_documented_rules_for_every_fixture():
    for name, evidence in samples.load().items():
        assert schema_faults(schema(Briefing(analysis.analyse(evidence), job()))) == [], name


@pytest.mark.parametrize(
    "broken",
    [
        {"type": "object"},
        {"type": "array", "maxItems": 3},
        {"type": "array", "items": {"type": "string", "maxLength": 3}},
        {"enum": []},
        {"oneOf": []},
        {"type": "array", "minItems": 2},
    ],
)
def test_those_rules_do_refuse_a_schema(broken):
    assert schema_faults(broken)


def test_the_schema_holds_no_names_and_asks_for_what_is_parsed(busy):
    asked = schema(Briefing(busy, job()))

    assert not re.search("(?i)checkout|node|alice", json.dumps(asked))
    assert asked["properties"].keys() == ModelReply.model_fields.keys()
    assert asked["properties"]["watch_items"]["items"]["properties"].keys() == ReplyItem.model_fields.keys()


def test_current_state_comes_first_history_is_marked_and_instances_are_grouped(api, busy):
    told = sent(api, busy).facts

    assert list(told) == ["shift", "current", "guidance", "history"]
    assert told["current"][0]["values"]["instances"] == "web-1, web-2 and web-4"
    assert {fact.get("state") for fact in told["current"]} == {"firing", "silenced", None}
    assert {fact.get("state") for fact in told["history"]} == {"resolved", None}


def test_the_model_is_given_the_true_durations(api, busy):
    told = sent(api, busy).facts

    values = {fact["id"]: fact["values"] for fact in (*told["current"], *told["history"])}
    by_name = {each["name"]: each for id, each in values.items() if id.startswith("A")}
    assert by_name["CheckoutErrorRate"]["firing_for"] == "18 min"  # from 19:12 to 19:30
    assert by_name["KafkaConsumerLag"]["time_firing_this_shift"] == "12 min"  # three times four
    assert values["T1"]["after_deploy"] == "9 min after checkout 2.14.0 was deployed"


def test_the_model_is_told_what_a_broad_silence_hides():
    told = Briefing(analysis.analyse(samples.load()["broad-silence"]), job())

    assert told.facts["A1"].traits["hidden_by_a_broad_or_old_silence"]


def test_show_prompt_prints_what_is_sent(api, busy):
    body, shown = sent(api, busy).body, show_prompt(busy, job())

    assert body["system"] in shown
    assert body["messages"][0]["content"] in shown
    assert json.loads(shown.splitlines()[-1]) == {key: body[key] for key in ("model", "max_tokens", "output_config")}


def storm(filler):
    names = [f"Alert{n}{filler}" for n in range(150)]
    labels = {f"label_{letter}": filler for letter in "abcdefgh"}
    return facts.findings(
        *(
            facts.series(name, "19:00-", instance=f"{n}{filler}", service="shop", **labels)
            for name in names
            for n in "ab"
        ),
        annotations={name: {"summary": filler * 5} for name in names},
        silences=[
            facts.silence(f'alertname=~"Alert{n}([^0-9].*)?"', facts.at("23:00"), id=f"s{n}", comment=filler * 5)
            for n in range(40)
        ],
        deploys=[facts.deploy("shop", filler, facts.at(f"18:{n:02}"), author=filler) for n in range(20)],
    )


@pytest.mark.parametrize("filler", ["", "x" * 300, '"\\<' * 100, "𠮷" * 300], ids=["short", "long", "escaped", "wide"])
def test_the_request_and_its_repair_stay_under_32_kb_in_a_storm(api, filler):
    noise = item("A1", f"{filler} Xx1 " * 3, " ".join(f"Name{n}{filler[:40]}" for n in range(40)))
    api.script(says(reply(*[noise] * 6, headline=filler * 30, character="noisy")))

    compose.compose(storm(filler), job(api.environ), use_model=True)

    assert [len(request.raw) < MAX_REQUEST_BYTES for request in api.requests] == [True, True]
    assert api.requests[0].facts["shift"]["left_out_for_room"]["alert"] > 100


def test_what_does_not_fit_into_the_prompt_is_still_watched(api):
    findings = storm("")

    composition = compose.compose(findings, job(api.environ), use_model=True)

    assert composition.composed_by == "model"
    assert {id[0] for id in api.requests[0].facts["shift"]["must_cover"]} == {"A", "S"}
    handoff = document.render(findings, composition)
    assert score("storm", handoff).failures == []
    assert len(handoff.markdown.encode()) < 20 * 1024


def test_a_hidden_label_is_kept_from_the_model_wherever_it_recurs_and_still_reaches_the_reader(api):
    findings = analysis.analyse(busy_shift(summary="WEB-2 is down", comment="swap node-7's disk"))
    api.script(says("{}"), says(reply({**ERRORS, "what": "It fails on {A1.instances}."}, LATENCY, DISK)))

    composition = compose.compose(findings, job(api.environ, 'model.hide_labels = ["inst*"]'), use_model=True)

    assert [re.findall(rb"(?i)web-|node-7", request.raw) for request in api.requests] == [[], []]
    assert "kubectl drain [hidden]" in api.requests[0].prompt
    assert plain(composition.items[0].what) == "It fails on web-1, web-2 and web-4."


def hidden_prompt(config, summary, *silences, **labels):
    alert = facts.series("Down", "19:00-", **labels)
    findings = facts.findings(alert, annotations={"Down": {"summary": summary}}, silences=silences)
    return Briefing(findings, job({"ANTHROPIC_API_KEY": KEY}, config)).text()


@pytest.mark.parametrize(
    ("value", "summary", "shown"),
    [
        ("db7.corp:9100", "db7.corp is down", "[hidden] is down"),
        ("eu", "queue in eu", "queue in [hidden]"),
        ("megabank", "mega\u200bbank_orders is slow", "[hidden]_orders is slow"),
        ("megabank", "slow for megab…", "slow for …"),
        ("megabank", "x" * 193 + " megabank", "x [hid"),
    ],
)
def test_a_hidden_value_is_found_in_its_other_spellings_and_before_text_is_shortened(value, summary, shown):
    assert shown in hidden_prompt('model.hide_labels = ["tenant"]', summary, tenant=value)


def test_a_hidden_label_is_hidden_in_a_silence_that_matches_nothing():
    silence = facts.silence('tenant=~"megabank|minibank"', facts.at("23:00"), comment="minibank is moving")

    assert "bank" not in hidden_prompt('model.hide_labels = ["tenant"]', "down", silence)


def test_patterns_credentials_and_addresses_are_kept_from_the_model():
    summary = f"cust-4711 sees https://grafana.corp/d/1 fail with {KEY}"

    assert "[hidden] sees [link] fail with [redacted]" in hidden_prompt("model.hide_patterns = ['cust-\\d+']", summary)
