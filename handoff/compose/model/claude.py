"""The Claude composer: ask, check, ask once more, and else hand over to the rules."""

import logging
import re
from contextlib import closing
from typing import Any

from handoff.compose.model import prompt
from handoff.compose.model.briefing import Briefing
from handoff.compose.model.call import Answer, ModelClient, NoAnswer
from handoff.compose.model.checks import review
from handoff.compose.model.credentials import Access, find_access
from handoff.compose.model.reply import Objection
from handoff.config.job import Job
from handoff.domain.findings import Findings
from handoff.domain.handoff import Composition
from handoff.domain.plan import ModelUse

log = logging.getLogger(__name__)

REPLIES = 2  # the first, and one repair
_MOST_TOKENS = 64_000
_REPAIRABLE = {
    "max_tokens": Objection("cut off at the token limit", "think less and write less"),
    "schema_enforcement_failed": Objection("not the JSON that was asked for"),
}
_UNEXPECTED = ("tool_use", "pause_turn", "stop_sequence", "model_context_window_exceeded")


def compose(findings: Findings, job: Job, access: Access, by_rules: Composition) -> Composition:
    """Never raises for anything that the model or its API does: the result is then `by_rules`, with the reason."""
    settings = job.config.model
    briefing = Briefing(findings, job)
    request = prompt.request(briefing, settings)
    answers: list[Answer] = []
    rejected: list[str] = []

    def use() -> ModelUse:
        return ModelUse(
            name=settings.name,
            calls=line.requests,
            input_tokens=sum(answer.input_tokens for answer in answers),
            output_tokens=sum(answer.output_tokens for answer in answers),
            rejected=tuple(rejected),
        )

    with closing(ModelClient(access, job)) as line:
        try:
            for _ in range(REPLIES):
                log.info("Asking %s", settings.name)
                answers.append(answer := line.ask(request))
                outcome = _judge(answer, briefing, by_rules)
                if isinstance(outcome, Composition):
                    return outcome.model_copy(update={"model": use()})
                rejected.append("; ".join(dict.fromkeys(problem.kind for problem in outcome)))
                request = prompt.request(briefing, settings, prompt.repair_note(answer.text, outcome))
                if answer.stop_reason == "max_tokens":
                    request["max_tokens"] = min(2 * settings.max_tokens, _MOST_TOKENS)
            reason = f"the model's reply was rejected twice ({rejected[-1].partition('; ')[0]})"
        except NoAnswer as failure:
            log.warning("The rules wrote this handoff, because %s", failure)
            reason = failure.reason
    return by_rules.model_copy(update={"why_rules": reason, "model_failed": True, "model": use()})


def _judge(answer: Answer, briefing: Briefing, by_rules: Composition) -> Composition | list[Objection]:
    if answer.stop_reason == "end_turn":
        try:
            return review(answer.text, briefing, by_rules)
        except Exception as error:  # a reply can be any text, and a fault in the checks must not cost the handoff
            reason = f"the model's reply could not be checked ({type(error).__name__})"
            raise NoAnswer(reason, remedy="This is a bug in handoff: please report it.") from error
    if answer.stop_reason in _REPAIRABLE:
        return [_REPAIRABLE[answer.stop_reason]]
    raise _stopped(answer)


def _stopped(answer: Answer) -> NoAnswer:
    if answer.stop_reason == "refusal":
        category = f" ({answer.refusal})" if re.fullmatch(r"[a-z_]{1,30}", answer.refusal) else ""
        return NoAnswer(f"the model declined to answer{category}")
    how = answer.stop_reason if answer.stop_reason in _UNEXPECTED else "for an unknown reason"
    return NoAnswer(f"the model stopped early ({how})")


def probe(job: Job) -> str | None:
    """Says what answered a tiny request that holds no facts; None without credentials. Raises HandoffError."""
    if (access := find_access(job)) is None:
        return None
    settings = job.config.model
    # With a schema and the effort, since an account or a model can refuse just those.
    shape = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    output: dict[str, Any] = {"format": {"type": "json_schema", "schema": {**shape, "additionalProperties": False}}}
    request = {
        "model": settings.id,
        "max_tokens": min(1024, settings.max_tokens),
        "messages": [{"role": "user", "content": "This is a connection test. Set ok to true."}],
        "output_config": {**output, "effort": settings.effort} if settings.effort else output,
    }
    with closing(ModelClient(access, job)) as line:
        answer = line.ask(request)
    if answer.stop_reason not in ("end_turn", "max_tokens"):
        raise _stopped(answer)
    return f"{answer.model or settings.name} answered, through {access.way}"
