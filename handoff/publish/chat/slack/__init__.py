"""Tells the chat: the draft at once, what changed, and the approved text. See docs/slack.md.

Each message returns a receipt. Whoever keeps it and hands it back gets the same message updated, given a bot token.
"""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from handoff.config.job import Job
from handoff.document import pull_request
from handoff.domain.errors import HandoffError, SourceError, describe
from handoff.domain.prose import Prose, plain
from handoff.domain.shifts import Shift
from handoff.publish.chat.slack import blocks as blocks
from handoff.publish.chat.slack.api import Bot, Payload, Posted, Refused, Transport, Webhook
from handoff.publish.chat.slack.blocks import Element, Passage, text
from handoff.record import RecordHead

log = logging.getLogger(__name__)
T = TypeVar("T")

# Slack refuses blocks that hold about 13,000 characters in all. It documents neither the figure nor how it counts,
# so a message that is refused for its size is sent again, shorter.
_ROOMS = (10_000, 4_000, 1_000)
_TOO_LONG = ("msg_blocks_too_long", "msg_too_long", "invalid_blocks")
_MOST_NEWS = 20
_MOST_MENTIONS = 10
_SENT = "sent"


@dataclass(frozen=True)
class _Message:
    summary: str  # for the notification
    opening: list[Element]
    rows: Sequence[Passage] = ()
    url: str | None = None
    label: str = "Open the pull request"
    members: Sequence[str] = ()  # whom it is addressed to
    rest: str = "the file"
    left_out: int = 0


def open_slack(job: Job) -> "Slack | None":
    """None where no chat is configured. A bot token is preferred to a webhook."""
    settings = job.config.slack
    if settings.token and settings.channel:
        return Slack(job, Bot(settings.api_url, settings.token, settings.channel))
    return Slack(job, Webhook(settings.webhook)) if settings.webhook else None


