"""Checking a document against a schema, with each fault in a user's words and on its line."""

from collections.abc import Container, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from regpipe.errors import InputError
from regpipe.study.yaml.document import Document, Place
from regpipe.study.yaml.schema_errors import explain

S = TypeVar("S", bound=BaseModel)
MOST_FAULTS = 100

# Below these keys, `null` is a name or a level. Elsewhere it means "not set".
_NULL_IS_A_NAME = {"choose", "reference", "missing", "levels", "recode", "predict", "defaults"}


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
        found = _errors_by_place(error.errors(), content)
    else:
        if document.faults:
            raise SchemaError(*document.faults, rest=spec)
        return spec
    order = {place: position for position, place in enumerate(document.places)}
    places = sorted(found, key=lambda p: order.get(p, order.get(p[:-1], 0)))
    faults = [
        f"{document.where(*place)}: {explain(schema, place, found[place])}"
        for place in places[:MOST_FAULTS]
    ]
    if len(places) > MOST_FAULTS:
        faults.append(f"{document.label}: there are {len(places) - MOST_FAULTS:,} more faults.")
    faulty = {place[: 2 if place[0] in ("models", "columns") else 1] for place in found if place}
    try:
        rest = schema.model_validate(_without(content, faulty))
    except ValidationError:
        rest = None
    raise SchemaError(*document.faults, *faults, rest=rest)


def _without(content: Any, places: set[Place], at: Place = ()) -> Any:
    """Return a copy of `content` without the entries at `places` and those left blank."""
    if not isinstance(content, Mapping):
        return content
    named_by_user = at in (("models",), ("derive",))
    return {
        key: _without(value, places, (*at, key))
        for key, value in content.items()
        if (*at, key) not in places and (named_by_user or not _is_blank(value, (*at, key)))
    }


def _is_blank(value: object, place: Place) -> bool:
    if value in ("null", "~"):
        return place == ("predict",) or not _NULL_IS_A_NAME.intersection(place)
    return value == ""


def _errors_by_place(details: list[ErrorDetails], content: Any) -> dict[Place, ErrorDetails]:
    """Return one fault for each entry. A value that may take two forms fails once for each."""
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
        if place[:1] == ["predict"] and _is_one_row(content["predict"]):
            place, detail = ["predict"], {**detail, "type": "one_row", "input": content["predict"]}
        found.setdefault(tuple(place), detail)
    # A misspelt key explains a missing one beside it, and a bad item explains a short list.
    unknown = [place for place, d in found.items() if d["type"] == "extra_forbidden"]

    def is_misspelt(place: Place) -> bool:
        beside = [str(other[-1]).lower() for other in unknown if other[:-1] == place[:-1]]
        return bool(beside and (len(place) > 1 or get_close_matches(str(place[0]), beside)))

    outer = {place[:depth] for place in found for depth in range(len(place))}
    return {
        place: detail
        for place, detail in found.items()
        if place not in outer and not (detail["type"] == "missing" and is_misspelt(place))
    }


def _is_one_row(value: object) -> bool:
    return isinstance(value, Mapping) and not value.keys() & {"path", "url_env"}


def _steps(content: object) -> Container[object]:
    if isinstance(content, list | tuple):
        return range(len(content))
    return content if isinstance(content, Mapping) else ()
