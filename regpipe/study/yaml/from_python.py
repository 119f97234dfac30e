"""Settings given as Python values, turned into the document that a file would have given."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any

import yaml

from regpipe.errors import InputError
from regpipe.study.yaml.document import Document, Place
from regpipe.study.yaml.syntax_errors import MAX_DEPTH


def document_of(content: Mapping[str, Any], label: str) -> Document:
    plain, places = _plain(content, 0), dict[Place, str]()
    text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=float("inf"))
    return Document(label, _as_text(plain, (), places), text, places)


def _plain(value: object, depth: int) -> Any:
    """Reduce a value to the types that YAML has. None means that a key is not set."""
    if depth > MAX_DEPTH:
        raise InputError(f"the settings are nested more than {MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        return {
            "null" if key is None else str(key): _plain(item, depth + 1)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return ["null" if item is None else _plain(item, depth + 1) for item in items]
    if isinstance(value, bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return value.as_posix() if isinstance(value, PurePath) else str(value)


def _as_text(value: Any, place: Place, places: dict[Place, str]) -> Any:
    if place:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        places[place] = "".join(steps)[1:]
    if isinstance(value, dict):
        return {key: _as_text(item, (*place, key), places) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item, (*place, i), places) for i, item in enumerate(value)]
    return str(value).upper() if isinstance(value, bool) else str(value).strip()
