"""Least squares on the shared factorisation: R's lm()."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtrs
from scipy.special import stdtrit

from regpipe.formula.expression import Scope
from regpipe.formula.operations import apply
from regpipe.models.base import Fit, Model
from regpipe.models.linear_algebra import ROUNDING, independent, norms, triangle
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices


@dataclass(frozen=True, slots=True)
class Smearing:
    """A few weighted values that stand in for the residuals in Duan's estimate of the mean."""

    points: Array
    shares: Array
    extremes: tuple[float, float] | None = None  # The residuals' range, where it can matter.


@dataclass(frozen=True, eq=False)
class LeastSquaresFit(Fit):
    effects: Array  # Q'y: their squares are the sequential sums of squares.
    smearing: Smearing | None = None  # See `smeared`.

    def expected(self, eta: Array) -> Array:
        return eta

    def mean(self, eta: Array, scope: Scope) -> Array:
        response, smearing = self.model.response, self.smearing
        if response.shape == "linear":
            return response.solve(eta, scope)
        if smearing is None:
            return np.full(len(eta), np.nan)
        pairs = zip(smearing.points, smearing.shares, strict=True)
        parts = (share * response.solve(eta + point, scope) for point, share in pairs)
        mean: Array = sum(parts, next(parts))
        for extreme in smearing.extremes or ():
            mean[~response.reaches(eta + extreme, scope)] = np.nan
        return mean

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        return block.weights, block.values(self.model.response.expression) - eta

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        weights, residuals = self.working(eta, block)
        return np.sqrt(weights / self.dispersion) * residuals

    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        reach = stdtrit(self.df_resid, (1 + level) / 2) * np.sqrt(se**2 + self.dispersion)
        return self.interval(eta, reach, scope)


def solve(matrix: Array) -> tuple[Indices, Array, Array, float]:
    """Regress the last column on the rest. Return the kept columns, their R, Q'y and the RSS."""
    kept, factor = independent(matrix)
    width = matrix.shape[1] - 1
    if not len(kept) or kept[-1] != width:  # The response was dropped as a near-perfect fit.
        factor = triangle(matrix[:, [*kept, width]])
    kept = kept[kept < width]
    rank = len(kept)
    rss = float(factor[rank, rank] ** 2) if len(factor) > rank else 0.0
    return kept, factor[:rank, :rank], factor[:rank, rank], rss


def back_substitute(factor: Array, effects: Array) -> Array:
    return np.asarray(dtrtrs(factor, effects)[0]) if len(effects) else effects


def log_likelihood(rss: float | Array, n: int, qr: SharedQR) -> Array:
    """Match R's logLik() for lm, whose variance is RSS / n."""
    weights = qr.sample.weights
    precision = 0.0 if weights is None else qr.sum(apply("log", weights))
    with np.errstate(divide="ignore"):
        return np.asarray((precision - n * (np.log(2 * np.pi * rss / n) + 1)) / 2)


def log_jacobian(model: Model, qr: SharedQR) -> float:
    """Give the term that turns a likelihood for the left side into one for the response."""
    # Without it, switching from dollars to cents could change which model wins.
    return 0.0 if model.response.is_plain else qr.sum(model.response.log_slope)


def saturation(rank: int, sample: Sample) -> str | None:
    if rank < sample.rows:
        return None
    return f"it is saturated: {rank:,} coefficients for {sample.n:,} rows fit any data. Drop terms."


def least_squares(model: Model, qr: SharedQR) -> LeastSquaresFit:
    matrix, n = qr.of(model.columns), qr.sample.n
    kept, factor, effects, rss = solve(matrix)
    estimates, rank = back_substitute(factor, effects), len(kept)
    sizes = norms(matrix)
    flaw = saturation(rank, qr.sample)
    if not flaw and np.sqrt(rss) <= ROUNDING * (sizes[-1] + np.abs(estimates) @ sizes[kept]):
        flaw = (
            "it fits perfectly, so its likelihood is infinite. Check whether the response is "
            "constant, or computed from these predictors."
        )
    as_fitted = np.nan if flaw else float(log_likelihood(rss, n, qr))
    explained = effects[int(model.design.formula.intercept) :]
    qr.work += 70 + matrix.size * (0.01 + 0.0001 * matrix.shape[1])
    return LeastSquaresFit(
        model=model,
        n=n,
        kept=kept,
        factor=factor,
        estimates=estimates,
        deviance=rss,
        null_deviance=rss + float(explained @ explained),
        dispersion=rss / (n - rank) if n > rank else np.nan,
        k=rank + 1 + model.estimated,
        log_likelihood=as_fitted + log_jacobian(model, qr),
        log_likelihood_as_fitted=as_fitted,
        flaw=flaw,
        theta=None,
        effects=effects,
    )


def r_squared(fit: Fit) -> tuple[float, float]:
    """Match R² and adjusted R² in R's summary(), which measures from 0 if there is no intercept."""
    intercept = fit.model.design.formula.intercept
    if fit.rank == intercept or not fit.null_deviance:
        return 0.0, 0.0
    left = fit.deviance / fit.null_deviance
    return 1 - left, 1 - left * (fit.n - intercept) / fit.df_resid if fit.df_resid else np.nan
