"""When Alertmanager sends one group of alerts (its dispatch/dispatch.go and notify/dedup_stage.go).

A group is flushed `group_wait` after its first alert began, and then every `group_interval`. A flush leaves out what
is silenced or inhibited, and compares the rest with the last notification, which the log remembers. It is sent if it
has a firing alert that the log lacks, or a newly resolved one, or if `repeat_interval` has passed.

Say that A is sent at 18:00 and silenced from 18:10 to 22:00, and `repeat_interval` is 12h. Alone in its group, A stays
in the log, because a flush with nothing in it writes nothing: it is sent again at 06:00. If B joins the group at 19:00,
B is sent without A and replaces it in the log, so A is news at the first flush after 22:00.

Alertmanager does not show its log, so this plays the flushes through. Times are whole milliseconds.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# Prometheus and vmalert repeat a resolved alert for this long, which puts it back into its group each time.
_RESOLVED_REPEATED = 15 * 60_000
# The default of `--data.retention`, which the status does not tell. What the log has forgotten is sent anew.
_LOG_RETENTION = 120 * 3_600_000

Edges = tuple[int, ...]  # the starts and ends of spans, in order


class Member(NamedTuple):
    firing: Edges
    held: Edges


class Restart(NamedTuple):
    at: int
    refilled_at: int
    kept_log: bool


@dataclass(frozen=True)
class Group:
    members: Sequence[Member]
    wait: int
    interval: int
    repeat: int
    sends_resolved: bool
    muted: Edges = ()
    restart: Restart | None = None


class _Log(NamedTuple):
    at: int = 0
    firing: frozenset[int] = frozenset()
    resolved: frozenset[int] = frozenset()


def first_sent(group: Group, since: int, until: int) -> dict[tuple[int, int], int]:
    """By a member's position and the end of a hold from `since` on: when it is next sent, if that is before its next
    hold and before `until`."""
    return _Flushes(group, since).play(until)


def _inside(edges: Edges, time: int) -> bool:
    return bisect_right(edges, time) % 2 == 1


class _Flushes:
    def __init__(self, group: Group, since: int) -> None:
        self._group, self._since = group, since
        self._repeat = min(group.repeat, _LOG_RETENTION)
        self._lingers = _RESOLVED_REPEATED + group.interval
        self._starts = sorted(start for member in group.members for start in member.firing[::2])
        self._changes = sorted(
            (time, position)
            for position, member in enumerate(group.members)
            for time in (*member.firing, *member.held, *(end + self._lingers for end in member.firing[1::2]))
        )
        self._applied = 0
        self._present: set[int] = set()  # firing, held or not
        self._firing: set[int] = set()
        self._resolved: set[int] = set()
        self._waiting: dict[int, int] = {}  # by member, the end of the hold after which it has not been sent
        self._log = _Log()
        self._sent: dict[tuple[int, int], int] = {}

    def play(self, until: int) -> dict[tuple[int, int], int]:
        group, restart = self._group, self._group.restart
        last, following = None, self._born_after(-1 << 62)
        while following is not None:
            if restart and following >= restart.at:
                # Alerts that fired across it come back, and being old they are flushed at once.
                if any(_inside(member.firing, restart.at) for member in group.members):
                    following = max(restart.refilled_at, following if last is None else 0)
                self._log, restart = self._log if restart.kept_log else _Log(), None
            if following > until:
                break
            last = following
            self._catch_up(last)
            if not _inside(group.muted, last):
                self._flush(last, until)
            following = self._next_flush(last) if self._present else self._born_after(last)
        return self._sent

    def _born_after(self, time: int) -> int | None:
        """A group with nothing firing is dropped, and the next alert begins a new one."""
        position = bisect_right(self._starts, time)
        return self._starts[position] + self._group.wait if position < len(self._starts) else None

    def _catch_up(self, time: int) -> None:
        reached = bisect_left(self._changes, (time + 1,))
        for position in {position for _, position in self._changes[self._applied : reached]}:
            member = self._group.members[position]
            passed, holds = bisect_right(member.firing, time), bisect_right(member.held, time)
            firing, free = passed % 2 == 1, holds % 2 == 0
            resolved = passed > 0 and not firing and time < member.firing[passed - 1] + self._lingers
            for chosen, belongs in (
                (self._present, firing),
                (self._firing, firing and free),
                (self._resolved, resolved and free),
            ):
                (chosen.add if belongs else chosen.discard)(position)
            self._waiting.pop(position, None)
            if firing and free and holds and (end := member.held[holds - 1]) >= self._since:
                self._waiting[position] = end
        self._applied = reached

    def _flush(self, time: int, until: int) -> None:
        log = self._log
        if not self._firing:
            # What is resolved empties the log, with or without `send_resolved`.
            self._log = _Log(time) if self._resolved else log
        elif (
            not self._firing <= log.firing
            or (self._group.sends_resolved and not self._resolved <= log.resolved)
            or time >= log.at + self._repeat
        ):
            for key in self._waiting.items():
                self._sent.setdefault(key, time)
            self._waiting.clear()
            # Until something changes it is only repeated, so the last repeat before that is all that counts.
            period = self._whole_flushes(self._repeat)
            repeats = max(0, (min(self._next_change(time), until) - 1 - time) // period)
            self._log = _Log(time + repeats * period, frozenset(self._firing), frozenset(self._resolved))

    def _next_flush(self, time: int) -> int:
        """The next one that can differ from this one."""
        target = self._next_change(time)
        if self._firing and not _inside(self._group.muted, time):
            target = min(target, self._log.at + self._repeat)
        return time + self._whole_flushes(max(1, target - time))

    def _next_change(self, time: int) -> int:
        muted, restart = self._group.muted, self._group.restart
        times = [change for change, _ in self._changes[self._applied : self._applied + 1]]
        times += muted[bisect_right(muted, time) :][:1]
        times += [restart.at] if restart and restart.at > time else []
        return min(times, default=time + self._repeat)

    def _whole_flushes(self, length: int) -> int:
        return -(-length // self._group.interval) * self._group.interval
