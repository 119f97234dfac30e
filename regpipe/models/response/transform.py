"""A model's left side as a transformation of the study's response."""

from typing import Literal, TypeAlias

import numpy as np

from regpipe.errors import Unfittable
from regpipe.formula import ONE, Expression, Scope, apply, read, require_computable, value_of
from regpipe.formula.calculus import derivative, name_of, path, rough_part, undo
from regpipe.frozen import frozen
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Mask

Shape: TypeAlias = Literal["linear", "log", "sqrt", "other"]

_VALUE = read("")  # Stands for the transformed value in an inverse. No column has this name.
_LOG_UNITS = {"log": 1.0, "log1p": 1.0, "log2": float(np.log(2)), "log10": float(np.log(10))}


@frozen
class Target:
    """The response in its original units, on whose scale all candidates are compared."""

    label: str
    expression: Expression
    levels: tuple[str, ...] = ()  # For a yes-or-no response: what 0 and 1 stand for.
    trials: Expression | None = None  # For cbind(successes, failures), which is a proportion.
    ordered: tuple[tuple[float, str], ...] = ()  # For ordered levels: each one's value and name.


@frozen(eq=False)
class Response:
    """A smooth, one-to-one function of the target, and maybe of other columns too."""

    label: str
    expression: Expression
    target: Target
    slope: Expression  # The derivative with respect to the target.
    inverse: Expression | None  # None where the inverse has to be found by bisection.
    shape: Shape  # What is left when constant shifts and multiples are set aside.
    log_unit: float  # For a log: natural logs per unit of the left side, such as 2.3 for log10.
    anchor: float  # A typical value of the target, which picks the inverse's branch.

    @property
    def is_plain(self) -> bool:
        return self.expression == self.target.expression

    def log_jacobian(self, qr: SharedQR) -> float:
        """Return the term that turns a likelihood for the left side into one for the response."""
        # Without it, switching from dollars to cents could change which model wins.
        return 0.0 if self.is_plain else qr.sum(self.log_slope)

    @property
    def log_slope(self) -> Expression:
        return apply("log", apply("abs", self.slope))

    @property
    def inputs(self) -> list[str]:
        """List the other columns that going back to original units needs, as in log(y / area)."""
        own = self.target.expression.columns
        return [name for name in self.expression.columns if name not in own]

    def solve(self, values: Array, scope: Scope) -> Array:
        """Go back to original units, without asking whether `values` are possible."""
        if self.inverse is None:
            return self._bisect(values, scope)
        return values if self.is_plain else scope.assume(_VALUE, values).values(self.inverse)

    def reaches(self, values: Array, scope: Scope) -> Mask:
        """Tell which values the left side can take: sqrt(y) is never negative."""
        if self.shape in ("linear", "log"):
            return ~np.isnan(values)
        solved = self.solve(values, scope)
        with np.errstate(all="ignore"):
            centre, direction = self._at(self.anchor, scope), self._direction(scope)
            crossed = (solved - self.anchor) * (values - centre) * direction < 0
            size = np.abs(values) + np.nan_to_num(np.abs(centre))
            return np.asarray(~crossed & (np.abs(self._at(solved, scope) - values) <= 1e-6 * size))

    def invert(self, values: Array, scope: Scope) -> Array:
        """Go back to original units. An impossible value goes to the edge of the target's range."""
        reached = self.reaches(values, scope) | np.isnan(values)
        solved = self.solve(values, scope)
        return solved if reached.all() else np.where(reached, solved, self._bisect(values, scope))

    def _at(self, target: float | Array, scope: Scope) -> Array:
        return scope.assume(self.target.expression, np.atleast_1d(target)).values(self.expression)

    def _direction(self, scope: Scope) -> Array:
        anchored = scope.assume(self.target.expression, np.array([self.anchor]))
        return np.sign(anchored.values(self.slope))

    def _bisect(self, values: Array, scope: Scope) -> Array:
        direction = self._direction(scope)
        centre, goal = self._at(self.anchor, scope) * direction, values * direction
        way = np.where(goal >= centre, 1.0, -1.0)
        near, far = np.full(len(values), self.anchor), way * 1e300
        for _ in range(80):
            # Halving on an asinh scale crosses 300 powers of ten quickly; then halve plainly.
            wide = np.abs(far - near) > 1e3 * (np.abs(near) + 1)
            halfway = np.sinh((np.arcsinh(near) + np.arcsinh(far)) / 2)
            middle = np.where(wide, halfway, (near + far) / 2)
            reached = self._at(middle, scope) * direction
            short = ((reached - centre) * way >= 0) & ((goal - reached) * way > 0)
            near, far = np.where(short, middle, near), np.where(short, far, middle)
        near = np.where(np.abs(near) < 1e-18 * abs(self.anchor), 0, near)
        return np.where(
            np.isnan(goal + centre), np.nan, np.where(abs(near) > 1e299, way * np.inf, near)
        )


