"""Finds lines in past handoffs."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import islice

from handoff.config import Config
from handoff.domain.base import Frozen
from handoff.domain.errors import UsageError
from handoff.domain.handoff import Origin
from handoff.domain.shift_id import ShiftId
from handoff.memory import markup
from handoff.memory.archive import Archive
from handoff.memory.authors import Authors
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.writing import read_writing
from handoff.record import draft_without_people

DEFAULT_LIMIT = 200
# Without --author, git is asked only about recent commits: the records know the authors of older lines.
_RECENT_COMMITS = 10
_TERM = re.compile(r'["“„]([^"“”]+)["”“]|(\S+)')
_ASCII = bytes(range(128))
_INLINE_MARKUP = re.compile(r"[`*\\]")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Hit(Frozen):
    shift: str
    path: str  # from the repository's root
    line: int
    text: str
    origin: Origin
    author: str | None = None


class Results(Frozen):
    hits: tuple[Hit, ...]  # newest shift first
    more: bool = False  # the limit cut the list short


@dataclass(frozen=True)
class _Query:
    may_match: Callable[[str], bool]  # takes a whole file, and is quick
    matches: Callable[[str], bool]  # takes a line


def search(
    config: Config,
    query: str | None = None,
    *,
    regex: bool = False,
    phrase: bool = False,
    alert: str | None = None,
    human: bool = False,
    author: str | None = None,
    since: date | None = None,
    until: date | None = None,
    limit: int | None = DEFAULT_LIMIT,
) -> Results:
    """Lines that hold every word of `query`, in any case; words in double quotes must stand together.

    `alert` keeps the lines that name it and those that people wrote under it. A limit of None or 0 is no limit.
    """
    query = query if query and query.strip() else None
    if not (query or alert or human or author):
        raise UsageError("Nothing was searched for", remedy="Give some words, or --alert, --human or --author.")
    if since and until and since > until:
        raise UsageError(f"Nothing was searched: --since {since} is after --until {until}")
    wanted = _pattern(query) if query and regex else _words(query or "", phrase=phrase)
    searcher = _Searcher(Archive(config), wanted, alert, human or bool(author), author)
    hits = tuple(islice(searcher.hits(since, until), limit + 1 if limit else None))
    return Results(hits=hits[: limit or None], more=bool(limit and len(hits) > limit))


class _Searcher:
    def __init__(self, archive: Archive, query: _Query, alert: str | None, human: bool, author: str | None) -> None:
        self._archive, self._query, self._alert, self._human = archive, query, alert, human
        self._name = markup.whole_name(alert) if alert else None
        self._authors = Authors(archive, commits=None if author else _RECENT_COMMITS, ask_later_drafts=True)
        self._author = fold(self._authors.canonical(author)) if author else None

    def hits(self, since: date | None, until: date | None) -> Iterator[Hit]:
        for shift_id in reversed(self._archive.dated(since, until)):
            if self._may_hold(shift_id):
                yield from self._hits_in(self._archive.read(shift_id))

    def _may_hold(self, shift_id: ShiftId) -> bool:
        """Rules out nearly every handoff without parsing its record."""
        text = self._archive.text(shift_id)
        if self._name and not self._names_alert(text):
            return False
        if not self._query.may_match(text):
            return False
        if not self._human:
            return any(map(self._query.matches, text.split("\n")))
        record = self._archive.record(shift_id)
        draft = draft_without_people(record)
        if not record or draft == text:
            return False
        added = set(text.split("\n")).difference(draft.split("\n"), [""])
        # The section Notes is about no alert, so a line there has to name one, or follow a line that does.
        notes = text.partition("\n## Notes\n")[2].partition("\n## ")[0]
        if self._name and added.issubset(notes.split("\n")) and not self._names_alert(notes):
            return False
        return any(map(self._query.matches, added))

    def _names_alert(self, text: str) -> bool:
        text = text.replace("\\", "") if "\\" not in (self._alert or "") else text
        place = text.find(self._alert or "")
        return place >= 0 and bool(self._name and self._name.search(text, place))

    def _hits_in(self, page: HandoffFile) -> Iterator[Hit]:
        for position in self._positions(page):
            origin = page.origin(position)
            if self._human and page.only_ticked(position):
                continue
            author = None
            if origin == "human":
                author = self._authors.of(page, position)
            if self._author is None or (author and self._author in (fold(author), *fold(author).split())):
                text = page.lines[position]
                yield Hit(shift=page.id, path=page.path, line=position + 1, text=text, origin=origin, author=author)

    def _positions(self, page: HandoffFile) -> Iterator[int]:
        remarks = read_writing(page).remarks if self._alert else ()
        under = {remark.position for remark in remarks if remark.names(self._alert or "")}
        for position, line in enumerate(page.lines):
            if self._human and page.origin(position) != "human":
                continue
            named = not self._name or position in under or self._name.search(markup.unescape(line))
            if line and named and self._query.matches(line) and page.kinds[position] != "diagram":
                yield position


def fold(text: str) -> str:
    """Makes case, accents and full-width forms equal: ß and SS, É and e, Ａ and a."""
    # Most of a handoff is ASCII, and as bytes that is lowered many times faster.
    data = text.encode(errors="replace").lower()
    for character in set(data.translate(None, _ASCII).decode()):
        if change := _folding(character):
            data = data.replace(*change)
    return data.decode()


@cache
def _folding(character: str) -> tuple[bytes, bytes] | None:
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    folded = _ACCENTS.sub("", folded).replace("ı", "i")
    return (character.encode(), folded.encode()) if folded != character else None


def _reading(text: str) -> str:
    """A line as it reads: without escapes, code marks and stars, and with single spaces."""
    return " ".join(fold(_INLINE_MARKUP.sub("", markup.unescape(text))).split())


def _words(query: str, *, phrase: bool) -> _Query:
    parts = [query] if phrase else [quoted or word for quoted, word in _TERM.findall(query)]
    terms = [_reading(part) for part in parts]
    signs = [part for part, term in zip(parts, terms, strict=True) if not term]  # only markup, such as "**"
    # Escapes go between signs and never inside a run of letters, so the runs can be sought in the raw file.
    runs = [run for term in terms for run in re.findall(r"[^\W_]+", term)]

    def may_match(text: str) -> bool:
        folded = fold(text) if runs else ""
        return all(run in folded for run in runs)

    def matches(line: str) -> bool:
        if not may_match(line):
            return False
        reading = _reading(line) if terms else ""
        return all(term in reading for term in terms) and all(sign in line for sign in signs)

    return _Query(may_match, matches)


def _pattern(query: str) -> _Query:
    # RE2 takes linear time whatever the pattern, and the query may come from a model through MCP.
    import re2

    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_nl = False, False, True
    try:
        pattern = re2.compile(f"(?m){query}".encode(errors="replace"), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise UsageError(
            f"Nothing was searched: the regex is not valid ({reason})", remedy="Use RE2 syntax, or leave out --regex."
        ) from None

    def matches(text: str) -> bool:
        if pattern.search(text.encode()):
            return True
        unescaped = markup.unescape(text)
        return unescaped != text and bool(pattern.search(unescaped.encode()))

    return _Query(matches, matches)
