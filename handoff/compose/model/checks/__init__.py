"""Turns a reply into a composition, or says why it cannot be one. See docs/model.md for what this cannot catch."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from handoff.compose.model import items
from handoff.compose.model.briefing import Briefing
from handoff.compose.model.checks.advice import check_advice
from handoff.compose.model.checks.claims import check_claims
from handoff.compose.model.checks.passage import PLACEHOLDER, Passage, bind
from handoff.compose.model.checks.pins import check_pins
from handoff.compose.model.checks.words import check_words
from handoff.compose.model.facts import Fact
from handoff.compose.model.phrases import Phrases
from handoff.compose.model.reply import NO_SOURCE, ModelReply, Objection, ReplyItem, parse
from handoff.domain.handoff import Composition, WatchItem

OMISSION = "something that must be covered was left out"
PADDING = "a watch item with nothing to watch"
UNRELATED = "facts that have nothing to do with each other"
LENGTH = "text that is no sentence, or too long"

# The prompt asks for less, so that a reply is not lost to a few characters.
LONGEST_FIELD = 400
_LONGEST_FILLED = 700
# All of the model's text together, so that the handoff stays short enough for a forge to show its diff.
_MOST_BYTES = 8_000

Field = Literal["headline", "what", "why", "action_if_it_pages"]


def review(text: str, briefing: Briefing, by_rules: Composition) -> Composition | list[Objection]:
    reply = parse(text)
    return [reply] if isinstance(reply, Objection) else _Review(briefing, by_rules).of(reply)


class _Review:
    def __init__(self, briefing: Briefing, by_rules: Composition) -> None:
        self._briefing = briefing
        self._by_rules = by_rules
        self._say = Phrases(briefing.findings)
        self._problems: list[Objection] = []
        self._covered: set[Fact] = set()
        self._subjects: set[frozenset[Fact]] = set()
        self._bytes = 0

    def of(self, reply: ModelReply) -> Composition | list[Objection]:
        briefing = self._briefing
        if len(reply.watch_items) > briefing.most_items:
            return [Objection("too many watch items", f"at most {briefing.most_items}")]
        # Some models return an enum's value in another letter case.
        character = next((name for name in briefing.characters if name == reply.character.lower()), None)
        if character is None:
            self._report(
                "character", [Objection("a character that the facts rule out", ", ".join(briefing.characters))]
            )
        written = [self._item(item, f"watch_items.{number}") for number, item in enumerate(reply.watch_items)]
        if missing := [fact.id for fact in briefing.required if fact not in self._covered]:
            self._report("watch_items", [Objection(OMISSION, f"no item cites {', '.join(missing)}")])
        headline = self._headline(reply.headline)
        if self._bytes > _MOST_BYTES:
            self._report("watch_items", [Objection(LENGTH, "write less, and quote fewer long values")])
        if self._problems or character is None:
            return self._problems
        return Composition(
            character=character,
            headline=headline.filled(),
            items=items.completed([item for item in written if item], self._by_rules.items, briefing.findings),
            composed_by="model",
        )

    def _headline(self, text: str) -> Passage:
        facts = list(self._briefing.facts.values())
        passage = self._bind(text, facts, "headline", "headline")
        used = list(dict.fromkeys(slot.fact for slot in passage.slots.values()))
        names = {name for fact in used if fact.kind in ("alert", "silence") for name in fact.alerts}
        cited = [fact for fact in facts if fact in used or (fact.kind != "alert" and fact.alerts & names)]
        self._check(passage, cited if names else [*used, *(f for f in self._covered if f not in used)], "headline")
        required = self._briefing.required
        leads = any(fact.alerts & names for fact in required) or any(f.traits.get("open") for f in used)
        if required and not leads:
            self._report("headline", [Objection(OMISSION, f"name one of {', '.join(fact.id for fact in required)}")])
        return passage

    def _item(self, item: ReplyItem, where: str) -> WatchItem | None:
        known = self._briefing.facts
        ids = [id.upper() for id in item.facts]
        has_source = item.action_source.lower() != NO_SOURCE
        if unknown := [id for id in (*ids, *([item.action_source.upper()] * has_source)) if id not in known]:
            self._report(where, [Objection("a fact that does not exist", ", ".join(unknown))])
            return None
        cited = [known[id] for id in dict.fromkeys(ids) if known[id].kind != "guidance"]
        names = {name for fact in cited if fact.kind in ("alert", "silence", "timing") for name in fact.alerts}
        # Citing an alert or its silence brings in what code has tied to that alert.
        usable = [*cited, *(fact for fact in known.values() if fact.alerts & names and fact not in cited)]
        source = known[item.action_source.upper()] if has_source else None
        if source and not (source.kind == "guidance" and source in usable):
            self._report(where, [Objection(UNRELATED, f"{source.id} is no guidance about this item's alerts")])
            source = None

        fields: dict[Field, str] = {"what": item.what, "why": item.why}
        # With no source, or only a link, the model has nothing to interpret: code says what is known.
        if source and source.said and item.action_if_it_pages.strip():
            fields["action_if_it_pages"] = item.action_if_it_pages
        passages = {field: self._bind(text, usable, field, f"{where}.{field}") for field, text in fields.items()}
        used = (slot.fact for passage in passages.values() for slot in passage.slots.values())
        cited = list(dict.fromkeys([*cited, *used]))
        for field, passage in passages.items():
            self._check(passage, usable, field, f"{where}.{field}", source)
        self._covered.update(cited)
        faults = list(self._choice_faults(cited, names))
        self._report(where, faults)
        if faults:
            return None
        action = passages["action_if_it_pages"].filled() if "action_if_it_pages" in passages else ()
        what, why = passages["what"].filled(), passages["why"].filled()
        return items.watch_item(self._say, cited, what, why, action, source)

    def _choice_faults(self, cited: Sequence[Fact], names: set[str]) -> Iterator[Objection]:
        for fact in cited:
            if names and fact.kind in ("deploy", "silence") and not fact.alerts & names:
                yield Objection(UNRELATED, f"{fact.id} is not about this item's alerts")
        subjects = frozenset(items.subjects(cited))
        on_quiet_shift = self._briefing.findings.character == "quiet"
        worth_a_look = {id for item in self._by_rules.items for id in item.facts}
        if not subjects or (on_quiet_shift and not any(f.required or worth_a_look & set(f.ids) for f in subjects)):
            yield Objection(PADDING, "leave it out")
        elif subjects in self._subjects:
            yield Objection(PADDING, "it repeats an earlier item")
        self._subjects.add(subjects)

    def _bind(self, text: str, usable: Sequence[Fact], field: Field, where: str) -> Passage:
        passage, problems = bind(text[: 4 * LONGEST_FIELD], usable, self._briefing.facts)
        filled = "".join(piece.text + piece.url for piece in passage.filled())
        self._bytes += len(filled.encode(errors="replace"))
        too_long = len(PLACEHOLDER.sub("_", text)) > LONGEST_FIELD or len(text) > 4 * LONGEST_FIELD
        # A bare value is true, and says nothing. Only a quotation can stand alone, and not as the headline.
        own_words = len(re.findall(r"[^\W\d]+", passage.text))
        is_fragment = own_words < 2 if field == "headline" else not (own_words or filled.startswith("“"))
        if too_long or len(filled) > _LONGEST_FILLED or is_fragment or len(filled.split()) < 2:
            problems.append(Objection(LENGTH, f"{field} needs one short sentence"))
        self._report(where, problems)
        return passage

    def _check(
        self, passage: Passage, cited: Sequence[Fact], field: Field, where: str = "", source: Fact | None = None
    ) -> None:
        is_action = field == "action_if_it_pages"
        guidance = [source] if is_action and source else [fact for fact in cited if fact.kind == "guidance"]
        self._report(
            where or field,
            [
                *check_words(passage, cited, self._briefing),
                *check_pins(passage, cited),
                *check_claims(passage, cited, self._briefing.findings, headline=field == "headline"),
                *check_advice(passage, guidance, is_action=is_action),
            ],
        )

    def _report(self, where: str, problems: Sequence[Objection]) -> None:
        self._problems += (replace(problem, where=where) for problem in problems)
