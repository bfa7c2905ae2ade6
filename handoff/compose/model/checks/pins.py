"""Checks that each value stands beside its own subject and in its own role. A true value can make a false sentence."""

import re
from collections.abc import Iterator, Sequence

from handoff.compose.model.checks.passage import MARKERS, Passage, Placeholder
from handoff.compose.model.facts import Fact
from handoff.compose.model.reply import Objection

PINNED = "one fact's value pinned on another"
MISCAST = "a value in the wrong role"

# What the words before a value say that it is. The cue nearest to the value counts.
_CUES = {
    "start": r"firing since|(?:began|started)(?: firing)?|fired|went pending|opened",
    "end": r"resolved|cleared|recovered|stopped(?: firing)?|closed",
    "deploy": r"deploy\w*|shipped|releas\w+|roll(?:ed)? ?out|went out|roll(?:ed)? ?back",
    "expiry": r"ends?|ending|expir\w+|lifts?|laps\w+|runs? out|pages?|comes? (?:off|back)|silenced until",
    "silence": r"silenced(?! until)|silence",
}
_CUE = re.compile("|".join(rf"\b(?P<{role}>{words})\b" for role, words in _CUES.items()), re.IGNORECASE)
# Only a cue that leads straight into the value says anything about it.
_LEAD_IN = re.compile(r"(?: (?:again|itself|last|first|on its own|by itself))?(?: (?:at|on|by|since|around))? \(?")
_ROLES = {
    ("alert", "firing_since"): {"start"},
    ("alert", "first_fired_at"): {"start"},
    ("alert", "resolved_at"): {"end"},
    ("incident", "opened_at"): {"start"},
    ("incident", "closed_at"): {"end"},
    ("deploy", "deployed_at"): {"deploy"},
    ("deploy", "author"): {"deploy"},
    ("silence", "ends_at"): {"expiry"},
    ("silence", "author"): {"silence"},
    ("guidance", "author"): {"silence"},
    ("budget", "runs_out_at"): {"expiry"},
}
# Words that give a value another's meaning, before it and after it.
_MISUSES = {
    "remaining": (r"(?:used|consumed|spent|burn(?:ed|t))(?: up)? $", r" (?:is |was )?(?:used|consumed|spent|gone)\b"),
    "used_this_shift": (r"(?:leav\w+|down to) $", r"(?: of (?:\w+ ){1,2}budget)? (?:is )?(?:left|remain)"),
    "version": (r"(?:previous|earlier|prior|last good) (?:version|release)(?: was| is|,)? $", None),
    "previous_version": (r"(?:deployed|shipped|released|now runs|now running) $", r" (?:was deployed|went out)\b"),
    "ends_at": (r"\bsince $", None),
    "firing_since": (r"\buntil $", None),
    "first_fired_at": (r"\bfiring since $", None),
    "after_deploy": (r"\b(?:resolved|cleared|recovered|stopped|ended) $", None),
}


def check_pins(passage: Passage, cited: Sequence[Fact]) -> Iterator[Objection]:
    for position, slot in passage.slots.items():
        if not _beside_its_subject(passage, position, slot, cited):
            yield Objection(PINNED, f"{slot} must follow the name of its own subject")
        if not _in_its_role(passage.text, position, slot):
            yield Objection(MISCAST, passage.excerpt(max(0, position - 30), position + 1))


def _beside_its_subject(passage: Passage, position: int, slot: Placeholder, cited: Sequence[Fact]) -> bool:
    fact = slot.fact
    start, end = passage.clause(position)
    named = passage.subjects(start, position)
    if slot.names_alerts:
        return True
    if fact.kind in ("alert", "timing"):
        return _belongs_to_alert(passage, position, slot, cited)

    # A deploy, a silence or guidance that stands beside an alert must be about that alert.
    beside = named[-1:] or [other for other in passage.between(position, end) if other.names_alerts][:1]
    if beside and fact.kind in ("silence", "deploy", "guidance") and not fact.alerts & beside[0].fact.alerts:
        return False
    if slot.key in ("name", "title"):
        return True
    kin = [other for other in passage.between(start, position) if other.fact.kind == fact.kind]
    if not kin:
        after = [other for other in passage.between(position + 1, end) if other.fact.kind == fact.kind][:1]
        kin = [other for other in after if other.key == "name"]
    # Two silences' ends may be listed together; one's end and the other's author may not.
    return not kin or kin[-1].fact is fact or (kin[-1].key == slot.key and len(kin) == 1) or fact.kind == "guidance"


def _belongs_to_alert(passage: Passage, position: int, slot: Placeholder, cited: Sequence[Fact]) -> bool:
    start, end = passage.clause(position)
    named = passage.subjects(start, position)
    if not named:
        following = [other for other in passage.between(position, end) if other.names_alerts][:1]
        if any(other.fact.alerts & slot.fact.alerts for other in following):
            return True
        named = passage.subjects(0, position) or following
    if not named:
        # The reader takes it for the item's main subject, or for all of its alerts.
        alerts = [fact for fact in cited if fact.kind == "alert"]
        plural = re.search(r"(?i)\b(?:both|they|alerts)\b", passage.text[start:position])
        return all(_shares(fact, slot, cited) for fact in (alerts if plural else alerts[:1]))
    if passage.text[:position].endswith("("):
        named = named[-1:]
    return all(_shares(other.fact, slot, cited) for other in named)


def _shares(alert: Fact, slot: Placeholder, cited: Sequence[Fact]) -> bool:
    """The value is this alert's, or equal to this alert's."""
    kin = (fact for fact in (slot.fact, alert, *cited) if fact.kind == slot.fact.kind and fact.alerts & alert.alerts)
    return any(fact.values.get(slot.key) == slot.value for fact in kin)


def _in_its_role(text: str, position: int, slot: Placeholder) -> bool:
    before = re.split(f"[{MARKERS}]", text[:position])[-1]
    misused_before, misused_after = _MISUSES.get(slot.key, (None, None))
    if misused_before and re.search(misused_before, before, re.IGNORECASE):
        return False
    if misused_after and re.match(misused_after, text[position + 1 :], re.IGNORECASE):
        return False
    if slot.key == "version" and slot.fact.subject.outcome != "rollback" and re.search(r"back to $", before):
        return False
    roles, cues = _ROLES.get((slot.fact.kind, slot.key)), list(_CUE.finditer(before))
    if not (roles and cues and _LEAD_IN.fullmatch(before, cues[-1].end())):
        return True
    if slot.key == "author" and cues[-1].lastgroup not in ("deploy", "silence"):
        return True
    if slot.fact.kind == "guidance":
        return cues[-1].lastgroup == "silence" and slot.fact.subject.origin == "silence"
    # "Comes off silence at" ends in the noun.
    return cues[-1].lastgroup in roles or (cues[-1][0].lower() == "silence" and slot.key == "ends_at")
