"""What is said around a handoff: the pull request's title and body, the commit message, and the comments.

A squash copies the title and the body into a commit message, where a code span protects nothing. So the title and
the commit message hold no outside text at all, and in the body it is defused even as raw text.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from handoff.document import escape
from handoff.document.pull_request.changes import news
from handoff.document.templating import Raw, environment
from handoff.domain.findings import Findings
from handoff.domain.prose import Piece, Prose, code, listing, prose, with_code_spans
from handoff.domain.shifts import Shift
from handoff.domain.text import one_line, visible
from handoff.record import RecordHead
from handoff.system.redact import Redactor
from handoff.words import Clock, english

__all__ = [
    "Links",
    "body",
    "commit_message",
    "defuse",
    "edits_comment",
    "merger",
    "news",
    "news_comment",
    "title",
]

# GitHub takes 65,536 characters, and publishing adds its markers. Counted in bytes, which are never fewer.
LIMIT = 65_536 - 2_000
_MOST_QUESTIONS = 3
_MOST_MENTIONS = 10
_MOST_NEWS = 100
_LONGEST_SENTENCE = 600
_LONGEST_DIFF_LINE = 4_000
# Left for a template's own words, beside its lists.
_FRAME = 6_000

# GitHub's rule, with the underscore of managed users and the dot that Gitea allows.
_LOGIN = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9]|[-_.](?=[A-Za-z0-9])){0,39}")
_ISSUE_PATH = r"(?:issues|pulls?|discussions)"
# Each is replaced by a sign that looks the same to a person and means nothing to a forge.
_LOOKALIKES = [
    (re.compile(r"@"), "＠"),
    (re.compile(r"#(?=[0-9])"), "＃"),
    (re.compile(r"!(?=[0-9])"), "！"),  # Gitea's reference to a pull request
    (re.compile(r"(?i)(?<=GH)-(?=[0-9])"), "\u2011"),
    (re.compile(rf"(?i)/(?={_ISSUE_PATH}/[0-9])"), "\u2215"),
    # "[skip ci]" and its relatives in a commit message switch off the workflows of that push.
    (re.compile(r"(?i)(?<=\[skip) (?=ci|actions)|(?<=\[no) (?=ci)|(?:(?<=\[ci)|(?<=\[actions)) (?=skip)"), "\u00a0"),
]


class Links(NamedTuple):
    """Where to read and edit the file on the web."""

    read: str | None = None
    edit: str | None = None


def title(record: RecordHead) -> str:
    return f"Handoff {_shift_name(record.window.shift.id)}: {record.character}"


def commit_message(record: RecordHead, refreshed: bool) -> str:
    totals, window = record.summary.totals, record.window
    counts = [
        f"{english.count(totals.alerts, 'alert')} ({totals.firing:,} firing)",
        f"{english.count(totals.silences, 'silence')} ending",
        english.count(totals.deploys, "deploy"),
    ]
    lines = [
        f"{'Refresh' if refreshed else 'Draft'} the handoff for {_shift_name(window.shift.id)}",
        "",
        f"{'The facts changed. ' if refreshed else ''}The shift was {_adjective(record)}.",
        f"As of {window.as_of:%Y-%m-%d %H:%M} UTC: {', '.join(counts)}.",
    ]
    if record.summary.gaps:
        lines.append(f"These counts may be short: the draft names {english.count(len(record.summary.gaps), 'gap')}.")
    return "\n".join(lines) + "\n"


def body(record: RecordHead, links: Links, remarks: Sequence[str] = ()) -> str:
    """`remarks` are whole sentences about the delivery, such as who could not be asked for a review."""
    window, clock = record.window, Clock(record.window)
    outgoing = list(dict.fromkeys(window.shift.engineers))
    addressed = [Raw(f"@{name}") if _LOGIN.fullmatch(name) else _in_body(name) for name in outgoing[:_MOST_MENTIONS]]
    warnings = [
        *(with_code_spans(remark) for remark in remarks),
        *(
            prose("Not fully read: " if gap.partial else "Not read: ", gap.where, ", ") + code(one_line(gap.error, 300))
            for gap in record.summary.gaps
        ),
    ]
    shown = _fit(map(_in_body, warnings), (LIMIT - _FRAME) // 2)
    return _render(
        "body",
        addressed=Raw(", ".join(addressed)),
        shift_name="" if window.shift.name == "shift" else _in_body(window.shift.name),
        character=record.character,
        watch=english.count(len(record.titles), "thing") if record.titles else "",
        incoming=_in_body(listing([one_line(name, 60) for name in window.next_shift.engineers], most=5)),
        several=len(window.next_shift.engineers) > 1,
        started=window.next_shift.start <= window.now,
        takeover=f"{clock.at(window.next_shift.start)} {window.next_shift.start.astimezone(window.zone):%Z}",
        read=_target(links.read),
        edit=_target(links.edit),
        late=english.duration(window.now - window.shift.end) if window.late else "",
        uncovered=clock.span(*window.uncovered) if window.uncovered else "",
        model_failed=record.model_failed,
        warnings=shown,
        warnings_left_out=len(warnings) - len(shown),
        questions=[_in_body(question) for question in record.questions[:_MOST_QUESTIONS]],
    )


def news_comment(news: Sequence[Prose], findings: Findings) -> str:
    """What changed after the files could no longer be refreshed."""
    window = findings.window
    shown = _fit(map(_in_comment, news[:_MOST_NEWS]), LIMIT - _FRAME)
    return _render(
        "news",
        as_of=f"{Clock(window).at(window.now)} {window.now.astimezone(window.zone):%Z}",
        news=shown,
        left_out=f"{len(news) - len(shown):,}" if len(shown) < len(news) else "",
        shift_id=Raw(window.shift.id),
    )


def edits_comment(
    shift: Shift, added: Sequence[str], removed: Sequence[str], merged_by: str | None, has_baseline: bool = True
) -> str:
    """The human edit record: the diff from the draft to the merged text."""
    redact = Redactor().text

    def diff(sign: str, lines: Iterable[str]) -> list[str]:
        return [f"{sign} {_diff_line(redact(line))}".rstrip() for line in lines]

    plus, minus = diff("+", added), diff("-", removed)
    # What people wrote comes first when room is short, but never takes all of it. A fence can be as long as a line.
    room = LIMIT - _FRAME - 2 * _LONGEST_DIFF_LINE
    kept_plus = _fit(plus, room - min(_size(minus), room // 4))
    shown = [*_fit(minus, room - _size(kept_plus)), *kept_plus]
    fence = "`" * max([3, *(len(run) + 1 for line in shown for run in re.findall("`+", line))])
    left_out = len(plus) + len(minus) - len(shown)
    return _render(
        "edits",
        shift_id=Raw(shift.id),
        merger=_in_comment(merger(shift, merged_by)),
        has_baseline=has_baseline,
        added=english.count(len(added), "line"),
        removed=f"{len(removed):,}",
        diff=Raw("\n".join([f"{fence}diff", *shown, fence]) if plus or minus else ""),
        left_out=english.count(left_out, "more line") if left_out else "",
    )


def merger(shift: Shift, merged_by: str | None) -> Prose:
    """Who merged, and whether that was the outgoing engineer: one sentence."""
    if not merged_by:
        return prose("Merged; the forge does not say by whom.")
    opening = prose("Merged by ", one_line(merged_by, 60))
    if not shift.engineers:
        return prose(opening, ".")
    if merged_by.casefold() in map(str.casefold, shift.engineers):
        return prose(opening, f", {'an' if len(shift.engineers) > 1 else 'the'} outgoing engineer.")
    names = listing([one_line(name, 60) for name in shift.engineers], most=5)
    return prose(opening, ", who was not the outgoing engineer (", names, ").")


def defuse(text: str) -> str:
    """Raw text in which no forge finds a mention or a reference, and so no closing keyword has an object."""
    for pattern, lookalike in _LOOKALIKES:
        text = pattern.sub(lookalike, text)
    return text


def _shift_name(shift_id: str) -> str:
    # A shift may be named "gh-1".
    return defuse(shift_id)


def _adjective(record: RecordHead) -> str:
    return {"incident": "an incident", "unknown": "not fully seen"}.get(record.character, record.character)


def _in_body(text: str | Prose) -> Raw:
    return Raw(defuse(_markdown(text, keep_link=lambda url: defuse(url) == url)))


def _in_comment(text: Prose) -> Raw:
    """Code spans are enough here, so a command copies exactly. A link to an issue would leave a trace there."""
    return Raw(_markdown(text, keep_link=lambda url: not re.search(rf"(?i)/{_ISSUE_PATH}/[0-9]", url)))


def _markdown(text: str | Prose, keep_link: Callable[[str], bool]) -> str:
    pieces: list[Piece] = []
    room = _LONGEST_SENTENCE
    for piece in prose(text):
        # A relative link leads nowhere from a pull request.
        url = escape.safe_url(piece.url) or ""
        if piece.kind == "link" and not (re.match(r"(?i)https?:", url) and keep_link(url)):
            piece = Piece("words", piece.text)
        if len(piece.text) > room:
            pieces += [piece._replace(text=piece.text[:room]), Piece("words", "…")]
            break
        pieces.append(piece)
        room = max(0, room - len(piece.text) - len(piece.url))
    return _without_markers(escape.markdown(tuple(pieces)))


def _diff_line(line: str) -> str:
    line = visible(line).replace("\n", " ")
    if len(line.encode()) > _LONGEST_DIFF_LINE:
        line = line.encode()[: _LONGEST_DIFF_LINE - 20].decode(errors="ignore") + "… (cut)"
    return _without_markers(line)


def _without_markers(text: str) -> str:
    """Publishing finds its own HTML comments in the raw text, where a code span hides nothing."""
    return text.replace("<!--", "<!\u2011-")


def _target(url: str | None) -> Raw:
    return Raw(escape.safe_url(url or "") or "")


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + len("- \n") for line in lines)


def _fit(lines: Iterable[str], room: int) -> list[str]:
    """The first lines, as many as fit."""
    kept = []
    for line in lines:
        room -= _size([line])
        if room < 0:
            break
        kept.append(line)
    return kept


def _render(name: str, **values: object) -> str:
    return environment().get_template(f"pull_request/{name}.md.j2").render(values).strip() + "\n"
