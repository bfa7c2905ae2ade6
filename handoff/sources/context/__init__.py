"""The second read: asks the stores about the alerts that the first found. See docs/prometheus.md."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import timedelta
from functools import partial

from handoff.analysis.inquiry import Inquiry
from handoff.config.job import Job
from handoff.config.prometheus import PrometheusSettings
from handoff.domain.context import Context
from handoff.domain.errors import SourceError
from handoff.domain.evidence import Evidence, Gap
from handoff.sources import explain, plan, reported
from handoff.sources.context import outlook, topology, week
from handoff.sources.context.unfinished import Unfinished
from handoff.sources.prometheus.promql import RAW_RESOLUTION, Store
from handoff.system.deadline import Deadline, in_background
from handoff.system.http import Http

log = logging.getLogger(__name__)

TIME_LIMIT = timedelta(seconds=8)
_GRACE_SECONDS = 1

Question = Callable[[Store, Inquiry], Context]

# Each fills its own part of `Context`, beside the others. One that fails costs nothing of theirs.
QUESTIONS: dict[str, Question] = {
    "what runs where": topology.read,
    "the last week": week.read,
    "the outlook": outlook.read,
}
_WITHOUT_ALERTS = ("the outlook",)


def add_context(job: Job, evidence: Evidence, inquiries: Sequence[Inquiry]) -> Evidence:
    """The evidence with what the stores answered, and a partial gap for each store that did not."""
    stores = {entry.source.server: entry.settings for entry in plan(job.config) if entry.source.topic == "history"}
    deadline = Deadline(TIME_LIMIT.total_seconds() + _GRACE_SECONDS)
    started = [
        {
            name: in_background(partial(_ask, ask, stores[inquiry.server], inquiry))
            for name, ask in QUESTIONS.items()
            if inquiry.alerts or name in _WITHOUT_ALERTS
        }
        for inquiry in inquiries
    ]
    answers, gaps = [], list(evidence.gaps)
    for inquiry, futures in zip(inquiries, started, strict=True):
        log.info("Asking prometheus %s about this shift's alerts", inquiry.server)
        found, errors = _finish(futures, deadline)
        answers += found
        # A store that warns of every reply has said so in the first read.
        told = {gap.error for gap in evidence.gaps if gap.server == inquiry.server}
        failures = (Gap(source="prometheus", topic="context", error=error, partial=True) for error in errors)
        gaps += [gap for gap in reported(failures, inquiry.server, job) if gap.error not in told][:1]
    return evidence.model_copy(update={"context": job.redactor.facts(_together(answers)), "gaps": tuple(gaps)})


def _ask(question: Question, settings: PrometheusSettings, inquiry: Inquiry) -> tuple[Context, tuple[Gap, ...]]:
    limit = min(settings.timeout, TIME_LIMIT)
    # With `timeout`, the store too gives up on a query that nobody waits for.
    params = {**RAW_RESOLUTION, "timeout": f"{limit.total_seconds():g}"}
    with Http(settings.model_copy(update={"timeout": limit})) as http:
        store = Store(http, params)
        return question(store, inquiry), store.partial_gaps("context")


def _finish(
    futures: dict[str, Future[tuple[Context, tuple[Gap, ...]]]], deadline: Deadline
) -> tuple[list[Context], list[str]]:
    answers, warnings, failures = [], [], {}
    for name, future in futures.items():
        try:
            answer, gaps = future.result(deadline.remaining)
        except Unfinished as half:
            answers.append(half.found)
            failures[f"part of {name}"] = explain(half.cause, deadline)
        except Exception as error:  # whatever a store sends, the handoff is written
            # The usual advice, a longer timeout, would not help here.
            is_late = isinstance(error, SourceError) and error.kind == "Timeout"
            failures[name] = "Timeout: the store did not answer in time" if is_late else explain(error, deadline)
        else:
            answers.append(answer)
            warnings += [gap.error for gap in gaps]
    lost = f": {' and '.join(failures)} could not be read: "
    return answers, [*(error.replace(": ", lost, 1) for error in failures.values()), *warnings]


def _together(answers: Sequence[Context]) -> Context:
    lists = [name for name in Context.model_fields if name != "topology"]
    return Context(topology=topology.merged([answer.topology for answer in answers])).model_copy(
        update={name: tuple(fact for answer in answers for fact in getattr(answer, name)) for name in lists}
    )
