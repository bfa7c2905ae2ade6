"""Whatever a server sends or a file holds, these sources give facts or a gap."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from werkzeug import Response

from handoff.domain.evidence import Evidence
from tests.support.changes import ArgoCD, GitHub, Static, collect
from tests.support.facts import at
from tests.support.fake_pagerduty import PagerDuty

ODD_VALUES = st.sampled_from([None, True, -1, 1e400, "", "\ud800", "0001-01-01T00:00:00+23:00", [], [[]], {}, {"a": 1}])
ODD_BYTES = st.binary(max_size=4) | st.sampled_from([b'"', b"\n", b",", b"{", b"]", b":", b"0", b"9" * 30, b"\xff\xfe"])

ROWS = [{"app": "api", "version": f"1.{n}", "deployed_at": f"2026-03-02T1{n}:00:00Z"} for n in range(3)]
LOG, ROTA = 'deploys = [{kind="file", path="file.md"}]', 'rota = {ical="file.md"}\npeople = {alice={}}'
FILES = {
    "csv": (LOG, 'app,version,time\napi,1,13/02/2026 7:03 PM\napi,"2",2 Mar 2026 12:00 +01:00\napi,3,1772474580\n'),
    "json lines": (LOG, "\n".join(map(json.dumps, ROWS))),
    "json": (LOG, json.dumps({"deploys": ROWS}, indent=1)),
    "calendar": (
        ROTA,
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nDTSTART;TZID=Europe/Berlin:20260105T080000\nDURATION:P1D\n"
        "RRULE:FREQ=DAILY\nSUMMARY:alice\nATTENDEE;CN=A:mailto:a@example.com\nEND:VEVENT\nEND:VCALENDAR\n",
    ),
    "runbook": ('runbooks = {directory="."}', "# Disk\n## Steps\n1. Run `df`:\n   ```\n   df -h\n   ```\n- [x](y)\n"),
}


def spoil_bytes(data, content):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        content = content[:start] + data.draw(ODD_BYTES) + content[start + data.draw(st.sampled_from([0, 1, 9, 999])) :]
    return content


def spoil_value(data, value):
    """Replaces or drops one part, at any depth."""
    if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 9))):
        return data.draw(ODD_VALUES)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 5)):
        value[key] = spoil_value(data, value[key])
    else:
        del value[key]
    return value


def assert_facts_or_a_gap(found):
    assert all(re.match(r"[A-Z][\w ]+: \S", gap.error) for gap in found.gaps)
    assert Evidence.model_validate_json(found.model_dump_json()) == found


@pytest.mark.parametrize("kind", FILES)
@settings(max_examples=150)
@given(data=st.data())
def test_a_mangled_file_gives_facts_or_a_gap_that_the_reader_itself_explains(tmp_path, kind, data):
    toml, text = FILES[kind]
    (tmp_path / "file.md").write_bytes(spoil_bytes(data, text.encode()))
    found = collect(tmp_path, toml)
    assert_facts_or_a_gap(found)
    assert not any(gap.error.startswith("BadReply") for gap in found.gaps)  # what an uncaught exception becomes


def github_deploys(server):
    fake = GitHub(server)
    for hour in (10, 11):
        fake.deploy(f"v{hour}", at(f"{hour}:00"), ("success", at(f"{hour}:05")))
    return fake, f'deploys = [{{kind="github", repo="acme/checkout", api_url="{fake.url}"}}]'


def github_incidents(server):
    fake = GitHub(server)
    fake.issue("errors", at("10:00"), at("11:00"), comments=[("OWNER", "Postmortem: https://d.example/1")])
    return fake, f'incidents = [{{kind="github", repo="acme/checkout", api_url="{fake.url}"}}]'


def argocd(server):
    fake = ArgoCD(server)
    fake.application("api", ("1", at("10:00"), "dan"), state={"phase": "Error", "finishedAt": "2026-03-02T12:00:00Z"})
    return fake, f'deploys = [{{kind="argocd", url="{fake.url}", token="argo-token"}}]'


def pagerduty(server):
    fake = PagerDuty(server)
    incident = fake.incident("errors", at("10:00")).alert("key", {"firing": [{"labels": {"alertname": "Errors"}}]})
    incident.notify("alice", at("10:00")).acknowledge("alice", at("10:02"), lapses=at("22:00"))
    incident.note("alice", at("10:30"), "Postmortem: https://d.example/1")
    fake.maintenance(at("22:00"), at("23:00"), "upgrade")
    return fake, f'incidents = [{{kind="pagerduty", url="{fake.url}", token="pd-token"}}]'


def prometheus(server):
    fake = Static(server)
    result = [{"metric": {"job": "api", "version": v}, "values": [[1772452800, "1772400000"]]} for v in "12"]
    fake.body = json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})
    return fake, f'deploys = [{{kind="prometheus", url="{fake.url}", metric="build_info"}}]'


@pytest.mark.parametrize("service", [github_deploys, github_incidents, argocd, pagerduty, prometheus])
def test_a_mangled_reply_gives_facts_or_a_gap(tmp_path, httpserver, service):
    fake, toml = service(httpserver)
    replies = []
    fake.interfere = lambda _, response: replies.append(response.data) or response
    assert collect(tmp_path, toml).gaps == ()

    def read_with(position, body):
        fake.requests.clear()
        fake.interfere = lambda _, response: Response(body) if len(fake.requests) == position + 1 else response
        return collect(tmp_path, toml)

    # A store is first asked for its config and which label names it takes, and need not answer either.
    first = 2 if service is prometheus else 0
    for nonsense in (b"", b"<html>Sign in</html>", b"null", b'{"error": "no"}'):
        assert read_with(first, nonsense).gaps, "nonsense must not pass for an empty list"

    @settings(max_examples=40)
    @given(st.data())
    def holds(data):
        position = data.draw(st.integers(0, len(replies) - 1))
        if data.draw(st.integers(0, 3)):
            body = json.dumps(spoil_value(data, json.loads(replies[position])))
        else:
            body = spoil_bytes(data, replies[position])
        assert_facts_or_a_gap(read_with(position, body))

    holds()
