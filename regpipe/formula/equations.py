"""Linear equations in a model's coefficients, as car::linearHypothesis reads them."""

import math
import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise
from typing import TypeAlias

from regpipe.errors import InputError, listing
from regpipe.formula.parser import parse
from regpipe.formula.syntax import Call, Literal, Name, Node, deparse, is_call

# Each coefficient's weight, with the constant under "". As an equation, the sum is zero.
LinearForm: TypeAlias = dict[str, float]

MOST_LISTED = 60


def equations(text: str, names: Collection[str]) -> list[LinearForm]:
    """Read `a = b`, a chain `a = b = c`, or a bare `a`, which means `a = 0`."""
    sides = [_side(side, names) for side in _sides(text, names)]
    found = [_sum(a, b, -1) for a, b in pairwise(sides if sides[1:] else [*sides, {}])]
    for form in found:
        if not all(map(math.isfinite, form.values())):
            raise InputError(f"'{text}' has a number that is not finite.")
        if not any(weight for name, weight in form.items() if name):
            raise InputError(f"'{text}' says nothing about a coefficient. {_known(names)}")
    return [{name: weight for name, weight in form.items() if weight} for form in found]


def _sides(text: str, names: Collection[str]) -> list[str]:
    """Split at each =, and put backticks around the names, few of which R could read bare."""
    ordered = sorted(names, key=len, reverse=True)
    spelled = ("(" + re.escape(name).replace(r"\ ", r"\s*") + ")" for name in ordered)
    pattern = rf"(?<![\w.])`?(?:{'|'.join(spelled)})`?(?![\w.(])|(?<![<>!])==?"
    text, sides, start = unicodedata.normalize("NFC", text), [""], 0
    for match in re.finditer(pattern, text):
        sides[-1] += text[start : match.start()]
        start = match.end()
        if match.lastindex:
            sides[-1] += "`" + re.sub(r"([`\\])", r"\\\1", ordered[match.lastindex - 1]) + "`"
        else:
            sides.append("")
    return [*sides[:-1], sides[-1] + text[start:]]


def _side(text: str, names: Collection[str]) -> LinearForm:
    try:
        node = parse(text)
    except InputError:
        shown = text.replace("`", "").strip()
        raise InputError(
            f"'{shown}' is not a sum of coefficients, such as a + 2 * b. {_known(names)}"
        ) from None
    return _linear(node, names)


def _linear(node: Node, names: Collection[str]) -> LinearForm:
    total: LinearForm = {}
    while isinstance(node, Call) and node.function in "+-" and len(node.arguments) == 2:
        sign = -1 if node.function == "-" else 1  # A long sum is a deep tree, so no recursion.
        total, node = _sum(total, _linear(node.arguments[1], names), sign), node.arguments[0]
    return _sum(_term(node, names), total, 1)


def _term(node: Node, names: Collection[str]) -> LinearForm:
    if isinstance(node, Literal) and isinstance(node.value, float):
        return {"": node.value}
    if isinstance(node, Name) and node.name in names:
        return {node.name: 1.0}
    shown = deparse(node).replace("`", "")
    if is_call(node, "<", ">", "<=", ">=", "!="):
        raise InputError(f"'{shown}' is no equation. Tests are two-sided, so write = instead.")
    if not (isinstance(node, Call) and node.function in ("(", "+", "-", "*", "/")):
        raise InputError(f"there is no coefficient '{shown}'. {_known(names)}")
    a, *rest = (_linear(argument, names) for argument in node.arguments)
    if not rest:
        return _sum({}, a, -1 if node.function == "-" else 1)
    b = rest[0]
    if node.function == "*" and a.keys() == {""}:
        return _sum({}, b, a[""])
    if b.keys() == {""} and (b[""] or node.function == "*"):
        return _sum({}, a, b[""] if node.function == "*" else 1 / b[""])
    raise InputError(
        f"'{shown}' is not linear. Multiply and divide only by numbers: a / b = 2 is a = 2 * b."
    )


def _sum(a: LinearForm, b: LinearForm, times: float) -> LinearForm:
    return {name: a.get(name, 0.0) + times * b.get(name, 0.0) for name in a | b}


def _known(names: Collection[str]) -> str:
    return f"The coefficients are {listing(names, MOST_LISTED)}."
