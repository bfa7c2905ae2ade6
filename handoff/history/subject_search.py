"""Finds subjects in past handoffs. The record knows them all, while the page may fold one away or cut it."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from handoff.domain.shift_id import ShiftId
from handoff.domain.subjects import Subject
from handoff.history.query import Query, fold, words
from handoff.history.summaries import may_have, summary_of
from handoff.memory import markup
from handoff.memory.archive import Archive
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.names import Vocabulary
from handoff.memory.topics import Reader, Scene
from handoff.memory.writing import read_writing
from handoff.record import SubjectSummary


class SubjectsByWord:
    """The subjects whose name or namespace holds a word of the query. Their cluster and alerts may hold the others."""

    def __init__(self, archive: Archive, query: Query) -> None:
        self._archive, self._query = archive, query

    def may_be_in(self, shift_id: ShiftId) -> bool:
        may_hold = bool if self._query.is_anchored else self._query.may_match
        return may_have(self._archive.record(shift_id), may_hold, self._is_touched)

    def found_in(self, page: HandoffFile) -> list[SubjectSummary]:
        touched = (about for about in _subjects_of(self._archive, page) if self._is_touched(about.subject))
        return [
            about
            for about in touched
            if self._query.is_anchored or self._query.matches(" ".join((*about.subject.spellings, *about.names)))
        ]

    def _is_touched(self, subject: Subject) -> bool:
        return bool(subject.name) and (self._query.touches(subject.qualified) or self._query.touches(subject.name))


class OneSubject:
    """What `--subject` names: one subject, or those of one name in several namespaces and clusters."""

    def __init__(self, archive: Archive, wanted: str) -> None:
        self._archive, self._wanted = archive, fold(wanted)
        self._last_part = words(wanted.rstrip("/").rpartition("/")[2], phrase=True)
        self._as_typed = markup.whole_name(self._wanted)
        self._ends_alike = cache(lambda name: bool(name) and self._wanted.endswith(fold(name)))
        self._skimmed = lru_cache(maxsize=1)(self._skim)  # one handoff is asked about several times in a row

    def may_be_in(self, shift_id: ShiftId) -> bool:
        return self._skimmed(shift_id)

    def _skim(self, shift_id: ShiftId) -> bool:
        record = self._archive.record(shift_id)
        return may_have(record, self._last_part.may_match, lambda subject: self._ends_alike(subject.name))

    def may_be_on(self, shift_id: ShiftId, text: bytes) -> bool:
        is_typed = self._last_part.may_match(text) and self._is_typed(text.decode())
        return is_typed or self.may_be_in(shift_id)

    def found_in(self, page: HandoffFile) -> list[SubjectSummary]:
        return [about for about in _subjects_of(self._archive, page) if self._is_wanted(about.subject)]

    def positions(self, page: HandoffFile) -> list[int]:
        """The draft's lines about it, the remarks that would come back with it, and people's lines that name it."""
        everything = _subjects_of(self._archive, page) if self.may_be_in(page.id) else ()
        typed = (position for position, line in enumerate(page.lines) if self._is_typed(line))
        found = {position for position in typed if page.origin(position) in ("human", "unknown")}
        if any(self._is_wanted(about.subject) for about in everything):
            found.update(self._about_it(page, everything))
        return sorted(found)

    def _about_it(self, page: HandoffFile, everything: Sequence[SubjectSummary]) -> Iterator[int]:
        had: dict[str, list[Subject]] = {}
        for about in everything:
            for name in about.names:
                had.setdefault(name, []).extend([about.subject] if about.subject.name else [])
        scene = Scene(had)
        reader = Reader(scene, lambda _: (), Scene({}), Vocabulary(()))
        remarks = {n: remark for remark in read_writing(page).remarks for n in remark.lines}
        for position in range(len(page.lines)):
            remark = remarks.get(position)
            subjects = reader.read(remark).subjects if remark else self._of_line(page, position, scene)
            if any(map(self._is_wanted, subjects)):
                yield position

    def _of_line(self, page: HandoffFile, position: int, scene: Scene) -> Sequence[Subject]:
        line, text = page.source(position), page.lines[position]
        subjects = list(line.subjects)
        if page.head and page.head.format == 1:  # its lines know only their alerts' names
            subjects += [subject for name in line.alerts for subject in scene.alerts.get(name, ())]
        if self._last_part.matches(text):
            text = markup.unescape(text)
            # Beside a subject, a name means the one in the same cluster.
            clusters = {subject.cluster for subject in subjects}
            named = [s for s in scene.subject_names.named(text) if not clusters or s.cluster in clusters]
            subjects += named
        return subjects

    def _is_wanted(self, subject: Subject) -> bool:
        return self._ends_alike(subject.name) and self._wanted in map(fold, subject.spellings)

    def _is_typed(self, text: str) -> bool:
        return bool(self._as_typed.search(fold(text.replace("\\", ""))))


def line_for(page: HandoffFile, found: Sequence[SubjectSummary]) -> int:
    """The first line that tells of one of their alerts, or else the title."""
    names = {name for about in found for name in about.names}
    lines = (n for n, text in enumerate(page.lines) if text and not names.isdisjoint(page.source(n).alerts))
    return next(lines, 0)


def _subjects_of(archive: Archive, page: HandoffFile) -> Sequence[SubjectSummary]:
    return summary_of(archive, page.id, page.head).by_subject if page.head else ()
