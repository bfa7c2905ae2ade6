"""One busy shift for the model's tests, and a short notation for replies to it.

A1 CheckoutErrorRate    critical, firing since 19:12, after D1 (T1); runbook link G1, config G2
A2 CheckoutLatencyHigh  warning, firing since 19:15, after D1 (T2)
A3 NodeDiskFull         silenced by S1, which ends at 23:00 and will page; note G3, silence comment G4
A4 KafkaConsumerLag     resolved, after firing three times
A5 PaymentsLatencyHigh  resolved, after D2 (T3)
S2 matches nothing.     B1 checkout is burning; B2 search is healthy.
"""

from pathlib import Path

from handoff.config import parse_config
from handoff.config.job import Job
from handoff.domain.evidence import Policy
from handoff.domain.memory import Memory, Note, Recurrence
from handoff.domain.prometheus import SloReading
from tests.support.facts import at, deploy, evidence, series, silence

NOTE = "Drain the node with `kubectl drain node-7`. Clearing logs only buys an hour. Do not restart the kubelet."


def busy_shift(summary="5xx above 2% for 5 minutes", comment="disk swap booked, OPS-412", version="2.14.0", **fields):
    checkout = {"service": "checkout", "severity": "critical"}
    note = Note(id="note-1", text=NOTE, shift="2026-02-24-night", author="dan", alerts=("NodeDiskFull",))
    return evidence(
        *(series("CheckoutErrorRate", "19:12-", instance=f"web-{n}", **checkout) for n in (1, 2, 4)),
        series("CheckoutLatencyHigh", "19:15-", service="checkout", severity="warning"),
        series("NodeDiskFull", "10:41-", instance="node-7", severity="warning"),
        series("KafkaConsumerLag", "13:10-13:14", "15:00-15:04", "16:36-16:40", severity="warning"),
        series("PaymentsLatencyHigh", "14:40-14:52", service="payments", severity="warning"),
        silences=(
            silence('alertname="NodeDiskFull"', at("23:00"), created_by="alice", comment=comment),
            silence('job="backup"', at("02:00", 1), id="s2", created_by="erin"),
        ),
        annotations={"CheckoutErrorRate": {"summary": summary, "runbook_url": "https://runbooks.example.com/checkout"}},
        deploys=(
            deploy("checkout", version, at("19:03"), author="carol", previous_version="2.13.2"),
            deploy("payments", "1.8.3", at("14:20"), author="dan"),
        ),
        slos=(_slo("checkout", 4200, 0.014), _slo("search", 100, 0.0001)),
        policy=Policy(
            actions={"CheckoutErrorRate": "Roll back the last checkout deploy, then tell the payments lead."}
        ),
        memory=Memory(
            notes={"NodeDiskFull": note}, recurrences={"KafkaConsumerLag": Recurrence(shifts=9)}, recent_shifts=14
        ),
        **fields,
    )


def _slo(name, bad, ratio):
    totals = {"total_shift": 2e6, "bad_period": 39_000, "total_period": 1e8}
    return SloReading(name=name, objective=99.9, bad_shift=bad, error_ratio_hour=ratio, **totals)


def job(environ=None, config=""):
    return Job(parse_config(config, Path("handoff.toml"), environ or {}), environ or {}, at("19:30"))


def item(facts, what, why, source="none", action=""):
    return {"facts": facts.split(), "what": what, "why": why, "action_source": source, "action_if_it_pages": action}


ERRORS = item("A1 T1 D1", "Checkout requests are failing.", "It began firing {T1.after_deploy}.")
LATENCY = item("A2", "Checkout is slow.", "It shares a service with the errors.")
DISK = item("S1 A3", "The disk is filling up.", "The silence ends in the middle of your shift.")
HEADLINE = "{A1.name} is firing, and {A3.name} comes off silence at {S1.ends_at}."


def reply(*items, headline=HEADLINE, character="incident"):
    return {"character": character, "watch_items": list(items or (ERRORS, LATENCY, DISK)), "headline": headline}
