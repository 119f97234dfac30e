"""The combinations of predictors that the data have, outside which no comparison is made."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.predictors import Predictor
from regpipe.table import Array

FEWEST_ROWS = 10  # The range of a smaller group says little about what can occur in it.
MOST_LEVELS = 30
GAP = 0.25  # In standard deviations. Levels this close can be compared where they meet.
SLACK = 0.05  # In standard deviations: what rounding may add to a value.


@frozen(eq=False)
class JointRange:
    """The ellipsoid of Mahalanobis distance that holds every row, and each level's own ranges."""

    predictors: Sequence[Predictor]

    @cached_property
    def _numbers(self) -> list[Predictor]:
        return [p for p in self.predictors if not p.is_categorical]

    @cached_property
    def _ellipsoid(self) -> tuple[Array, Array, float]:
        """The means, the inverse of the covariance matrix, and the largest squared distance."""
        rows = np.array([np.nan_to_num(p.values, nan=p.typical) for p in self._numbers]).T
        centre, sizes = rows.mean(axis=0), rows.std(axis=0).clip(1e-150)
        z = (np.vstack([rows, [p.typical for p in self._numbers]]) - centre) / sizes
        inverse = np.linalg.pinv(z.T @ z / len(z), 1e-10, hermitian=True)
        largest = float(np.einsum("ij,ij->i", z @ inverse, z).max())
        return centre, inverse / np.outer(sizes, sizes), largest

    @property
    def has_typical_row(self) -> bool:
        """Whether each number's typical value lies in its range at every factor's typical level."""
        values = np.array([p.values for p in self._numbers])
        typical = np.array([p.typical for p in self._numbers])
        for factor in (p for p in self.predictors if p.is_categorical and self._numbers):
            own = values[:, factor.values == factor.typical]
            if own.shape[1] >= FEWEST_ROWS:
                slack = SLACK * values.std(axis=1)
                if (
                    (typical < own.min(axis=1) - slack) | (typical > own.max(axis=1) + slack)
                ).any():
                    return False
        return True

    def along(self, number: Predictor, at: Mapping[Predictor, float]) -> tuple[float, float]:
        """Return a number's range with the others `at` these values, or else at typical ones."""
        (centre, inverse, largest), j = self._ellipsoid, self._numbers.index(number)
        row = np.array([at.get(p, p.typical) for p in self._numbers]) - centre
        # The squared distance is a parabola in the number.
        shift = (inverse[j] @ row) / inverse[j, j]
        room = (largest - row @ inverse @ row) / inverse[j, j] + shift**2
        middle, reach = number.typical - shift, np.sign(room) * np.sqrt(abs(room))
        low, high = max(number.ends[0], middle - reach), min(number.ends[1], middle + reach)
        for factor in (p for p in self.predictors if p.is_categorical):
            own = number.values[factor.values == at.get(factor, factor.typical)]
            if len(own) >= FEWEST_ROWS and np.nanmin(own) < np.nanmax(own):
                low, high = max(low, np.nanmin(own)), min(high, np.nanmax(own))
        return float(low), float(high)

    def separating(self, factor: Predictor) -> Predictor | None:
        """Return a number in which some level lies well apart from the baseline, if any does."""
        levels = factor.marks if len(factor.marks) <= MOST_LEVELS and self._numbers else ()
        groups = [factor.values == level for level in levels]
        if not groups or groups[0].sum() < FEWEST_ROWS:
            return None
        values = np.array([p.values for p in self._numbers])
        own = [values[:, rows] for rows in groups if rows.sum() >= FEWEST_ROWS]
        lows, highs = (np.array([f(part, axis=1) for part in own]) for f in (np.min, np.max))
        gaps = np.maximum(lows - highs[0], lows[0] - highs).max(axis=0) / values.std(axis=1)
        widest = int(np.argmax(np.nan_to_num(gaps, nan=0)))
        return self._numbers[widest] if gaps[widest] > GAP else None