class Slack:
    def __init__(self, job: Job, transport: Transport) -> None:
        self._job = job
        self._transport = transport

    def draft(self, record: RecordHead, url: str | None, receipt: str | None = None) -> str:
        shift, incoming = record.window.shift, record.window.next_shift
        opening = [text("Unreviewed draft", "bold")]
        if incoming.engineers:
            opening += [text(" for "), *self._names(incoming)]
        opening += [text(". "), *(self._names(shift) or [text("The outgoing engineer")])]
        opening.append(text(f" {'have' if len(shift.engineers) > 1 else 'has'} not approved it yet."))
        message = _Message(
            f"Unreviewed handoff {self._name(shift)} ({record.character}): {_words(record.headline)}",
            opening,
            self._document(shift, record.draft, url),
            url,
            "Review and merge",
            [*self._members(incoming), *self._members(shift)],
        )
        with self._failing("the draft"):
            return self._show(shift, message, receipt)[0]

    def news(self, record: RecordHead, news: Sequence[Prose], url: str | None, receipt: str | None = None) -> str:
        """Always a new message, because an edit notifies nobody. It goes in the handoff's thread, and the channel."""
        if not news:
            return receipt or _SENT
        shift, incoming = record.window.shift, record.window.next_shift
        items = self._job.redactor.facts(list(news[:_MOST_NEWS]))
        message = _Message(
            f"New since handoff {self._name(shift)}: {_words(items[0])}",
            [*self._address(incoming), text(f"New since the handoff {self._name(shift)} was written:", "bold")],
            [Passage(blocks.elements(item), "bullet") for item in items],
            url,
            members=self._members(incoming),
            rest="the pull request",
            left_out=len(news) - len(items),
        )
        with self._failing("what is new"):
            self._reply(message, receipt, broadcast=True)
        return receipt or _SENT

    def approved(
        self,
        shift: Shift,
        next_shift: Shift,
        markdown: str,
        merged_by: str | None,
        url: str | None,
        edited: bool | None,
        receipt: str | None = None,
        *,
        quiet: bool = False,
    ) -> str:
        """`edited` is None where the draft is unknown. For a `quiet` shift, unedited, the draft's message is enough."""
        edits = {True: "The draft was edited.", False: "The draft is unedited.", None: ""}[edited]
        verdict = f"{plain(pull_request.merger(shift, merged_by))} {edits}".strip()
        message = _Message(
            f"Approved handoff {self._name(shift)}. {verdict}",
            [*self._address(next_shift), text("Approved handoff.", "bold"), text(" "), *blocks.elements(verdict)],
            self._document(shift, markdown, url),
            url,
            members=self._members(next_shift),
        )
        enough = quiet and edited is False
        if enough and receipt and not self._earlier(receipt):
            return receipt
        with self._failing("the approved handoff"):
            receipt, updated = self._show(shift, message, receipt)
            if updated and not enough:
                self._reply(replace(message, rows=(), url=None), receipt, broadcast=False)
        return receipt

    def probe(self) -> str:
        """What answered. Posts nothing."""
        return self._transport.probe()

    def _show(self, shift: Shift, message: _Message, receipt: str | None) -> tuple[str, bool]:
        """Makes `message` the handoff's own. Returns the receipt, and whether an earlier message was updated."""
        bot = self._transport
        if not isinstance(bot, Bot):
            self._deliver(message, bot.post)
            return _SENT, False
        earlier = self._earlier(receipt)
        if earlier and self._deliver(message, lambda payload: bot.update(earlier, payload), shift):
            posted = earlier
        else:
            posted = self._deliver(message, bot.post, shift)
        try:
            self._pin(bot, posted, shift)
        except SourceError as error:
            # The message is there. To fail now would lose its receipt, and post it twice.
            log.warning("The Slack message was sent, but the pins were not changed: %s", describe(error))
        return ":".join(posted), posted == earlier

    def _reply(self, message: _Message, receipt: str | None, *, broadcast: bool) -> None:
        earlier = self._earlier(receipt)
        thread = {"channel": earlier.channel, "thread_ts": earlier.ts, "reply_broadcast": broadcast} if earlier else {}
        self._deliver(message, lambda payload: self._transport.post(payload | thread))

    def _earlier(self, receipt: str | None) -> Posted | None:
        match = re.fullmatch(r"([A-Z0-9]+):([0-9]+\.[0-9]+)", receipt or "")
        return Posted(*match.groups()) if match and isinstance(self._transport, Bot) else None

    def _pin(self, bot: Bot, posted: Posted, shift: Shift) -> None:
        """The team's newest handoff is pinned, however late an older one is merged."""
        starts = {
            pin: int(match[1])
            for pin, block_id in bot.own_pins(posted.channel).items()
            if (match := re.match(rf"{re.escape(self._tag)}([0-9]+)/", block_id))
        }
        if any(start > shift.start.timestamp() for start in starts.values()):
            return
        if posted not in starts:
            bot.set_pinned(posted, True)
        for pin in starts.keys() - {posted}:
            bot.set_pinned(pin, False)

    @property
    def _tag(self) -> str:
        return f"handoff/{self._job.config.team or ''}/"

    def _deliver(self, message: _Message, send: Callable[[Payload], T], shift: Shift | None = None) -> T:
        for room in _ROOMS[:-1]:
            try:
                return send(self._payload(message, room, shift))
            except Refused as error:
                if error.kind not in _TOO_LONG:
                    raise
        return send(self._payload(message, _ROOMS[-1], shift))

    def _payload(self, message: _Message, room: int, shift: Shift | None) -> Payload:
        rows, left_out = blocks.fit(message.rows, room)
        if left_out := left_out + message.left_out:
            rows.append(Passage([text(f"Too long for Slack: {left_out:,} more in {message.rest}.", "italic")]))
        content = blocks.rich_text([Passage(message.opening), *rows])
        if shift:
            # How a later run knows this team's pins. Slack wants a new id whenever a message changes.
            digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]
            content["block_id"] = f"{self._tag}{shift.start.timestamp():.0f}/{digest}"
        url = blocks.web_url(message.url)
        mentions = "".join(f"<@{member}> " for member in dict.fromkeys(message.members))
        return {
            "text": mentions + blocks.notification(self._job.redactor.text(message.summary)),
            "blocks": [content, *([blocks.button(message.label, url)] if url else [])],
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }

    def _document(self, shift: Shift, markdown: str, url: str | None) -> list[Passage]:
        # Only GitHub has an address for "this file on the default branch" that the pull request's own gives away.
        repository = re.fullmatch(r"(.+)/pull/[0-9]+", url or "")
        base = repository and f"{repository[1]}/blob/HEAD/{self._job.config.layout.markdown(shift.id)}"
        redactor = self._job.redactor
        # Twice: Markdown's escapes can hide a credential from the first pass, and its styles from the second.
        rows = blocks.rows(redactor.text(markdown), base)
        return [row._replace(elements=redactor.facts(row.elements)) for row in rows]

    def _name(self, shift: Shift) -> str:
        return f"{self._job.config.team}/{shift.id}" if self._job.config.team else shift.id

    def _member(self, engineer: str) -> str | None:
        people = self._job.config.people.items()
        return next((person.slack for login, person in people if login.casefold() == engineer.casefold()), None)

    def _members(self, shift: Shift) -> list[str]:
        return list(filter(None, map(self._member, shift.engineers[:_MOST_MENTIONS])))

    def _names(self, shift: Shift) -> list[Element]:
        found: list[Element] = []
        for engineer in shift.engineers[:_MOST_MENTIONS]:
            member = self._member(engineer)
            found += [text(", "), *([blocks.user(member)] if member else blocks.elements(engineer[:60]))]
        return found[1:]

    def _address(self, shift: Shift) -> list[Element]:
        return [*self._names(shift), text(": ")] if shift.engineers else []

    @contextmanager
    def _failing(self, what: str) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            reason = self._job.redactor.text(error.message)
            raise HandoffError(f"Slack was not told of {what} ({reason})", remedy=error.remedy) from error


def _words(sentence: Prose) -> str:
    return "".join(piece.text for piece in sentence)
