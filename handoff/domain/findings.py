"""What code concluded from the evidence. Composers choose among these facts and add none."""

from datetime import datetime
from functools import cached_property
from typing import Literal

from handoff.domain.base import Frozen, Instant, Labels
from handoff.domain.changes import Deploy, Incident
from handoff.domain.evidence import Gap, Source
from handoff.domain.layout import Layout
from handoff.domain.matchers import Matcher
from handoff.domain.memory import Memory, Note
from handoff.domain.prometheus import Episode
from handoff.domain.shifts import Window
from handoff.domain.subjects import Subject

Character = Literal["quiet", "noisy", "incident", "unknown"]
State = Literal["resolved", "silenced", "inhibited", "muted", "firing"]
Verdict = Literal["will_page", "may_page", "will_not_page"]
Reason = Literal[
    # What becomes of the alerts that a silence covers.
    "pages",
    "not_due",
    "acknowledged",
    "unrouted",
    "muted",
    "inhibited",
    "resolved",
    "taken_over",
    "no_pager",
    # Why there is no alert to speak of.
    "alerts_unread",
    "matchers_unread",
    "only_hidden",
    "nothing",
    "nothing_in_scope",
]
Basis = Literal["measured", "estimated", "unknown"]

STATES_BY_URGENCY: tuple[State, ...] = ("firing", "muted", "inhibited", "silenced", "resolved")


class Alert(Frozen):
    """One label set, with replica labels removed."""

    id: str
    name: str
    labels: Labels
    subject: Subject = Subject()
    summary: str = ""
    description: str = ""  # empty where it would only repeat the summary
    severity: str = ""
    critical: bool = False
    state: State
    episodes: tuple[Episode, ...]  # oldest first, never empty
    pages: bool | None = None  # it routes to a paging receiver; None: routing is unknown
    suppressed_by: tuple[str, ...] = ()  # as `state` says: silence ids, inhibiting alerts' names or time intervals
    acknowledged: bool = False  # silenced by an `ACK!`, which is extended for as long as it fires
    runbook_url: str | None = None
    runbook_path: str | None = None  # a file of the repository that its rule names, with any "#anchor"
    graph_url: str | None = None
    has_history: bool = True  # False: only Alertmanager knows it

    @property
    def firing(self) -> bool:
        """The condition holds, suppressed or not."""
        return self.state != "resolved"


class Forecast(Frozen):
    """A silence that ends before the next shift does, and what happens then."""

    id: str  # Alertmanager's
    matchers: tuple[Matcher, ...]
    ends_at: Instant
    starts_at: Instant
    created_by: str = ""
    comment: str = ""
    url: str | None = None
    verdict: Verdict
    reasons: tuple[Reason, ...]  # worst first; several where its alerts earned the verdict in different ways
    pages_at: Instant | None = None  # if still firing; with `may_page`, it lies past the next shift's end
    alerts: tuple[str, ...] = ()  # every alert that it covers
    deciding: tuple[str, ...] = ()  # those that earned the verdict


class BroadSilence(Frozen):
    """A very broad or very old silence that is hiding a paging alert."""

    id: str  # Alertmanager's
    matchers: tuple[Matcher, ...]
    starts_at: Instant
    ends_at: Instant
    created_by: str = ""
    url: str | None = None
    broad: bool = False
    old: bool = False
    alerts: tuple[str, ...]


class Correlation(Frozen):
    """An alert began soon after a deploy of its service. Timing, not cause."""

    id: str
    alert: str
    deploy: str
    minutes: int
    edge: Literal["pending", "firing"] = "pending"


class Budget(Frozen):
    """Shares of the period's budget: 0.01 is 1%. What is unknown is None."""

    id: str
    name: str
    objective: float
    period_days: float
    consumed: float | None = None
    remaining: float | None = None
    burn_rate: float | None = None
    basis: Basis
    runs_out_at: Instant | None = None  # at the last hour's rate
    remark: str = ""  # a clause that says why it is estimated or unknown, or "no traffic"


class Action(Frozen):
    """What to do if an alert pages, and who says so."""

    origin: Literal["note", "runbook", "config", "silence"]
    text: str = ""
    url: str | None = None  # a runbook on the web, or the silence
    path: str | None = None  # a runbook in the repository, from its root
    anchor: str = ""  # of a heading in `path`, without the "#"
    block: str = ""  # a few lines of code that belong to `text`; a single command is a code span in `text`
    author: str | None = None  # of the silence
    note: Note | None = None


class AlertGroup(Frozen):
    """The instances of one alert name, most urgent first."""

    name: str
    alerts: tuple[Alert, ...]

    @property
    def lead(self) -> Alert:
        return self.alerts[0]

    @property
    def state(self) -> State:
        return self.lead.state

    @property
    def leading(self) -> tuple[Alert, ...]:
        """The instances that are in the group's state."""
        return tuple(alert for alert in self.alerts if alert.state == self.state)

    @property
    def paging_now(self) -> bool:
        """An instance is firing unsuppressed, and is not known to miss every paging receiver."""
        return self.state == "firing" and any(alert.pages is not False for alert in self.leading)

    @cached_property
    def episodes(self) -> tuple[Episode, ...]:
        return tuple(sorted((episode for alert in self.alerts for episode in alert.episodes), key=lambda e: e.start))

    @cached_property
    def current(self) -> Episode:
        """The earliest among the latest episodes of the leading instances: what "firing since" refers to."""
        return min((alert.episodes[-1] for alert in self.leading), key=lambda episode: episode.start)


class Findings(Frozen):
    window: Window
    layout: Layout = Layout()
    character: Character
    alerts: tuple[Alert, ...] = ()
    silences: tuple[Forecast, ...] = ()  # soonest first
    broad_silences: tuple[BroadSilence, ...] = ()
    deploys: tuple[Deploy, ...] = ()  # newest first
    incidents: tuple[Incident, ...] = ()
    correlations: tuple[Correlation, ...] = ()
    budgets: tuple[Budget, ...] = ()
    actions: dict[str, tuple[Action, ...]] = {}  # by alert name, best first
    memory: Memory = Memory()
    sources: tuple[Source, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def blankets(self) -> tuple[BroadSilence, ...]:
        """The name under which teams' templates know them."""
        return self.broad_silences

    @cached_property
    def alerts_by_id(self) -> dict[str, Alert]:
        return {alert.id: alert for alert in self.alerts}

    @cached_property
    def groups(self) -> dict[str, AlertGroup]:
        """Alerts by name, most urgent first."""
        by_name: dict[str, list[Alert]] = {}
        for alert in sorted(self.alerts, key=_urgency):
            by_name.setdefault(alert.name, []).append(alert)
        return {name: AlertGroup(name=name, alerts=tuple(alerts)) for name, alerts in by_name.items()}


def _urgency(alert: Alert) -> tuple[int, bool, bool, datetime, str, str]:
    state = STATES_BY_URGENCY.index(alert.state)
    return state, not alert.critical, alert.pages is False, alert.episodes[0].start, alert.name, alert.id
