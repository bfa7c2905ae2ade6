"""`handoff draft --json`. These models are the public contract, kept apart from the internal ones."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict
from typing_extensions import TypedDict

from handoff.document.phrases import sentence
from handoff.document.silence_reasons import silence_reason
from handoff.domain.findings import Alert, Basis, Character, Forecast, State, Verdict
from handoff.domain.handoff import Handoff, WatchItem
from handoff.domain.prose import plain
from handoff.words import ENGLISH


class _Out(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)


class ShiftOut(_Out):
    id: str
    start: datetime
    end: datetime
    engineers: tuple[str, ...]


class WatchItemOut(_Out):
    what: str
    why: str
    action_if_it_pages: str
    facts: tuple[str, ...]


class EpisodeOut(TypedDict):  # not a model: a storm has hundreds of thousands
    start: datetime
    end: datetime | None


class SubjectOut(TypedDict):
    cluster: str | None
    namespace: str | None
    kind: str | None
    name: str | None


class AlertOut(_Out):
    id: str
    name: str
    labels: dict[str, str]
    subject: SubjectOut
    summary: str
    description: str
    firing: bool
    state: State
    episodes: list[EpisodeOut]
    pages: bool | None
    runbook_url: str | None
    graph_url: str | None
    has_history: bool

    @classmethod
    def of(cls, alert: Alert) -> "AlertOut":
        fields = {key: getattr(alert, key) for key in cls.model_fields}
        fields["subject"] = {key: value or None for key, value in alert.subject._asdict().items()}
        return cls(**{**fields, "episodes": [{"start": e.start, "end": e.end} for e in alert.episodes]})


class SilenceOut(_Out):
    id: str
    ends_at: datetime
    created_by: str
    comment: str
    verdict: Verdict
    reason: str
    pages_at: datetime | None
    alerts: tuple[str, ...]

    @classmethod
    def of(cls, silence: Forecast) -> "SilenceOut":
        fields = {key: getattr(silence, key) for key in cls.model_fields if key != "reason"}
        return cls(**fields, reason=silence_reason(ENGLISH, silence))


class DeployOut(_Out):
    id: str
    app: str
    version: str | None
    deployed_at: datetime
    author: str | None
    previous_version: str | None
    outcome: Literal["deployed", "rollback", "failed"]
    environment: Annotated[str | None, AfterValidator(lambda name: name or None)]


class IncidentOut(_Out):
    id: str
    title: str
    url: str | None
    open: bool
    postmortem_url: str | None


class CorrelationOut(_Out):
    id: str
    alert: str
    deploy: str
    minutes: int


class BudgetOut(_Out):
    id: str
    name: str
    consumed: float | None
    remaining: float | None
    burn_rate: float | None
    basis: Basis
    runs_out_at: datetime | None
    remark: str


class GapOut(_Out):
    source: str
    error: str
    server: str


class Report(_Out):
    format: Literal[1] = 1
    shift: ShiftOut
    next_shift: ShiftOut
    as_of: datetime
    live_at: datetime
    late: bool
    character: Character
    headline: str
    composed_by: Literal["model", "rules"]
    watch_items: list[WatchItemOut]
    expiring_silences_ack: bool
    alerts: list[AlertOut]
    silences: list[SilenceOut]
    deploys: list[DeployOut]
    incidents: list[IncidentOut]
    correlations: list[CorrelationOut]
    budgets: list[BudgetOut]
    gaps: list[GapOut]
    remarks: tuple[str, ...]
    markdown: str


def draft_json(handoff: Handoff) -> Report:
    findings, composition, window = handoff.findings, handoff.composition, handoff.findings.window
    listed = {silence for line in handoff.lines for silence in line.silences}
    same = ("deploys", "incidents", "correlations", "budgets", "gaps", "remarks")
    return Report.model_validate(
        {
            **{key: getattr(findings, key) for key in same},
            "shift": window.shift,
            "next_shift": window.next_shift,
            "as_of": window.as_of,
            "live_at": window.now,
            "late": window.late,
            "character": composition.character,
            "headline": plain(composition.headline),
            "composed_by": composition.composed_by,
            "watch_items": _watch_items(composition.items),
            "expiring_silences_ack": all(silence.id in listed for silence in findings.silences),
            "alerts": [AlertOut.of(alert) for group in findings.groups.values() for alert in group.alerts],
            "silences": [SilenceOut.of(silence) for silence in findings.silences],
            "markdown": handoff.markdown,
        }
    )


def _watch_items(items: Iterable[WatchItem]) -> list[WatchItemOut]:
    return [
        WatchItemOut(
            what=": ".join(filter(None, (plain(item.title), plain(sentence(item.what))))),
            why=plain(sentence(item.why)),
            action_if_it_pages=plain(sentence(item.action)),
            facts=item.facts,
        )
        for item in items
    ]
