"""What code concluded from the evidence. Composers choose among these facts and add none."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from handoff.domain.alertmanager import Silence
from handoff.domain.base import Frozen, Instant, Labels
from handoff.domain.changes import Deploy, Incident
from handoff.domain.evidence import Gap, Source, Topic
from handoff.domain.layout import Layout
from handoff.domain.matchers import Matcher
from handoff.domain.memory import Memory, Note
from handoff.domain.message import Message
from handoff.domain.outlook import Coming, Reading
from handoff.domain.pager import Step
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
    "held_again",
    "acknowledged",
    "unrouted",
    "unsure_receiver",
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
Rank = Literal["act", "watch", "background"]
Course = Literal["new", "worse", "known"]
# What holds a problem together: its subject, a node that failed, or beginning together. The last two have no alert.
Tie = Literal["subject", "node", "burst", "incident", "budget"]
# The problem began, or got worse, soon after a deploy; went on after it; resolved soon after it; or it was only an
# earlier episode that began soon after it.
Relation = Literal["began_after", "worse_after", "went_on_after", "resolved_after", "earlier_after"]

RANKS: tuple[Rank, ...] = ("act", "watch", "background")
STATES_BY_URGENCY: tuple[State, ...] = ("firing", "muted", "inhibited", "silenced", "resolved")
INFO_SEVERITIES = frozenset({"info", "information", "informational", "none", "debug"})


class Alert(Frozen):
    """One label set, with replica labels removed."""

    id: str
    name: str
    labels: Labels
    subject: Subject = Subject()
    place: str = ""  # where within the subject: a pod, an instance or a mount point
    node: str = ""  # the node or host that it was on when it began, where that is known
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
    reading: Reading | None = None
    has_history: bool = True  # False: only Alertmanager knows it

    @property
    def firing(self) -> bool:
        """The condition holds, suppressed or not."""
        return self.state != "resolved"

    @property
    def paging(self) -> bool:
        """It is firing, nothing holds it back, and it routes to a paging receiver."""
        return self.state == "firing" and self.pages is True

    @property
    def info(self) -> bool:
        """Its severity says that nobody need act. `none` says so only of an alert that pages nobody."""
        severity = self.severity.casefold()
        return not self.critical and severity in INFO_SEVERITIES and not (severity == "none" and self.pages)

    @property
    def began(self) -> datetime:
        """When its latest episode went pending."""
        return self.episodes[-1].pending_since or self.episodes[-1].start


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
    remark: Message | None = None  # why it is estimated or unknown, or that there was no traffic


class Action(Frozen):
    """What to do if an alert pages, and who says so."""

    origin: Literal["note", "runbook", "config"]
    text: str = ""
    url: str | None = None  # of a runbook on the web, or of the note
    path: str | None = None  # a runbook in the repository, from its root
    anchor: str = ""  # of a heading in `path`, without the "#"
    block: str = ""  # a few lines of code that belong to `text`; a single command is a code span in `text`
    author: str | None = None  # of the note
    note: Note | None = None
    alert: str = ""  # the name of the alert that it is for, unless that leads the problem
    about: Subject | None = None  # what a note was written about, unless that is the problem's subject


class Change(Frozen):
    """A deploy of a problem's subject, and how the two lie in time. Timing, not cause."""

    deploy: Deploy
    relation: Relation
    minutes: int = 0
    at: Instant | None = None  # when that earlier episode began
    alert: str = ""  # the name of the alert that this is said of, where it is not true of the problem as a whole


class Paged(Frozen):
    """A time that somebody was paged."""

    id: str
    at: Instant
    until: Instant | None = None  # when its incident was resolved, or else its alerts; None until then
    name: str  # of its alerts; with none, the title of its incident
    alerts: tuple[str, ...] = ()  # a real page's may be of several problems
    basis: Literal["inferred", "pagerduty"] = "inferred"  # an inferred one comes from the routes, and has no more
    incident: Incident | None = None
    notified: tuple[Step, ...] = ()
    acknowledged: Step | None = None
    resolved_by: str = ""  # empty unless a person did

    @property
    def url(self) -> str | None:
        return self.incident.url if self.incident else None


class Habit(Frozen):
    """How a problem's alerts behaved in the days before it last began."""

    days: int = 0  # on how many of them it began
    of: int = 0  # how many the store holds, up to seven
    running: int = 0  # on how many in a row, up to yesterday, it began at about this time

    @property
    def is_chronic(self) -> bool:
        return self.days >= 3

    @property
    def is_daily(self) -> bool:
        return self.running >= max(3, self.of)


class Part(Frozen):
    """The alerts of a problem that share a subject, most urgent first."""

    subject: Subject
    alerts: tuple[Alert, ...]

    @property
    def open(self) -> bool:
        return any(alert.firing for alert in self.alerts)


