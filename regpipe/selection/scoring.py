"""The value of each criterion for each fit."""

from collections.abc import Sequence

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName, Penalty
from regpipe.models import (
    AdditiveErrors,
    Fit,
    MinimisesSquares,
    Nestable,
    SharedQR,
    smeared,
)
from regpipe.models.prediction_error import has_loocv, loocv_rmse, squared_errors, total_squares
from regpipe.selection.candidates import Splitting
from regpipe.selection.cross_validation import Error, cross_validate, total_weight, why_no_folds


def why_no_loocv(fit: Fit) -> str:
    """Return why the leave-one-out error is undefined, as the end of a sentence."""
    if not has_loocv(fit):
        return f"has no formula for {fit.model.label}. Write `criteria: [cv]`."
    return _why_no_mean(fit) or (
        "is undefined, since some row has leverage 1 and the others cannot predict it."
    )


class Scores:
    """The `Measures` of some fits. `rmse` is known with adjusted R², and `cv_se` with `cv`."""

    def __init__(self, fits: Sequence[Fit], qr: SharedQR, splitting: Splitting) -> None:
        self.fits, self.qr, self.splitting = fits, qr, splitting
        self.rmse, self.cv_se = [np.nan] * len(fits), [np.nan] * len(fits)
        self._is_smeared = False

    def of(self, name: CriterionName) -> Sequence[float | str]:
        """Return each fit's criterion, or the end of a sentence on why it has none."""
        return CRITERIA[name].compute(self) if self.fits else []

    def information(self, penalty: Penalty, quasi: bool = False) -> list[float | str]:
        def one(fit: Fit) -> float | str:
            if fit.likelihood is None:
                return f"needs a likelihood, and {fit.model.label} has none."
            if fit.family.is_quasi and not quasi:
                return "needs a likelihood, and a quasi family has none."
            if quasi and not fit.family.is_quasi:
                return "is for the families quasipoisson and quasibinomial. Write one as `family`."
            charge = float(penalty(fit.k, fit.n))
            if np.isnan(charge):
                return f"needs at least {fit.k + 2:,} rows for {fit.k:,} parameters."
            value = charge - 2 * fit.likelihood.value
            return value if np.isfinite(value) else "is not finite."

        return [*map(one, self.fits)]

    def adjusted_r2(self) -> list[float | str]:
        """Return adjusted R², from the errors of mean predictions in original units."""
        fits, sample = self._smeared(), self.qr.sample
        squares = np.array([_known_squares(fit) for fit in fits])
        unknown = np.flatnonzero(np.isnan(squares))
        squares[unknown] = squared_errors([fits[i] for i in unknown.tolist()], sample)
        total = total_squares(fits[0].model.response.target.expression, sample, sample)
        self.rmse = np.sqrt(squares / total_weight(sample)).tolist()

        def one(fit: Fit, error: float) -> float | str:
            if fit.family.is_discrete:
                return "has no meaning for counts or proportions, whose variance follows the mean."
            if not (fit.df_resid and total and np.isfinite(error)):
                return _why_no_mean(fit) or "is undefined, since no variation is left to explain."
            value = 1 - (error / fit.df_resid) / (total / (fit.n - 1))
            return 0.0 if abs(value) < 1e-13 else value

        return [*map(one, fits, squares.tolist())]

    def leave_one_out(self) -> list[float | str]:
        def one(fit: Fit) -> float | str:
            value = np.nan
            if has_loocv(fit) and not fit.flaw:
                value = loocv_rmse(fit, self.qr.sample)
            return value if np.isfinite(value) else why_no_loocv(fit)

        return [*map(one, self._smeared())]

    def cross_validated(self) -> list[float | str]:
        barred = [why_no_folds(fit.model, self.qr.sample, self.splitting) for fit in self.fits]
        models = [fit.model for fit, why in zip(self.fits, barred, strict=True) if not why]
        found = iter(cross_validate(models, self.qr, self.splitting))
        errors = [Error(np.nan, np.nan) if why else next(found) for why in barred]
        self.cv_se = [error.se for error in errors]
        failed = "is undefined, since the model cannot be fitted to some of the training rows."
        return [
            error.rmse
            if np.isfinite(error.rmse)
            else (why and f"is undefined, since {why}") or _why_no_mean(fit) or failed
            for fit, error, why in zip(self.fits, errors, barred, strict=True)
        ]

    def _smeared(self) -> Sequence[Fit]:
        if not self._is_smeared:
            sample = self.qr.sample
            self.fits, self._is_smeared = smeared(self.fits, sample), True
            self.qr.work += sum(150 + 0.02 * sample.rows * (fit.rank + 5) for fit in self.fits)
        return self.fits


def _known_squares(fit: Fit) -> float:
    """Return the squared error in original units, where the fit has it already, or else NaN."""
    direct = isinstance(fit.model.estimator, MinimisesSquares) and fit.model.response.is_plain
    return fit.deviance if direct and isinstance(fit, Nestable) else np.nan


def _why_no_mean(fit: Fit) -> str | None:
    response = fit.model.response
    if response.shape != "other" and (isinstance(fit, AdditiveErrors) or response.is_plain):
        return None
    return (
        f"needs mean predictions of {response.target.label}, and it has none: a fitted value "
        f"plus a residual can leave the range of {response.label}."
    )
