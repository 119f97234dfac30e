"""The penalised fit to some rows: at one λ, and along a path of them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.models.families import NORMAL
from regpipe.models.kinds.penalised.quadratic import FromMoments, FromRows, Quadratic, Scaling
from regpipe.models.kinds.penalised.rows import Moments, Part, Rows, identity
from regpipe.models.links import LINKS
from regpipe.sample.blocks import Sample
from regpipe.table import Array

RATIO = 1e-4 ** (1 / 99)  # Of each λ to the one before, as in glmnet.
WIDEST_GRAM = 1_500
FEW_CELLS = 200_000  # So few rows are quicker in one piece than fold by fold.
MOST_STEPS = 100
# A GLM's Newton step is trusted if it moves `eta` by no more than one of these, in root mean
# square. What is left to go is then of the order of its square.
EXACT, FOR_ANCHORS, FOR_FOLDS = 1e-6, 0.04, 0.1


class State(NamedTuple):
    """A solution, with what the next one starts from."""

    quadratic: Quadratic
    anchor: Array  # The point around which `quadratic` is expanded.
    b: Array  # The standardised slopes.
    slope: Array  # Minus the gradient of the loss.

    @property
    def point(self) -> Array:
        return self.quadratic.point(self.b)

    @property
    def deviance(self) -> float:
        """The mean over the rows."""
        return float(self.quadratic.base - (self.quadratic.pull + self.slope) @ self.b)


@frozen
class Path:
    lambdas: Array  # Falling.
    points: Array
    is_cut_short: bool  # Whether it ended at the least λ that is tried, while still changing.

    def at(self, lambdas: Array) -> Array:
        """Interpolate the points linearly in λ, as glmnet's predict()."""
        places = np.interp(-lambdas, -self.lambdas, np.arange(len(self.lambdas)))
        low, high = np.floor(places).astype(int), np.ceil(places).astype(int)
        below = self.points[low]
        return np.asarray(below + (places - low)[:, None] * (self.points[high] - below))


