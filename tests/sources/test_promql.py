"""Reaching a store through a gateway, and surviving whatever it sends."""

import base64
import copy
import json
import random
import ssl

import pytest
import trustme

from handoff.analysis import analyse
from handoff.domain.evidence import Evidence
from handoff.sources.prometheus import samples
from tests.support.facts import at, window
from tests.support.remote_write import alert, counter, gauge, write
from tests.support.servers import Prometheus
from tests.support.store_proxy import StoreProxy, collect, success

START, NOW = at("07:00"), at("19:30")
SLO = "\n[[slos]]\nname = 'api'\nobjective = 99\nbad = 'errors_total'\ntotal = 'requests_total'\n"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        write(
            server,
            gauge("up", START, NOW, step=300),
            alert("DiskFull", (at("10:00"), at("10:20")), (at("19:00"), None), until=NOW, pending=60),
            alert("Watchdog", (START, None), until=NOW, step=300),
            counter("requests_total", (START, NOW, 5), step=300),
            gauge("slo:objective:ratio", NOW, NOW, 0.99, sloth_id="a"),
            gauge("pyrra_objective", NOW, NOW, 0.99, slo="b"),
        )
        yield server


def is_whole(evidence):
    return (evidence.gaps, len(evidence.histories[0].series), evidence.slos[0].problem) == ((), 2, None)


def test_a_path_a_tenant_and_parameters_go_with_every_request(store):
    config = 'headers = { X-Scope-OrgID = "payments" }\nparams = { max_source_resolution = "5m" }'
    with StoreProxy(store, prefix="/mimir/prometheus") as proxy:
        assert is_whole(collect(proxy, window(), config + SLO))
    assert {(call.headers["x-scope-orgid"], call.params["max_source_resolution"]) for call in proxy.calls} == {
        ("payments", "5m")
    }


@pytest.mark.parametrize(
    ("config", "header"),
    [
        ('token = "open-sesame"', "Bearer open-sesame"),
        ('username = "ro"\npassword = "open-sesame"', f"Basic {base64.b64encode(b'ro:open-sesame').decode()}"),
    ],
)
def test_credentials_open_the_store_and_their_absence_is_a_gap(store, config, header):
    def guard(call, forward):
        return forward() if call.headers.get("authorization") == header else (401, b"Unauthorized")

    with StoreProxy(store, guard) as proxy:
        assert is_whole(collect(proxy, window(), config + SLO))
        assert [gap.error[:8] for gap in collect(proxy, window()).gaps] == ["HTTP 401"]


def test_a_private_ca_and_a_client_certificate_are_used(store, tmp_path):
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("handoff.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    trusting = f"ca_file = '{tmp_path}/ca.pem'\n"
    with StoreProxy(store, tls=tls) as proxy:
        assert is_whole(collect(proxy, window(), f"{trusting}cert = '{tmp_path}/client.pem'{SLO}"))
        assert "CERTIFICATE_VERIFY_FAILED" in collect(proxy, window()).gaps[0].error
        anonymous = collect(proxy, window(), trusting)
    assert anonymous.gaps and not anonymous.histories


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"{}", {"status": "success", "data": {}}, b""])
def test_a_reply_that_holds_no_result_is_never_an_all_clear(store, body):
    with StoreProxy(store, lambda call, forward: (200, body)) as proxy:
        evidence = collect(proxy, window())
    assert [gap.error[:9] for gap in evidence.gaps] == ["BadReply:"]


JUNK = [None, True, -1, 0, 1e308, float("nan"), "", "NaN", "+Inf", "-1", "1e300", "\ud800", [], {}, [[]], {"a": 1}]


def mangle(value, chance):
    """Replaces, drops or repeats one part, at any depth."""
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.08:
        return copy.deepcopy(chance.choice(JUNK))
    place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    place = next((key for key in ("data", "result") if key in value and chance.random() < 0.9), place)
    match chance.randrange(12):
        case 0:
            del value[place]
        case 1 if isinstance(value, list):
            value.insert(0, copy.deepcopy(value[place]))
        case _:
            value[place] = mangle(value[place], chance)
    return value


def test_mangled_replies_give_facts_or_a_gap(store, monkeypatch):
    monkeypatch.setattr(samples, "FEW_SAMPLES", 100)
    monkeypatch.setattr(samples, "_WORTH_A_QUERY", 10)
    rules = {"groups": [{"interval": 30, "rules": [{"name": "DiskFull", "duration": 60, "labels": {"a": "b"}}]}]}
    known, outcomes = {}, set()

    def mangler(call, forward):
        request = json.dumps([call.endpoint, call.params])
        if request not in known:
            known[request] = success(rules) if call.endpoint == "rules" else forward()
        status, body = copy.deepcopy(known[request])
        chance = random.Random(f"{seed}{request}")
        return status, mangle(body, chance) if chance.random() < 0.12 else body

    with StoreProxy(store, mangler) as proxy:
        for seed in range(30):
            evidence = collect(proxy, window(), f"{SLO}[[slos]]\nkind = 'sloth'\n[[slos]]\nkind = 'pyrra'")
            assert evidence.histories or any(gap.topic == "history" for gap in evidence.gaps), seed
            assert evidence.slos[0].name == "api", seed
            # What was accepted can be analysed, recorded and read again.
            analyse(Evidence.model_validate_json(evidence.model_dump_json()))
            outcomes.add(bool(evidence.histories))
    assert outcomes == {True, False}
