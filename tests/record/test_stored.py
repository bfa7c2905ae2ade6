"""The stored types keep up with the domain's, and do not follow its names and defaults."""

import inspect
import re
from typing import Annotated, Literal, NamedTuple, get_args, get_origin, get_type_hints

import pytest
from pydantic import BaseModel

from handoff.domain.base import Frozen
from handoff.record import Record, codec, stored
from handoff.record.codec import Attribute, Otherwise, Stored, StoredList


def faults(domain, kept, place, seen):
    """Walks a type of the domain beside its stored type, and says what to change in stored.py."""
    marks = getattr(kept, "__metadata__", ())
    domain, kept = (get_args(each)[0] if get_origin(each) is Annotated else each for each in (domain, kept))
    if get_origin(domain) is Literal and get_origin(kept) is Literal:
        yield from (f"add {word!r} to the words of {place}" for word in get_args(domain) if word not in get_args(kept))
        yield from (
            f"the domain cannot read {word!r} in {place}" for word in get_args(kept) if word not in get_args(domain)
        )
        if not any(isinstance(mark, Otherwise) and mark.word in get_args(kept) for mark in marks):
            yield f"give {place} an Otherwise(...): which of its words an unknown one is read as"
    elif names := getattr(domain, "_fields", None) or getattr(domain, "model_fields", None):
        if Stored not in getattr(kept, "__mro__", ()):
            base = "Stored" if issubclass(domain, BaseModel) else "StoredList"
            yield f"add `class {domain.__name__}({base})`, and use it for {place}"
        elif (domain, kept) not in seen:
            seen.add((domain, kept))
            yield from field_faults(domain, names, kept, seen)
    elif get_args(domain) and len(get_args(domain)) == len(get_args(kept)):
        for parts in zip(get_args(domain), get_args(kept), strict=True):
            yield from faults(*parts, place, seen)
    elif domain != kept and not (kept is str and isinstance(domain, type) and issubclass(domain, str)):
        yield f"{place} holds {kept}, where the domain has {domain}"


def field_faults(domain, names, kept, seen):
    hints, fields = get_type_hints(domain, include_extras=True), {f.attribute: f for f in codec.fields(kept)}
    for name in names:
        if name in fields:
            yield from faults(hints[name], fields[name].annotation, f"{kept.__name__}.{fields[name].key}", seen)
        else:
            yield f"add `{declaration(domain, name)}` to class {kept.__name__}"
    for name in fields.keys() - set(names):
        yield f'the domain has no {domain.__name__}.{name}: if it was renamed, mark the key with Attribute("new_name")'


def declaration(domain, name):
    owner = next(base for base in domain.__mro__ if name in inspect.get_annotations(base))
    return re.search(rf"(?m)^ +({name}: [^#\n]*)", inspect.getsource(owner))[1].strip().replace("Instant", "Time")


def test_every_field_and_word_that_a_record_holds_is_stored():
    if found := list(faults(Record, stored.Record, "the record", set())):
        pytest.fail("In handoff/record/stored.py:\n- " + "\n- ".join(found), pytrace=False)


class Place(NamedTuple):
    room: str
    floor: int = 7


class Visit(Frozen):
    guest: str = "nobody"
    nights: int = 2
    place: Place
    meal: Literal["none", "breakfast", "dinner"] = "none"


class StoredPlace(StoredList):
    floor: int = 0
    room: str = ""


class StoredVisit(Stored):
    """As it was before `who` became `guest`, the defaults changed and a place's parts changed places."""

    who: Annotated[str, Attribute("guest")] = ""
    nights: int = 1
    place: StoredPlace = StoredPlace()


def test_a_renamed_field_or_a_new_default_in_the_domain_changes_nothing_stored():
    def read(data):
        return Visit.model_validate(codec.read(StoredVisit, data))

    assert read({}) == Visit(guest="", nights=1, place=Place("", 0))
    assert read({"who": "dan", "place": [3, "b"]}) == Visit(guest="dan", nights=1, place=Place("b", 3))
    assert codec.write(StoredVisit, Visit(place=Place("b"))) == {"who": "nobody", "nights": 2, "place": [7, "b"]}
    assert codec.write(StoredVisit, read({})) == {}


def test_a_field_or_word_without_a_stored_counterpart_is_named_with_what_to_add():
    class Closed(StoredVisit):
        meal: Literal["none", "breakfast"] = "none"

    assert list(faults(Visit, StoredVisit, "", set())) == [
        'add `meal: Literal["none", "breakfast", "dinner"] = "none"` to class StoredVisit'
    ]
    assert list(faults(Visit, Closed, "", set())) == [
        "add 'dinner' to the words of Closed.meal",
        "give Closed.meal an Otherwise(...): which of its words an unknown one is read as",
    ]
