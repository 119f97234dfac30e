"""R's arithmetic, comparisons and logic on columns, with R's treatment of gaps."""

from collections.abc import Callable
from datetime import datetime
from functools import partial, reduce

import numpy as np

from regpipe.errors import InputError, listing
from regpipe.formatting import number_text
from regpipe.formula.expression import Expression, constant
from regpipe.frozen import frozen
from regpipe.table import Array, Column, Mask, dictionary_order, lookup


def _round(x: Array, digits: Array) -> Array:
    """Round to the nearer representable value, as R 4 does; `np.round` differs on 0.15."""
    power = 10.0 ** np.rint(digits)
    below = np.floor(x * power)
    down, up = below / power, np.ceil(x * power) / power
    lower = (x - down < up - x) | ((x - down == up - x) & (below % 2 == 0))
    return np.where(np.isfinite(below), np.where(lower, down, up), x)


def _signif(x: Array, digits: Array) -> Array:
    power = 10.0 ** (np.rint(digits) - 1 - np.floor(np.log10(np.abs(x))))
    return np.where(x == 0, 0, np.rint(x * power) / power)


def _power(x: Array, y: Array) -> Array:
    return x * x if y.shape == (1,) and y[0] == 2 else np.power(x, y)


def _special(name: str, x: Array) -> Array:
    from scipy import special  # Formulas are parsed, and data read, while SciPy loads.

    return np.asarray(getattr(special, name)(x))


MATHS: dict[str, Callable[[Array], Array]] = {
    "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p,
    "exp": np.exp, "expm1": np.expm1, "sqrt": np.sqrt, "abs": np.abs, "sign": np.sign,
    "floor": np.floor, "ceiling": np.ceil, "trunc": np.trunc,
    "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh,
    "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh,
    "pnorm": partial(_special, "ndtr"), "qnorm": partial(_special, "ndtri"),
    "gamma": partial(_special, "gamma"), "lgamma": partial(_special, "gammaln"),
}  # fmt: skip
ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": _power,
    "%%": np.mod, "%/%": np.floor_divide, "atan2": np.arctan2,
    "pmin": np.minimum, "pmax": np.maximum, "round": _round, "signif": _signif,
}  # fmt: skip
COMPARISONS: dict[str, Callable[[Array, Array], Mask]] = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal,
}  # fmt: skip


def numbers(column: Column, caller: str) -> Array:
    """Return a column's values for arithmetic. `caller` is the function that wants them."""
    if column.kind == "factor":
        found = listing([f"'{level}'" for level in column.levels], most=3)
        raise InputError(f"'{caller}' needs numbers, but was given text or a factor ({found}).")
    if column.values.ndim > 1:
        raise InputError(f"'{caller}' needs one column, but was given a basis of several.")
    return column.values


def logical(truth: Mask, unknown: Mask) -> Column:
    return Column(np.where(unknown, np.nan, truth), "logical")


def texts(column: Column) -> list[str]:
    """Write each value as R's `as.character` does.

    Whole numbers count as R's integers, which is how it reads them: 100000, not 1e+05.
    """
    return [
        number_text(value)
        if column.kind == "number" and (abs(value) >= 2**31 or value % 1 > 0)
        else column.describe(value)
        for value in column.values.tolist()
    ]


def recode(column: Column, levels: tuple[str, ...]) -> Array:
    """Return each value's position among `levels`, matched by its text, or NaN if absent."""
    if column.levels == levels and column.kind == "factor":
        return column.values
    if column.kind == "factor":
        codes, own = column.values, list(column.levels)
    else:
        distinct, inverse = np.unique(column.values, return_inverse=True)
        codes = np.where(np.isnan(column.values), np.nan, inverse)
        own = texts(Column(distinct, column.kind))
    position = {level: float(i) for i, level in enumerate(levels)}
    return lookup(codes, [position.get(text, np.nan) for text in own])


def _all_levels(*columns: Column) -> tuple[str, ...]:
    found: set[str] = set()
    for column in columns:
        distinct = np.unique(column.values[~np.isnan(column.values)])
        found.update(column.levels or texts(Column(distinct, column.kind)))
    return dictionary_order(found)


def as_date(column: Column) -> Column:
    if column.kind != "factor":
        return Column(numbers(column, "as.Date"), "date")
    return Column(lookup(column.values, [_days(level) for level in column.levels]), "date")


def _days(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.replace("/", "-")).replace(tzinfo=None)
    except ValueError:
        raise InputError(f"write dates as \"2024-01-31\"; found '{text}'.") from None
    return (moment - datetime(1970, 1, 1)).total_seconds() / 86400


