"""After a merge: the edit record goes on the pull request, and the approved text to the incoming engineer."""

from dataclasses import dataclass

from handoff.config.job import Job
from handoff.document import pull_request
from handoff.domain.errors import HandoffError, describe
from handoff.domain.shifts import Shift
from handoff.memory.edits import diff
from handoff.publish.chat.slack import open_slack
from handoff.publish.forges.base import Forge, Pull
from handoff.publish.rerun import parse_record
from handoff.publish.retry import Retry
from handoff.publish.thread import Thread, digest
from handoff.system.textfile import decode
from handoff.words import Words


@dataclass(frozen=True)
class Approval:
    shift: Shift
    url: str | None
    merged_by: str | None
    added: tuple[str, ...]
    removed: tuple[str, ...]
    edited: bool | None  # None: there is no record to compare with
    character: str | None
    comment: str
    faults: tuple[str, ...] = ()

    @property
    def by_outgoing_engineer(self) -> bool | None:
        if not (self.merged_by and self.shift.engineers):
            return None
        return self.merged_by.casefold() in map(str.casefold, self.shift.engineers)


def announce_merge(job: Job, forge: Forge, shift: Shift, retry: Retry | None = None) -> Approval:
    """Safe to repeat. Raises HandoffError unless the handoff is merged and its edit record is posted."""
    retry, layout, slack = retry or Retry(), job.config.layout, open_slack(job)
    pull = _merged_pull(forge, layout.branch(shift.id), shift.id, retry)
    # As it was merged: the file on the base branch may have been changed since.
    for ref in (pull.head, forge.base):
        if (data := forge.read(ref, layout.markdown(shift.id))) is not None:
            break
    else:
        raise HandoffError(
            f"No edit record was posted: the pull request was merged without {layout.markdown(shift.id)}"
        )
    markdown, record = decode(data), parse_record(forge.read(ref, layout.record(shift.id)))
    edits = diff(record.draft, markdown) if record else None
    added, removed = (
        tuple(map(job.redactor.text, side)) for side in ((edits.added, edits.removed) if edits else ((), ()))
    )
    edited = bool(added or removed) if record else None
    next_shift = job.config.schedule.after(shift)
    if record:  # it knows who was on call, even where that came from a calendar
        shift, next_shift = record.window.shift, record.window.next_shift
    merged_by = _login(job, pull.merged_by)

    thread, faults = Thread(forge, pull, retry), []
    if slack and "approved" not in thread.marks:
        try:
            text, receipt = job.redactor.text(markdown), thread.marks.get("receipt")
            receipt = slack.approved(shift, next_shift, text, merged_by, pull.url, edited, receipt, record=record)
            thread.update({"approved": "sent", "receipt": receipt})
        except HandoffError as error:
            faults.append(f"slack: {describe(error)}")
    say = Words(record.language if record else job.config.language)
    comment = pull_request.edits_comment(shift, added, removed, merged_by, record is not None, say)
    try:
        thread.say("edits", comment, digest(comment))
    except HandoffError as error:
        raise HandoffError(f"The edit record for {shift.id} was not posted: {error}") from error
    character = record.character if record else None
    return Approval(shift, pull.url, merged_by, added, removed, edited, character, comment, tuple(faults))


def _merged_pull(forge: Forge, branch: str, shift_id: str, retry: Retry) -> Pull:
    pull = retry.until(lambda: forge.find(branch), lambda found: found and found.state != "open")
    if pull is None or pull.state != "merged":
        state = f"its pull request is {pull.state}" if pull else f"there is no pull request from {branch}"
        raise HandoffError(f"{shift_id} has no edit record yet: {state}", remedy="Run this after the merge.")
    return forge.pull(pull.id) or pull


def _login(job: Job, name: str | None) -> str | None:
    """Plain git knows a person by name, and the rota by login."""
    logins = (login for login, person in job.config.people.items() if name in person.names)
    return next(logins, name) if job.config.publish.forge == "local" else name