class Problem:
    """glmnet's objective: half the mean deviance, plus λ (α Σ|b| + (1 − α) Σb² / 2).

    The slopes b are per standard deviation. For least squares, glmnet standardises the response
    too, which divides the second sum by its standard deviation.
    """

    def __init__(self, parts: Sequence[Part], alpha: float, whole: Sample | None = None) -> None:
        """`whole` is all the parts' rows, which are quicker to read together."""
        self.parts, self.alpha, self.model = parts, alpha, parts[0].model
        self.family, self.is_linear = self.model.family, self.model.family == NORMAL
        self.rows, self.width = sum(part.sample.rows for part in parts), len(parts[0].columns)
        self.is_wide = self.width > min(self.rows, WIDEST_GRAM)
        by_moments = self.is_linear and not self.is_wide
        if by_moments and whole:
            Part.sum_up(parts, whole)
        self.sums = sums = Moments.merge([p.moments if by_moments else p.variances for p in parts])
        spreads = np.sqrt((sums.scatter.diagonal() if by_moments else sums.scatter) / sums.weight)
        spreads[spreads <= 1e-12 * np.abs(sums.mean)] = 0
        if not spreads[-1]:
            raise Unfittable("the response is the same in every row.")
        inverse = np.divide(1, spreads[:-1], out=np.zeros(self.width), where=spreads[:-1] > 0)
        intercept = self.model.design.formula.intercept
        self.scaling = Scaling(sums.weight, spreads[:-1], inverse, intercept)
        unit = np.hypot(spreads[-1], 0 if intercept else sums.mean[-1]) if self.is_linear else 1
        self.ridge_share = float((1 - alpha) / unit)

    @cached_property
    def empty(self) -> State:
        """The solution with every slope at zero."""
        start = np.zeros(self.width + 1)
        if not self.is_linear and self.scaling.intercept:
            offset = sum(p.rows.weights @ p.rows.offset for p in self.parts) / self.sums.weight
            start[0] = LINKS[self.family.link].of(self.sums.mean[-1]) - offset
        return self._minimum(np.inf, self._state(start), EXACT)

    def lambdas(self, empty: State) -> Array:
        """Return the λs to try, from the least at which the lasso's share keeps no column.

        They end where glmnet's would for the lasso. Its own for ridge end 1,000 times higher,
        which is often before the best.
        """
        top = float(np.abs(empty.slope).max(initial=0))
        if top <= 1e-13 * abs(empty.deviance) ** 0.5:
            return np.zeros(0)
        share, depth = max(self.alpha, 1e-3), 0.01 if self.rows < self.width else 1e-4
        count = round(np.log(depth * share) / np.log(RATIO)) + 1
        return np.asarray(top / share * RATIO ** np.arange(count))

    def solve(self, lambda_: float, near: Array | None = None) -> State:
        """Return the exact solution, starting from a point `near` it or else down the path."""
        if near is None:
            state, steps = self.empty, self.lambdas(self.empty)[::4]
            for step in steps[steps > lambda_] if self.alpha or not self.is_linear else ():
                state = self._minimum(step, state, FOR_FOLDS)
        else:
            state = self._state(near)
        return self._minimum(lambda_, state, EXACT)

    def path(self) -> Path:
        """Follow the solution until, much as in glmnet, it is nearly perfect or stops improving."""
        lambdas, points, explained = [], [], list[float]()
        null = None
        for lambda_, state in self._walk():
            null = null or state.deviance
            lambdas.append(lambda_)
            points.append(state.point)
            explained.append(1 - state.deviance / null)
            gain = explained[-1] - explained[-5] if len(explained) > 5 else np.inf
            if explained[-1] > 0.999 or 0 <= gain < 4e-5 * explained[-1]:
                return Path(np.array(lambdas), np.array(points), False)
        return Path(np.array(lambdas), np.array(points), self.rows < self.width)

    def deviances(self, test: Part, points: Array) -> tuple[Array, float]:
        """Return the total deviance of other rows at each point, and their weight."""
        if self.is_linear and not self.is_wide:
            return test.squared_errors(points), test.moments.weight
        step = max(FEW_CELLS // test.sample.rows, 8)
        some = (points[first : first + step] for first in range(0, len(points), step))
        found = np.concatenate([test.rows.deviances(self.family, own) for own in some])
        return found, test.variances.weight

    def effective_df(self, state: State, lambda_: float) -> float:
        """Return the trace of the hat matrix, which for the lasso counts the kept columns."""
        active, ridge = state.b.nonzero()[0], lambda_ * self.ridge_share
        if not (ridge and len(active)):
            return self.scaling.intercept + len(active)
        values = state.quadratic.eigenvalues(active).clip(0)
        return self.scaling.intercept + float((values / (values + ridge)).sum())

    def _walk(self) -> Iterator[tuple[float, State]]:
        """Yield the solution at each λ in turn.

        With many rows, the paths of all the folds lie close together. So the first path of a GLM
        leaves its points of expansion as anchors, where each fold's sums are worked out once.
        """
        starts, key = self.parts[0].sample.starts, (Problem, identity(self.model), self.alpha)
        can_share = not (self.is_linear or self.is_wide)
        anchors: list[tuple[float, Array]] = starts.get(key, []) if can_share else []
        is_first = can_share and not anchors
        if anchors:
            state = self._minimum(np.inf, self._state(anchors[0][1], is_shared=True), FOR_FOLDS)
        else:
            state = self.empty
        lambdas, before = self.lambdas(state), state.slope
        if not len(lambdas):
            yield 0.0, state
            return
        if is_first:
            starts[key] = own = [(lambdas[0], state.anchor)]
        places = np.log([lambda_ for lambda_, _ in anchors])
        for lambda_ in lambdas.tolist():
            if anchors:
                anchor = anchors[np.abs(places - np.log(lambda_)).argmin()][1]
                if anchor is not state.anchor:
                    state = state._replace(quadratic=self._expand(anchor, True), anchor=anchor)
            guess, before = state.slope + RATIO * (state.slope - before), state.slope
            start = State(state.quadratic, state.anchor, state.b, guess)
            state = self._minimum(lambda_, start, FOR_ANCHORS if is_first else FOR_FOLDS)
            if state.anchor is not start.anchor:
                anchors = []  # This path has left the first one.
                if is_first:
                    own.append((lambda_, state.anchor))
            yield lambda_, state

    def _minimum(self, lambda_: float, start: State, trusted: float) -> State:
        """Take Newton steps, each the solution of a penalised least-squares problem."""
        quadratic, anchor, b, slope = start
        is_empty = lambda_ == np.inf
        l1, l2 = (0, 0) if is_empty else (lambda_ * self.alpha, lambda_ * self.ridge_share)

        def objective(at: Quadratic, point: Array) -> float:
            own = point[1:] * self.scaling.spreads
            return float(at.deviance / 2 + l1 * np.abs(own).sum() + l2 * (own @ own) / 2)

        for _ in range(MOST_STEPS):
            b, slope = (b, quadratic.pull) if is_empty else quadratic.minimum(l1, l2, b, slope)
            if self.is_linear or quadratic.distance(point := quadratic.point(b), anchor) < trusted:
                return State(quadratic, anchor, b, slope)
            limit = objective(quadratic, anchor) * (1 + 1e-9)
            for _ in range(40):
                quadratic = self._expand(point)
                if objective(quadratic, point) <= limit:
                    break
                point = (point + anchor) / 2
            anchor = point
        raise Unfittable("the penalised fit did not converge. Give a larger `lambda`.")

    def _state(self, point: Array, is_shared: bool = False) -> State:
        b = point[1:] * self.scaling.spreads
        return State(self._expand(point, is_shared), point, b, np.zeros(self.width))

    def _expand(self, point: Array, is_shared: bool = False) -> Quadratic:
        if self.is_linear:
            return self._squares
        with np.errstate(all="ignore"):  # A step that overflows is halved.
            if self.is_wide:
                return FromRows(self._pieces[0].expand(self.family, point), self.scaling)
            if is_shared:
                sums = [part.expansion(point) for part in self.parts]
            else:
                sums = [rows.expand(self.family, point).moments() for rows in self._pieces]
            return FromMoments(Moments.merge(sums), self.scaling)

    @cached_property
    def _squares(self) -> Quadratic:
        if self.is_wide:
            return FromRows(self._pieces[0].plain(NORMAL), self.scaling)
        return FromMoments(self.sums, self.scaling)

    @cached_property
    def _pieces(self) -> list[Rows]:
        pieces = [part.rows for part in self.parts]
        return [Rows.join(pieces)] if self.is_wide or self.rows * self.width < FEW_CELLS else pieces
