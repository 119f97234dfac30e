"""The capabilities of estimators that let a search judge many models without fitting each."""

from abc import abstractmethod

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.base import Estimator, Model
from regpipe.models.families import Family
from regpipe.models.qr import SharedQR
from regpipe.table import Array, Mask


class MinimisesSquares(Estimator):
    """A fit follows from the shared QR. It unlocks Box-Cox and the searches that need no refit."""

    def takes_any_scale(self, family: Family) -> bool:
        return True

    @abstractmethod
    def log_likelihood(self, rss: float, qr: SharedQR) -> float:
        """Return the log-likelihood, as fitted, of a model with this residual sum of squares."""


@frozen
class SubsetFits:
    """Fits of some sets of one model's columns, a row for each."""

    log_likelihood: Array  # As `Likelihood.value`. NaN where there is none.
    k: Array  # NaN for a set that was not fitted.
    estimates: Array  # NaN for a column that is left out.
    variances: Array  # Classical.

    @staticmethod
    def unknown(sets: int, columns: int) -> "SubsetFits":
        shapes = (sets, sets, (sets, columns), (sets, columns))
        return SubsetFits(*(np.full(shape, np.nan) for shape in shapes))

    def take(self, which: Mask) -> "SubsetFits":
        arrays = (self.log_likelihood, self.k, self.estimates, self.variances)
        return SubsetFits(*(array[which] for array in arrays))


@frozen
class Expansion:
    """A log-likelihood near the peak for some columns, with its derivatives by all the columns.

    The estimator may centre and scale the columns.
    """

    log_likelihood: float
    estimates: Array
    score: Array
    information: Array
    reach: float  # No row's `eta` has a larger standard error. inf unless `is_concordant`.


class FitsSubsets(Estimator):
    """It fits many sets of a model's columns at once, which makes searches and averages quick."""

    @abstractmethod
    def fit_subsets(
        self, model: Model, qr: SharedQR, columns: Mask, near: Expansion | None, errors: bool
    ) -> SubsetFits:
        """Fit each row of `columns`. Any that is aliased or flawed is left for `fit` to judge.

        They may start from `near`. The variances may be left out unless `errors` asks for them.
        """

    def expand(
        self, model: Model, qr: SharedQR, columns: Mask, near: Expansion | None
    ) -> Expansion | None:
        """Fit one set of columns, or return None if `fit_subsets` would leave it."""
        return None

    def is_concordant(self, model: Model) -> bool:
        """Tell whether a search can bound the likelihoods of the sets that it does not fit.

        The working weights must be the curvature of minus the log-likelihood, and change by at most
        the factor exp(|t|) when `eta` moves by t.
        """
        return False
