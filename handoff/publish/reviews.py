"""Reads the team's earlier pull requests, for what the checkout cannot know: open handoffs, `/note` and `/ack`."""

import re
from collections.abc import Iterable
from contextlib import suppress

from handoff.config.job import Job
from handoff.domain.errors import HandoffError, describe
from handoff.domain.evidence import Gap
from handoff.domain.memory import Comment, Review
from handoff.domain.shift_id import ShiftId
from handoff.domain.shifts import Shift
from handoff.memory.archive import Archive
from handoff.publish.forges.base import MARKER_START, Forge, Post, Pull
from handoff.system.textfile import decode

# A first publish takes at most 20 requests: 4 to look, 5 to write, 2 to read back, 1 for each reviewer, 1 to mark
# a chat message as sent, and what is left for here.
_REQUESTS = 20 - 4 - 5 - 2
_AFTER_OPEN_PULLS = 6  # at worst: 1 for the closed ones, 2 for comments, 1 for who may write, 2 for the newest's files
_MOST_READ = 5
_MOST_CLOSED = 14
_LATELY_MERGED = 3
_NOTE = re.compile(r"(?im)^\s*/note\b")
_COMMAND = re.compile(r"(?im)^\s*/(?:note|ack)\b")


def read_reviews(forge: Forge, job: Job, shift: Shift) -> tuple[tuple[Review, ...], tuple[Gap, ...]]:
    """Newest first. Whatever was read before a failure is kept, and the failure becomes a gap."""
    reader = _Reader(forge, job, shift)
    gaps = []
    try:
        reader.list_pulls()
        for step in (reader.read_comments, reader.read_files):
            try:
                step()
            except HandoffError as error:
                gaps.append(_gap(job, error, partial=True))
    except HandoffError as error:
        gaps.append(_gap(job, error, partial=False))
    if not gaps:
        with suppress(HandoffError):  # a line with no author is no gap
            reader.read_editors()
    return tuple(reader.reviews.values()), tuple(gaps[:1])


def shift_of(pull: Pull, prefix: str) -> ShiftId | None:
    """None for another team's pull request, and for one that is no handoff."""
    return ShiftId.parse(pull.branch.removeprefix(prefix)) if pull.branch.startswith(prefix) else None


def by_shift(pulls: Iterable[Pull], prefix: str) -> dict[ShiftId, Pull]:
    """Where a shift has several, an open one counts before a merged one, and that before a closed one."""
    ranked = sorted(pulls, key=lambda pull: ("closed", "merged", "open").index(pull.state))
    return {shift: pull for pull in ranked if (shift := shift_of(pull, prefix))}


def _gap(job: Job, error: HandoffError, *, partial: bool) -> Gap:
    text = job.redactor.text(describe(error))[:400]
    return Gap(source=f"{job.config.publish.forge} pull requests", topic="memory", error=text, partial=partial)


