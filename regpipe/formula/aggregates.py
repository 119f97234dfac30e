"""Functions that give fixed values: c, seq, and summaries of a column, which ignore its gaps."""

from collections.abc import Callable

import numpy as np

from regpipe.data.remote.summaries import order_statistics
from regpipe.errors import InputError
from regpipe.formula.arguments import FALSE, TRUE, count, flag, number, vector
from regpipe.formula.expression import Expression, Rows, constant
from regpipe.formula.operations import apply, numbers, texts, value_of
from regpipe.table import Array, Column, dictionary_order

MAX_VECTOR = 10_000

_STATISTICS: dict[str, Callable[[Array], float | np.floating]] = {
    "median": np.median,
    "mad": lambda x: 1.4826 * np.median(np.abs(x - np.median(x))),
    "sum": np.sum,
    "sd": lambda x: np.std(x, ddof=1) if len(x) > 1 else np.nan,
    "var": lambda x: np.var(x, ddof=1) if len(x) > 1 else np.nan,
    "IQR": lambda x: np.ptp(np.quantile(x, [0.25, 0.75])),
}
_QUARTILES = constant(Column(np.linspace(0, 1, 5)))


def observed(rows: Rows, x: Expression, caller: str) -> Column:
    """Return a column without its gaps. One that is all gaps keeps one, so summaries are NA."""
    column = value_of(x) if x.is_constant else rows.evaluate(x)
    gaps = np.isnan(numbers(column, caller))
    if gaps.all():
        return Column(np.full(1, np.nan))
    return column[~gaps] if gaps.any() else column


def _in_units_of(column: Column, *values: float | np.floating) -> Expression:
    """Return a constant of the column's kind, so that the median of dates is a date."""
    return constant(Column(np.array(values), "date" if column.kind == "date" else "number"))


def _summary(name: str) -> Callable[..., Expression]:
    def summarise(rows: Rows, x: Expression, *, na_rm: Expression = TRUE) -> Expression:
        column = observed(rows, x, name)
        value = _STATISTICS[name](column.values)
        return _in_units_of(column, value) if name == "median" else constant(float(value))

    return summarise


def _extremes(name: str, *ends: Callable[[Array], np.floating]) -> Callable[..., Expression]:
    def find(rows: Rows, x: Expression, *more: Expression, na_rm: Expression = TRUE) -> Expression:
        columns = [observed(rows, part, name) for part in (x, *more)]
        return _in_units_of(
            columns[0], *(end(np.array([end(c.values) for c in columns])) for end in ends)
        )

    return find


def mean(
    rows: Rows, x: Expression, *, trim: Expression = FALSE, na_rm: Expression = TRUE
) -> Expression:
    column, share = observed(rows, x, "mean"), number(trim, "trim")
    size = len(column.values)
    cut = min(int(size * np.clip(share, 0, 0.5)), (size - 1) // 2)
    return _in_units_of(column, (np.sort(column.values)[cut:-cut] if cut else column.values).mean())


def weighted_mean(
    rows: Rows, x: Expression, w: Expression, *, na_rm: Expression = TRUE
) -> Expression:
    products = apply("*", x, w)
    totals = [products, apply("ifelse", apply("is.na", products), 0, w)]
    return apply("/", *(float(observed(rows, t, "weighted.mean").values.sum()) for t in totals))


def length(rows: Rows, x: Expression) -> Expression:
    return constant(len((value_of(x) if x.is_constant else rows.evaluate(x)).values))


def diff(x: Expression) -> Expression:
    """Return the differences of a fixed vector, as in diff(range(x))."""
    if len(values := vector(x, "diff")) < 2:
        raise InputError("diff() needs a column, or at least two values.")
    return constant(Column(np.diff(values)))


def quantile(
    rows: Rows,
    x: Expression,
    probs: Expression = _QUARTILES,
    na_rm: Expression = TRUE,
    names: Expression = TRUE,
) -> Expression:
    shares = vector(probs, "probs")
    if ((shares < 0) | (shares > 1)).any():
        raise InputError("quantile() needs probabilities from 0 to 1.")
    column = observed(rows, x, "quantile")
    return _in_units_of(column, *quantiles(column.values, shares))


def quantiles(values: Array, shares: Array) -> Array:
    """Return R's type 7 quantiles to the last bit, which decides a row's interval in cut()."""
    place = 1 + (len(values) - 1) * shares
    below, above = np.floor(place).astype(np.intp) - 1, np.ceil(place).astype(np.intp) - 1
    low, high = order_statistics(values, np.concatenate([below, above])).reshape(2, -1)
    part = place - (below + 1)
    return np.where(low == high, low, (1 - part) * low + part * high)


def scale(
    rows: Rows, x: Expression, center: Expression = TRUE, scale: Expression = TRUE
) -> Expression:
    values = observed(rows, x, "scale").values
    if value_of(center).kind != "logical":
        centre = number(center, "center")
    else:
        centre = float(values.mean()) if flag(center, "center") else 0.0
    if value_of(scale).kind != "logical":
        spread = number(scale, "scale")
    elif flag(scale, "scale"):
        spread = float(np.sqrt(np.square(values - centre).sum() / max(1, len(values) - 1)))
    else:
        spread = 1.0
    return apply("/", apply("-", apply("as.numeric", x), centre), spread)


def combine(rows: Rows, *values: Expression) -> Expression:
    columns = [value_of(value) for value in values]
    if not 0 < sum(len(column.values) for column in columns) <= MAX_VECTOR:
        raise InputError(f"c() takes from 1 to {MAX_VECTOR:,} values.")
    kinds = {column.kind for column in columns}
    if "factor" not in kinds:
        joined = np.concatenate([column.values for column in columns])
        return constant(Column(joined, kinds.pop() if len(kinds) == 1 else "number"))
    return text_constant([text for column in columns for text in texts(column)])


def text_constant(items: list[str]) -> Expression:
    code = {level: float(i) for i, level in enumerate(dictionary_order(set(items)))}
    return constant(Column(np.array([code[item] for item in items]), "factor", tuple(code)))


def seq(
    rows: Rows,
    from_: Expression,
    to: Expression | None = None,
    by: Expression | None = None,
    length_out: Expression | None = None,
) -> Expression:
    first = number(from_, "from")
    if length_out is not None:
        size = count(length_out, "length.out", MAX_VECTOR)
        if to is not None:
            return constant(Column(np.linspace(first, number(to, "to"), size)))
        return constant(Column(first + np.arange(size) * (1.0 if by is None else number(by, "by"))))
    first, last = (1.0, first) if to is None else (first, number(to, "to"))
    step = number(by, "by") if by is not None else 1.0 if last >= first else -1.0
    if step == 0 or not 0 <= (last - first) / step < MAX_VECTOR:
        raise InputError(f"a sequence must reach its end within {MAX_VECTOR:,} steps.")
    values = first + step * np.arange(int((last - first) / step + 1e-10) + 1)
    return constant(Column(np.clip(values, min(first, last), max(first, last))))


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: _summary(name) for name in _STATISTICS},
    "min": _extremes("min", np.min),
    "max": _extremes("max", np.max),
    "range": _extremes("range", np.min, np.max),
    "mean": mean,
    "weighted.mean": weighted_mean,
    "length": length,
    "quantile": quantile,
    "scale": scale,
    "c": combine,
    "seq": seq,
    ":": seq,
}
