"""The value of each criterion for each fit."""

from collections.abc import Collection, Sequence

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
from regpipe.models.losses import LOSSES, total_losses
from regpipe.models.prediction_error import has_loocv, loocv_rmse, total_squares
from regpipe.sample.blocks import Sample
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Splitting


def why_no_loocv(fit: Fit) -> str:
    """Return why the leave-one-out error is undefined, as the end of a sentence."""
    if not has_loocv(fit):
        return f"has no formula for {fit.model.label}. Write `criteria: [cv]`."
    return _why_no_mean(fit) or (
        "is undefined, since some row has leverage 1 and the others cannot predict it."
    )


class Scores:
    """The `Measures` of some fits. `rmse` is known with adjusted R².

    `wanted` names the criteria that will be asked for, so that one set of folds serves them all.
    """

    def __init__(
        self,
        fits: Sequence[Fit],
        qr: SharedQR,
        splitting: Splitting,
        wanted: Collection[CriterionName] = (),
    ) -> None:
        self.fits, self.qr, self.splitting, self.wanted = fits, qr, splitting, wanted
        self.rmse = [np.nan] * len(fits)
        self.losses: dict[CriterionName, list[cv.HeldOutLoss | str]] = {}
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
        squares[unknown] = total_losses([fits[i] for i in unknown.tolist()], sample)
        total = total_squares(fits[0].model.response.target.expression, sample, sample)
        self.rmse = np.sqrt(squares / cv.total_weight(sample)).tolist()

        def one(fit: Fit, error: float) -> float | str:
            if fit.model.estimator.quantile:
                return "judges predictions of the mean, and not of a quantile."
            if fit.family.is_discrete:
                return "has no meaning for a discrete response, whose variance follows the mean."
            if not (fit.df_resid and total and np.isfinite(error)):
                return _why_no_mean(fit) or "is undefined, since no variation is left to explain."
            value = 1 - (error / fit.df_resid) / (total / (fit.n - 1))
            return 0.0 if abs(value) < 1e-13 else value

        return [*map(one, fits, squares.tolist())]

    def mallows_cp(self) -> list[float | str]:
        def one(fit: Fit) -> float | str:
            if not (
                isinstance(fit.model.estimator, MinimisesSquares) and isinstance(fit, Nestable)
            ):
                return f"is for least squares, not {fit.model.label}."
            value = fit.deviance / fit.model.cp_variance + fit.n - 2 * fit.df_resid
            return value if np.isfinite(value) else "needs a candidate with residual variation."

        return [*map(one, self.fits)]

    def leave_one_out(self) -> list[float | str]:
        def one(fit: Fit) -> float | str:
            value = np.nan
            if has_loocv(fit) and not fit.flaw:
                value = loocv_rmse(fit, self.qr.sample)
            return value if np.isfinite(value) else why_no_loocv(fit)

        return [*map(one, self._smeared())]

    def held_out(self, name: CriterionName) -> list[float | str]:
        loss, test = LOSSES[CRITERIA[name].loss or ""], self._test_rows(name)
        y = self.fits[0].model.response.target.expression
        applies = not loss.needs or loss.applies((test or self.qr.sample).evaluate(y).values)
        if not (applies or any(map(loss.is_by_level, self.fits))):
            return [f"needs {loss.needs}."] * len(self.fits)
        if test:
            self.losses[name] = [*cv.on_test_rows(self._smeared(), self.splitting, test, loss)]
        elif name not in self.losses:
            others = (n for n in self.wanted if CRITERIA[n].loss and not self._test_rows(n))
            self._cross_validate(dict.fromkeys([name, *others]))

        def one(fit: Fit, found: cv.HeldOutLoss | str) -> float | str:
            if not (applies or loss.is_by_level(fit)):
                return f"needs {loss.needs}."
            if isinstance(found, str):
                return f"is undefined, since {found}"
            if np.isfinite(found.value):
                return found.value
            if not loss.is_least_at_median and (why := _why_no_mean(fit)):
                return why
            if test:
                return "is undefined, since the model cannot predict some of the test rows."
            return "is undefined, since the model cannot be fitted to some of the training rows."

        return [*map(one, self.fits, self.losses[name])]

    def _test_rows(self, name: CriterionName) -> Sample | None:
        return None if CRITERIA[name].always_by_folds else self.splitting.test

    def _cross_validate(self, names: Collection[CriterionName]) -> None:
        barred = [cv.why_no_folds(fit.model, self.qr.sample, self.splitting) for fit in self.fits]
        models = [fit.model for fit, why in zip(self.fits, barred, strict=True) if not why]
        losses = [CRITERIA[name].loss or "" for name in names]
        found = cv.cross_validate(models, self.qr, self.splitting, losses)
        for name, loss in zip(names, losses, strict=True):
            each = iter(found[loss])
            self.losses[name] = [why or next(each) for why in barred]

    def _smeared(self) -> Sequence[Fit]:
        if not self._is_smeared:
            sample = self.qr.sample
            self.fits, self._is_smeared = smeared(self.fits, sample), True
            self.qr.work += sum(150 + 0.02 * sample.rows * (fit.rank + 5) for fit in self.fits)
        return self.fits


def _known_squares(fit: Fit) -> float:
    """Return the squared error in original units, where the fit has it already, or else NaN."""
    if isinstance(fit, AdditiveErrors) and fit.smearing:
        return fit.smearing.squared_error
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
