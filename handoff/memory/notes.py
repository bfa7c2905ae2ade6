"""The notes that come back for one shift's subjects and alerts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

from handoff.domain.base import fact_id
from handoff.domain.findings import Findings
from handoff.domain.memory import Carried, Note
from handoff.domain.shift_id import ShiftId
from handoff.domain.subjects import Subject
from handoff.memory.authors import Authors
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.names import Vocabulary, possible_alerts, possible_subjects
from handoff.memory.note_index import NoteIndex
from handoff.memory.shelf import Shelf
from handoff.memory.topics import Reader, Reading, Scene, Topic, topics_of
from handoff.memory.writing import Remark, excerpt
from handoff.system.markdown import Block
from handoff.system.redact import Redactor

# Records of format 1 whose evidence one draft analyses. The next draft goes on with older ones.
_MOST_ANALYSED = 40
_AND = " & "  # the same in every language


class _Said(NamedTuple):
    source: Remark | Note  # a remark of the handoff, or a comment
    reading: Reading


class Notes:
    def __init__(
        self,
        shelf: Shelf,
        carried: Carried,
        findings: Findings,
        names: Collection[str],
        authors: Authors,
        redactor: Redactor,
    ) -> None:
        """`names` are known to be alerts."""
        self._shelf, self._authors, self._redactor = shelf, authors, redactor
        self.index = NoteIndex(carried, shelf.archive)
        self.indexed: list[HandoffFile] = []  # by this draft
        self._now = Scene.of_findings(findings)
        self._names = sorted(names)
        self._known = Vocabulary({*names, *self.index.names})
        self._subjects = sorted({subject.name for subjects in self._now.alerts.values() for subject in subjects})
        self._said: dict[ShiftId, list[_Said]] = {}

    def settle(self, pages: Sequence[HandoffFile]) -> None:
        """Indexes handoffs that later drafts will not read again, and older ones that now turn out to matter."""
        for page in pages:
            for remark in self._shelf.writing(page.id).all_remarks:
                text = self._redactor.text(f"{remark.text}\n{remark.context}")
                self.index.mention(page.id, (*possible_subjects(text), *possible_alerts(text)))
            if self._is_of_format_1(page.id) and self._shelf.writing(page.id).all_remarks:
                self.index.unindexed.add(page.id)
                self.indexed.append(page)
            else:
                self._index(page.id)
        for shift_id in sorted(self.index.confirm([*self._names, *self._subjects])):
            if shift_id in self._shelf:
                self._index(shift_id)
        seen, analysed = set[ShiftId](), 0
        while analysed < _MOST_ANALYSED and (waiting := self.index.unindexed - seen):
            seen.add(shift_id := max(waiting))
            if shift_id not in self._shelf:
                self.index.unindexed.discard(shift_id)
            elif self._may_matter(shift_id):
                self._index(shift_id)
                analysed += 1

    def recall(self, fresh: Sequence[Note], recent: Sequence[HandoffFile], by_hand: Set[ShiftId]) -> tuple[Note, ...]:
        """The newest first. No index knows the handoffs that were written `by_hand` before the first draft."""
        wanted = {Topic(None, name) for name in self._now.alerts}
        wanted.update(t for name, subjects in self._now.alerts.items() for s in subjects for t in topics_of(s, name))
        written = {page.id for page in recent if self._shelf.writing(page.id).all_remarks}
        places = {s for s in written if not self._is_of_format_1(s) or self._may_matter(s)}
        places |= {s for s in self.index.shifts(wanted) if s in self._shelf} | by_hand

        found = list(self._take([self._comment(note, None) for note in fresh], None, wanted))
        for shift_id in reversed(self._shelf.archive.ordered(places)):
            if wanted and (shift_id not in by_hand or self._names_any(shift_id, wanted)):
                found += self._take(self._read(shift_id), self._shelf.page(shift_id), wanted)
        return tuple(found)

    def _index(self, shift_id: ShiftId) -> None:
        topics = dict.fromkeys(topic for said in self._read(shift_id) for topic, _ in said.reading.topics())
        self.index.add(shift_id, topics)
        if (page := self._shelf.page(shift_id)) not in self.indexed:
            self.indexed.append(page)
        if page.head and self._is_of_format_1(shift_id):
            # Its index had one note for each name. The note that this one displaced may be on another subject.
            self._authors.known = page.head.carried.authors | self._authors.known
            shown = {name: note.shift for name, note in page.head.memory.notes.items()}
            for displaced in (shown, page.head.carried.note_shifts):
                earlier = {displaced[topic.alert] for topic in topics if topic.alert in displaced}
                self.index.unindexed |= {s for s in earlier if s not in self._said}

    def _is_of_format_1(self, shift_id: ShiftId) -> bool:
        head = self._shelf.head(shift_id)
        return head is not None and head.format == 1

    def _may_matter(self, shift_id: ShiftId) -> bool:
        """Without analysing it: a subject's name is a label's value, or how a pod's name begins."""
        records = map(self._shelf.record, (shift_id, *self._shelf.before(shift_id)[:1]))
        text = "".join((self._shelf.text(shift_id), *records))
        words = [*self._now.alerts, *self._subjects]
        return len(words) > 500 or any(word in text for word in words)

    def _names_any(self, shift_id: ShiftId, wanted: Collection[Topic]) -> bool:
        text = self._shelf.text(shift_id)
        words = {topic.alert or (topic.subject.name if topic.subject else "") for topic in wanted}
        return any(word in text for word in words) and not HandoffFile(shift_id, text).drafted

    def _read(self, shift_id: ShiftId) -> list[_Said]:
        """The oldest first: the comments that a handoff prints were written before it."""
        if shift_id not in self._said:
            writing = self._shelf.writing(shift_id)
            self._said[shift_id] = [self._comment(comment, shift_id) for comment in writing.comments]
            if writing.remarks:
                scene = self._shelf.scene(shift_id)
                reader = Reader(scene, lambda name: self._shelf.had_before(shift_id, name), self._now, self._known)
                self._said[shift_id] += [_Said(remark, reader.read(remark)) for remark in writing.remarks]
        return self._said[shift_id]

    def _comment(self, comment: Note, printed_in: ShiftId | None) -> _Said:
        """It is on the shift of its pull request, or on the one during which it was written."""

        def around(name: str) -> Sequence[Subject]:
            during = self._shelf.scene(printed_in) if printed_in else self._now
            return during.alerts.get(name) or self._shelf.had_before(comment.shift, name)

        reader = Reader(self._shelf.scene(comment.shift), around, self._now, self._known)
        return _Said(comment, reader.read(Remark(-1, comment.text, comment.alerts, subjects=comment.subjects)))

    def _take(self, said: Sequence[_Said], page: HandoffFile | None, wanted: set[Topic]) -> Iterator[Note]:
        """The notes on the wanted topics, which are then wanted no more."""
        on_topic: dict[tuple[Topic, Subject | None], list[int]] = defaultdict(list)
        for number, (_, reading) in enumerate(said):
            for topic, subject in dict.fromkeys(reading.topics()):
                if topic in wanted:
                    on_topic[topic, subject].append(number)
        wanted -= {topic for topic, _ in on_topic}

        # All that a person wrote on a subject in one handoff is one note, and a comment is a note of its own.
        by_owner: dict[Subject | str, set[int]] = defaultdict(set)
        for (topic, subject), numbers in on_topic.items():
            remarks = [n for n in numbers if isinstance(said[n].source, Remark)]
            by_owner[subject or topic.alert].update(remarks or numbers[-1:])
        owners: dict[tuple[tuple[int, ...], bool], list[Subject | str]] = defaultdict(list)
        for owner, taken in by_owner.items():
            for _, run in groupby(sorted(taken), key=lambda n: self._writer(said[n].source, page)):
                owners[tuple(run), isinstance(owner, str)].append(owner)
        for (run_of, _), whose in sorted(owners.items(), key=lambda entry: -entry[0][0][-1]):
            subjects = tuple(owner for owner in whose if isinstance(owner, Subject))
            alerts = [owner for owner in whose if isinstance(owner, str)]
            alerts += [name for n in run_of for s in subjects for name in said[n].reading.subjects.get(s, ())]
            note = self._note([said[n].source for n in run_of], page)
            yield note.model_copy(update={"subjects": subjects, "alerts": tuple(dict.fromkeys(alerts))})

    def _writer(self, source: Remark | Note, page: HandoffFile | None) -> object:
        """Equal for the remarks that make one note."""
        if isinstance(source, Note) or source.corrects or not page:
            return source
        return self._writers(page, source.blocks[:1])[:1]

    def _writers(self, page: HandoffFile, blocks: Iterable[Block]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for block in blocks for name in self._authors.writers(page, block)))

    def _note(self, sources: Sequence[Remark | Note], page: HandoffFile | None) -> Note:
        if isinstance(sources[0], Note):
            return sources[0]
        assert page
        remarks = [source for source in sources if isinstance(source, Remark)]
        writers = self._writers(page, (block for remark in remarks for block in remark.blocks))
        if corrected := remarks[0].corrects:
            # Unless both are known, it would seem to be all the other's.
            writers = (*corrected.author.split(_AND), *writers) if corrected.author and writers else ()
        text = remarks[0].text if corrected else excerpt(remarks)
        return Note(
            id=fact_id("note", page.id, text),
            text=text,
            shift=page.id,
            author=_AND.join(dict.fromkeys(writers)) or None,
            url=page.url,
            unreviewed=page.unreviewed,
        )


def by_alert(notes: Iterable[Note], findings: Findings) -> dict[str, Note]:
    """For each alert's name, the first note that is on the name, or on the subject of its most urgent instance."""
    first: dict[Subject | str, tuple[int, Note]] = {}
    for place, note in enumerate(notes):
        for owner in [subject.identity for subject in note.subjects] or note.alerts:
            first.setdefault(owner, (place, note))
    found = {
        name: [first[owner] for owner in (name, group.lead.subject.identity) if owner in first]
        for name, group in findings.groups.items()
        if first
    }
    return {name: min(placed, key=lambda entry: entry[0])[1] for name, placed in found.items() if placed}
