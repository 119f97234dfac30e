"""Functions that give fixed values: c, seq, and summaries of a column, which ignore its gaps."""

from collections.abc import Callable

import numpy as np

from regpipe.errors import InputError
from regpipe.formula.arguments import TRUE, count, flag, number, vector
from regpipe.formula.expression import Expression, Rows, constant
from regpipe.formula.operations import apply, numbers, texts, value_of
from regpipe.table import Array, Column, dictionary_order

MAX_VECTOR = 10_000

_STATISTICS: dict[str, Callable[[Array], float | np.floating]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "sd": lambda x: np.std(x, ddof=1) if len(x) > 1 else np.nan,
    "var": lambda x: np.var(x, ddof=1) if len(x) > 1 else np.nan,
    "IQR": lambda x: np.ptp(np.quantile(x, [0.25, 0.75])),
}
_QUARTILES = constant(Column(np.linspace(0, 1, 5)))


def observed(rows: Rows, x: Expression, user: str) -> Column:
    """Return a column without its gaps. One that is all gaps keeps one, so summaries are NA."""
    column = value_of(x) if x.is_constant else rows.evaluate(x)
    gaps = np.isnan(numbers(column, user))
    if gaps.all():
        return Column(np.full(1, np.nan))
    return column[~gaps] if gaps.any() else column


def _summary(name: str) -> Callable[..., Expression]:
    def summarise(rows: Rows, x: Expression, *, na_rm: Expression = TRUE) -> Expression:
        column = observed(rows, x, name)
        dated = column.kind == "date" and name in ("mean", "median", "min", "max")
        with np.errstate(all="ignore"):
            value = np.array([_STATISTICS[name](column.values)])
        return constant(Column(value, "date" if dated else "number"))

    return summarise


def quantile(
    rows: Rows, x: Expression, probs: Expression = _QUARTILES, na_rm: Expression = TRUE
) -> Expression:
    shares = vector(probs, "probs")
    if ((shares < 0) | (shares > 1)).any():
        raise InputError("quantile() needs probabilities from 0 to 1.")
    return constant(Column(quantiles(observed(rows, x, "quantile").values, shares)))


def quantiles(values: Array, shares: Array) -> Array:
    """Match R's type 7 to the last bit, since cut() puts a row on one side of it or the other."""
    place = 1 + (len(values) - 1) * shares
    below, above = np.floor(place).astype(np.intp) - 1, np.ceil(place).astype(np.intp) - 1
    ordered = np.partition(values, np.union1d(below, above))
    low, high, part = ordered[below], ordered[above], place - (below + 1)
    with np.errstate(all="ignore"):
        return np.where(low == high, low, (1 - part) * low + part * high)


def scale(
    rows: Rows, x: Expression, center: Expression = TRUE, scale: Expression = TRUE
) -> Expression:
    values = observed(rows, x, "scale").values
    with np.errstate(all="ignore"):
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
    return words([text for column in columns for text in texts(column)])


def words(items: list[str]) -> Expression:
    levels = dictionary_order(set(items))
    return constant(
        Column(np.array([levels.index(item) for item in items], float), "factor", levels)
    )


def seq(
    rows: Rows,
    from_: Expression,
    to: Expression,
    by: Expression | None = None,
    length_out: Expression | None = None,
) -> Expression:
    first, last = number(from_, "from"), number(to, "to")
    if length_out is not None:
        length = count(length_out, "length.out", MAX_VECTOR)
        return constant(Column(np.linspace(first, last, length)))
    step = number(by, "by") if by is not None else 1.0 if last >= first else -1.0
    if step == 0 or not 0 <= (last - first) / step < MAX_VECTOR:
        raise InputError(f"a sequence must reach its end within {MAX_VECTOR:,} steps.")
    values = first + step * np.arange(int((last - first) / step + 1e-10) + 1)
    return constant(Column(np.clip(values, min(first, last), max(first, last))))


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: _summary(name) for name in _STATISTICS},
    "quantile": quantile,
    "scale": scale,
    "c": combine,
    "seq": seq,
    ":": seq,
}
