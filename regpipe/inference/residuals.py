"""One pass over a fit's rows: residuals and influence, and the sums behind the usual tests."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from regpipe.frozen import frozen
from regpipe.inference.shapiro import shapiro_p
from regpipe.models import Fit, PredictiveDistribution, WeightedQR, trials_of
from regpipe.models.distributions import normal_scores
from regpipe.models.linear_algebra import leverage
from regpipe.models.prediction_error import has_loocv, left_out_sums
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices, Mask

KEPT_ROWS = 50_000  # Beyond this, `Rows` holds a random sample and every notable row.
NOTABLE_COOKS = 0.01


@frozen(eq=False)
class Rows:
    """Values by row, in the file's order. Those that divide by 1 − h are NaN at leverage 1."""

    positions: Indices  # In the study's sample.
    typical: Mask  # False for a row that is here only because it is notable.
    eta: Array
    fitted: Array  # On the scale of the left side.
    residual: Array  # Times the root of the weight: R's residuals(type = "pearson").
    score: Array  # Standard normal under the model: residual over σ, or a quantile residual.
    standardized: Array  # R's rstandard() for least squares.
    studentized: Array  # R's rstudent() for least squares. Never randomised.
    leverage: Array
    cooks: Array


@frozen(eq=False)
class Diagnostics:
    """The tests use every row, even where `rows` is a sample. NaN where one does not apply."""

    rows: Rows
    sampled: bool
    shapiro_p: float = np.nan
    breusch_pagan_p: float = np.nan  # As lmtest::bptest; with weights, on the weighted residuals.
    reset_p: float = np.nan  # As lmtest::resettest; for a GLM, its score-test analogue.
    durbin_watson: float = np.nan
    loocv_rmse: float = np.nan
    max_leverage: float = np.inf  # The largest x'(X'WX)⁻¹x. Beyond it, a new row extrapolates.


@frozen(eq=False)
class _Part:
    kept: tuple[Any, ...]  # For some rows, the values from which all of `Rows` follows.
    sums: tuple[Array, ...]
    ends: tuple[float, float]  # The first and last scores, for differences across blocks.
    max_leverage: float


def diagnose(fit: Fit, sample: Sample, seed: int, most: int = KEPT_ROWS) -> Diagnostics:
    """Return the residuals, influence and tests of a fit, keeping about `most` rows' values."""
    if not isinstance(fit, WeightedQR):
        return _without_influence(fit, sample, seed, most)
    few = fit.eta(sample.thinned(1000).whole)
    # Powers of centred fitted values span the same space, and lose no digits.
    centre = few.mean() if fit.model.design.formula.intercept else 0.0
    spread = float(np.abs(few - centre).max())
    spread = spread if spread > 1e-10 * abs(centre) else np.inf
    share = most / sample.rows
    whole = sample.reduce(lambda b: _part(fit, b, seed, centre, spread, share), _joined, fit.rank)
    positions, typical, eta, fitted, residual, score, hat, absorbed = whole.kept
    standardized, studentized, cooks = _influence(fit, residual, score, hat, absorbed)
    hat = np.nan_to_num(hat, nan=1.0)
    rows = Rows(
        positions, typical, eta, fitted, residual, score, standardized, studentized, hat, cooks
    )
    if fit.family.is_discrete and isinstance(fit, PredictiveDistribution):
        middles = _mid_quantile(fit, rows.eta, sample.take(rows.positions).whole)
        free = np.where(rows.leverage < 1, 1 - rows.leverage, np.nan)
        rows = replace(rows, studentized=middles / np.sqrt(free))
    gram, variance, curvature, explained, plain = whole.sums
    steps, squares, fourths, pearson, left_out, weight = plain
    return Diagnostics(
        rows=rows,
        sampled=share < 1,
        shapiro_p=np.nan if share < 1 else shapiro_p(rows.score),
        breusch_pagan_p=_breusch_pagan(fit, gram, variance, squares, fourths),
        reset_p=_reset(fit, curvature, explained, pearson),
        durbin_watson=float(steps / squares),
        loocv_rmse=float(np.sqrt(left_out / weight)) if has_loocv(fit) else np.nan,
        max_leverage=whole.max_leverage,
    )


def _joined(parts: list[_Part]) -> _Part:
    kept = tuple(map(np.concatenate, zip(*(part.kept for part in parts), strict=True)))
    sums = [np.sum(terms, axis=0) for terms in zip(*(part.sums for part in parts), strict=True)]
    sums[-1][0] += sum((b.ends[0] - a.ends[1]) ** 2 for a, b in pairwise(parts))
    ends, longest = (parts[0].ends[0], parts[-1].ends[1]), max(p.max_leverage for p in parts)
    return _Part(kept, tuple(sums), ends, longest)


def _mid_quantile(fit: PredictiveDistribution, eta: Array, block: Block) -> Array:
    """Return quantile residuals at the middle of each count's step, in place of a random point."""
    trials = trials_of(fit.model, block)
    law = fit.row_distribution(eta, block)
    y = np.rint(block.values(fit.model.response.expression) * trials)
    half = law.pmf(y) / 2
    return normal_scores(law.cdf(y) - half, law.sf(y) + half)


