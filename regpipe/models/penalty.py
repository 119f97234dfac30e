"""The capability of a fit whose coefficients are shrunk towards zero by a penalty."""

from abc import abstractmethod

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.capabilities import LinearPredictor
from regpipe.models.qr import SharedQR
from regpipe.table import Array, Mask


@frozen(eq=False)
class ValidationCurve:
    """The cross-validated loss at each λ, as cv.glmnet()'s `lambda`, `cvm` and `cvsd`."""

    lambdas: Array  # Falling.
    loss: Array  # The mean deviance, which for least squares is the mean squared error.
    se: Array

    @property
    def best(self) -> int:
        return int(self.loss.argmin())

    @property
    def limit(self) -> float:
        """The least loss plus its standard error."""
        return float(self.loss[self.best] + self.se[self.best])

    @property
    def one_se(self) -> int:
        """The place of the largest λ whose loss is within one standard error of the least."""
        return int(np.argmax(self.loss <= self.limit))


@frozen(eq=False)
class PenaltyPath:
    """How a fit depends on λ and on the rows. Its columns are the design's, intercept included."""

    curve: ValidationCurve
    estimates: Array  # (the curve's λs, columns), in original units.
    one_se: Array  # The estimates at the curve's `one_se`.
    kept: Mask  # (folds, columns): which are not zero at the fit's λ, when a fold is left out.
    is_cut_short: bool  # Whether smaller λs than the curve's would still change the fit.


@frozen(eq=False, kw_only=True)
class Penalised(LinearPredictor):
    """`kept` holds the columns whose estimates are not zero. There is no covariance."""

    lambda_: float
    alpha: float  # The lasso's share of the penalty. At 0, no estimate is set to zero.
    is_tuned: bool  # Whether cross-validation chose λ.
    spreads: Array  # Each column's standard deviation, by which its estimate is penalised.

    @property
    def all_estimates(self) -> Array:
        """The estimates of all the design's columns, zeros included."""
        estimates = np.zeros(len(self.model.design.columns))
        estimates[self.kept] = self.estimates
        return estimates

    @property
    def is_penalised(self) -> Mask:
        """Marks every column but the intercept."""
        return np.array(self.model.design.assign, dtype=int) >= 0

    def parameters(self) -> list[tuple[str, float]]:
        return list(zip(self.model.design.names, self.all_estimates.tolist(), strict=True))

    @abstractmethod
    def path(self, qr: SharedQR) -> PenaltyPath | None:
        """Return None if no column varies, or if the rows it was fitted to make too few folds."""
