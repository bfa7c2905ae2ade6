"""The top and the foot of a handoff: whose it is, what could not be seen, and what was counted."""

from datetime import date, timedelta
from typing import cast

from handoff.document.phrases import Phrases, person, sentence
from handoff.domain.evidence import Gap, Topic
from handoff.domain.findings import Findings
from handoff.domain.handoff import Composition
from handoff.domain.prose import Prose, join, listing, plain, prose
from handoff.domain.shifts import Window
from handoff.domain.text import one_line
from handoff.words.clock import long_date
from handoff.words.english import count, duration

# What is not known without each kind of source.
SUBJECTS: dict[Topic, str] = {
    "history": "alerts that resolved",
    "live": "silences and routing",
    "budgets": "error budgets",
    "deploys": "deploys",
    "incidents": "incidents",
    "rota": "who is on call",
    "runbooks": "runbooks",
    "memory": "open pull requests and comments",
    "context": "what runs where, and the last week",
}
_OPTIONAL = ("rota", "runbooks", "memory", "context")
_MOST_GAPS = 8
# The usual overlap is the lead time, and is not worth a line.
_LONG_LOOK_BACK = timedelta(hours=2)


def is_known(findings: Findings, topic: Topic) -> bool:
    """The topic was read in full, so "none" may be said of it."""
    return any(s.topic == topic for s in findings.sources) and not any(g.topic == topic for g in findings.gaps)


def source_name(gap: Gap) -> str:
    kind = gap.source.replace("github", "GitHub").replace("pagerduty", "PagerDuty").replace("argocd", "Argo CD")
    return " ".join(filter(None, (kind[:1].upper() + kind[1:], person(gap.server))))


def failure(error: str) -> str:
    """A store that answers and is empty is mended in another way than one that is down."""
    return "has no data" if error.startswith("NoData") else "could not be read"


def title(findings: Findings) -> str:
    team, shift = findings.layout.team, findings.window.shift
    owner = f"{team.capitalize()} on-call" if team else "On-call"
    shift_name = "" if shift.name == "shift" else f", {shift.name} shift"
    return f"{owner}, {long_date(date.fromisoformat(shift.id[:10]))}{shift_name}"


def hours(window: Window) -> str:
    """`08:00–20:00 CET`, `20:00–Wed 08:00 CET`."""
    start, end = (instant.astimezone(window.zone) for instant in (window.shift.start, window.shift.end))
    named = date.fromisoformat(window.shift.id[:10])

    def day(other: date, beside: date) -> str:
        words = long_date(other).split()
        return "" if other == beside else " ".join(words[: 1 if abs((other - beside).days) < 4 else 3]) + " "

    first_zone = "" if start.tzname() == end.tzname() else f" {start.tzname()}"
    return f"{day(start.date(), named)}{start:%H:%M}{first_zone}–{day(end.date(), start.date())}{end:%H:%M %Z}"


def people(window: Window) -> str:
    outgoing, incoming = (", ".join(map(person, shift.engineers)) for shift in (window.shift, window.next_shift))
    return f"{outgoing or 'unnamed'} → {incoming or 'unnamed'}" if outgoing or incoming else ""


def currency(say: Phrases) -> Prose:
    """How fresh the facts are, and where the previous handoff is."""
    window, clock = say.window, say.clock
    live = clock.at(window.now) != clock.at(window.as_of) and f"live state at {clock.at(window.now)}"
    previous = say.handoff_link("previous", window.previous.id, window.previous.url) if window.previous else None
    return join(" · ", [f"as of {clock.at(window.as_of)}", live or None, previous])


