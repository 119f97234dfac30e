"""A JSON Schema for editors, made from the models that validate a file.

Those models read every value as text, and an editor does not: to it `2024` is a number, `yes`
may be a Boolean and `null` is nothing. So the schema is widened to what the same file becomes.
"""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal

from regpipe.study.mapping import Section
from regpipe.study.pipeline import PipelineSpec
from regpipe.study.schema import StudySpec

_SCALAR = ["string", "number", "boolean", "null"]
_NOTES = ("title", "description", "default")


def json_schema(kind: Literal["study", "pipeline"] = "study") -> dict[str, Any]:
    """Return the JSON Schema of a study file or of a pipeline file."""
    model = StudySpec if kind == "study" else PipelineSpec
    schema = model.model_json_schema()
    _describe({model.__name__: schema, **schema["$defs"]})
    schema = _widened(schema)
    schema["$defs"] = {name: _widened(part) for name, part in schema["$defs"].items()}
    if kind == "study":
        named = schema["properties"]["models"]
        listed = {"type": ["array", "string"], "items": {"type": ["string", "object"]}}
        schema["properties"]["models"] = _either(named, listed)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": kind}


def _describe(parts: dict[str, Any]) -> None:
    """Describe each key by its docstring. Pydantic can, but does so whenever regpipe starts."""
    for section in _subclasses(Section):
        keys = parts.get(section.__name__, {}).get("properties", {})
        for owner in section.__mro__[: section.__mro__.index(Section)]:
            (tree,) = ast.parse(inspect.getsource(owner)).body
            for pair in pairwise(ast.iter_child_nodes(tree)):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        key = keys.get(section.model_fields[name].alias or name, {})
                        key.setdefault("description", inspect.cleandoc(text))


def _subclasses(section: type[Section]) -> Iterator[type[Section]]:
    for child in section.__subclasses__():
        yield child
        yield from _subclasses(child)


def _widened(schema: dict[str, Any]) -> dict[str, Any]:
    schema = {key: value for key, value in schema.items() if key not in ("title", "discriminator")}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _widened(schema[key])
    for key in ("anyOf", "oneOf", "prefixItems"):
        if key in schema:
            schema[key] = [_widened(part) for part in schema[key]]
    if "properties" in schema:
        schema["properties"] = {
            name: _widened(part) if name in schema.get("required", ()) else _or_blank(part)
            for name, part in schema["properties"].items()
        }
    if "enum" in schema:
        return schema | {"enum": _spellings(schema["enum"])}
    if schema.get("type") == "string" and "const" not in schema:
        return schema | {"type": _SCALAR}
    if schema.get("type") == "array" and "items" in schema:  # `center: temp` is a list of one.
        is_nested = schema["items"].get("type") in ("array", "object")
        return schema if is_nested else _either(schema, schema["items"])
    return schema


def _spellings(choices: list[str]) -> list[str]:
    """Add the spellings from R and from print that the models accept too."""
    others = {
        "gamma": "Gamma", "negative_binomial": "negative.binomial", "aic": "AIC", "aicc": "AICc",
        "qaic": "QAIC", "qaicc": "QAICc",
        "bic": "BIC", "a4": "A4", "letter": "Letter", "positive": "+", "negative": "-",
    }  # fmt: skip
    return choices + [others[choice] for choice in choices if choice in others]


def _or_blank(schema: dict[str, Any]) -> dict[str, Any]:
    return _either(_widened(schema), {"type": "null"})


def _either(schema: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    notes = {key: value for key, value in schema.items() if key in _NOTES}
    rest = {key: value for key, value in schema.items() if key not in _NOTES}
    choices = rest["anyOf"] if list(rest) == ["anyOf"] else [rest]
    return notes | {"anyOf": choices if other in choices else [*choices, other]}
