"""The way of one handoff: sources → analysis → compose → document → record → publish → verify."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from handoff import analysis, compose, document, sources
from handoff.config.job import Job
from handoff.document.record import build_record
from handoff.domain.errors import HandoffError, UsageError, describe
from handoff.domain.evidence import Evidence, Gap
from handoff.domain.findings import Findings
from handoff.domain.handoff import Handoff
from handoff.domain.memory import Carried, Review
from handoff.domain.shifts import Shift
from handoff.memory import losses
from handoff.memory.past import Past
from handoff.publish import heartbeat
from handoff.publish.delivery import Delivery, F, Publication, Withheld
from handoff.publish.forges.base import Forge
from handoff.publish.retry import Retry
from handoff.record import Record
from handoff.sources.context import add_context
from handoff.words import Words

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gathered:
    """The facts of a shift, before anything is written about them."""

    evidence: Evidence
    findings: Findings
    carried: Carried


def gather(job: Job, shift: Shift, reviews: Sequence[Review] = (), gaps: Sequence[Gap] = ()) -> Gathered:
    """`reviews` are earlier pull requests, and `gaps` say what of them could not be read."""
    if not (job.config.prometheus or job.config.alertmanager):
        raise UsageError(
            "Nothing was drafted: no Prometheus or Alertmanager is configured",
            remedy="Run `handoff init`, or set PROMETHEUS_URL and ALERTMANAGER_URL.",
        )
    past = Past(job.config, shift, job.now, reviews)
    window = job.config.schedule.window(shift, job.now, past.previous)
    evidence = sources.collect(job, window, meanwhile=partial(document.prepare, Words(job.config.language)))
    survey = analysis.Survey(evidence)
    inquiries = analysis.inquiries(survey, trends=job.config.outlook.trends, foreseen=past.foreseen)
    evidence = add_context(job, evidence, inquiries)
    return remember(job, evidence.model_copy(update={"gaps": (*evidence.gaps, *gaps)}), past, survey)


def remember(job: Job, evidence: Evidence, past: Past, survey: analysis.Survey | None = None) -> Gathered:
    """Analyses the evidence, with what earlier handoffs hold for its alerts."""
    findings = analysis.analyse(evidence, survey)
    try:
        memory, carried = past.recall(findings)
        gaps = job.redactor.facts(past.gaps())
    except Exception as error:  # no old file may cost tonight's handoff; the next draft goes on from an earlier record
        gap = losses.gap(job.redactor.text(describe(error)), partial=False)
        return replay(evidence.model_copy(update={"gaps": (*evidence.gaps, gap)}))
    evidence = evidence.model_copy(update={"memory": job.redactor.facts(memory), "gaps": (*evidence.gaps, *gaps)})
    findings = analysis.analyse(evidence) if gaps else analysis.with_memory(findings, evidence)
    return Gathered(evidence, findings, job.redactor.facts(carried))


def replay(evidence: Evidence) -> Gathered:
    return Gathered(evidence, analysis.analyse(evidence), Carried())


def write(job: Job, gathered: Gathered, *, use_model: bool) -> Handoff:
    plan = compose.compose(gathered.findings, gathered.evidence, job, use_model=use_model)
    return document.render(gathered.findings, plan, job.config.template, Words(job.config.language))


def write_record(job: Job, gathered: Gathered, *, use_model: bool) -> Record:
    """The draft, and all else that is committed with it."""
    handoff = write(job, gathered, use_model=use_model)
    return build_record(handoff, analysis.relevant(gathered.evidence, gathered.findings), gathered.carried)


def run(job: Job, forge: Forge, shift: Shift, *, use_model: bool, strict: bool) -> Delivery:
    write = partial(write_record, job, use_model=use_model)
    return deliver(job, forge, shift, partial(gather, job, shift), write, strict=strict)


def deliver(
    job: Job,
    forge: Forge,
    shift: Shift,
    gather: Callable[[Sequence[Review], Sequence[Gap]], F],
    write: Callable[[F], Record],
    *,
    strict: bool = False,
    retry: Retry | None = None,
) -> Delivery:
    """Raises only UsageError: any other failure is a Delivery with the status "failed"."""
    publication = Publication(job, forge, shift, gather, write, strict, retry or Retry())
    try:
        status = publication.settle()  # gathers, writes, commits and opens, as far as an earlier run has not
        if status == "closed":
            log.warning("The pull request for %s was closed without a merge, and is left so.", shift.id)
            return replace(publication.outcome(status), faults=tuple(publication.follow_up()))
        publication.read_back()
        faults = (*publication.announce(status), *publication.follow_up(), *heartbeat.ping(job))
        return replace(publication.outcome(status), verified=True, faults=faults)
    except UsageError:
        raise
    except Withheld as error:
        return publication.outcome("withheld", error=str(error))
    except HandoffError as error:
        return publication.outcome("failed", error=f"The handoff for {shift.id} was not delivered: {error}")
