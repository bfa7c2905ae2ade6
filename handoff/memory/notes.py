"""Where each alert's latest note is, and what it says."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from handoff.domain.base import fact_id
from handoff.domain.memory import Carried, Note
from handoff.domain.shift_id import ShiftId
from handoff.memory import markup
from handoff.memory.archive import Archive
from handoff.memory.authors import Authors
from handoff.memory.handoff_file import HandoffFile
from handoff.memory.writing import Remark, Writing
from handoff.system.redact import Redactor

# Every record repeats the index, and most words that only look like a name never become one.
_MOST_MENTIONS = 500


class NoteIndex:
    def __init__(self, carried: Carried, archive: Archive, redactor: Redactor) -> None:
        self._alerts = dict(carried.note_shifts)
        self._mentions = dict(carried.mention_shifts)
        self._archive = archive
        self._redactor = redactor

    def apply(self, page: HandoffFile, writing: Writing, names: Collection[str]) -> None:
        """`names` are known to be alerts."""
        named = defaultdict(list)
        for name in sorted({*names, *self._alerts}) if writing.remarks or writing.comments else ():
            for remark in writing.about(name):
                named[remark].append(name)
        for remark in writing.all_remarks:
            possible = markup.possible_names(self._redactor.text(f"{remark.text}\n{remark.context}"))
            for name in (*remark.under, *named[remark]):
                self._point(self._alerts, name, page.id)
            for name in possible:
                if name not in self._alerts:
                    self._point(self._mentions, name, page.id)

    def confirm(self, names: Iterable[str]) -> None:
        """These have turned out to be alerts, so their notes are kept for good."""
        for name in names:
            if shift_id := self._mentions.pop(name, None):
                self._point(self._alerts, name, shift_id)

    def shift(self, name: str) -> ShiftId | None:
        return self._alerts.get(name) or self._mentions.get(name)

    def carried(self) -> tuple[dict[str, ShiftId], dict[str, ShiftId]]:
        return dict(self._alerts), dict(list(self._mentions.items())[-_MOST_MENTIONS:])

    def _point(self, index: dict[str, ShiftId], name: str, shift_id: ShiftId) -> None:
        index[name] = max(index.pop(name, shift_id), shift_id, key=self._archive.start)


def comment_on(name: str, comments: Iterable[Note]) -> Note | None:
    """The last of these comments that names the alert."""
    about = [comment for comment in comments if name in comment.text and Remark(-1, comment.text).names(name)]
    return about[-1].model_copy(update={"alerts": (name,)}) if about else None


def note_on(name: str, page: HandoffFile, writing: Writing, authors: Authors) -> Note | None:
    """All that people wrote about an alert in one handoff, as one note."""
    remarks = [remark for remark in writing.about(name) if remark.position >= 0]  # the others are comments
    if not remarks:
        return comment_on(name, writing.comments)
    text = remarks[0].text
    for remark in remarks[1:]:
        starts_anew = markup.item(page.lines[remark.position]).listed or page.kinds[remark.position] == "code"
        text += f"{';' if starts_anew and text[-1] not in '.!?:;,。' else ''} {remark.text}"
    writers = dict.fromkeys(authors.of(page, remark.position) for remark in remarks)
    return Note(
        id=fact_id("note", page.id, text),
        text=text,
        shift=page.id,
        author=None if None in writers else " and ".join(map(str, writers)),
        url=page.url,
        unreviewed=page.unreviewed,
        alerts=(name,),
    )
