"""The value of each criterion for each fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from regpipe.criteria import CRITERIA, Numbers
from regpipe.models.base import Fit
from regpipe.models.prediction_error import loocv_rmse, squared_errors, total_squares
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import smeared
from regpipe.selection.candidates import Splitting
from regpipe.selection.cross_validation import cross_validate, total_weight
from regpipe.study.model_keys import CriterionName
from regpipe.table import Array


@dataclass(frozen=True, eq=False)
class Scored:
    """A fit and its criteria, on the original scale. NaN where one is undefined."""

    fit: Fit
    values: dict[CriterionName, float] = field(default_factory=dict)
    rmse: float = np.nan  # On the rows that it was fitted on. Known with adjusted R².
    cv_se: float = np.nan


def score(
    fits: Sequence[Fit], wanted: Collection[CriterionName], qr: SharedQR, splitting: Splitting
) -> list[Scored]:
    sample, count = qr.sample, len(fits)
    values: list[dict[CriterionName, float]] = [{} for _ in fits]
    squares, cv_se = np.full(count, np.nan), np.full(count, np.nan)
    if fits and ("adj_r2" in wanted or "loocv" in wanted):
        fits = smeared(fits, sample)
        qr.work += sum(150 + 0.02 * sample.rows * (fit.rank + 5) for fit in fits)
    found: Sequence[Numbers]
    for name in wanted:
        if CRITERIA[name].penalty:
            found = [CRITERIA[name].of(fit.log_likelihood, fit.k, fit.n) for fit in fits]
        elif name == "loocv":
            found = [np.nan if fit.flaw else loocv_rmse(fit, sample) for fit in fits]
        elif name == "cv":
            errors = cross_validate([fit.model for fit in fits], qr, splitting)
            found, cv_se = [e.rmse for e in errors], np.array([e.se for e in errors])
        else:
            found, squares = _adjusted_r2(fits, qr)
        for row, value in zip(values, found, strict=True):
            row[name] = float(value) if np.isfinite(value) else np.nan
    return [Scored(*row) for row in zip(fits, values, np.sqrt(squares), cv_se, strict=True)]


def _adjusted_r2(fits: Sequence[Fit], qr: SharedQR) -> tuple[list[float], Array]:
    """Give adjusted R² and the mean squared error, both from mean predictions in original units."""
    sample = qr.sample
    # A plain least-squares fit knows its errors already, which saves a pass.
    known = [fit.model.response.is_plain and fit.model.family.is_least_squares for fit in fits]
    squares = np.array([fit.deviance for fit in fits])
    squares[np.logical_not(known)] = squared_errors(
        [fit for fit, plain in zip(fits, known, strict=True) if not plain], sample
    )
    total = total_squares(fits[0].model.response.target.expression, sample, sample) if fits else 0.0
    adjusted: list[float] = [
        np.nan
        if fit.model.family.is_discrete or not (fit.df_resid and total)
        else 1 - (error / fit.df_resid) / (total / (fit.n - 1))
        for fit, error in zip(fits, squares, strict=True)
    ]
    return [0.0 if abs(value) < 1e-13 else value for value in adjusted], squares / total_weight(
        sample
    )


def why_undefined(name: CriterionName, fit: Fit) -> str:
    """Explain a criterion's NaN, as the end of a sentence."""
    label, model = CRITERIA[name].label, fit.model
    if fit.flaw:
        return fit.flaw
    if name == "aicc":
        return f"{label} needs at least {fit.k + 2:,} rows for {fit.k:,} parameters."
    if name == "adj_r2" and model.family.is_discrete:
        return f"{label} has no meaning for counts or proportions, whose variance follows the mean."
    if CRITERIA[name].penalty:
        return f"its {label} is not finite."
    if model.response.shape == "other" or not (
        model.family.is_least_squares or model.response.is_plain
    ):
        return (
            f"{label} needs mean predictions of {model.response.target.label}, and it has none: a "
            f"fitted value plus a residual can leave the range of {model.response.label}."
        )
    if name == "loocv":
        return (
            f"{label} is undefined, since some row has leverage 1 and the others cannot predict it."
        )
    return f"{label} is undefined, since the model cannot be fitted to some of the training rows."