class _Reader:
    def __init__(self, forge: Forge, job: Job, shift: Shift) -> None:
        self._forge, self._job, self._shift, self._layout = forge, job, shift, job.config.layout
        has_chat = bool(job.config.slack.webhook or job.config.slack.token)
        self._limit = forge.requests + _REQUESTS - max(1, len(shift.engineers)) - has_chat
        self._archive = Archive(job.config)
        self._is_overtaken = False  # a later shift has its handoff, and this one has none yet
        self._pulls: dict[ShiftId, Pull] = {}
        self.reviews: dict[ShiftId, Review] = {}

    @property
    def _spare(self) -> int:
        return self._limit - self._forge.requests

    def list_pulls(self) -> None:
        pages = max(1, self._spare - _AFTER_OPEN_PULLS)
        listed = [*self._forge.pulls("open", pages), *self._forge.pulls("closed", 1)]
        found = by_shift(listed, self._layout.branch_prefix)
        this = self._archive.order(self._shift.id)
        order = {shift: self._archive.order(shift) for shift in found}
        later = (pull for shift, pull in found.items() if order[shift] > this and pull.state != "closed")
        self._is_overtaken = self._shift.id not in found and any(later)
        earlier = sorted((shift for shift in found if order[shift] < this), key=order.__getitem__, reverse=True)
        for position, shift in enumerate(earlier):
            pull = found[shift]
            if pull.state == "open" or position < _MOST_CLOSED:
                self._pulls[shift] = pull
                self.reviews[shift] = Review(shift=shift, state=pull.state, url=pull.url, merged_at=pull.merged_at)

    def read_comments(self) -> None:
        if not self._pulls:
            return
        posts = self._forge.recent_posts(list(self._pulls.values()))
        commands = {
            shift: [post for post in posts.get(pull.id, []) if self._is_command(post)]
            for shift, pull in self._pulls.items()
        }
        authors = list(dict.fromkeys(post.author for found in commands.values() for post in found))
        writers = self._forge.writers(authors) if authors else set()
        for shift, found in commands.items():
            comments = (
                Comment(author=p.author, body=p.body, created_at=p.created_at, url=p.url, can_write=p.author in writers)
                for p in found
            )
            self._amend(shift, comments=tuple(comments))

    def _is_command(self, post: Post) -> bool:
        if post.body.startswith(MARKER_START):  # our own comments quote what people wrote
            return False
        # A later handoff has printed the notes, or the next one will.
        return bool(_COMMAND.search(post.body)) and not (self._is_overtaken and _NOTE.search(post.body))

    def read_files(self) -> None:
        """Of open pull requests, and of merged ones that the checkout is too old to hold."""
        wanted = [
            (shift, pull)
            for shift, pull in self._pulls.items()
            if pull.state == "open" or (pull.state == "merged" and shift not in self._archive.folders)
        ]
        for position, (shift, pull) in enumerate(wanted[:_MOST_READ]):
            # The newest says where this handoff begins, so its files are read whatever they cost.
            is_newest = position == 0
            # On GitHub the branch usually comes with both files, and else they are two more requests.
            affordable = self._spare >= (3 if is_newest else 1)
            branch = self._forge.branch(pull.branch) if pull.state == "open" and affordable else None
            have = dict(branch.contents) if branch else {}
            paths = {"markdown": self._layout.markdown(shift), "record": self._layout.record(shift)}
            missing = [path for path in paths.values() if path not in have]
            if not is_newest and len(missing) > self._spare:
                return
            # What was merged is read from the base branch, so that a file which was taken off it stays away.
            ref = self._forge.base if pull.state == "merged" else branch.tip if branch else pull.head
            for path in missing:
                if (data := self._forge.read(ref, path)) is not None:
                    have[path] = data
            texts = {name: decode(have[path]) for name, path in paths.items() if path in have}
            self._amend(shift, editors=branch.editors if branch else (), **texts)

    def read_editors(self) -> None:
        """Of what was just merged with edits: after a squash, only the forge may know. Records pass the answer on."""
        merged = [
            shift for shift, pull in self._pulls.items() if pull.state == "merged" and shift in self._archive.folders
        ]
        merged.sort(key=lambda shift: self._pulls[shift].merged_at or self._job.now, reverse=True)
        for shift in merged[:_LATELY_MERGED]:
            edits, path = self._archive.read(shift).edits, self._layout.markdown(shift)
            if not (edits and edits.added and self._spare > 0):
                continue
            branch = self._forge.squashed(self._pulls[shift])
            if branch and branch.editors and (path in branch.contents or self._spare > 0):
                # With its text, so that a line which was added after the merge is not taken for theirs.
                data = branch.contents.get(path) or self._forge.read(branch.tip, path)
                self._amend(shift, editors=branch.editors, markdown=decode(data or b""))

    def _amend(self, shift: ShiftId, **fields: object) -> None:
        self.reviews[shift] = self.reviews[shift].model_copy(update=fields)
