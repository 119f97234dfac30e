"""What every kind of fit offers. Ranking, inference and reports need to know no more."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri

from regpipe.formula.design import Design
from regpipe.formula.expression import Expression, Scope
from regpipe.formula.operations import apply
from regpipe.models.families import Family
from regpipe.models.response.transform import Response
from regpipe.sample.blocks import Block
from regpipe.table import Array, Indices


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to fit, on any rows."""

    design: Design
    response: Response
    family: Family
    estimated: int = 0  # Parameters of the left side that came from the data: Box-Cox's λ.
    theta: float | None = None  # Holds a negative binomial's θ fixed.

    @cached_property
    def columns(self) -> tuple[Expression, ...]:
        """The design's columns, then the left side less any offset."""
        left, offset = self.response.expression, self.design.offset
        return (*self.design.columns, left if offset is None else apply("-", left, offset))


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    """A fitted model. `eta` is its linear predictor, offset included."""

    model: Model
    n: int
    kept: Indices  # The design's columns that are not aliased.
    factor: Array  # R in the QR factorisation of the kept, weighted columns.
    estimates: Array  # For the kept columns.
    deviance: float  # For least squares, the residual sum of squares.
    null_deviance: float
    dispersion: float  # For least squares, the residual variance. NaN when saturated.
    k: int  # Every estimated parameter, as R's logLik counts them.
    log_likelihood: float  # On the scale of the study's response.
    log_likelihood_as_fitted: float  # As R prints it.
    flaw: str | None  # Why it must not be ranked.
    theta: float | None  # Only for the negative binomial, whose variance is μ + μ² / θ.

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def df_resid(self) -> int:
        return self.n - self.rank

    @property
    def df_tests(self) -> float:
        """Degrees of freedom for tests and intervals: infinite where the dispersion is known."""
        return self.df_resid if self.model.family.has_dispersion else np.inf

    @property
    def is_testable(self) -> bool:
        """Tell whether there is a dispersion to test against. Saturated counts still have one."""
        return not (self.flaw and self.model.family.has_dispersion)

    @cached_property
    def columns(self) -> list[Expression]:
        return [self.model.design.columns[j] for j in self.kept]

    @cached_property
    def inverse_factor(self) -> Array:
        """R⁻¹, which makes the weighted columns orthonormal."""
        return np.asarray(dtrtri(self.factor)[0]) if self.rank else self.factor

    def orthonormal(self, matrix: Array) -> Array:
        """Give the design times R⁻¹, stored by column like the design, where sums are quickest."""
        return np.asarray((self.inverse_factor.T @ matrix.T).T)

    def eta(self, scope: Scope, matrix: Array | None = None) -> Array:
        """`matrix` saves building `scope.matrix(self.columns)` again."""
        linear = (scope.matrix(self.columns) if matrix is None else matrix) @ self.estimates
        offset = self.model.design.offset
        return linear if offset is None else linear + scope.values(offset)

    @abstractmethod
    def expected(self, eta: Array) -> Array:
        """Give the expected value of the left side as written."""

    def centre(self, eta: Array, scope: Scope) -> Array:
        """Predict in original units: the median if the left side is transformed, else the mean."""
        return self.model.response.invert(self.expected(eta), scope)

    def interval(self, eta: Array, reach: Array, scope: Scope) -> tuple[Array, Array]:
        """Take `eta` ± `reach` back to original units."""
        low, high = self.centre(eta - reach, scope), self.centre(eta + reach, scope)
        return np.minimum(low, high), np.maximum(low, high)

    @abstractmethod
    def mean(self, eta: Array, scope: Scope) -> Array:
        """Predict the mean in original units. NaN where there is none."""

    @abstractmethod
    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        """Give the weights and the residuals on the scale of `eta`, as in the last IRLS step."""

    @abstractmethod
    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        """Give residuals that are standard normal if the model is right, leverage aside."""

    @abstractmethod
    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        """Give the prediction interval for a new row of weight 1, in original units."""


def etas(fits: Sequence[Fit]) -> tuple[Callable[[Scope], Array], int]:
    """Return a function that gives one row of `eta` for each fit, and the width it works at."""
    columns = list(dict.fromkeys(column for fit in fits for column in fit.columns))
    position = {column: j for j, column in enumerate(columns)}
    estimates = np.zeros((len(fits), len(columns)))
    for row, fit in zip(estimates, fits, strict=True):
        row[[position[column] for column in fit.columns]] = fit.estimates
    offsets = [fit.model.design.offset for fit in fits]

    def predict(scope: Scope) -> Array:
        linear: Array = estimates @ scope.matrix(columns).T
        for row, offset in zip(linear, offsets, strict=True):
            if offset is not None:
                row += scope.values(offset)
        return linear

    return predict, max(len(columns), len(fits))
