"""A planted shift on a real Prometheus and a real Alertmanager."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from tests.support.kubernetes import Cluster
from tests.support.planted.evidence import deploys, inhibit_rules, instant
from tests.support.planted.site import DAY, HOUR, NOW, START
from tests.support.remote_write import alert, gauge, write
from tests.support.servers import Alertmanager, Prometheus

_SINCE = START - HOUR


@contextmanager
def serving(shift, directory):
    """Writes `handoff.toml` into the directory. One store holds every cluster, as Thanos or Mimir would."""
    rules = [
        {"source_matchers": [source], "target_matchers": [target], "equal": equal}
        for source, target, equal in inhibit_rules(shift)
    ]
    routing = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}], "inhibit_rules": rules}
    with Prometheus(directory / "prometheus") as store, Alertmanager(directory / "alertmanager", routing) as manager:
        write(
            store,
            *(gauge("up", START - 7 * DAY, NOW, step=120, job="prometheus", **site.labels) for site in shift.sites),
            *(_state_metrics(site) for site in shift.sites if shift.platform == "topology"),
            *(_traces(*each) for each in shift.alerts),
        )
        ends = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        firing = [(labels, fired[-1].start) for _, labels, fired in shift.alerts if fired[-1].end > NOW]
        manager.post("alerts", [{"labels": a, "startsAt": instant(t).isoformat(), "endsAt": ends} for a, t in firing])
        config = f'[[prometheus]]\nurl = "{store.url}"\n[[alertmanager]]\nurl = "{manager.url}"\n'
        if shift.has_deploys:
            (directory / "deploys.jsonl").write_text("".join(_log_line(*each) for each in deploys(shift)))
            config += '[[deploys]]\nkind = "file"\npath = "deploys.jsonl"\n'
        (directory / "handoff.toml").write_text(config)
        yield


def _log_line(environment, rollout):
    row = {"app": rollout.app, "version": rollout.version, "deployed_at": instant(rollout.at).isoformat()}
    return json.dumps(row | {"environment": environment}) + "\n"


def _traces(site, labels, fired):
    own = {name: value for name, value in labels.items() if name != "alertname"}
    episodes = [(firing.start, firing.end if firing.end <= NOW else None) for firing in fired]
    pending = fired[0].start - fired[0].pending
    # A label called `name` or `step` must not be taken for an argument.
    made = alert(labels["alertname"], *episodes, until=NOW, step=site.interval, pending=pending)
    return [series._replace(labels=series.labels | own) for series in made]


def _state_metrics(site):
    cluster = Cluster(_SINCE, NOW, **site.labels)
    for name, address in site.addresses.items():
        down = [site.down[name]] if name in site.down else []
        cluster.node(name, address, down=down, alive=(None, site.removed.get(name)))
    for pod in site.pods:
        namespace, (kind, owner) = pod.workload.namespace, pod.owner
        cluster.pod(namespace, pod.name, pod.node, owner=pod.owner, alive=(pod.born, pod.gone))
        if kind == "ReplicaSet":
            above = {"owner_kind": "Deployment", "owner_name": pod.workload.name, "owner_is_controller": "true"}
            cluster.report("kube_replicaset_owner", (pod.born, None), namespace=namespace, replicaset=owner, **above)
    for (namespace, job), (cronjob, failed) in site.jobs.items():
        above = {"owner_kind": "CronJob", "owner_name": cronjob, "owner_is_controller": "true"}
        cluster.report("kube_job_owner", (failed, failed + 2 * DAY), namespace=namespace, job_name=job, **above)
    return cluster.series()
