"""Why the rules made a plan, as a code that the footer words in the team's language."""

from handoff.domain.plan import WhyRules
from handoff.words import ENGLISH


def why_rules(code: str, **values: str) -> WhyRules:
    entry = f"why_rules.{code}"
    return WhyRules(code=entry, values=values, english=ENGLISH.text(entry, **values))
