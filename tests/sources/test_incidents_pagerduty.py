import pytest

from handoff.sources.incidents import pagerduty as incidents_pagerduty
from tests.support.changes import PagerDuty, collect, errors
from tests.support.facts import at


@pytest.fixture
def pagerduty(httpserver):
    return PagerDuty(httpserver)


@pytest.fixture
def read(pagerduty, tmp_path):
    def read(keys="", token="pd-token"):
        toml = f'[[incidents]]\nkind = "pagerduty"\nurl = "{pagerduty.url}"\ntoken = "{token}"\n{keys}'
        return collect(tmp_path, toml)

    return read


def titles(found):
    return [incident.title for incident in found.incidents]


def test_incidents_that_are_open_or_were_resolved_in_the_window_count_however_old(pagerduty, read):
    pagerduty.incident("open for months", at("10:00", -90))
    pagerduty.incident("just triggered", at("19:20"), status="triggered")
    pagerduty.incident("old, resolved today", at("10:00", -60), at("09:00"), notes=["Postmortem: https://d.example/1"])
    pagerduty.incident("resolved last night", at("06:00"), at("07:59"))
    pagerduty.incident("merged", at("10:00"), at("10:05"), resolve_reason={"type": "merge_resolve_reason"})
    found = read()
    assert [(i.title, i.open, i.postmortem_url) for i in found.incidents] == [
        ("just triggered", True, None),
        ("open for months", True, None),
        ("old, resolved today", False, "https://d.example/1"),
    ]
    assert (found.incidents[1].url, found.gaps) == ("https://acme.pagerduty.com/incidents/Q000001", ())


def test_services_and_urgencies_keep_only_ours(pagerduty, read):
    pagerduty.incident("ours", at("10:00"))
    pagerduty.incident("can wait", at("10:00"), urgency="low")
    pagerduty.incident("theirs", at("10:00"), service="PSVC2")
    assert titles(read('services = ["PSVC1"]\nurgencies = ["high"]')) == ["ours"]


def test_old_resolved_incidents_are_not_paged_through(pagerduty, read):
    for days in range(1, 300):
        pagerduty.incident("old", at("10:00", -days), at("11:00", -days))
    found = read()
    assert (found.incidents, found.gaps, len(pagerduty.requests)) == ((), (), 2)


def test_a_storm_is_paged_and_past_the_cap_is_a_partial_gap(pagerduty, read, monkeypatch):
    for number in range(250):
        pagerduty.incident(str(number), at("10:00"))
    assert len(set(titles(read()))) == 250
    monkeypatch.setattr(incidents_pagerduty, "MAX_PAGES", 2)
    found = read()
    assert (len(found.incidents), [(gap.error[:7], gap.partial) for gap in found.gaps]) == (200, [("TooMany", True)])


def test_a_refused_key_is_a_gap(read):
    assert errors(read(token="wrong"))[0].startswith("HTTP 401")
