from datetime import timedelta

from handoff.domain.context import Context, CronRun, Node, Pod, Topology, Week
from handoff.domain.prometheus import Episode
from handoff.record import dump_record, read_evidence
from handoff.record.size import MAX_BYTES
from tests.support import facts
from tests.support.facts import at

SPAN = (at("09:00"), at("10:00"))
NODE = Node(cluster="eu", name="node-1", address="10.0.0.1", down=[SPAN], pods_known=True)


def pod(name):
    owner = {"workload": "postgres", "workload_kind": "StatefulSet"}
    return Pod(cluster="eu", namespace="db", name=name, node="node-1", seen=SPAN, **owner)


def stored(context):
    text = dump_record(facts.record_of(facts.evidence(facts.series("Down", "19:00-"), context=context)))
    assert len(text.encode()) <= MAX_BYTES
    return read_evidence(text).context


def test_the_context_is_stored_whole():
    run = CronRun(cluster="eu", namespace="db", name="dump-29540700", cronjob="dump")
    week = Week(cluster="eu", since=at("08:00", -7), names=["Down"], series=[facts.series("Down", "03:00-03:05")])
    context = Context(topology=Topology(pods=[pod("postgres-0")], cron_runs=[run], nodes=[NODE]), weeks=[week])
    assert stored(context) == context


def test_a_context_that_is_cut_to_size_claims_only_what_it_still_holds():
    starts = [at("08:00", -7) + timedelta(minutes=10 * n) for n in range(1000)]
    flaps = [Episode(start, start + timedelta(minutes=5)) for start in starts]
    rare = facts.series("Down", "03:00-03:05")
    flapping = [facts.series("Flaps", *flaps, instance=str(n)) for n in range(20)]
    week = Week(since=at("08:00", -7), names=["Down", "Flaps"], series=[rare, *flapping])
    topology = Topology(pods=[pod(f"postgres-{n}") for n in range(5000)], nodes=[NODE])
    cut = stored(Context(topology=topology, weeks=[week]))
    assert (cut.weeks[0].names, cut.weeks[0].series) == (("Down",), (rare,))
    assert [(node.down, node.pods_known) for node in cut.topology.nodes] == [((SPAN,), False)]
