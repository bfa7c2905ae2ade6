"""Who wrote a line: what git, the forge or an earlier draft knows, and otherwise nobody."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cached_property

from handoff.domain.memory import Review
from handoff.domain.shift_id import ShiftId
from handoff.memory.archive import Archive
from handoff.memory.commits import Change, Commits, Identity, Log, is_bot
from handoff.memory.edits import key, split
from handoff.memory.handoff_file import HandoffFile

_GITHUB_ADDRESS = re.compile(r"(?i)(?:[0-9]+\+)?([^@]+)@users\.noreply\.github\.com")
# A commit that makes more handoffs than this is an import, by someone who need not have written them.
_IMPORT = 3
# Git compares the whole folder for each commit. This many entries take it well under a tenth of a second.
_CHEAP = 150_000


class Authors:
    def __init__(
        self,
        archive: Archive,
        reviews: Mapping[ShiftId, Review] | None = None,
        *,
        commits: int | None,
        ask_later_drafts: bool = False,
    ) -> None:
        """Git is asked about the last `commits` commits, or more where that is cheap; with None, about all it takes."""
        self._archive = archive
        self._reviews = reviews or {}
        self._most = max(commits, _CHEAP // (len(archive.folders) + 200)) if commits else sys.maxsize
        self._ask_later_drafts = ask_later_drafts
        self._commits = Commits(archive.root, archive.top)
        self._log, self._depth = Log({}, complete=False), 0
        self._people = {
            alias.casefold(): login
            for login, person in archive.config.people.items()
            for alias in (login, *person.names)
        }
        self._reviewed: dict[str, set[str]] = {}  # the lines of each pull request
        self.known: dict[str, str] = {}  # by line id

    def prepare(self, pages: Iterable[HandoffFile]) -> None:
        """Asks git about many pages at once."""
        unknown = [p for p in pages if any(p.line_id(n) not in self.known for n in p.alignment.added)]
        self._commits.load(change for page in unknown for change in self._history(page))

    def of(self, page: HandoffFile, position: int) -> str | None:
        if page.head and position in page.alignment.kept:
            return page.source(position).author
        line_id = page.line_id(position)
        # A later draft may have learnt it from the forge, or in a fuller clone.
        for later in self._archive.following(page.id) if self._ask_later_drafts and line_id not in self.known else ():
            if f'"{line_id}"'.encode() in self._archive.record(later) and (head := self._archive.head(later)):
                self.known.update(head.carried.authors)
                break
        if line_id not in self.known and (author := self._from_git(page, position) or self._from_forge(page, position)):
            self.known[line_id] = author
        return self.known.get(line_id)

    def canonical(self, name: str) -> str:
        """The name on the forge, where `[people]` ties this one to it."""
        return self._people.get(name.removeprefix("@").casefold(), name.removeprefix("@"))

    def _history(self, page: HandoffFile) -> list[Change]:
        """Reads back only to the commit that made the file: in a folder of ten years, each one takes milliseconds."""
        newer = len(self._names) - bisect_left(self._names, page.id.day.isoformat())
        while page.path and not self._log.complete and max(self._depth, newer) < self._most:
            if any(change.old is None for change in self._log.by_path.get(page.path, ())):
                break
            self._depth = min(max(2 * newer + 4, 3 * self._depth), self._most)
            self._log = self._commits.changes(self._depth)
        return self._log.by_path.get(page.path, [])

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self._archive.folders)

    def _from_git(self, page: HandoffFile, position: int) -> str | None:
        changes = self._history(page)
        self._commits.load(changes)
        writers = {
            self._writer(page, change) for change in changes if self._commits.added(change, page.lines[position])
        }
        return writers.pop() if len(writers) == 1 else None

    def _writer(self, page: HandoffFile, change: Change) -> str | None:
        # A commit that holds both the draft and a person's line is a squash. Its author is whoever opened or merged
        # the pull request, so only its trailers can say who wrote. Without a record, a line may be the draft's own.
        squashed = page.drafted and not (page.head and change.co_authors)
        if change.old is None and (squashed or change.files_made > _IMPORT):
            return None
        people = {self._name(person) for person in (change.author, *change.co_authors) if not person.is_bot}
        return people.pop() if len(people) == 1 else None

    def _from_forge(self, page: HandoffFile, position: int) -> str | None:
        review = self._reviews.get(page.id)
        if not review or (page.drafted and not page.head):
            return None
        # The line may have been added on the default branch, after the merge.
        if page.id not in self._reviewed:
            self._reviewed[page.id] = set(map(key, split(review.markdown or "")))
        if key(page.lines[position]) not in self._reviewed[page.id]:
            return None
        editors = {self.canonical(editor) for editor in review.editors if not is_bot(editor)}
        return editors.pop() if len(editors) == 1 else None

    def _name(self, person: Identity) -> str:
        if login := _GITHUB_ADDRESS.fullmatch(person.email):
            return self.canonical(login[1])
        return self._people.get(person.email.casefold()) or self.canonical(person.name)
