"""Checking a document against a schema, with each fault in a user's words and on its line."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from regpipe.errors import InputError, listing, suggestion
from regpipe.study.document import Document, Place
from regpipe.study.models import ENTRIES, KINDS

S = TypeVar("S", bound=BaseModel)

_WANTED = {
    "string_type": "one line of text",
    "tuple_type": "a list, such as [a, b]",
    "dict_type": "indented `name: value` lines",
    "model_type": "indented `key: value` lines",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
}


class SchemaError(InputError):
    """Faults in a document, with what is left of it when the faulty entries are taken out."""

    def __init__(self, *faults: str, rest: BaseModel | None = None) -> None:
        super().__init__(*faults)
        self.rest = rest


def validate(schema: type[S], document: Document) -> S:
    content = _without(document.content, set())
    try:
        spec = schema.model_validate(content)
    except ValidationError as error:
        found = _most_telling(error.errors(), content)
    else:
        if document.faults:
            raise SchemaError(*document.faults, rest=spec)
        return spec
    faults = [
        f"{document.where(*place)}: {_explain(schema, place, detail)}"
        for place, detail in found.items()
    ]
    faulty = {place[: 2 if place[0] in ("models", "columns") else 1] for place in found if place}
    try:
        rest = schema.model_validate(_without(content, faulty))
    except ValidationError:
        rest = None
    raise SchemaError(*document.faults, *faults, rest=rest)


def _without(content: Any, places: set[Place], at: Place = ()) -> Any:
    """Copy a document less some entries, and less the settings that were left blank."""
    if not isinstance(content, Mapping):
        return content
    named_by_user = at in (("models",), ("derive",))
    return {
        key: _without(value, places, (*at, key))
        for key, value in content.items()
        if (*at, key) not in places and (named_by_user or not _blank(value))
    }


def _blank(value: object) -> bool:
    return isinstance(value, str) and not value


def _most_telling(details: list[ErrorDetails], content: Any) -> dict[Place, ErrorDetails]:
    """Keep one fault for each entry. A value that may take two forms fails once for each."""
    found: dict[Place, ErrorDetails] = {}
    for detail in details:
        place, inner = list[str | int](), content
        for depth, step in enumerate(detail["loc"]):
            if depth == 2 and place[:1] == ["models"]:
                continue  # The kind of model, which pydantic adds.
            if step in _steps(inner):
                place.append(step)
                inner = inner[step]
        if detail["type"] == "missing" and isinstance(detail["loc"][-1], str):
            place.append(detail["loc"][-1])
        found.setdefault(tuple(place), detail)
    # A misspelt key explains a missing one beside it, and a bad item explains a short list.
    misspelt = {place[:-1] for place, d in found.items() if d["type"] == "extra_forbidden"}
    return {
        place: detail
        for place, detail in found.items()
        if not (detail["type"] == "missing" and place[:-1] in misspelt)
        and not any(other != place and other[: len(place)] == place for other in found)
    }


def _steps(content: object) -> range | list[str]:
    if isinstance(content, list | tuple):
        return range(len(content))
    return list(content) if isinstance(content, Mapping) else []


def _explain(schema: type[BaseModel], place: Place, detail: ErrorDetails) -> str:
    key = next((step for step in reversed(place) if isinstance(step, str)), "the file")
    kind, given = detail["type"], detail["input"]
    if kind == "extra_forbidden":
        return f"unknown key '{key}'. {suggestion(key, _keys(schema, place, detail))}"
    if kind == "missing":
        if place[:1] == ("models",) and len(place) > 1:
            return f"model '{place[1]}' needs one of the keys {listing(KINDS, last='or')}."
        if isinstance(detail["loc"][-1], int):
            return f"each entry of '{key}' needs two names, as in [[null, additive]]."
        return f"the key '{key}' is missing."
    if kind == "literal_error" and isinstance(given, str):
        choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"'{given}' is not allowed for '{key}'. {suggestion(given, choices)}"
    if kind == "too_short":
        return f"'{key}' is empty."
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    shown = "a mapping" if isinstance(given, Mapping) else f"'{given}'"
    shown = "a list" if isinstance(given, list | tuple) else shown
    if place[:1] == ("models",) and len(place) == 2:
        return f"model '{key}' must be a formula such as y ~ x, or a mapping; found {shown}."
    wanted = _WANTED.get(kind) or detail["msg"].removeprefix("Input should be ")
    return f"'{key}' must be {wanted}; found {shown}."


def _keys(schema: type[BaseModel], place: Place, detail: ErrorDetails) -> list[str]:
    """List the keys that are allowed beside the one at `place`."""
    if place[0] == "models" and len(place) == 3:
        kind = str(detail["loc"][2])
        return _names(ENTRIES[kind]) + (list(KINDS) if kind == "formula" else [])
    for step in place[:-1]:
        field = schema.model_fields.get(str(step))
        schema = next(_sections(field.annotation), schema) if field else schema
    return _names(schema)


def _names(schema: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in schema.model_fields.items()]


def _sections(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
