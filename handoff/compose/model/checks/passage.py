"""One field of a reply, with its placeholders bound to facts.

Each placeholder becomes one marker character, so that the checks can read the model's own words around it. Values
are put in by lookup, once, so a placeholder inside a value stays text.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from handoff.compose.model.facts import Fact
from handoff.compose.model.reply import Objection
from handoff.domain.prose import Part, Piece, Prose, prose
from handoff.domain.text import one_line

# Normalising the reply turns these into plain letters, so the model cannot write one.
ALERT, DEPLOY, VALUE = "Ⓐ", "Ⓓ", "Ⓥ"
MARKERS = ALERT + DEPLOY + VALUE

PLACEHOLDER = re.compile(r"\{\s?([A-Za-z][0-9]{1,3})\.(\w{1,40})\s?\}")
_WRAPPED = re.compile(rf"[`\"“]({PLACEHOLDER.pattern})[`\"”]")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)")
_CLAUSE_END = re.compile(
    rf"{_SENTENCE_END.pattern}|;|\b(?:but|while|whereas|although|though)\b|, (?:so|yet)\b"
    # "A and B" is one subject; "A fired and B cleared" is two clauses.
    rf"|(?<!{ALERT}), and\b|(?<![{ALERT},]) and(?= (?:{ALERT}|(?:the|a|its|it|no|nothing|everything|there)\b))",
    re.IGNORECASE,
)
# In "A followed B at noon", B is not the subject.
_SUBJECTS = re.compile(
    rf"(?<!{ALERT} followed )(?<!{ALERT} joined )(?<!than ){ALERT}(?:(?:, | and |, and | or | nor ){ALERT})*"
)
_LONGEST_PIECE = 200


@dataclass(frozen=True)
class Placeholder:
    fact: Fact
    key: str

    @property
    def value(self) -> Prose:
        return self.fact.values[self.key]

    @property
    def names_alerts(self) -> bool:
        return (self.fact.kind, self.key) in (("alert", "name"), ("silence", "covers"))

    @property
    def marker(self) -> str:
        if self.names_alerts:
            return ALERT
        return DEPLOY if self.fact.kind == "deploy" and self.key in ("name", "version") else VALUE

    def __str__(self) -> str:
        return f"{{{self.fact.id}.{self.key}}}"


@dataclass(frozen=True)
class Passage:
    text: str  # the model's words, with a marker for each placeholder
    slots: dict[int, Placeholder]  # by position in `text`

    def filled(self) -> Prose:
        parts: list[Part] = []
        start = 0
        for position, slot in self.slots.items():
            parts += [self.text[start:position], shortened(slot.value)]
            start = position + 1
        return prose(*parts, self.text[start:])

    def between(self, start: int, end: int) -> list[Placeholder]:
        return [slot for position, slot in self.slots.items() if start <= position < end]

    def clause(self, position: int) -> tuple[int, int]:
        before = [end for _, end in self._breaks if end <= position]
        after = [start for start, _ in self._breaks if start > position]
        return max(before, default=0), min(after, default=len(self.text))

    def subjects(self, start: int, end: int) -> list[Placeholder]:
        """The last alert that is named in a stretch, with those that are listed beside it."""
        lists = list(_SUBJECTS.finditer(self.text[start:end]))
        return self.between(start + lists[-1].start(), start + lists[-1].end()) if lists else []

    def excerpt(self, start: int, end: int) -> str:
        """As the model wrote it."""
        return "".join(str(self.slots.get(at, self.text[at])) for at in range(start, end)).strip()

    @cached_property
    def _breaks(self) -> list[tuple[int, int]]:
        return [match.span() for match in _CLAUSE_END.finditer(self.text)]


def shortened(value: Prose) -> Prose:
    return tuple(
        Piece(piece.kind, one_line(piece.text, _LONGEST_PIECE), piece.url)
        if len(piece.text) > _LONGEST_PIECE
        else piece
        for piece in value
    )


def bind(text: str, usable: Sequence[Fact], known: Mapping[str, Fact]) -> tuple[Passage, list[Objection]]:
    """`usable` are the facts that this text may draw on."""
    text = _WRAPPED.sub(r"\1", _as_placeholders(one_line(text), usable))
    words, slots, problems, start = "", {}, [], 0
    for match in PLACEHOLDER.finditer(text):
        words += _normal(text[start : match.start()])
        start = match.end()
        fact, key = known.get(match[1].upper()), match[2].lower()
        if fact is None:
            problems.append(Objection("a fact that does not exist", match[0]))
        elif key not in fact.values:
            problems.append(Objection("a value that the fact lacks", f"{match[0]}; it has {', '.join(fact.values)}"))
        elif fact not in usable:
            problems.append(Objection("a value of a fact that it does not cite", match[0]))
        else:
            slots[len(words)] = Placeholder(fact, key)
        words += slots[len(words)].marker if len(words) in slots else VALUE
    return Passage(words + _normal(text[start:]), slots), problems


def _normal(words: str) -> str:
    return unicodedata.normalize("NFKC", words).replace("’", "'").replace("\u00ad", "")


def _as_placeholders(text: str, facts: Sequence[Fact]) -> str:
    """A value that is written out, whole and exactly, counts as its placeholder and is checked as one."""
    owners: dict[str, list[Placeholder]] = {}
    for written, slot in _spellings(facts):
        owners.setdefault(written, []).append(slot)
    slots = {}
    for written, candidates in owners.items():
        names = [slot for slot in candidates if slot.key == "name" and slot.fact.kind == "alert"]
        # A time or a version that two facts share could be either's. A host is the same host.
        if names or len({slot.fact for slot in candidates}) == 1 or candidates[0].value[0].kind == "code":
            slots[written] = (names or candidates)[0]
    if not slots:
        return text
    choices = "|".join(map(re.escape, sorted(slots, key=len, reverse=True)))
    whole = re.compile(rf"{PLACEHOLDER.pattern}|(?<![\w.:/=-])(?P<value>{choices})(?![\w/%=-]|[.,:]\w)")
    return whole.sub(lambda match: str(slots[match["value"]]) if match["value"] else match[0], text)


def _spellings(facts: Sequence[Fact]) -> Iterator[tuple[str, Placeholder]]:
    for fact in facts:
        for key, value in fact.values.items():
            written = "".join(piece.text for piece in value)
            if len(value) != 1 or len(written) > _LONGEST_PIECE:
                continue
            is_code = value[0].kind == "code"
            if is_code:
                yield f"`{written}`", Placeholder(fact, key)
            # An ordinary word, or a bare number, may as well mean something else.
            if not re.fullmatch(r"[A-Z]?[a-z]+|[0-9]+", written) and (is_code or re.search("[0-9]", written)):
                yield written, Placeholder(fact, key)
