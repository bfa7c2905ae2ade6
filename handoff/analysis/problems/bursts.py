"""Alerts that began together.

Time is the weakest tie, and a wrong one hides a problem. So it takes many alerts, and it takes none that has an
explanation of its own. Say that DNS fails at 02:00, and six services begin to fail by 02:04. `checkout` begins to crash
at 02:03 too, but it was deployed at 02:01. That is one burst of seven, and `checkout` "at the same time".
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta

from handoff.analysis.problems.groups import PAUSE, Clues, Group, runs, without
from handoff.analysis.problems.stretches import Timetable
from handoff.domain.alerts import Alert
from handoff.domain.subjects import Subject

FEWEST_NAMES = 5
FEWEST_SUBJECTS = 3
# One alert name on this many subjects at once is one event too, as when a rack loses power.
FEWEST_ALIKE = 10

# Rules are evaluated about once a minute, so a smaller lead does not show which came first.
_CLEAR_LEAD = timedelta(seconds=55)
_ONE_EVENT = timedelta(minutes=15)
_FLAPPING = 3


def bursts(loose: Sequence[Alert], nodes: list[Group], clues: Clues) -> list[Group]:
    """For the alerts of one cluster that no failed node explains. Returns `nodes`, which may grow, and the bursts."""
    reasons = _Reasons(loose, clues)
    free = [alert for alert in loose if reasons.is_free(alert)]
    events = list(_nodes_together(nodes))
    for event in events:
        event.alerts += _beside_a_node(event, free, clues)
        free = without(free, [event]) if free else free
    heads = [alert for alert in loose if reasons.may_lead(alert)]
    for run in _fresh_runs(free, events):
        head = _head(run, heads, clues)
        members = [*head, *run]
        if _is_burst([*head[:1], *run]):
            events.append(Group("burst", members[0].subject, members, members[0].began))
            heads = without(heads, events[-1:])
    return [*events, *_waves(without(loose, events), clues)]


class _Reasons:
    """Whether an alert has an explanation of its own."""

    def __init__(self, alerts: Iterable[Alert], clues: Clues) -> None:
        self._clues = clues
        of_this_shift: dict[Subject, list[Alert]] = defaultdict(list)
        for alert in alerts:
            if alert.subject.name and alert.began >= clues.window.since and not clues.is_routine(alert):
                of_this_shift[alert.subject.identity].append(alert)
        self._of_this_shift = {subject: Timetable(own) for subject, own in of_this_shift.items()}

    def is_free(self, alert: Alert) -> bool:
        is_storage = alert.subject.kind == "volume" or "mountpoint" in alert.labels
        return self._is_sudden(alert) and not self._is_explained(alert) and not is_storage

    def may_lead(self, alert: Alert) -> bool:
        return self._is_sudden(alert) and self._is_explained(alert)

    def _is_sudden(self, alert: Alert) -> bool:
        if self._clues.is_routine(alert) or len(alert.episodes) >= _FLAPPING:
            return False
        earlier = self._of_this_shift.get(alert.subject.identity)
        return not (earlier and earlier.holds(began_by=alert.began - _ONE_EVENT, lasted_until=alert.began))

    def _is_explained(self, alert: Alert) -> bool:
        """By a deploy, or by being the alert of a pod whose node Kubernetes calls sound."""
        subject = alert.subject
        pod = alert.node and self._clues.topology.pod(subject.cluster, subject.namespace, alert.place)
        return bool(self._clues.deploys.before(alert) or (pod and subject.kind in ("workload", "job")))


def _fresh_runs(free: Sequence[Alert], events: Sequence[Group]) -> Iterator[list[Alert]]:
    """Without the alerts of subjects that one of `events` has just caught. The caller may add events meanwhile.

    An outage's warnings turn critical minutes later, and a dead node's pods are evicted. Neither is a new event.
    """
    for run in runs(free):
        recent = (event for event in events if event.began and abs(run[0].began - event.began) <= _ONE_EVENT)
        caught: dict[Subject, list[Alert]] = defaultdict(list)
        for member in (member for event in recent for member in event.alerts if member.subject.name):
            caught[member.subject.identity].append(member)
        timetables = {subject: Timetable(members) for subject, members in caught.items()}
        yield from runs(alert for alert in run if not _is_sequel(alert, timetables))


def _is_sequel(alert: Alert, timetables: Mapping[Subject, Timetable]) -> bool:
    """Its subject was in trouble already, since before a pause."""
    earlier = timetables.get(alert.subject.identity)
    return bool(earlier and earlier.holds(began_by=alert.began - PAUSE, lasted_until=alert.began))


def _is_burst(alerts: Sequence[Alert]) -> bool:
    subjects = {alert.subject.identity if alert.subject.name else alert.name for alert in alerts}
    return len({alert.name for alert in alerts}) >= FEWEST_NAMES and len(subjects) >= FEWEST_SUBJECTS


def _nodes_together(nodes: Sequence[Group]) -> Iterator[Group]:
    """Nodes that fail together are one event, if they are many or bring much down."""
    together: list[list[Group]] = []
    for node in sorted(nodes, key=lambda node: (node.began, node.subject)):
        last = together[-1][-1].began if together else None
        if last and node.began and node.began - last <= PAUSE:
            together[-1].append(node)
        else:
            together.append([node])
    for failed in together:
        alerts = [alert for node in failed for alert in node.alerts]
        if len(failed) > 1 and (len(failed) >= FEWEST_ALIKE or _is_burst(alerts)):
            yield Group("burst", failed[0].subject, alerts, failed[0].began)
        else:
            yield from failed


def _beside_a_node(event: Group, free: Sequence[Alert], clues: Clues) -> list[Alert]:
    """The alerts that make a burst with a node's failure."""
    began = event.began
    if not began or not free:
        return []
    node = clues.topology.node(event.subject.cluster, event.subject.name)
    # Where it is known what ran on the node, whatever has a name has had its chance to be found there.
    near = [
        alert
        for alert in free
        if began - PAUSE <= alert.began <= began + _ONE_EVENT and not (alert.subject.name and node and node.pods_known)
    ]
    # Services that would be a burst without the node are not counted as its victims, and neither are their pods.
    services = [alert for alert in near if alert.subject.name and alert.subject.kind not in ("workload", "job")]
    apart = {alert.subject.identity for run in runs(services) if _is_burst(run) for alert in run}
    near = [alert for alert in near if alert.subject.identity not in apart]
    own = [alert for alert in event.alerts if alert.began >= began - PAUSE]
    first = next((run for run in runs([*own, *near]) if run[-1].began >= began), [])
    return without(first, [event]) if _is_burst(first) else []


