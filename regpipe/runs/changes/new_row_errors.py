"""The last run's model, tried on only the rows that have arrived since."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from regpipe.models import LEVEL, PredictiveDistribution, Storable
from regpipe.runs.changes.significance import FALSE_ALARMS
from regpipe.runs.store.stored_model import StoredModel
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Mask

MAX_CELLS = 2_000_000  # Of the model matrix. Past that, evenly spread rows stand for all.
USUAL_ROWS = 2_000
INTERVAL_ROWS = 500  # A GLM's prediction interval is a search, for each row.

WORSE = 1.25  # The least ratio of errors that is flagged, however certain.
BIASED = 0.25  # The least bias, in residual standard deviations.


@dataclass(frozen=True, slots=True)
class ResidualMoments:
    """How a model's standardised residuals behaved on its own rows.

    New rows are held to this, and not to the normal curve, so that a model that was always
    imperfect raises no alarm by staying so.
    """

    mean: float
    square: float
    kurtosis: float
    rmse: float | None  # Leave-one-out, in original units.


@dataclass(frozen=True, slots=True)
class Score:
    """Errors are in original units. The two verdicts are reached on the model's own scale."""

    model: str
    offered: int  # New rows that pass the filter and are complete.
    rows: int  # Those that were scored.
    unpredictable: int  # Those tried that have a level, or a value, that the model cannot take.
    rmse: float
    expected: float | None  # The leave-one-out error on its own rows.
    bias: float  # Observed less predicted.
    coverage: float | None
    worse: bool
    biased: bool


def residual_moments(fit: Storable, sample: Sample, loocv_rmse: float) -> ResidualMoments:
    block = sample.thinned(USUAL_ROWS).whole
    with np.errstate(all="ignore"):
        weights, residuals = fit.working(fit.eta(block), block)
        z = residuals * np.sqrt(weights / fit.dispersion * fit.n / fit.df_resid)
        square = float(np.mean(z**2))
        kurtosis = float(np.mean(z**4) / square**2)
    return ResidualMoments(
        float(z.mean()), square, kurtosis, loocv_rmse if loocv_rmse > 0 else None
    )


def score(model: StoredModel, own: ResidualMoments, new: Sample) -> Score | str:
    """Score a model on some rows, or say why that cannot be done."""
    fit = model.fit
    tried = replace(new, weights=model.weights).thinned(MAX_CELLS // max(fit.rank, 10))
    sample = tried.where(predictable(model, tried.whole))
    if not sample.rows:
        return "the last model can predict none of the new rows."
    block = sample.whole
    with np.errstate(all="ignore"):
        matrix, y = block.matrix(fit.columns), block.values(fit.model.response.target.expression)
        eta = fit.eta(block, matrix)
        mean = fit.mean(eta, block)
        errors = y - np.where(np.isnan(mean), fit.centre(eta, block), mean)
        weights, residuals = fit.working(eta, block)
        spread = np.sqrt(fit.dispersion / weights + fit.classical().se(matrix) ** 2)
        z = residuals / spread
        rmse = float(np.sqrt(np.average(errors**2, weights=block.weights)))
        return Score(
            model=model.name,
            offered=new.rows,
            rows=sample.rows,
            unpredictable=tried.rows - sample.rows,
            rmse=np.inf if np.isnan(rmse) else rmse,
            expected=own.rmse,
            bias=float(np.average(errors, weights=block.weights)),
            coverage=_coverage(model, sample, z),
            worse=_is_worse(z, own, fit.df_resid),
            biased=_is_biased(z, own, fit, np.mean(matrix / spread[:, None], axis=0)),
        )


def predictable(model: StoredModel, block: Block) -> Mask:
    parts = [*model.variables, model.fit.model.response.expression]
    finite = [np.isfinite(block.values(p).reshape(block.rows, -1)).all(axis=1) for p in parts]
    return np.asarray(np.all(finite, axis=0) & (block.weights > 0))


def _coverage(model: StoredModel, sample: Sample, z: Array) -> float | None:
    fit = model.fit
    if fit.residual_type == "raw":
        return float(np.mean(np.abs(z) <= stdtrit(fit.df_resid, (1 + LEVEL) / 2)))
    if model.weights is not None or not isinstance(fit, PredictiveDistribution):  # See `limits`.
        return None
    block = sample.thinned(INTERVAL_ROWS).whole
    matrix, y = block.matrix(fit.columns), block.values(fit.model.response.target.expression)
    low, high = fit.limits(fit.eta(block, matrix), model.covariance.se(matrix), block, LEVEL)
    return None if np.isnan(low).any() else float(np.mean((low <= y) & (y <= high)))


def _is_worse(z: Array, own: ResidualMoments, df: int) -> bool:
    """Compare the two mean squares by F, with fewer degrees of freedom where tails are long."""
    ratio, discount = np.mean(z**2) / own.square, 2 / (max(own.kurtosis, 3) - 1)
    p = fdtrc(discount * len(z), discount * df, ratio)
    return bool(ratio > WORSE**2 and p < FALSE_ALARMS)


def _is_biased(z: Array, own: ResidualMoments, fit: Storable, centroid: Array) -> bool:
    # The error in the estimates is common to all the new rows, so it does not average out.
    variance = own.square * (1 / len(z) + fit.classical().se(centroid[None])[0] ** 2)
    shift = abs(z.mean() - own.mean)
    p = 2 * stdtr(fit.df_resid, -shift / np.sqrt(variance))
    return bool(len(z) >= 10 and shift > BIASED * np.sqrt(own.square) and p < FALSE_ALARMS)
