"""What some kinds of model offer beyond a `Fit`.

A consumer asks for one of these, once, with `isinstance`, and never which estimator it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from regpipe.errors import StudyWarning
from regpipe.formula import Design, Expression, Scope
from regpipe.frozen import frozen
from regpipe.models import fitting
from regpipe.models.base import Estimator, Fit, Model, Prediction
from regpipe.models.covariance import CLASSICAL, Covariance, ErrorSpec
from regpipe.models.distributions import Distribution
from regpipe.models.links import LINKS
from regpipe.models.qr import SharedQR
from regpipe.models.sandwich import sandwich
from regpipe.sample.blocks import Block, Sample
from regpipe.study.assumptions import AssumptionName
from regpipe.table import Array, Indices, Mask
from regpipe.templating import warning


class Uncertainty(NamedTuple):
    """What makes up the error of `eta`, for each row."""

    contrasts: Array  # Of the estimates.
    known: Array | float = 0.0  # The variance of its known groups' effects.
    new: Array | float = 0.0  # The variance of its new groups' effects.


@frozen(eq=False, kw_only=True)
class LinearPredictor(Fit):
    """The mean is a function of `eta`, the design times the estimates plus any offset.

    It unlocks the equation and, with a covariance, the effects.
    """

    kept: Indices  # The design's columns that are not aliased.
    estimates: Array  # For the kept columns.
    diverged: tuple[int, ...] = ()  # The estimates that are only far on their way to infinity.

    @property
    def rank(self) -> int:
        return len(self.kept)

    @cached_property
    def columns(self) -> list[Expression]:
        return [self.model.design.columns[j] for j in self.kept]

    @property
    def assign(self) -> Indices:
        """The term of each kept column, as in R's model.matrix(), and -1 for the intercept."""
        return np.array(self.model.design.assign, dtype=np.intp)[self.kept]

    @property
    def diverged_columns(self) -> Indices:
        """The design's columns whose estimates have `diverged`."""
        return self.kept[[j for j in self.diverged if j < self.rank]]

    @property
    def all_estimates(self) -> Array:
        """The estimates of all the parameters that its covariance is of."""
        return self.estimates

    def tabulated(self) -> tuple[Array, Indices]:
        """Return the `parameters` that have an estimate, as contrasts, and their places there."""
        return np.eye(self.rank), self.kept

    def eta(self, scope: Scope, matrix: Array | None = None) -> Array:
        """`matrix` saves building `scope.matrix(self.columns)` again."""
        linear = (scope.matrix(self.columns) if matrix is None else matrix) @ self.estimates
        return np.asarray(linear + self.shift(scope))

    def shift(self, scope: Scope) -> Array | float:
        """Return the part of `eta` that the columns do not give."""
        offset = self.model.design.offset
        return 0.0 if offset is None else scope.values(offset)

    def within(self, scope: Scope, matrix: Array, columns: Sequence[Expression] = ()) -> Array:
        """Take the effects of any absorbed factors out of the kept columns, or else of these."""
        return matrix

    def is_estimable(self, scope: Scope) -> Mask:
        """Mark the rows whose absorbed levels, if any, are known and linked by the fitted rows."""
        return np.ones(scope.rows, dtype=bool)

    def uncertainty(self, scope: Scope, matrix: Array) -> Uncertainty:
        return Uncertainty(matrix)

    def expected(self, eta: Array) -> Array:
        """Return the expected value of the left side as written: the inverse link."""
        with np.errstate(all="ignore"):
            return LINKS[self.family.link].mean(eta)

    def mean(self, eta: Array, scope: Scope) -> Array:
        """Predict the mean in original units. NaN where there is none."""
        if self.model.response.shape != "linear":
            return np.full(len(eta), np.nan)
        return self.centre(eta, scope)

    @abstractmethod
    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        """Return residuals that are standard normal if the model is right, leverage aside."""

    def fitted(self, eta: Array, scope: Scope) -> Array:
        """Return `expected`, with what any other linear predictor does to these rows."""
        return self.expected(eta)

    def centre(self, eta: Array, scope: Scope) -> Array:
        """Predict in original units: the median if the left side is transformed, else the mean."""
        return self.model.response.invert(self.fitted(eta, scope), scope)

    def interval(self, eta: Array, margin: Array, scope: Scope) -> tuple[Array, Array]:
        """Take `eta` ± `margin` back to original units."""
        low, high = self.centre(eta - margin, scope), self.centre(eta + margin, scope)
        return np.minimum(low, high), np.maximum(low, high)

    def refit(self, design: Design, qr: SharedQR) -> Self:
        """Fit other columns in the same way, with any parameter of the family held fixed."""
        refitted = fitting.fit(replace(self.model, design=design, family=self.family), qr)
        assert isinstance(refitted, type(self))
        return refitted

    def parameters(self) -> list[tuple[str, float]]:
        names = self.model.design.names
        estimates = np.full(len(names), np.nan)
        estimates[self.kept] = self.estimates
        return list(zip(names, estimates.tolist(), strict=True))

    def predict(self, scope: Scope) -> Prediction:
        eta = self.eta(scope)
        return Prediction(self.centre(eta, scope), self.mean(eta, scope))

    def residuals(self, block: Block, seed: int) -> tuple[Array, Array]:
        eta = self.eta(block)
        return self.fitted(eta, block), self.scores(eta, block, seed)

    def warnings(self) -> Iterator[StudyWarning]:
        absorbed, lost = self.absorbed, (name for name, b in self.parameters() if np.isnan(b))
        if aliased := [name for name in lost if name not in absorbed]:
            yield warning("aliased", columns=aliased)


