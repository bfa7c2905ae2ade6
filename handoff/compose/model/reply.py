"""The shape of the model's reply: the schema that is sent, and the check that a reply has that shape."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from handoff.compose.model.briefing import Briefing

NO_SOURCE = "none"


@dataclass(frozen=True)
class Objection:
    """Why a reply is rejected."""

    kind: str  # fixed words, for the footer and the record
    hint: str = ""  # for the model alone: it may repeat what was rejected
    where: str = ""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class ReplyItem(_Strict):
    facts: list[str]
    what: str
    why: str
    action_source: str = NO_SOURCE
    action_if_it_pages: str


class ModelReply(_Strict):
    character: str
    headline: str
    watch_items: list[ReplyItem]


def parse(text: str) -> ModelReply | Objection:
    try:
        return ModelReply.model_validate_json(text.encode(errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        return Objection("not the JSON that was asked for", first["msg"], ".".join(map(str, first["loc"])))


def schema(briefing: Briefing) -> dict[str, Any]:
    """The API caches schemas, so this holds ids and no names. It allows no bounds on lengths: code checks those."""
    citable = [fact.id for fact in briefing.facts.values() if fact.kind != "guidance"]
    sources = [fact.id for fact in briefing.of_kind("guidance")]
    item = _object(
        facts={"type": "array", "minItems": 1, "items": _choice(citable) if citable else {"type": "string"}},
        what={"type": "string"},
        why={"type": "string"},
        action_source=_choice([*sources, NO_SOURCE]),
        action_if_it_pages={"type": "string"},
    )
    # The headline comes last, so that it is written with the items in view.
    return _object(
        character=_choice(list(briefing.characters)),
        watch_items={"type": "array", "items": item},
        headline={"type": "string"},
    )


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _choice(values: list[str]) -> dict[str, Any]:
    return {"type": "string", "enum": values}
