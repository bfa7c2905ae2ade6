import json
from datetime import timedelta
from pathlib import Path

import pytest

from handoff.document.record import dump_record, read_evidence, read_head, summarise
from handoff.domain.errors import UsageError
from handoff.domain.prometheus import Episode
from handoff.domain.prose import plain
from tests.support.facts import at, deploy, evidence, findings, handoff_of, record_of, series, silence

FORMAT_1 = sorted((Path(__file__).parents[1] / "data/format-1/.records").glob("*.json"))
SHIFT = evidence(
    series("Down", "19:00-", service="api"),
    series("Disk", "10:00-"),
    series("Lag", "10:00-10:05", "11:00-11:05", "12:00-12:05"),
    silences=[silence('alertname="Disk"', at("23:00"))],
    deploys=[deploy("api", "2", at("18:50"))],
)


def test_a_record_replays_to_its_own_draft():
    stored = dump_record(record_of(SHIFT))

    assert handoff_of(read_evidence(stored)).markdown == read_head(stored).draft


def test_a_record_that_a_formatter_rewrote_still_opens():
    stored = dump_record(record_of(SHIFT))

    assert read_head(json.dumps(json.loads(stored), indent=4, sort_keys=True)) == read_head(stored)


@pytest.mark.parametrize(
    "damage", [lambda s: s[:-40], lambda s: "", lambda s: "[]", lambda s: s.replace('"format": 1', '"format": 2')]
)
def test_a_broken_or_later_record_is_unreadable_and_no_crash(damage):
    stored = damage(dump_record(record_of(SHIFT)))

    assert read_head(stored) is None
    with pytest.raises(UsageError):
        read_evidence(stored)


def test_a_storm_is_cut_to_size_with_exact_totals_and_its_replay_says_so():
    flaps = [Episode(at("09:00") + timedelta(minutes=5 * n), at("09:02") + timedelta(minutes=5 * n)) for n in range(20)]
    storm = [series(f"Alert{n % 50}", *flaps, "19:00-", pod=f"pod-{n}") for n in range(3000)]

    stored = dump_record(record_of(evidence(*storm)))

    head, replayed = read_head(stored), handoff_of(read_evidence(stored))
    assert len(stored.encode()) < 900_000
    assert (head.truncated, head.summary.totals.alerts, head.summary.totals.episodes) == (True, 3000, 63_000)
    assert len(replayed.findings.groups) == 50
    assert "a sample of the shift's 3,000 alerts" in replayed.markdown


def test_facts_change_with_ids_states_edges_and_verdicts_and_not_with_time():
    def digest(*alerts, **fields):
        return summarise(findings(*alerts, **fields)).digest

    firing = series("A", "10:00-")
    different = [
        digest(firing),
        digest(series("A", "10:00-19:00")),
        digest(series("A", "10:01-")),
        digest(firing, silences=[silence('alertname="A"', at("23:00"))]),
        digest(firing, deploys=[deploy("api", "2", at("12:00"))]),
    ]

    assert len(set(different)) == len(different)
    assert digest(firing, now=at("19:55")) == different[0]


def test_the_outgoing_engineer_is_asked_what_only_they_know():
    assert [plain(question) for question in record_of(SHIFT).questions] == [
        "Down is still firing. What have you tried, and is a rollback under way?",
        "Disk comes off silence at 23:00. Should bob silence it again, or act on it?",
        "Lag has no runbook. What should bob do if it returns?",
    ]


def test_records_in_format_1_open_whole():
    """Never regenerate these files: they stand for what released versions have committed."""
    assert FORMAT_1
    for path in FORMAT_1:
        stored = path.read_text()
        raw, head = json.loads(stored), read_head(stored)
        replayed = handoff_of(read_evidence(stored)).findings

        assert (head.draft, len(head.lines)) == (raw["draft"], raw["draft"].count("\n"))
        assert head.summary.model_dump(mode="json", exclude_defaults=True) == raw["summary"]
        assert head.memory.model_dump(mode="json", exclude_defaults=True) == raw.get("memory", {})
        assert summarise(replayed).totals == head.summary.totals