def gaps(say: Phrases) -> list[Prose]:
    found = sorted(say.findings.gaps, key=lambda gap: gap.partial)
    topics: dict[tuple[str, str, bool], list[str]] = {}
    for gap in found:
        topics.setdefault((source_name(gap), gap.error, gap.partial), []).append(SUBJECTS[gap.topic])
    lines = []
    for (source, error, partial), subjects in topics.items():
        lost = plain(listing([*dict.fromkeys(subjects)]))
        missing = "" if partial else f" {failure(error)}, so this may miss {lost}"
        lines.append(sentence(prose(source, missing, ". " if missing else ": ", one_line(error))))
    if len(lines) > _MOST_GAPS:
        others = listing([*dict.fromkeys(source for source, _, _ in list(topics)[_MOST_GAPS:])])
        lines[_MOST_GAPS:] = [prose(f"{len(lines) - _MOST_GAPS:,} more, in ", others, "; the record lists them.")]
    if span := say.window.uncovered:
        lines.append(prose(f"No handoff covers {say.clock.at(span.start)} to {say.clock.at(span.end)}."))
    return lines


def remarks(say: Phrases) -> list[Prose]:
    window, memory, lines = say.window, say.findings.memory, []
    if window.late:
        lines.append(prose(f"Drafted {duration(window.now - window.shift.end)} late."))
    if window.shift.start - window.since > _LONG_LOOK_BACK:
        lines.append(prose(f"It also covers the time before this shift, from {say.clock.at(window.since)}."))
    lines += [prose(one_line(remark, 300)) for remark in say.findings.remarks[:5]]
    if memory.overdue:
        links = [say.handoff_link(late.shift, late.shift, late.url) for late in memory.overdue]
        lines.append(prose("Still unreviewed: ", listing(links, most=5), "."))
    if accepted := memory.accepted:
        lines.append(prose(f"{person(accepted.by)} accepted the previous handoff at {say.clock.at(accepted.at)}."))
    return lines


def counts(findings: Findings) -> str:
    firing = [alert for alert in findings.alerts if alert.firing]
    held = [(sum(alert.state == state for alert in firing), state) for state in ("silenced", "inhibited", "muted")]
    details = [f"{len(firing):,} firing", *(f"{number:,} of them {state}" for number, state in held if number)]
    parts = [count(len(findings.alerts), "alert") + (f" ({', '.join(details)})" if firing else "")]
    if not findings.alerts and any(gap.topic in ("history", "live") for gap in findings.gaps):
        parts = ["0 alerts seen"]

    asked = {source.topic for source in findings.sources}
    for topic, number, noun, plural in (
        ("live", len(findings.silences), "silence ending", "silences ending"),
        ("deploys", len(findings.deploys), "deploy", "deploys"),
        ("incidents", len(findings.incidents), "incident", "incidents"),
        ("budgets", len(findings.budgets), "SLO", "SLOs"),
    ):
        if number or is_known(findings, cast(Topic, topic)):
            parts.append(count(number, noun, plural))
        elif topic in asked:
            parts.append(f"{plural} unknown")

    # SLOs are read from a Prometheus that is already counted.
    sources = {(source.kind, source.server) for source in findings.sources if source.topic != "budgets"}
    failed = {(gap.source, gap.server) for gap in findings.gaps}
    if not sources & failed:  # but their failure counts, under whatever name that server has
        sources |= {(gap.source, gap.server) for gap in findings.gaps if gap.topic == "budgets"}
    if sources & failed:
        parts.append(f"{len(sources - failed)} of {count(len(sources), 'source')} read in full")
    else:
        parts.append({1: "1 source read", 2: "both sources read"}.get(len(sources), f"all {len(sources)} sources read"))
    return " · ".join(parts) + "."


def colophon(findings: Findings, composition: Composition) -> str:
    if composition.composed_by == "model" and composition.model:
        author = f"✦ marks wording by {composition.model.name}."
    else:
        author = (
            f"Written by rules: {composition.why_rules.rstrip('.')}." if composition.why_rules else "Written by rules."
        )
    asked = {source.topic for source in findings.sources}
    absent = [subject for topic, subject in SUBJECTS.items() if topic not in asked and topic not in _OPTIONAL]
    uncovered = f" Not covered: {', '.join(absent)}." if absent else ""
    return f"{author}{uncovered} Only what is monitored appears here."
