"""Checks the model's own words for anything that only a placeholder may give: numbers, names, links and commands."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from handoff.compose.model.briefing import Briefing
from handoff.compose.model.checks import lexicon
from handoff.compose.model.checks.passage import MARKERS, Passage
from handoff.compose.model.facts import Fact
from handoff.compose.model.reply import Objection

NUMBER = "a number or a time outside a placeholder"
NAME = "a name that no cited fact holds"
COMMAND = "a link, a command or markup"
QUOTATION = "a quotation that no fact holds"

_UNIT = r"(?:second|minute|hour|day|week|month|year)"
_COUNTED = r"(?:instance|node|host|pod|replica|alert|silence|deploy|time|page|episode|customer|incident)"
_PATTERNS = [
    (kind, re.compile(pattern, re.IGNORECASE))
    for kind, pattern in (
        (COMMAND, r"\S*(?:://|www\.|[`<>\[\]{}|\\$#@*=~^&]|(?<!\w)--?[a-z]|(?<![\w" + MARKERS + r"])/\w)\S*"),
        (QUOTATION, r"[\"“”„«»]\S*|(?<![\w" + MARKERS + r"])['‘]\w[^']*'(?!\w)"),
        (NUMBER, rf"\b(?:an?|one|several|few|many|couple of) (?!second\b){_UNIT}s?\b(?! shift)"),
        (NUMBER, r"\bfor (?:hours|days|weeks|months|years)\b|\blast (?:week|month|year)\b|\ba quarter\b|[%×]"),
        (NUMBER, rf"\b(?:only|just|exactly|on) (?:one|a single) {_COUNTED}\b|\bsecond time\b"),
        (NUMBER, r"\b(?:fired|paged|flapped|only|just) once\b(?! (?:the|it|its|more|again)\b)|\bat one\b(?! point)"),
        # Letters that touch a value would change it: {A1.name}Low, {D1.version}-rc.
        (NAME, rf"\w+[{MARKERS}]|[{MARKERS}](?:[\w{MARKERS}]|[.:_/-][\w{MARKERS}])\w*"),
    )
]
_WORD = re.compile(r"\w+(?:['./:-]\w+)*")
_JARGON = re.compile(r"[1-5]xx|p[0-9]{2,3}|k8s|ipv[46]|s3|ec2")
_SPELLED_WITH_MARKS = frozenset({"e.g", "i.e", "and/or", "i/o"})
_PERSON = re.compile(
    r"\b(?:ask|contact|ping|escalate to|(?:deployed|silenced|shipped|released|written|pushed) by) ([a-z]+)\b",
    re.IGNORECASE,
)


def check_words(passage: Passage, cited: Sequence[Fact], briefing: Briefing) -> Iterator[Objection]:
    text = passage.text
    vocabulary = _vocabulary(cited)
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            # "Only buys an hour" may be passed on where a person wrote it.
            if not (kind == NUMBER and " " in match[0] and any(match[0].lower() in f.said.lower() for f in cited)):
                yield Objection(kind, passage.excerpt(*match.span()))
    for match in _WORD.finditer(text):
        opens_sentence = re.search(r"(?:^|[.!?:] )\(?$", text[: match.start()]) is not None
        if not _counts_the_alerts(text, match, cited) and (fault := _fault(match[0], opens_sentence, vocabulary)):
            is_id = match[0] in briefing.facts
            yield Objection(fault, f"{match[0]} is an id; write {{{match[0]}.key}}" if is_id else match[0])
    for sign in text:
        if sign not in MARKERS and not sign.isalnum() and not sign.isascii() and sign not in "–—‘“”×":
            yield Objection(COMMAND, sign)
    yield from _borrowed_names(text, cited, briefing)


def _fault(word: str, opens_sentence: bool, vocabulary: frozenset[str]) -> str | None:
    word = word.removesuffix("'s")
    lower = word.lower()
    parts = lower.split("-")
    if any(sign.isnumeric() for sign in word):
        if _JARGON.fullmatch(lower) and lower in vocabulary:
            return None
        return NUMBER if word[0].isnumeric() else NAME
    if (lexicon.NUMBERS.intersection(parts) and lower != "third-party") or lower in lexicon.DATES:
        return NUMBER
    if lower in lexicon.PROGRAMS:
        return COMMAND
    if lower in _SPELLED_WITH_MARKS or lower in lexicon.COMMON_NAMES:
        return None
    if re.fullmatch(r"[a-z]+/[a-z]+", word):  # "read/write"
        return next(filter(None, (_fault(half, False, vocabulary) for half in word.split("/"))), None)
    if re.search(r"[_./:]", word) or not all(sign.isascii() or "LATIN" in unicodedata.name(sign, "") for sign in word):
        return NAME
    if len(parts) > 1 and parts[-1] in lexicon.NAME_ENDINGS and parts[0] not in lexicon.ORDINARY_BEGINNINGS:
        return NAME
    for position, part in enumerate(word.split("-")):
        if part.lower() in lexicon.COMMON_NAMES:
            continue
        if re.search(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}", part):
            return NAME  # shaped like an alert's name, and equal to none: it would have become a placeholder
        capitalised = part[1:] != part[1:].lower() or (part[0].isupper() and (position > 0 or not opens_sentence))
        if (capitalised or part.lower() in lexicon.SYSTEMS) and part.lower().removesuffix("s") not in vocabulary:
            return NAME
    return None


def _vocabulary(facts: Sequence[Fact]) -> frozenset[str]:
    """The words of the cited facts: KafkaConsumerLag lets the prose say Kafka. It vouches for no value."""
    text = " ".join([*(p.text for f in facts for value in f.values.values() for p in value), *(f.said for f in facts)])
    whole = re.findall(r"[^\W_]+", text)
    humps = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[1-5]xx", text)
    words = {word.lower().removesuffix("s") for word in (*whole, *humps)}
    return frozenset(words | ({"kubernete"} if "kube" in words else set()) | ({"k8s"} if "k8" in words else set()))


def _counts_the_alerts(text: str, match: re.Match[str], cited: Sequence[Fact]) -> bool:
    """To say "these two" is ordinary English, and true where the item has exactly two alerts."""
    if match[0].lower() != "two" or sum(fact.kind == "alert" for fact in cited) != 2:
        return False
    before, after = text[: match.start()].lower(), text[match.end() :]
    return before.endswith(("the ", "these ")) and bool(re.match(r" (?:alerts|are|began|share|started|fired)\b", after))


def _borrowed_names(text: str, cited: Sequence[Fact], briefing: Briefing) -> Iterator[Objection]:
    """People and apps often have names that look like any other word, so these are found by their place."""
    said = " ".join(fact.said for fact in cited).lower()
    for match in _PERSON.finditer(text):
        if match[1].lower() not in lexicon.NOT_NAMES and not re.search(rf"\b{re.escape(match[1].lower())}\b", said):
            yield Objection(NAME, match[0])
    findings = briefing.findings
    people = {deploy.author for deploy in findings.deploys} | {silence.created_by for silence in findings.silences}
    people |= {note.author for note in findings.memory.every_note}
    known = {person.lower() for person in people if person}
    for match in re.finditer(r"\b(\w+)(?:'s| (?:deployed|silenced|shipped|wrote|says|said|noted))\b", text):
        if match[1].lower() in known:
            yield Objection(NAME, f"{match[0]}; give a person as a placeholder")
    others = {deploy.app.lower() for deploy in findings.deploys}
    others -= {fact.subject.app.lower() for fact in cited if fact.kind == "deploy"}
    for match in re.finditer(r"\b([\w-]+) (?:deploy|deployment|release|rollout|was deployed)\b", text):
        if match[1].lower() in others:
            yield Objection(NAME, match[0])
