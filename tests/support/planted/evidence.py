"""A planted shift as the sources would read it."""

from datetime import UTC, datetime

from handoff import analysis
from handoff.domain.alertmanager import InhibitRule
from handoff.domain.base import Span
from handoff.domain.context import Context, CronRun, Node, Pod, Topology, Week
from handoff.domain.matchers import parse_matchers
from handoff.domain.prometheus import AlertSeries, Episode
from tests.support import facts
from tests.support.planted.site import DAY, MINUTE, NOW, START

_MARGIN = 5 * MINUTE


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def inhibit_rules(shift):
    """Each is (source, target, equal). The first is kube-prometheus's."""
    own = sorted({(source, target, (*equal, "env")) for s in shift.sites for source, target, equal in s.inhibit_rules})
    return [('severity="critical"', 'severity=~"warning|info"', ("namespace", "alertname")), *own]


def deploys(shift):
    return [(site.name, rollout) for site in shift.sites for rollout in site.rollouts if shift.has_deploys]


def evidence_of(shift):
    series = [
        AlertSeries(labels=labels, episodes=[_episode(firing) for firing in fired if firing.end > START])
        for _, labels, fired in shift.alerts
        if fired[-1].end > START
    ]
    sources = facts.SOURCES if shift.has_deploys else facts.SOURCES[:2]
    evidence = facts.evidence(*series, deploys=[_deploy(*each) for each in deploys(shift)], sources=sources)
    rules = tuple(
        InhibitRule(source=parse_matchers(source), target=parse_matchers(target), equal=equal)
        for source, target, equal in inhibit_rules(shift)
    )
    routing = facts.ROUTING.model_copy(update={"inhibit_rules": rules})
    manager = evidence.alertmanagers[0].model_copy(update={"routing": routing})
    evidence = evidence.model_copy(update={"alertmanagers": (manager,)})
    (inquiry,) = analysis.inquiries(analysis.Survey(evidence))
    found = [_topology(site, inquiry) for site in shift.sites if shift.platform == "topology"]
    topology = Topology(**{name: [x for each in found for x in getattr(each, name)] for name in Topology.model_fields})
    weeks = [_week(shift, site, inquiry) for site in shift.sites if site.name in inquiry.clusters]
    return evidence.model_copy(update={"context": Context(topology=topology, weeks=weeks)})


def _episode(firing):
    return Episode(instant(firing.start), instant(firing.end) if firing.end <= NOW else None, instant(firing.pending))


def _deploy(environment, rollout):
    more = {"previous_version": rollout.previous, "outcome": "rollback" if rollout.rollback else "deployed"}
    return facts.deploy(rollout.app, rollout.version, instant(rollout.at), environment=environment, **more)


def _week(shift, site, inquiry):
    since, series = START - 7 * DAY, []
    for place, labels, fired in shift.alerts:
        spans = [(max(f.start, since), min(f.end, START)) for f in fired if f.start < START and f.end > since]
        if spans and place is site:
            episodes = [Episode(instant(start), instant(end), start_known=start > since) for start, end in spans]
            series.append(AlertSeries(labels=labels, episodes=episodes))
    return Week(cluster=site.name, since=instant(since), names=inquiry.names, series=series)


def _topology(site, inquiry):
    """Only what the second read asks for: what alerts name, and what ran on a node when its trouble began."""
    hosts = {mention.name: began for mention, began in inquiry.hosts.items() if mention.cluster == site.name}
    named = {(each.namespace, each.name) for each in inquiry.pods if each.cluster == site.name}
    edges = [edge.timestamp() for span in inquiry.pods.values() for edge in span]
    asked = [(pod, edges) for pod in site.pods if (pod.workload.namespace, pod.name) in named]
    nodes = []
    for name, address in site.addresses.items():
        down = [(-(-start // MINUTE) * MINUTE, min(end, NOW)) for start, end in filter(None, [site.down.get(name)])]
        began = [time.timestamp() for host in (name, address) for time in hosts.get(host, ())]
        moments = [time for time in began if not any(a <= time <= b for a, b in down)] + [a for a, _ in down]
        asked += [(pod, moments) for time in moments for pod in site.alive(time, node=name)]
        if down or name in hosts or address in hosts:
            spans = [Span(instant(start), instant(end)) for start, end in down]
            nodes.append(Node(cluster=site.name, name=name, address=address, down=spans, pods_known=bool(moments)))
    seen = {}
    for pod, times in asked:
        first, last = max(pod.born, min(times) - _MARGIN), min(pod.gone, max(times) + _MARGIN, NOW)
        if first <= last:
            _, earlier, later = seen.get(id(pod), (pod, first, last))
            seen[id(pod)] = pod, min(first, earlier), max(last, later)
    pods = [
        Pod(
            cluster=site.name,
            namespace=pod.workload.namespace,
            name=pod.name,
            node=pod.node,
            workload=pod.workload.name,
            workload_kind=pod.workload.kind,
            seen=Span(instant(first), instant(last)),
        )
        for pod, first, last in seen.values()
    ]
    jobs = [job for job in inquiry.jobs if job.cluster == site.name]
    runs = [CronRun(**job._asdict(), cronjob=site.jobs[job.namespace, job.name][0]) for job in jobs]
    return Topology(pods=pods, cron_runs=runs, nodes=nodes)