@frozen(eq=False, kw_only=True)
class WeightedQR(LinearPredictor):
    """At its estimates, it is a weighted least-squares fit to some working residuals.

    It unlocks leverage, Cook's distance, VIFs, leave-one-out error, robust errors and the checks.
    """

    factor: Array  # R in the QR factorisation of the kept, weighted columns.
    dispersion: float  # The variance of a working residual of weight 1. NaN when saturated.

    errors_hold: ClassVar[bool] = True  # Whether R's errors hold where no check finds a fault.

    @abstractmethod
    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        """Return the weights, and the residuals on the scale of `eta`."""

    @cached_property
    def inverse_factor(self) -> Array:
        """R⁻¹, which makes the weighted columns orthonormal."""
        return np.asarray(dtrtri(self.factor)[0]) if self.rank else self.factor

    def orthonormal(self, matrix: Array) -> Array:
        """Return the design times R⁻¹, stored by column like the design, for quick sums."""
        lower, half, basis = self.inverse_factor.T, self.rank // 2, np.empty(matrix.shape[::-1])
        np.matmul(lower[:half, :half], matrix.T[:half], out=basis[:half])  # The rest of it is 0.
        np.matmul(lower[half:], matrix.T, out=basis[half:])
        return basis.T

    def absorbed_leverage(self, block: Block, weights: Array) -> Array | float:
        """Return what any absorbed factors add to each row's leverage."""
        return 0.0

    def for_clusters(self, clusters: Indices, sample: Sample) -> Self:
        """Return the fit whose `estimating_equations` suit these clusters of the sample's rows."""
        return self

    def estimating_equations(self, block: Block) -> tuple[Array, Array, Array]:
        """Return A, Q and e, for a sandwich: the estimates solve A'e = 0, and A'Q is the identity.

        Here A and Q are both the weighted, orthonormal design, and e the Pearson residuals.
        """
        matrix = block.matrix(self.columns)
        weights, residuals = self.working(self.eta(block, matrix), block)
        root = np.sqrt(weights)
        basis = self.orthonormal(self.within(block, matrix)) * root[:, None]
        return basis, basis, root * residuals

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance:
        plain = spec == CLASSICAL or self.flaw or not self.rank
        return self.classical() if plain else sandwich(self, sample, spec)

    def classical(self) -> Covariance:
        """Match R's vcov(). Where the dispersion is known, tests are by the normal."""
        df = self.df_resid if self.family.has_dispersion else np.inf
        return Covariance(self, CLASSICAL, df, self.inverse_factor, np.sqrt(self.dispersion))

    @property
    def checks(self) -> tuple[AssumptionName, ...]:
        return self.family.checks


