"""What only the outgoing engineer can answer."""

from handoff.document.phrases import Phrases, value
from handoff.document.sections import judgement
from handoff.document.sections.coming_up import page_time
from handoff.domain.plan import Plan
from handoff.domain.prose import Prose


def questions(say: Phrases, plan: Plan) -> tuple[Prose, ...]:
    problems = {problem.id: problem for problem in (*plan.pieces, *plan.problems)}
    incoming = say.listing([value(login) for login in say.window.next_shift.engineers]) or say("ask.next_engineer")
    asked = []
    for ask in plan.asks:
        if ask.fact:
            asked.append(judgement.enquiry(say, problems[ask.problem], ask))
            continue
        problem = problems[ask.problem].pieces[0]
        entry = f"ask.{ask.question}"
        if ask.question == "no_runbook" and not problem.open:
            entry = "ask.no_runbook_over"
        time = say.at(page_time(problem.will_page)) if problem.will_page else None
        asked.append(
            say(
                entry,
                problem=say.problem_in_cluster(problem),
                alerts=say.alerts_on(problem),
                incoming=incoming,
                time=time,
            )
        )
    return tuple(asked)
