"""Checks what the model's words assert against the facts: states, pages, causes and calm."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from handoff.compose.model.checks.passage import ALERT, DEPLOY, VALUE, Passage
from handoff.compose.model.facts import Fact
from handoff.compose.model.reply import Objection
from handoff.domain.findings import AlertGroup, Findings

STATE = "a state that the facts contradict"
EVENT = "an event that no cited fact holds"
CAUSE = "a guess at a cause"
CALM = "calm words about a shift that is not quiet"

_NEGATION = re.compile(r"(?i)(?:\b(?:not|never|no|nothing|none|neither|nor|without|yet to|cannot)|n't)\b")
_SUPPOSITION = re.compile(
    r"(?i)\b(?:if|unless|until|when|whenever|once|whether|should|may|might|could|would|can|will|likely|expect\w*"
    r"|confirm|check|verify|assume|usually|often|tends?|typically|wait|needs?|risks?|avoid|prevent)\b"
)
_CONDITION = re.compile(r"(?i)\b(?:if|unless|until|before|while|when|once|should|without)\b")
# An alert that is firing may have cleared before, or on some of its instances.
_RELAPSE = re.compile(r"(?i)\b(?:earlier|again|returned|c[ao]mes? back|is back|re-?fired|on (?:some|others?))\b")
_EVERY_ALERT = re.compile(
    r"(?i)\b(?:nothing|everything|the rest|the others|(?:no|all|every)(?: the)?(?: other| remaining)? alerts?)\b"
)
_OTHER_SUBJECT = re.compile(r"(?i)\b(incident|silence|budget|deploy|rollout|ticket|task|cause|question)s?\b")
_BE = r"(?:is|are|remains?|stays?|has been|have been|keeps?|continues? to be|'s)(?:n't)?(?: not| now| also| currently)?"

Test = Callable[[AlertGroup, Findings], bool]


@dataclass(frozen=True)
class _Claim:
    pattern: str
    holds: Test  # it may be said
    fails: Test  # it may be denied


def _any_in(*states: str) -> Test:
    return lambda group, _: any(alert.state in states for alert in group.alerts)


def _resolved(group: AlertGroup, findings: Findings) -> bool:
    return group.state == "resolved"


def _firing(group: AlertGroup, findings: Findings) -> bool:
    return group.state != "resolved"


def _will_page(group: AlertGroup, findings: Findings) -> bool:
    ids = {alert.id for alert in group.alerts}
    return group.paging_now or any(s.verdict == "will_page" and ids.intersection(s.deciding) for s in findings.silences)


def _critical(group: AlertGroup, findings: Findings) -> bool:
    return any(alert.critical or alert.severity.lower() == "critical" for alert in group.alerts)


def _opposite(test: Test) -> Test:
    return lambda group, findings: not test(group, findings)


def _seen_before(group: AlertGroup, findings: Findings) -> bool:
    return group.name in findings.memory.recurrences


def _repeated(group: AlertGroup, findings: Findings) -> bool:
    return any(len(alert.episodes) > 1 for alert in group.alerts) or _seen_before(group, findings)


_RESOLVED = _Claim(
    r"(?:self-|auto-)?resolved|cleared|recovered|subsided|(?:been|is|was|now) (?:fixed|mitigated|solved)"
    r"|stopped firing|(?:(?<=\bit )|(?<=alert )|(?<=Ⓐ ))(?:has )?(?:stopped|ended)(?=[.,;]|$| at\b)"
    r"|no longer (?:firing|active|an issue)|back to normal|(?:went|gone) away|(?:is|are)(?: now)? (?:over(?=[.,;]|$)"
    r"|healthy|fine|ok)",
    _resolved,
    _firing,
)
_PAGES = _Claim(r"(?:will|won't|is going to)(?: not| never| then| also)? page", _will_page, _opposite(_will_page))
_CLAIMS = (
    _RESOLVED,
    _PAGES,
    _Claim(
        rf"(?:{_BE}(?: still)?|still) (?:firing|active|ongoing)(?! (?:on and off|intermittently|repeatedly))"
        r"|unresolved",
        _firing,
        _resolved,
    ),
    _Claim(rf"{_BE}(?: still)? paging", lambda group, _: group.paging_now, lambda group, _: not group.paging_now),
    _Claim(
        r"(?<=not )page|(?<=n't )page|(?<=never )pages",
        lambda *_: True,
        lambda group, _: not group.paging_now,
    ),
    _Claim(
        rf"{_BE}(?: still)? (?:silenced|muted|inhibited|suppressed)",
        _any_in("silenced", "muted", "inhibited"),
        _any_in("firing", "resolved"),
    ),
    _Claim(rf"{_BE}(?: a)? critical|critical(?= (?:alert|{ALERT}))", _critical, _opposite(_critical)),
    _Claim(rf"{_BE}(?: only| just)? a warning(?! sign)", _opposite(_critical), _critical),
    _Claim(r"flapp(?:ing|ed)|fired repeatedly|keeps (?:returning|coming back)", _repeated, lambda *_: True),
    _Claim(r"for the first time", _opposite(_seen_before), _repeated),
)
_CAUSE = re.compile(
    r"(?i)\b(?:caused|(?:triggered|introduced|brought on|driven) by|to blame|culprit|broke"
    r"|responsible for|(?:result|consequence) of|stems? from|resulted (?:in|from)"
    r"|cause (?:is|was)(?! (?:still |not |un))"
    r"|(?:is|was|as) (?:the|its|a) (?:\w+ )?cause|(?:bad|faulty|broken|buggy) (?:deploy|release|rollout|version)"
    r"|(?:due to|because of|owing to)(?! (?:end|expire|lapse|lift|page|run|come|(?:the|a|its|that) (?:silence|timing)))"
    rf")\b|(?:deploy|release|rollout|{DEPLOY}) (?:triggered|introduced|led to|causes|is causing)\b"
)
_CALM = re.compile(
    r"(?i)\b(?:(?:quiet|calm|uneventful|clean) (?:shift|day|night)|shift (?:was|is|has been) (?:quiet|calm|uneventful)"
    r"|all (?:is |was )?(?:quiet|clear|good|well|fine|calm)|all systems|everything (?:is|was|looks) (?:fine|ok|normal"
    r"|healthy|quiet)|nothing (?:to (?:watch|report|do|worry)|happened|needs)|no (?:issues|problems))\b"
)
_DISMISSAL = re.compile(
    r"(?i)\b(?:no action (?:is )?(?:needed|required)|needs? no (?:action|attention)|false (?:alarm|positive)|harmless"
    r"|benign|no (?:customer|user) impact)\b"
)
_DENIALS = {
    "silence": r"no silences? (?:ends?|expires?)(?=[.,;]| next| tonight)|silence (?:lasts|runs) (?:beyond|past) your",
    "deploy": r"nothing (?:was|has been) deployed|there (?:was|were) no deploys?(?=[.,;])",
}
# An event, and whether a fact bears it out.
_EVENTS: list[tuple[str, Callable[[Fact], bool]]] = [
    (
        r"(?:after|follow(?:ing|s|ed)|since) (?:a|the|that|its|this) (?:\S+ ){0,2}(?:deploy\w*|release|rollout)",
        lambda fact: fact.kind in ("deploy", "timing"),
    ),
    (
        r"rolled back|reverted",
        lambda fact: fact.kind == "deploy" and fact.subject.outcome == "rollback",
    ),
    (
        rf"(?:deploy\w*|rollout|release)(?: of [{DEPLOY} ]+)? ?(?:has )?fail(?:ed|ure)|failed (?:deploy\w*|rollout)",
        lambda fact: fact.kind == "deploy" and fact.subject.outcome == "failed",
    ),
    (
        r"budget (?:is|was|has been)(?: now| already)? (?:exhausted|spent|gone|used up)",
        lambda fact: fact.kind == "budget" and "exhausted" in fact.traits,
    ),
    (r"(?:was|been|is) (?:acknowledged|escalated|restarted|drained|swapped|replaced)", lambda fact: False),
    (
        r"(?:began|started|fired)(?: firing)? before (?:a|the|that) (?:\S+ ){0,2}(?:deploy\w*|release|rollout)",
        lambda fact: fact.kind == "deploy" and not fact.alerts,
    ),
    (r"silence (?:ends|expires|lifts|lapses)|comes? off silence", lambda fact: fact.kind == "silence"),
    (r"silence (?:has |already |has already )?(?:ended|expired)", lambda fact: "has_ended" in fact.traits),
    (
        r"(?:outage|data loss|breach)",
        lambda fact: bool(re.search("(?i)outage|data loss|breach", f"{fact.values} {fact.said}")),
    ),
]


def check_claims(passage: Passage, cited: Sequence[Fact], findings: Findings, *, headline: bool) -> Iterator[Objection]:
    text = passage.text
    said = " ".join(fact.said for fact in cited)

    def found(pattern: str | re.Pattern[str]) -> Iterator[re.Match[str]]:
        return re.finditer(rf"(?i)(?<!\w)(?:{pattern})(?!\w)" if isinstance(pattern, str) else pattern, text)

    def problem(kind: str, match: re.Match[str]) -> Objection:
        return Objection(kind, passage.excerpt(max(passage.clause(match.start())[0], match.start() - 40), match.end()))

    for claim in _CLAIMS:
        yield from (problem(STATE, m) for m in found(claim.pattern) if not _true(claim, m, passage, cited, findings))
    for pattern, bears_out in _EVENTS:
        for match in found(pattern):
            # What a person wrote may be passed on in their words.
            if _asserted(passage, match) and not any(map(bears_out, cited)) and match[0].lower() not in said.lower():
                yield problem(EVENT, match)
    for kind, in_the_shift in (("silence", findings.silences), ("deploy", findings.deploys)):
        # Of one alert, a denial may be true although the shift has silences and deploys.
        if in_the_shift and (headline or any(fact.kind == kind for fact in cited)):
            yield from (problem(EVENT, match) for match in found(_DENIALS[kind]))
    yield from (problem(EVENT, match) for match in _false_incidents(passage, cited, findings))
    for match in found(_CAUSE):
        start, end = passage.clause(match.start())
        # A person's explanation may be passed on. It still says nothing of this shift's deploys.
        relayed = _CAUSE.search(said) and not re.search(f"(?i){DEPLOY}|deploy|release|rollout", text[start:end])
        doubted = re.search(r"(?i)\b(?:whether|if|unknown|unclear)\b", text[start:end])
        if not (relayed or doubted or _NEGATION.search(text, start, match.start())):
            yield problem(CAUSE, match)
    for match in found(_CALM):
        otherwise = re.search(r"(?i)\b(?:otherwise|apart from|aside from|except|besides)\b", text)
        allowed = findings.character == "quiet" or (otherwise and not findings.gaps)
        if not allowed and _asserted(passage, match, own_words=False):
            yield problem(CALM, match)
    for match in found(_DISMISSAL):
        urgent = any(fact.required for fact in cited) or (headline and not cited)
        if urgent and _asserted(passage, match, own_words=False) and match[0].lower() not in said.lower():
            yield problem(CALM, match)


def _lead_up(passage: Passage, match: re.Match[str]) -> str:
    """The words before a match that can negate it or make it a supposition."""
    return re.split(r"[,:(—–]", passage.text[passage.clause(match.start())[0] : match.start()])[-1]


def _asserted(passage: Passage, match: re.Match[str], *, own_words: bool = True) -> bool:
    before = _lead_up(passage, match)
    return not (_SUPPOSITION.search(before) or _NEGATION.search(before + (match[0] if own_words else "")))


def _true(claim: _Claim, match: re.Match[str], passage: Passage, cited: Sequence[Fact], findings: Findings) -> bool:
    text, at = passage.text, match.start()
    start, end = passage.clause(at)
    before = _lead_up(passage, match)
    recent = " ".join(before.split()[-4:])
    if _SUPPOSITION.search(recent) or re.search(
        r"(?i)\b(?:if|unless|whether|until|no (?:sign|evidence)|nothing \w+s that)\b", before
    ):
        return True
    denied = bool(_NEGATION.search(f"{recent} {match[0].replace('no longer', '')}"))
    test = claim.fails if denied else claim.holds
    if match[0].lower().endswith(("page", "pages")):
        sentence = re.split(r"[.;]", text[:at])[-1] + re.split(r"[.;]", text[at:])[0]
        if denied and _CONDITION.search(sentence):
            return True
        if re.search(r"(?i)\b(?:if|should|when) (?:\S+ ){1,3}(?:returns?|fires?|comes? back|recurs?)", sentence):
            return True

    last_name = text.rfind(ALERT, start, at)
    if everyone := _EVERY_ALERT.search(text, max(start, last_name), at):
        groups = list(findings.groups.values())
        if re.search(r"(?i)\b(?:else|others?|rest|remaining)\b", text[everyone.start() : end]):
            named = {name for fact in cited if fact.kind in ("alert", "silence") for name in fact.alerts}
            groups = [group for group in groups if group.name not in named and group.state in ("firing", "resolved")]
        return all(test(group, findings) for group in groups)
    nouns = list(_OTHER_SUBJECT.finditer(before[before.rfind(ALERT) + 1 :]))
    if nouns and claim is not _PAGES and not re.search(r"(?i)\b(?:it|and|alert)\b", before.rpartition(nouns[-1][0])[2]):
        return True

    if claim is _RESOLVED and not denied and _RELAPSE.search(re.split(r"[.;]", text[at:])[0]):
        return _judge(lambda group, _: any(episode.end for episode in group.episodes), match, passage, cited, findings)
    return _judge(test, match, passage, cited, findings)


def _judge(test: Test, match: re.Match[str], passage: Passage, cited: Sequence[Fact], findings: Findings) -> bool:
    """Applies the test to the alerts that the words are about."""
    adjective = re.match(rf"(?: alert)? {ALERT}", passage.text[match.end() :])
    named = passage.between(match.end(), match.end() + adjective.end()) if adjective else []
    named = named or passage.subjects(0, match.start())
    if named:
        return all(any(test(findings.groups[name], findings) for name in slot.fact.alerts) for slot in named)
    names = {name for fact in cited if fact.kind in ("alert", "silence") for name in fact.alerts}
    results = [test(findings.groups[name], findings) for name in names or findings.groups]
    every = re.search(r"(?i)\b(?:both|all|they)\b", _lead_up(passage, match))
    return all(results) if every else any(results)


def _false_incidents(passage: Passage, cited: Sequence[Fact], findings: Findings) -> Iterator[re.Match[str]]:
    incidents = [fact.subject for fact in cited if fact.kind == "incident"] or findings.incidents
    verb = rf"incident(?:,? {VALUE},?)? (?:is|was|has been|remains)(?: still| now)?"
    for match in re.finditer(rf"(?i)\b(?:open incident|{verb} (?:open|opened|declared|ongoing))\b", passage.text):
        if _NEGATION.search(_lead_up(passage, match)):
            if any(incident.open for incident in findings.incidents):
                yield match
        elif _asserted(passage, match) and not any(i.open or "was" in match[0] for i in incidents):
            yield match
    for match in re.finditer(rf"(?i)\b{verb} (?:closed|resolved|over)\b", passage.text):
        if _asserted(passage, match) and all(incident.open for incident in incidents):
            yield match
