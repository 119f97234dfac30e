"""Functions that make several columns of one: poly, bs and ns, as in R's stats and splines."""

from collections.abc import Callable
from math import comb

import numpy as np

from regpipe.errors import InputError, Unfittable
from regpipe.formula.aggregates import quantiles
from regpipe.formula.arguments import FALSE, count, flag, vector
from regpipe.formula.expression import ONE, Expression, Rows, constant, require_computable
from regpipe.formula.operations import numbers
from regpipe.frozen import frozen
from regpipe.table import Array, Column, count_if_few

MAX_DEGREE = 50
MAX_DF = 500

_CUBIC = constant(3)


def _basis(matrix: Array) -> Column:
    """Return a basis as a two-dimensional column, with its name suffixes in `levels`."""
    width = matrix.shape[1]
    if width == 1:
        return Column(matrix[:, 0])
    return Column(matrix, levels=tuple(str(j + 1) for j in range(width)))


@frozen
class Powers:
    degree: int

    def __call__(self, column: Column) -> Column:
        return _basis(numbers(column, "poly")[:, None] ** np.arange(1, self.degree + 1))


@frozen
class Orthogonal:
    """Orthonormal polynomials by their three-term recurrence."""

    shifts: tuple[float, ...]
    norms: tuple[float, ...]  # One more than `shifts`: the first is the constant's.

    @classmethod
    def of(cls, x: Array, degree: int) -> "Orthogonal":
        shifts, norms = [], [float(np.sqrt(len(x)))]
        before: Array | float = 0.0
        now: Array | float = 1 / norms[0]
        for _ in range(degree):
            shifts.append(float((x * now * now).sum()))
            raised = (x - shifts[-1]) * now - norms[-1] * before
            norms.append(float(np.sqrt(np.square(raised).sum())))
            before, now = now, raised / norms[-1]
        return cls(tuple(shifts), tuple(norms))

    def matrix(self, x: Array) -> Array:
        columns = [np.zeros(1), np.full(len(x), 1 / self.norms[0])]
        for j, shift in enumerate(self.shifts):
            raised = (x - shift) * columns[-1] - self.norms[j] * columns[-2]
            columns.append(raised / self.norms[j + 1])
        return np.array(columns[2:]).T

    def __call__(self, column: Column) -> Column:
        return _basis(self.matrix(numbers(column, "poly")))


@frozen
class Surface:
    """Products of several variables' polynomials, one column for each tuple of degrees."""

    degrees: tuple[tuple[int, ...], ...]

    def __call__(self, *bases: Column) -> Column:
        matrix = np.ones((1, 1))
        for basis, degrees in zip(bases, zip(*self.degrees, strict=True), strict=True):
            powers = np.column_stack([np.ones(len(basis.values)), basis.values])
            matrix = matrix * powers[:, degrees]
        return Column(matrix, levels=tuple(".".join(map(str, row)) for row in self.degrees))


@frozen
class Spline:
    inner: tuple[float, ...]
    boundary: tuple[float, ...]
    degree: int
    intercept: bool
    natural: bool

    def __call__(self, column: Column) -> Column:
        from scipy.interpolate import BSpline

        x, (low, high) = numbers(column, "a spline"), self.boundary
        knots = np.sort([low, high] * (self.degree + 1) + list(self.inner))
        which = np.eye(len(knots) - self.degree - 1)[:, int(not self.intercept) :]
        spline = BSpline(knots, which, self.degree)
        if not self.natural:
            return _basis(spline(x))
        # Straight beyond the boundary, and rotated to have no curvature on it.
        inside = np.clip(x, low, high)
        straight = spline(inside) + (x - inside)[:, None] * spline(inside, 1)
        rotation, _ = np.linalg.qr(spline([low, high], 2).T, mode="complete")
        return _basis(straight @ rotation[:, 2:])


def _values(rows: Rows, x: Expression, caller: str) -> Array:
    numbers(rows.probe(x), caller)
    label = f"the argument of {caller}()"
    require_computable(rows.finite(x, label), label)
    return rows.evaluate(x).values