def _without_influence(fit: Fit, sample: Sample, seed: int, most: int) -> Diagnostics:
    """Keep the residuals of a fit that has no hat matrix, and so no leverage and no tests."""
    positions = np.unique(np.linspace(0, sample.rows - 1, min(most, sample.rows)).astype(np.intp))
    fitted, score = fit.residuals(sample.take(positions).whole, seed)
    typical, unknown = np.ones(len(score), dtype=bool), np.full(len(score), np.nan)
    rows = Rows(positions, typical, unknown, fitted, score, score, score, score, unknown, unknown)
    return Diagnostics(rows, sampled=len(score) < sample.rows)


def _part(
    fit: WeightedQR, block: Block, seed: int, centre: float, spread: float, share: float
) -> _Part:
    matrix = block.matrix(fit.columns)
    eta = fit.eta(block, matrix)
    weights, working = fit.working(eta, block)
    basis = fit.orthonormal(fit.within(block, matrix))
    absorbed = fit.absorbed_leverage(block, weights)
    hat, score = leverage(basis, weights, absorbed), fit.scores(eta, block, seed)
    residual, squares = np.sqrt(weights) * working, score * score
    z = (eta - centre) / spread
    powers = np.array([z * z, z * z * z, working])
    weighted = powers * weights  # With so few rows, BLAS is quicker on one at a time.
    steps = np.diff(score)
    plain = [np.square(steps).sum(), squares.sum(), squares.dot(squares), residual.dot(residual)]
    unweighted = fit.residual_type == "raw" and not block.weighted
    sums = (
        np.eye(fit.rank) * (block.start == 0) if unweighted else basis.T.dot(basis),
        np.array([squares.dot(basis), np.ones(block.rows).dot(basis)]),
        np.array([powers.dot(row) for row in weighted]),
        np.array([row.dot(basis) for row in weighted]),
        np.array([*plain, *left_out_sums(fit, eta, working, hat, block)]),
    )
    _, studentized, cooks = _influence(fit, residual, score, hat, absorbed)
    whole_hat = np.fmin(hat, 1.0)
    typical = np.random.default_rng([seed, block.start, 1]).random(block.rows) < share
    keep = typical | (cooks > NOTABLE_COOKS)
    if share < 1:
        for measure in (cooks, np.abs(studentized), whole_hat):
            keep[_largest(measure, 10)] = True
    values = (typical, eta, fit.fitted(eta, block), residual, score, hat, absorbed)
    at = np.flatnonzero(keep)
    kept = (block.start + at, *(np.broadcast_to(value, block.rows)[at] for value in values))
    return _Part(kept, sums, (score[0], score[-1]), float(((whole_hat - absorbed) / weights).max()))


def _largest(values: Array, count: int) -> Indices:
    """Return the places of the largest values, never of NaN. Few exceed those of an even sample."""
    few = np.sort(np.fmax(values[::64], 0))
    places = np.flatnonzero(values >= (few[-count] if len(few) >= count else 0))
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _influence(
    fit: WeightedQR, residual: Array, score: Array, hat: Array, absorbed: Array | float
) -> tuple[Array, Array, Array]:
    """Return the standardized and the studentized residuals, and Cook's distances."""
    studentized = standardized = score / np.sqrt(1 - hat)
    with np.errstate(all="ignore"):
        if fit.residual_type == "raw":
            spare = np.maximum(fit.df_resid - standardized**2, 0)
            studentized = standardized * np.sqrt((fit.df_resid - 1 or np.nan) / spare)
        # Cook's distance is for the listed coefficients, which absorbed ones would swamp.
        cooks = (residual / (1 - hat)) ** 2 * (hat - absorbed) / (fit.dispersion * fit.rank)
    return standardized, studentized, cooks


def _breusch_pagan(
    fit: WeightedQR, gram: Array, sums: Array, squares: float, fourths: float
) -> float:
    """Koenker's form: n times the R² of squared residuals on the design."""
    total = fourths - squares**2 / fit.n
    if fit.rank < 2 or fit.absorbed_df or total <= 1e-12 * fourths:
        return np.nan
    cross = sums[0] - squares / fit.n * sums[1]
    return float(chdtrc(fit.rank - 1, fit.n * cross @ np.linalg.solve(gram, cross) / total))


def _reset(fit: WeightedQR, gram: Array, explained: Array, rss: float) -> float:
    """Test the square and the cube of the fitted values as added terms."""
    sizes = np.sqrt(gram.diagonal()[:2])
    if fit.absorbed_df or not sizes.all():
        return np.nan
    left = gram - explained @ explained.T
    values, vectors = np.linalg.eigh(left[:2, :2] / np.outer(sizes, sizes))
    new = values > 1e-11  # With few distinct fitted values, the powers add nothing.
    df = int(new.sum())
    if not df or fit.df_resid <= df:
        return np.nan
    fall = float((np.square(left[2, :2] / sizes @ vectors[:, new]) / values[new]).sum())
    if not fit.model.family.has_dispersion:
        return float(chdtrc(df, fall))
    rest = max(rss - fall, 1e-300) / (fit.df_resid - df)
    return float(fdtrc(df, fit.df_resid - df, fall / df / rest))