def response(label: str, expression: Expression, target: Target, sample: Sample) -> Response:
    """Work out a left side. Raises `Unfittable` if its likelihood cannot be put on one scale."""
    y = target.expression
    require_computable(sample.finite(expression, label), label)
    if expression == y:
        return Response(label, y, target, ONE, _VALUE, "linear", 0.0, 0.0)
    if rough_part(expression, y):
        raise Unfittable(
            f"{label} is not a smooth function of {target.label}, so its likelihood cannot be "
            "compared with the others. Give it a study of its own."
        )
    slope, steps = derivative(expression, y), path(expression, y)
    flat = sample.mask(lambda b: ~np.isfinite(b.values(slope)) | (b.values(slope) == 0))
    if flat.any():
        rows = sample.name_rows(np.flatnonzero(flat))
        raise Unfittable(
            f"the slope of {label} is zero or infinite in {rows}, "
            f"so it has no likelihood on the scale of {target.label}. Add a shift, as in "
            f"sqrt({target.label} + 0.5), or leave those rows out with `filter`."
        )
    shape, log_unit = _shape(steps)
    few = np.sort(sample.thinned(1001).evaluate(y).values)
    for inverse in dict.fromkeys([undo(steps, _VALUE) if steps else None, None]):
        found = Response(
            label, expression, target, slope, inverse, shape, log_unit, few[len(few) // 2]
        )
        if shape != "other" or _round_trips(found, sample):
            return found
    raise Unfittable(
        f"{label} gives one value for different values of {target.label}, so its likelihood "
        "cannot be compared with the others. Give it a study of its own."
    )


def _round_trips(response: Response, sample: Sample) -> bool:
    def returns(block: Block) -> bool:
        y = block.values(response.target.expression)
        back = response.solve(block.values(response.expression), block)
        return bool(np.allclose(back, y, rtol=1e-6, atol=1e-6 * abs(response.anchor)))

    return all(list(sample.map(returns)))


def _shape(steps: list[tuple[Expression, int]] | None) -> tuple[Shape, float]:
    if steps is None:
        return "other", 0.0
    bends = [i for i, step in enumerate(steps) if not _is_affine(*step)]
    if not bends:
        return "linear", 0.0
    multiple = 1.0
    for step, position in steps[: bends[0]]:
        if name_of(step) in ("*", "/"):
            other = step.arguments[1 - position]
            if not other.is_constant:
                return "other", 0.0
            multiple *= value_of(other).values[0] ** (1 if name_of(step) == "*" else -1)
        multiple *= -1 if name_of(step) == "-" and position else 1
    bend, _ = steps[bends[0]]
    name = name_of(bend) or ""
    if len(bends) == 1 and name in _LOG_UNITS:
        return "log", _LOG_UNITS[name] / multiple
    root = name == "sqrt" or bend == apply("^", bend.arguments[0], 0.5)
    return "sqrt" if root and len(bends) == 1 else "other", 0.0


def _is_affine(step: Expression, position: int) -> bool:
    name = name_of(step)
    return name in ("+", "-", "*", "as.numeric") or (name == "/" and position == 0)