def _comparable(a: Column, b: Column, caller: str) -> tuple[Array, Array]:
    for column in (a, b):
        if column.kind != "factor":
            numbers(column, caller)
    if {a.kind, b.kind} == {"date", "number"}:  # Without quotes, 2024-01-31 is a subtraction.
        raise InputError('a date is compared with a number. Put dates in quotes: "2024-01-31".')
    if "date" in (a.kind, b.kind):
        return as_date(a).values, as_date(b).values
    if "factor" not in (a.kind, b.kind):
        return numbers(a, caller), numbers(b, caller)
    if caller in ("==", "!=", "%in%"):
        levels = _all_levels(a, b)
    elif a.ordered or b.ordered:
        levels = a.levels if a.ordered else b.levels
    else:
        raise InputError(
            f"'{caller}' needs numbers, dates or ordered levels. For text use == or !=."
        )
    return recode(a, levels), recode(b, levels)


def _ifelse(test: Column, yes: Column, no: Column) -> Column:
    condition = numbers(test, "ifelse")
    levels = _all_levels(yes, no) if "factor" in (yes.kind, no.kind) else ()
    a, b = (recode(c, levels) if levels else numbers(c, "ifelse") for c in (yes, no))
    values = np.where(np.isnan(condition), np.nan, np.where(condition != 0, a, b))
    return Column(
        values, "factor" if levels else yes.kind if yes.kind == no.kind else "number", levels
    )


def _connective(name: str, a: Array, b: Array) -> Column:
    # FALSE & NA is FALSE, and TRUE | NA is TRUE.
    settled = (a == 0) | (b == 0) if name == "&" else (abs(a) > 0) | (abs(b) > 0)
    return logical(settled == (name == "|"), ~settled & (np.isnan(a) | np.isnan(b)))


@frozen
class Builtin:
    """An operator, or a function that looks at one row at a time."""

    name: str

    def __call__(self, *columns: Column) -> Column:
        name = self.name
        if name in COMPARISONS:
            a, b = _comparable(columns[0], columns[1], name)
            return logical(COMPARISONS[name](a, b), np.isnan(a) | np.isnan(b))
        if name == "%in%":
            a, b = _comparable(columns[0], columns[1], name)
            found = np.isin(a, b) | (np.isnan(a) & np.isnan(b).any())
            return Column(found.astype(float), "logical")
        if name == "ifelse":
            return _ifelse(*columns)
        if name == "is.na":
            values = columns[0].values if columns[0].kind == "factor" else numbers(columns[0], name)
            return Column(np.isnan(values).astype(float), "logical")
        if name == "as.Date":
            return as_date(columns[0])
        if name == "as.numeric":
            codes = columns[0].kind == "factor"
            return Column(columns[0].values + 1 if codes else numbers(columns[0], name))
        parts = [numbers(column, name) for column in columns]
        if name == "!":
            return logical(parts[0] == 0, np.isnan(parts[0]))
        if name in ("&", "|"):
            return _connective(name, *parts)
        if name in MATHS:
            return Column(MATHS[name](parts[0]))
        dated = name in ("+", "-") and sum(column.kind == "date" for column in columns) == 1
        return Column(reduce(ARITHMETIC[name], parts), "date" if dated else "number")


def apply(name: str, *arguments: Expression | float) -> Expression:
    """Return the expression for a builtin, evaluated at once if no column is involved."""
    parts = [a if isinstance(a, Expression) else constant(a) for a in arguments]
    expression = Expression(Builtin(name), *parts)
    lengths = [len(value_of(part).values) for part in parts if part.is_constant]
    if len(lengths) == len(parts):
        if name != "%in%" and len(set(lengths) - {1}) > 1:
            raise InputError(f"the vectors on the two sides of '{name}' differ in length.")
        with np.errstate(all="ignore"):
            return constant(Builtin(name)(*map(value_of, parts)))
    if name == "%in%":
        if not parts[1].is_constant:
            raise InputError("the right side of %in% must be fixed values, such as c(1, 2).")
    elif any(length != 1 for length in lengths):
        raise InputError(f"'{name}' was given a vector. To match several values, use %in%.")
    return expression


def value_of(expression: Expression) -> Column:
    """Return the value of an argument that must not vary by row, such as a degree."""
    if not (expression.is_constant and callable(expression.operation)):
        raise InputError(f"a fixed value is needed here, not {listing(expression.columns)}.")
    return expression.operation()