def _head(run: Sequence[Alert], explained: Sequence[Alert], clues: Clues) -> list[Alert]:
    """The alerts of the one subject that has an explanation of its own and clearly began the run."""
    # A database that is down has a pod too, and its clients can alert in the same evaluation as it does.
    down = (alert for alert in explained if _says_it_is_down(alert) and not clues.deploys.before(alert))
    before = [alert for alert in down if -_CLEAR_LEAD <= run[0].began - alert.began <= PAUSE]
    before = before or [alert for alert in explained if _CLEAR_LEAD <= run[0].began - alert.began <= PAUSE]
    if len({alert.subject.identity for alert in before}) != 1:
        return []
    own = [alert for alert in explained if alert.subject.identity == before[0].subject.identity]
    return next(run for run in runs(own) if any(alert is before[0] for alert in run))


def _says_it_is_down(alert: Alert) -> bool:
    """`RedisDown` on `redis` speaks of the service. `PodDown` on it speaks only of a pod."""
    name = alert.name.casefold()
    return name.endswith(("down", "unavailable", "unreachable")) and alert.subject.name.casefold().split("-")[0] in name


def _waves(alerts: Iterable[Alert], clues: Clues) -> Iterator[Group]:
    """Alerts of the same few names on many subjects. These may flap, and may be pods on sound nodes."""
    candidates = [alert for alert in alerts if not clues.is_routine(alert) and not clues.deploys.before(alert)]
    for run in runs(_widespread(candidates)):
        if members := _widespread(run):
            yield Group("burst", members[0].subject, members, members[0].began)


def _widespread(alerts: Sequence[Alert]) -> list[Alert]:
    subjects = Counter(name for name, _ in {(alert.name, alert.subject.identity) for alert in alerts})
    return [alert for alert in alerts if subjects[alert.name] >= FEWEST_ALIKE]
