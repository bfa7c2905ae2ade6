"""Writes and reads the record that is committed beside each handoff. See docs/record.md."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pydantic import ValidationError

from handoff.document.page import shown_items
from handoff.document.phrases import Phrases, stretches
from handoff.document.questions import questions
from handoff.domain.errors import UsageError, describe
from handoff.domain.evidence import Evidence, Gap
from handoff.domain.findings import AlertGroup, Findings
from handoff.domain.handoff import Handoff
from handoff.domain.memory import Carried, Memory
from handoff.domain.record import FORMAT, AlertSummary, Record, RecordHead, SilenceSummary, Summary, Totals

T = TypeVar("T")

# GitHub's contents API returns no content from 1 MB on.
MAX_BYTES = 880_000
_EVIDENCE = ',\n"evidence": '
_MOST_STARTS = 50
_MOST_TITLES = 50
# No more entries than this can fit, so a storm is cut down before it is ever serialised.
_MOST_ENTRIES = 4096
_MOST_EPISODES = 16_000


def summarise(findings: Findings) -> Summary:
    say = Phrases(findings)
    alerts = tuple(_alert_summary(group, findings) for group in findings.groups.values())
    silences = tuple(
        SilenceSummary(id=s.id, ends_at=s.ends_at, verdict=s.verdict, alerts=say.names_of(s.deciding))
        for s in findings.silences
    )
    incidents = {incident.id: incident.open for incident in findings.incidents}
    facts = [
        *(alert.digest for alert in alerts),
        *(f"{silence.id} {silence.verdict} {silence.ends_at.timestamp():.0f}" for silence in silences),
        *(f"{deploy.id} {deploy.outcome}" for deploy in findings.deploys),
        *(f"{incident} {is_open}" for incident, is_open in incidents.items()),
    ]
    return Summary(
        digest=_digest(fact.encode() for fact in sorted(facts)),
        totals=Totals(
            alerts=len(findings.alerts),
            firing=sum(alert.firing for alert in findings.alerts),
            episodes=sum(alert.episodes for alert in alerts),
            silences=len(silences),
            deploys=len(findings.deploys),
            incidents=len(incidents),
        ),
        alerts=alerts,
        silences=silences,
        deploys=tuple(deploy.id for deploy in findings.deploys),
        incidents=incidents,
        budgets=findings.budgets,
        gaps=findings.gaps,
    )


def build_record(handoff: Handoff, evidence: Evidence, carried: Carried) -> Record:
    findings, composition = handoff.findings, handoff.composition
    say = Phrases(findings)
    items = shown_items(say, composition)
    record = Record(
        format=FORMAT,
        window=findings.window,
        character=composition.character,
        headline=composition.headline,
        titles=tuple(item.title for item in items[:_MOST_TITLES]),
        questions=questions(say, items),
        composed_by=composition.composed_by,
        model=composition.model,
        model_failed=composition.model_failed,
        summary=summarise(findings),
        draft=handoff.markdown,
        lines=handoff.lines,
        memory=findings.memory,
        carried=carried,
        evidence=evidence.model_copy(update={"memory": Memory()}),
    )
    episodes = sum(len(series.episodes) for history in evidence.histories for series in history.series)
    if episodes <= _MOST_EPISODES and _fits(record):
        return record
    most = _MOST_ENTRIES
    while not _fits(smaller := _truncated(record, most)) and most:
        most //= 2
    return smaller


def dump_record(record: Record) -> str:
    """One key a line, with the evidence last, so that `read_head` can leave it unread."""
    fields = record.model_dump(mode="json", exclude_defaults=True)
    fields = {"format": FORMAT, "truncated": record.truncated, **fields}
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}' for key, value in fields.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_head(text: str) -> RecordHead | None:
    """None for a record that is broken, or in a format from a later release."""
    head, found, rest = text.partition(_EVIDENCE)
    try:
        record = RecordHead.model_validate_json(head + "}" if found and rest.rstrip().endswith("\n}") else text)
    except ValidationError:
        return None
    return record if record.format <= FORMAT else None


def read_evidence(text: str) -> Evidence:
    """From a record, or from a fixture, which is bare evidence."""
    try:
        data = json.loads(text)
        if not (isinstance(data, dict) and "evidence" in data):
            return Evidence.model_validate(data)
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise UsageError(f"The record is in format {data['format']}", remedy="Upgrade handoff to read it.")
        record = Record.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise UsageError(f"This is no record or fixture (ValidationError at {place}: {problem['msg']})") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"This is no record or fixture ({describe(error)})") from None
    gaps = record.evidence.gaps
    if record.truncated:
        cut = f"Truncated: it holds a sample of the shift's {record.summary.totals.alerts:,} alerts"
        gaps += (Gap(source="record", topic="history", error=cut, partial=True),)
    return record.evidence.model_copy(update={"memory": record.memory, "gaps": gaps})


def _alert_summary(group: AlertGroup, findings: Findings) -> AlertSummary:
    window, parts = findings.window, []
    for alert in sorted(group.alerts, key=lambda alert: alert.id):
        edges = (round(edge.timestamp()) if edge else 0 for episode in alert.episodes for edge in episode[:2])
        parts += [f"{alert.id} {alert.state}".encode(), array("q", edges).tobytes()]
    starts = [span.start for span in stretches(group.episodes, window.as_of) if span.start >= window.since]
    routes = {alert.pages for alert in group.alerts}
    return AlertSummary(
        name=group.name,
        state=group.state,
        critical=any(alert.critical for alert in group.alerts),
        pages=True if True in routes else None if None in routes else False,
        instances=len(group.alerts),
        episodes=len(group.episodes),
        starts=tuple(starts[:_MOST_STARTS]),
        digest=_digest(parts),
    )


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _fits(record: Record) -> bool:
    return len(dump_record(record).encode()) <= MAX_BYTES


def _truncated(record: Record, most: int) -> Record:
    """At most `most` entries in each list. The draft, the memory and the totals stay whole."""
    evidence, summary = record.evidence, record.summary
    histories = []
    for history in evidence.histories:
        firing_first = sorted(history.series, key=lambda series: series.episodes[-1].end is not None)
        series = _sample(firing_first, lambda series: series.labels.get("alertname", ""), most)
        shortened = tuple(entry.model_copy(update={"episodes": entry.episodes[-8:]}) for entry in series)
        histories.append(history.model_copy(update={"series": shortened, "rules": history.rules[:most]}))
    alertmanagers = [
        state.model_copy(
            update={
                "alerts": _sample(state.alerts, lambda alert: alert.labels.get("alertname", ""), most),
                "silences": tuple(sorted(state.silences, key=lambda silence: silence.ends_at)[:most]),
                "routing": state.routing if most > 16 else None,
            }
        )
        for state in evidence.alertmanagers
    ]
    lists = {key: getattr(evidence, key)[:most] for key in ("slos", "deploys", "incidents", "runbooks", "gaps")}
    evidence = evidence.model_copy(
        update={**lists, "histories": tuple(histories), "alertmanagers": tuple(alertmanagers)}
    )
    # The summary is what history counts with, so it gives way last.
    lists = {key: getattr(summary, key)[: most * 16] for key in ("alerts", "silences", "deploys", "budgets", "gaps")}
    return record.model_copy(
        update={"truncated": True, "evidence": evidence, "summary": summary.model_copy(update=lists)}
    )


def _sample(entries: Sequence[T], name_of: Callable[[T], str], most: int) -> tuple[T, ...]:
    """One instance of every name before a second of any."""
    seen: Counter[str] = Counter()

    def turn(entry: T) -> int:
        seen[name_of(entry)] += 1
        return seen[name_of(entry)]

    return tuple(sorted(entries, key=turn)[:most])
