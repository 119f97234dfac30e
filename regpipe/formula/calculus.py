"""The derivative and the inverse of an expression, with respect to one part of it."""

from collections.abc import Callable

import numpy as np

from regpipe.formula.expression import ONE, Expression, constant
from regpipe.formula.operations import Builtin
from regpipe.formula.operations import apply as f

Rule = Callable[[Expression], Expression]


def _normal_density(z: Expression) -> Expression:
    return f("/", f("exp", f("*", -0.5, f("*", z, z))), float(np.sqrt(2 * np.pi)))


_SLOPES: dict[str, Rule] = {
    "as.numeric": lambda u: ONE,
    "abs": lambda u: f("sign", u),
    "log": lambda u: f("/", 1, u),
    "log2": lambda u: f("/", 1 / np.log(2), u),
    "log10": lambda u: f("/", 1 / np.log(10), u),
    "log1p": lambda u: f("/", 1, f("+", 1, u)),
    "exp": lambda u: f("exp", u),
    "expm1": lambda u: f("exp", u),
    "sqrt": lambda u: f("/", 0.5, f("sqrt", u)),
    "sin": lambda u: f("cos", u),
    "cos": lambda u: f("*", -1, f("sin", u)),
    "tan": lambda u: f("^", f("cos", u), -2),
    "asin": lambda u: f("^", f("-", 1, f("*", u, u)), -0.5),
    "acos": lambda u: f("*", -1, f("^", f("-", 1, f("*", u, u)), -0.5)),
    "atan": lambda u: f("/", 1, f("+", 1, f("*", u, u))),
    "sinh": lambda u: f("cosh", u),
    "cosh": lambda u: f("sinh", u),
    "tanh": lambda u: f("^", f("cosh", u), -2),
    "asinh": lambda u: f("^", f("+", f("*", u, u), 1), -0.5),
    "acosh": lambda u: f("^", f("-", f("*", u, u), 1), -0.5),
    "atanh": lambda u: f("/", 1, f("-", 1, f("*", u, u))),
    "pnorm": _normal_density,
    "qnorm": lambda u: f("/", 1, _normal_density(f("qnorm", u))),
}
_INVERSES: dict[str, Rule] = {
    "as.numeric": lambda v: v,
    "log": lambda v: f("exp", v),
    "log2": lambda v: f("^", 2, v),
    "log10": lambda v: f("^", 10, v),
    "log1p": lambda v: f("expm1", v),
    "exp": lambda v: f("log", v),
    "expm1": lambda v: f("log1p", v),
    "sqrt": lambda v: f("*", v, v),
    "asinh": lambda v: f("sinh", v),
    "atanh": lambda v: f("tanh", v),
    "qnorm": lambda v: f("pnorm", v),
}
SMOOTH = {*_SLOPES, "+", "-", "*", "/", "^"}


def name_of(expression: Expression) -> str | None:
    operation = expression.operation
    return operation.name if isinstance(operation, Builtin) else None


def rough_part(expression: Expression, of: Expression) -> Expression | None:
    """Return the outermost call around `of` that has no derivative, such as round(), if any."""
    if expression == of or of not in expression:
        return None
    if name_of(expression) not in SMOOTH:
        return expression
    return next(filter(None, (rough_part(part, of) for part in expression.arguments)), None)


def derivative(expression: Expression, of: Expression) -> Expression:
    """Differentiate by the chain rule. There must be no `rough_part`."""
    if expression == of:
        return ONE
    parts = [
        f("*", _partial(expression, position), derivative(argument, of))
        for position, argument in enumerate(expression.arguments)
        if of in argument
    ]
    return parts[0] if len(parts) == 1 else f("+", *parts)


def _partial(expression: Expression, position: int) -> Expression:
    name = name_of(expression) or ""
    if name in _SLOPES:
        return _SLOPES[name](expression.arguments[0])
    a, b = expression.arguments
    if name in ("+", "-"):
        return constant(-1 if name == "-" and position else 1)
    if name == "*":
        return a if position else b
    if name == "/":
        return f("/", f("*", -1, expression), b) if position else f("/", 1, b)
    return f("*", expression, f("log", a)) if position else f("*", b, f("^", a, f("-", b, 1)))


def path(expression: Expression, to: Expression) -> list[tuple[Expression, int]] | None:
    """List the steps from the outside in to `to`, each with the argument that leads on.

    Returns None where `to` occurs more than once, as in log(y / (1 - y)).
    """
    steps = []
    while expression != to:
        leads = [i for i, argument in enumerate(expression.arguments) if to in argument]
        if len(leads) != 1:
            return None
        steps.append((expression, leads[0]))
        expression = expression.arguments[leads[0]]
    return steps


def undo(steps: list[tuple[Expression, int]], value: Expression) -> Expression | None:
    """Invert the steps of a `path`: return its inner part as a function of `value`, or None."""
    for step, position in steps:
        name = name_of(step) or ""
        if name in _INVERSES:
            value = _INVERSES[name](value)
            continue
        if len(step.arguments) != 2:
            return None
        other = step.arguments[1 - position]
        if name in ("+", "*"):
            value = f("-" if name == "+" else "/", value, other)
        elif name in ("-", "/"):
            value = (
                f(name, other, value) if position else f("+" if name == "-" else "*", value, other)
            )
        elif position:
            value = f("/", f("log", value), f("log", other))
        else:
            value = f("^", value, f("/", 1, other))
    return value
