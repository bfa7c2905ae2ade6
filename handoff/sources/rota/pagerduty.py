"""Who is first on call, from PagerDuty's `/oncalls`, in which overrides are already applied. See docs/rota.md."""

from handoff.config.job import Job
from handoff.config.rota import RotaSettings
from handoff.domain.base import Frozen, Instant, Span
from handoff.domain.evidence import Collected
from handoff.domain.message import Message
from handoff.domain.shifts import Window
from handoff.domain.text import one_line
from handoff.sources.incidents.pagerduty import connect, replies
from handoff.sources.incidents.pagerduty.contacts import without_contacts
from handoff.sources.rota.cover import Entry, Wording, cover
from handoff.sources.rota.names import Directory, Naming
from handoff.system.http import Params
from handoff.words import messages

_WORDING = Wording(
    "pagerduty rota", "trouble.pager.unknown_person", "trouble.pager.nobody_at.end", "trouble.pager.nobody_at.start"
)


class _User(replies.Reference):
    email: str | None = None  # only to look the person up


class _OnCall(Frozen):
    user: _User
    escalation_level: int
    start: Instant | None = None  # None: always on call
    end: Instant | None = None


def read(settings: RotaSettings, window: Window, job: Job) -> Collected:
    span = Span(window.shift.began, window.next_shift.end)
    query: Params = {
        "since": span.start.isoformat(),
        "until": span.end.isoformat(),
        "time_zone": "UTC",
        "schedule_ids[]": settings.schedules,
        "escalation_policy_ids[]": settings.escalation_policies,
        "include[]": "users",
    }
    with connect(settings, settings.url) as http:
        found = list(replies.each(http, "/oncalls", _OnCall, query, narrowed_by="schedules or escalation_policies"))
    directory = Directory(job.config)
    entries = [
        Entry(Span(each.start or span.start, each.end or span.end), _naming(each.user, directory))
        for each in found
        if each.escalation_level == 1
    ]
    if not entries:  # as likely a wrong id as an empty rota, so the page does not say that nobody is on call
        raise messages.failure("NoData", Message.of("trouble.pager.no_first_level"))
    return cover(entries, window, _WORDING)


def _naming(user: _User, directory: Directory) -> Naming:
    """Two people can share a name, so the id and the address count first."""
    logins = next(filter(None, (directory.known([key]) for key in (user.id, user.email, user.name) if key)), ())
    is_a_name = user.name and "@" not in user.name and without_contacts(user.name) == user.name
    return Naming(logins, called=one_line(user.name if is_a_name else user.id), is_turn=True)