class Problem(Frozen):
    """The alerts that a person would call one thing, with all that belongs to them. See docs/problems.md."""

    id: str
    tie: Tie
    subject: Subject = Subject()
    rank: Rank
    course: Course = "new"
    open: bool
    alerts: tuple[Alert, ...] = ()  # the one that speaks for the problem, then the most urgent
    parts: tuple[Part, ...] = ()  # its other subjects: those that have not recovered first
    began: Instant | None = None  # its latest unbroken stretch
    began_known: bool = True  # False: then or earlier
    ended: Instant | None = None
    lead_began: Instant | None = None  # the same for the leading alert's name
    times: int = 1  # how often one instance of that name has fired; a rollout's new pod is no new time
    critical_since: Instant | None = None  # None: no critical alert is firing
    worse_since: Instant | None = None
    habit: Habit = Habit()
    silences: tuple[Silence, ...] = ()  # those that hold its alerts now
    behind: Silence | None = None  # the one that was set on a lesser alert, and now hides a critical one
    forecasts: tuple[Forecast, ...] = ()  # its silences that end next shift, soonest first
    running_out: Alert | None = None  # the one whose measure first reaches its limit, if that is next shift
    coming: tuple[Coming, ...] = ()  # the alerts that are foreseen for its subject, soonest first
    changes: tuple[Change, ...] = ()  # oldest first
    version_before: str | None = None  # the one to go back to; never one that was tried
    beside: str | None = None  # the id of a node failure or a burst that began at the same time, and is another problem
    pages: tuple[Paged, ...] = ()
    incidents: tuple[Incident, ...] = ()
    budgets: tuple[Budget, ...] = ()
    guidance: tuple[Action, ...] = ()  # people's notes, newest first; then runbooks and the config
    members: tuple["Problem", ...] = ()  # of one that a plan joined; the first gives it its id, subject and times

    @property
    def pieces(self) -> tuple["Problem", ...]:
        return self.members or (self,)

    @property
    def lead(self) -> Alert | None:
        return self.alerts[0] if self.alerts else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of its alerts, in their order."""
        return tuple(dict.fromkeys(alert.name for alert in self.alerts))

    @cached_property
    def firing_names(self) -> frozenset[str]:
        return frozenset(alert.name for alert in self.alerts if alert.firing)

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return tuple(subject for subject in (self.subject, *(part.subject for part in self.parts)) if subject.name)

    @cached_property
    def info(self) -> bool:
        """It reaches neither the headline, the character nor the chat."""
        return bool(self.alerts) and not self.incidents and all(alert.info for alert in self.alerts)

    @cached_property
    def paging(self) -> bool:
        return any(alert.paging and not alert.info for alert in self.alerts)

    @property
    def is_past_rollback(self) -> bool:
        """Its last deploy was a rollback, and it is still open."""
        last = self.changes[-1] if self.changes and self.open else None
        is_open = last is not None and (not last.alert or last.alert in self.firing_names)
        return is_open and last is not None and (last.relation, last.deploy.outcome) == ("went_on_after", "rollback")

    @property
    def will_page(self) -> Forecast | None:
        return next((forecast for forecast in self.forecasts if forecast.verdict == "will_page"), None)


class AlertGroup(Frozen):
    """The instances of one alert name, most urgent first."""

    name: str
    alerts: tuple[Alert, ...]

    @classmethod
    def of(cls, alerts: Iterable[Alert]) -> Self:
        ordered = tuple(sorted(alerts, key=_urgency))
        return cls(name=ordered[0].name, alerts=ordered)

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
    problems: tuple[Problem, ...] = ()  # most urgent first; every alert is in exactly one
    clusters: tuple[str, ...] = ()  # all that the shift's sources name
    silences: tuple[Forecast, ...] = ()  # soonest first
    outlook: tuple[Coming, ...] = ()  # soonest first
    broad_silences: tuple[BroadSilence, ...] = ()
    deploys: tuple[Deploy, ...] = ()  # newest first
    incidents: tuple[Incident, ...] = ()
    correlations: tuple[Correlation, ...] = ()
    budgets: tuple[Budget, ...] = ()
    memory: Memory = Memory()
    sources: tuple[Source, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remarks: tuple[Message, ...] = ()

    def names_of(self, alert_ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.alerts_by_id[alert].name for alert in alert_ids))

    def asked(self, topic: Topic) -> bool:
        return any(source.topic == topic for source in self.sources)

    def knows(self, topic: Topic) -> bool:
        """The topic was read in full, so "none" may be said of it."""
        return self.asked(topic) and not any(gap.topic == topic for gap in self.gaps)

    @property
    def blankets(self) -> tuple[BroadSilence, ...]:
        """The name under which teams' templates know them."""
        return self.broad_silences

    @property
    def actions(self) -> dict[str, tuple[Action, ...]]:
        """For teams' templates: by alert name, the guidance of the most urgent problem that has it."""
        return {name: p.guidance for p in reversed(self.problems) if p.guidance for name in p.names}

    @cached_property
    def alerts_by_id(self) -> dict[str, Alert]:
        return {alert.id: alert for alert in self.alerts}

    @cached_property
    def problems_by_id(self) -> dict[str, Problem]:
        return {problem.id: problem for problem in self.problems}

    @cached_property
    def problem_of(self) -> dict[str, Problem]:
        """By the id of an alert."""
        return {alert.id: problem for problem in self.problems for alert in problem.alerts}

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
