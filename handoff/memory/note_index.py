"""Which old handoff holds the latest note on each topic. Every record carries this forward."""

from collections.abc import Collection, Iterable
from typing import Any

from handoff.domain.memory import Carried
from handoff.domain.shift_id import ShiftId
from handoff.memory.archive import Archive
from handoff.memory.topics import Topic

# Every record repeats the index, and most words that only look like a name never become one.
_MOST_MENTIONS = 500
_MOST_TOPICS = 2000


class NoteIndex:
    def __init__(self, carried: Carried, archive: Archive) -> None:
        self.names = dict(carried.note_shifts)
        self._mentions = dict(carried.mention_shifts)
        self._topics = dict(carried.topic_shifts)
        self.unindexed = set(carried.note_shifts.values() if carried.unindexed is None else carried.unindexed)
        self._archive = archive

    def add(self, shift_id: ShiftId, topics: Collection[Topic]) -> None:
        """`topics` are all that the handoff has notes on."""
        self.unindexed.discard(shift_id)
        # Format 1 filed every note under its alert's name.
        self.names = {name: s for name, s in self.names.items() if s != shift_id}
        for topic in topics:
            if topic.subject is None:
                self._point(self.names, topic.alert, shift_id)
            else:
                self._point(self._topics, topic.key, shift_id)

    def mention(self, shift_id: ShiftId, words: Iterable[str]) -> None:
        for word in words:
            self._point(self._mentions, word, shift_id)

    def confirm(self, words: Iterable[str]) -> set[ShiftId]:
        """These have turned out to be names. The handoffs that hold them are to be read, and added for good."""
        return {self._mentions.pop(word) for word in words if word in self._mentions}

    def shifts(self, topics: Iterable[Topic]) -> set[ShiftId]:
        found = (
            self.names.get(topic.alert) if topic.subject is None else self._topics and self._topics.get(topic.key)
            for topic in topics
        )
        return {shift_id for shift_id in found if isinstance(shift_id, ShiftId)}

    def carried(self) -> dict[str, Any]:
        """Its fields of `Carried`."""
        return {
            "note_shifts": dict(self.names),
            "mention_shifts": dict(list(self._mentions.items())[-_MOST_MENTIONS:]),
            "topic_shifts": dict(list(self._topics.items())[-_MOST_TOPICS:]),
            "unindexed": tuple(sorted(self.unindexed)),
        }

    def _point(self, index: dict[str, ShiftId], key: str, shift_id: ShiftId) -> None:
        index[key] = max(index.pop(key, shift_id), shift_id, key=self._archive.order)