@frozen(eq=False, kw_only=True)
class Nestable(WeightedQR):
    """It has a deviance, which unlocks the analysis of variance and tests of nested models."""

    deviance: float = np.nan  # For least squares, the residual sum of squares.
    null_deviance: float = np.nan

    def statistics(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("deviance", "null_deviance", "dispersion")}

    def sequential(self) -> Array | None:
        """Return what each kept column takes off the deviance, if that needs no refit."""
        return None


class Profile(ABC):
    """A fit's profile likelihood. Where it cannot be found, the answers are Wald's.

    `contrasts` has one row for each linear combination of the estimates.
    """

    @abstractmethod
    def margins(self, contrasts: Array, level: float, df: float = np.inf) -> Array:
        """Return two rows: how far each interval reaches below its estimate, and how far above.

        One may be infinite. With the default `df` they are confint()'s, which never uses t.
        """

    @abstractmethod
    def p_values(self, contrasts: Array, departures: Array) -> Array:
        """Test by the likelihood ratio that each contrast's departure from a hypothesis is 0."""


class Profiled(Nestable):
    """Its likelihood is not normal in the estimates, so intervals and tests follow its profile."""

    @abstractmethod
    def profile(self, sample: Sample) -> Profile | None:
        """Return None if it has too many coefficients. `sample` holds the rows it was fitted to."""

    @property
    @abstractmethod
    def unbounded(self) -> Indices:
        """The estimates for which the likelihood has no peak, by their place among the kept."""


class PredictiveDistribution(LinearPredictor):
    """It says how a new row varies, which unlocks prediction intervals."""

    @abstractmethod
    def distribution(self, eta: Array, weights: Array | float = 1.0) -> Distribution:
        """Return the distribution of each row's left side. A binomial one counts successes."""

    def row_distribution(self, eta: Array, block: Block) -> Distribution:
        """Return that of the counts in these rows, which may depend on more than `eta`."""
        return self.distribution(eta, trials_of(self.model, block))

    @abstractmethod
    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        """Return the prediction interval for a new row of weight 1, in original units."""


class Downweighting(LinearPredictor):
    """Rows with large residuals count for less, and the report names them."""

    @abstractmethod
    def robustness_weights(self, block: Block) -> Array:
        """Return what each row counts for, from 1 down to 0, apart from the study's weights."""


class Storable(LinearPredictor):
    """It can be kept as plain data, which unlocks stored models and the comparison of runs."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return what `Restoring.restore` needs besides the fields of a `LinearPredictor`.

        Those of a `WeightedQR`, the `tables` of a `GroupEffects`, the covariance and the
        estimator's options are kept for it too.
        """

    def scoring_state(self) -> dict[str, Any]:
        """Return any more that predicting needs, which a comparison of runs can do without."""
        return {}


class Restoring(Estimator):
    """The estimator of a `Storable` fit."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any], **fields: Any) -> Storable:
        """Rebuild a fit that can predict. It has no likelihood or deviance."""


class Exportable(LinearPredictor):
    @abstractmethod
    def to_statsmodels(self, covariance: Covariance, block: Block, exog: Any) -> Any:
        """Return the same fit as statsmodels' results. `exog` is a DataFrame of the columns."""


def etas(fits: Sequence[LinearPredictor]) -> tuple[Callable[[Scope], Array], int]:
    """Return a function that gives one row of `eta` for each fit, and the width it works at."""
    columns = list(dict.fromkeys(column for fit in fits for column in fit.columns))
    position = {column: j for j, column in enumerate(columns)}
    estimates = np.zeros((len(fits), len(columns)))
    for row, fit in zip(estimates, fits, strict=True):
        row[[position[column] for column in fit.columns]] = fit.estimates

    def predict(scope: Scope) -> Array:
        linear: Array = estimates @ scope.matrix(columns).T
        for row, fit in zip(linear, fits, strict=True):
            if np.ndim(shift := fit.shift(scope)):
                row += shift
        return linear

    return predict, max(len(columns), len(fits))


def trials_of(model: Model, block: Block) -> Array:
    """Return the trials behind each proportion: cbind()'s total, or else the weights, as in R."""
    trials = model.response.target.trials
    if trials is not None:
        return block.values(trials)
    y = block.values(model.response.expression)
    shares = model.family.outcome == "proportion" and ((y > 0) & (y < 1)).any()
    return block.precision if shares else np.ones(block.rows)
