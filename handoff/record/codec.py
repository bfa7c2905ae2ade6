"""Converts between JSON and the program's values, as the declarations in `stored.py` say.

Reading checks the JSON, drops unknown keys, and fills in every stored default. That gives plain data from which the
domain's types are made, so none of their own defaults is ever used. Writing leaves out what is at its stored default.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, to_jsonable_python
from pydantic_core import core_schema as core

REQUIRED: Any = object()
Writer = Callable[[Any], Any]


@dataclass(frozen=True)
class Attribute:
    """The domain's name for a field, where that differs from the stored key."""

    name: str


@dataclass(frozen=True)
class Otherwise:
    """Opens an enumeration: any other string is read as `word`."""

    word: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        other = core.no_info_after_validator_function(lambda _: self.word, core.str_schema())
        return core.union_schema([handler(source), other], mode="left_to_right", custom_error_type="string_type")


@dataclass(frozen=True)
class Shortened:
    """Rewrites what would be stored. A validator beside it must read the short form."""

    rewrite: Writer


class Stored:
    """A JSON object. An instance, as a default, stands for one with every key at its default."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        keys = {field.attribute: _key_schema(source, field, handler) for field in fields(source)}
        return core.typed_dict_schema(keys, ref=cls.__name__, extra_behavior="ignore")


class StoredList(Stored):
    """A JSON list, with the fields in order. A new field goes last, with a default."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        keys = [field.key for field in fields(source)]

        def named(value: Any) -> Any:
            return dict(zip(keys, value, strict=False)) if isinstance(value, list) else value

        return core.no_info_before_validator_function(named, super().__get_pydantic_core_schema__(source, handler))


class Field(NamedTuple):
    key: str
    attribute: str
    annotation: Any
    default: Any


@cache
def fields(stored: type) -> tuple[Field, ...]:
    found = []
    for key, annotation in get_type_hints(stored, include_extras=True).items():
        renamed = [mark.name for mark in getattr(annotation, "__metadata__", ()) if isinstance(mark, Attribute)]
        found.append(Field(key, renamed[0] if renamed else key, annotation, getattr(stored, key, REQUIRED)))
    return tuple(found)


def read(stored: type, data: Any) -> dict[str, Any]:
    """Parsed JSON as plain data, by the domain's names and with no field missing. Raises ValidationError."""
    return _reader(stored).validate_python(data)


def write(stored: type, value: object) -> dict[str, Any]:
    """A value of the domain, ready for `json.dumps`."""
    data: dict[str, Any] = to_jsonable_python(_stored_writer(stored)(value))
    return data


@cache
def _reader(stored: type) -> TypeAdapter[dict[str, Any]]:
    return TypeAdapter(stored)


def _key_schema(owner: type, field: Field, handler: GetCoreSchemaHandler) -> core.TypedDictField:
    schema: CoreSchema
    if get_args(field.annotation) == (owner, ...):  # a route holds routes
        schema = core.tuple_variable_schema(core.definition_reference_schema(owner.__name__))
    else:
        schema = handler.generate_schema(field.annotation)
    if isinstance(field.default, Stored):
        schema = core.with_default_schema(schema, default={}, validate_default=True)
    elif field.default is not REQUIRED:
        schema = core.with_default_schema(schema, default=field.default)
    return core.typed_dict_field(schema, required=field.default is REQUIRED, validation_alias=field.key)


@cache
def _stored_writer(stored: type) -> Writer:
    plan = [(field.key, field.attribute, _writer(field.annotation), _left_out(field)) for field in fields(stored)]
    if issubclass(stored, StoredList):
        if len(plan) > 1 and all(convert is _same for _, _, convert, _ in plan):
            return attrgetter(*(attribute for _, attribute, _, _ in plan))  # a storm has very many episodes
        return lambda value: tuple(convert(getattr(value, attribute)) for _, attribute, convert, _ in plan)
    return lambda value: {
        key: written
        for key, attribute, convert, default in plan
        if (written := convert(getattr(value, attribute))) != default
    }


def _left_out(field: Field) -> Any:
    """What a value at the field's default would be written as."""
    kind: type = type(field.default)
    if isinstance(field.default, StoredList):
        return tuple(map(_left_out, fields(kind)))
    return {} if isinstance(field.default, Stored) else field.default


def _writer(annotation: Any) -> Writer:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        whole = _writer(parts[0])
        mark = next((mark for mark in parts[1:] if isinstance(mark, Shortened)), None)
        return (lambda value: mark.rewrite(whole(value))) if mark else whole
    if Stored in getattr(annotation, "__mro__", ()):
        return lambda value: _stored_writer(annotation)(value)  # looked up late, because a route holds routes
    if not (inner := [writer for writer in map(_writer, parts) if writer is not _same]):
        return _same
    if origin is tuple and parts[-1] is ...:
        return lambda values: tuple(map(inner[0], values))
    if origin is dict:
        return lambda values: {key: inner[0](value) for key, value in values.items()}
    if origin in (Union, UnionType) and parts[1:] == (NoneType,):
        return lambda value: None if value is None else inner[0](value)
    raise TypeError(f"{annotation} cannot be stored: use X, X | None, tuple[X, ...] or dict[str, X]")


def _same(value: Any) -> Any:
    return value
