"""Matching a call's arguments to parameters as R does, and reading the fixed ones."""

import inspect
from collections.abc import Callable, Sequence

import numpy as np

from regpipe.errors import InputError, suggestion
from regpipe.formula.expression import Expression, Rows, constant
from regpipe.formula.operations import numbers, value_of
from regpipe.table import Array, Column

TRUE = constant(Column(np.ones(1), "logical"))
FALSE = constant(Column(np.zeros(1), "logical"))


def call(
    name: str,
    function: Callable[..., Expression],
    rows: Rows,
    arguments: Sequence[tuple[str | None, Expression]],
) -> Expression:
    """Call `function(rows, ...)`: names first, shortened or not, then the rest by position."""
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())[1:]
    known = [p.name for p in parameters if p.kind != p.VAR_POSITIONAL]
    named: dict[str, Expression] = {}
    for keyword, value in arguments:
        if keyword is not None:
            wanted = keyword.replace(".", "_").lower()
            matches = [wanted] if wanted in known else [k for k in known if k.startswith(wanted)]
            if len(matches) != 1 or matches[0] in named:
                hint = suggestion(keyword, [k.replace("_", ".") for k in known if k not in named])
                raise InputError(f"{name}() does not take '{keyword}' here. {hint}")
            named[matches[0]] = value
    unnamed = [value for keyword, value in arguments if keyword is None]
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        unnamed = [named.pop("x"), *unnamed] if "x" in named else unnamed
    else:
        free = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY and p.name not in named]
        named.update(zip(free, unnamed, strict=False))
        unnamed = unnamed[len(free) :]
    try:
        bound = signature.bind(rows, *unnamed, **named)
    except TypeError:
        usage = ", ".join(p.name.replace("_", ".").rstrip(".") for p in parameters)
        raise InputError(f"wrong number of arguments for {name}({usage}).") from None
    return function(*bound.args, **bound.kwargs)


def vector(argument: Expression, what: str) -> Array:
    values = numbers(value_of(argument), what)
    if np.isnan(values).any():
        raise InputError(f"'{what}' must not be NA.")
    return values


def number(argument: Expression, what: str) -> float:
    values = vector(argument, what)
    if len(values) != 1 or not np.isfinite(values[0]):
        raise InputError(f"'{what}' must be one finite number.")
    return float(values[0])


def flag(argument: Expression, what: str) -> bool:
    return bool(number(argument, what))


def count(argument: Expression, what: str, most: int, least: int = 1) -> int:
    value = number(argument, what)
    if value != int(value) or not least <= value <= most:
        raise InputError(
            f"'{what}' must be a whole number from {least} to {most:,}, not {value:g}."
        )
    return int(value)