def poly(
    rows: Rows,
    x: Expression,
    *more: Expression,
    degree: Expression = ONE,
    raw: Expression = FALSE,
    simple: Expression = FALSE,
) -> Expression:
    if len(more) == 1 and more[0].is_constant:  # As in R, poly(x, 2) gives the degree.
        degree, more = more[0], ()
    if any(part.is_constant for part in (x, *more)):
        raise InputError(
            "poly() takes columns, then named options: poly(x, degree = 2, raw = TRUE)."
        )
    order = count(degree, "degree", MAX_DEGREE)
    if comb(order + 1 + len(more), order) - 1 > MAX_DF:
        raise InputError(f"this polynomial has more than {MAX_DF} columns. Lower the degree.")
    bases = [_polynomial(rows, part, order, flag(raw, "raw")) for part in (x, *more)]
    degrees: list[tuple[int, ...]] = [()]
    for _ in bases:
        degrees = [(*row, d) for d in range(order + 1) for row in degrees if sum(row) + d <= order]
    return Expression(Surface(tuple(degrees[1:])), *bases) if more else bases[0]


def _polynomial(rows: Rows, x: Expression, order: int, raw: bool) -> Expression:
    if raw:
        return Expression(Powers(order), x)
    values = _values(rows, x, "poly")
    if found := count_if_few(values, order):
        raise Unfittable(
            f"a polynomial of degree {order} needs {order + 1} different values, and there are "
            f"{found}. Lower the degree."
        )
    return Expression(Orthogonal.of(values, order), x)


def _knots(
    x: Array,
    df: Expression | None,
    knots: Expression | None,
    boundary: Expression | None,
    used: int,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the inner and boundary knots. The basis has `used` columns with no inner knot."""
    ends = np.sort([x.min(), x.max()] if boundary is None else vector(boundary, "Boundary.knots"))
    if len(ends) != 2 or not np.isfinite(ends).all():
        raise InputError("Boundary.knots must be two finite numbers.")
    within = x[(x >= ends[0]) & (x <= ends[1])]
    inner = np.zeros(0)
    if knots is not None:
        inner = vector(knots, "knots")
    elif df is not None and len(within):
        pieces = max(count(df, "df", MAX_DF) - used, 0) + 1
        inner = quantiles(within, np.linspace(0, 1, pieces + 1)[1:-1])
        for end in ends:  # R moves a quantile that falls on the boundary an eighth of the way in.
            if len(others := inner[inner != end] - end):
                inner = np.where(inner == end, end + others[abs(others).argmin()] / 8, inner)
    if len(inner) > MAX_DF or ends[0] == ends[1] or ((inner <= ends[0]) | (inner >= ends[1])).any():
        raise Unfittable(
            f"a spline needs at most {MAX_DF} knots, all strictly between {ends[0]:g} and "
            f"{ends[1]:g}. Lower df, or move the knots."
        )
    return tuple(inner.tolist()), tuple(ends.tolist())


def bs(
    rows: Rows,
    x: Expression,
    df: Expression | None = None,
    knots: Expression | None = None,
    degree: Expression = _CUBIC,
    intercept: Expression = FALSE,
    boundary_knots: Expression | None = None,
) -> Expression:
    order, level = count(degree, "degree", MAX_DEGREE), flag(intercept, "intercept")
    inner, ends = _knots(_values(rows, x, "bs"), df, knots, boundary_knots, order + level)
    return Expression(Spline(inner, ends, order, level, natural=False), x)


def ns(
    rows: Rows,
    x: Expression,
    df: Expression | None = None,
    knots: Expression | None = None,
    intercept: Expression = FALSE,
    boundary_knots: Expression | None = None,
) -> Expression:
    level = flag(intercept, "intercept")
    inner, ends = _knots(_values(rows, x, "ns"), df, knots, boundary_knots, 1 + level)
    return Expression(Spline(inner, ends, 3, level, natural=True), x)


FUNCTIONS: dict[str, Callable[..., Expression]] = {"poly": poly, "polym": poly, "bs": bs, "ns": ns}
