"""Prediction intervals for a fit whose spread, shape or dispersion is not what it assumes."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from regpipe.formula import Expression, Scope
from regpipe.frozen import frozen
from regpipe.inference.assumptions import CheckContext, constant_variance, normality, overdispersion
from regpipe.models import PredictiveDistribution, WeightedQR, family
from regpipe.models.mixture_quantile import negative_binomial_quantile
from regpipe.table import Array

ROWS_PER_COLUMN = 10  # Of the model for the spread.


@frozen(eq=False)
class OverdispersedLimits:
    """For counts whose variance is μ + α μ^power. The fields are part of a stored model."""

    fit: WeightedQR
    alpha: float
    power: int

    def __call__(self, eta: Array, se: Array, scope: Scope) -> tuple[Array, Array]:
        mean, error = _mean_and_se(self.fit, eta, se, scope)
        excess = self.alpha * mean**self.power + error**2
        low, high = (
            negative_binomial_quantile(mean, mean**2 / excess, p) for p in _tails(self.fit)
        )
        return low, high


@frozen(eq=False)
class EmpiricalLimits:
    """From quantiles of the residuals: see `_empirical`. The fields are part of a stored model."""

    fit: WeightedQR
    knots: Array
    columns: Sequence[Expression]
    centre: Array  # The coefficients of the residuals' centre.
    slopes: Array  # Those of the log of their spread.
    bounds: Array  # Of that spread.
    ends: Array
    df: float

    def __call__(self, eta: Array, se: Array, scope: Scope) -> tuple[Array, Array]:
        fit, new = self.fit, _features(eta, scope, self.knots, self.columns)
        mean, error = _mean_and_se(fit, eta, se, scope)
        own = self.ends[:, None] * np.exp(new @ self.slopes).clip(*self.bounds)
        normal = stdtrit(self.df, _tails(fit))[:, None] * error
        both = mean + new @ self.centre + np.sign(normal + own) * np.hypot(own, normal)
        both[fit.family.outside_support(both.ravel(), np.ones(both.size)).reshape(2, -1)] = 0
        low, high = (fit.model.response.invert(end, scope) for end in both)
        return np.minimum(low, high), np.maximum(low, high)


# From new rows' `eta`, its standard error and the rows, to the two limits in original units.
Limits: TypeAlias = Callable[[Array, Array, Scope], tuple[Array, Array]]


def limits_that_hold(context: CheckContext) -> OverdispersedLimits | EmpiricalLimits | None:
    """Return None where the fit's own limits hold, or it has none."""
    fit = context.fit
    if not isinstance(fit, PredictiveDistribution) or fit.family.outcome == "proportion":
        return None
    if fit.family.is_quasi:  # Its own limits allow for the dispersion.
        return None
    if fit.family.outcome == "count":
        return _negative_binomial(context) if overdispersion.is_overdispersed(context) else None
    spread = constant_variance.uneven(context)
    if spread is None and not normality.is_rejected(context):
        return None
    return _empirical(context, bool(spread), spread.column if spread else None)


def _tails(fit: WeightedQR) -> Array:
    return np.array([(1 - fit.model.level) / 2, (1 + fit.model.level) / 2])


def _mean_and_se(fit: WeightedQR, eta: Array, se: Array, scope: Scope) -> tuple[Array, Array]:
    below, mean, above = (fit.fitted(at, scope) for at in (eta - se, eta, eta + se))
    return mean, np.abs(above - below) / 2


def _negative_binomial(context: CheckContext) -> OverdispersedLimits:
    """Take the variance to be μ + α μ or μ + α μ², whichever is likelier with the fitted means."""
    fit, rows = context.fit, context.subsample
    y = rows.block.values(fit.model.response.expression)
    mu = fit.fitted(rows.eta, rows.block).clip(1e-12)
    law, ones, options = family("negative_binomial", None), np.ones(len(y)), []
    for power in (1, 2):
        by_moments = max(np.sum((y - mu) ** 2 - mu) / np.sum(mu**power), 1e-3 / mu.max())
        for alpha in by_moments * np.geomspace(1 / 30, 30, 69):
            density = law.log_density(y, mu, mu ** (2 - power) / alpha, ones)
            options.append((float(rows.block.weights @ density), float(alpha), power))
    _, alpha, power = max(options)
    alpha *= fit.n / fit.df_resid

    return OverdispersedLimits(fit, alpha, power)


def _empirical(context: CheckContext, uneven: bool, column: str | None) -> EmpiricalLimits:
    """Take quantiles of the residuals, each less a fitted centre and over a fitted spread.

    The centre and the log of the spread follow a broken line in `eta`, and the design's columns
    in `column`. A curve that the model misses would otherwise make the quantiles wrong everywhere.
    """
    fit, rows = context.fit, context.subsample
    free = 1 - context.diagnostics.rows.leverage[context.subsample_indices]
    if groups := [term.grouping.count for term in fit.model.design.random]:
        variances = fit.uncertainty(rows.block, rows.matrix).known
        free -= rows.block.precision * variances / fit.dispersion
    errors = rows.block.values(fit.model.response.expression) - fit.expected(rows.eta)
    used, n = free > 1e-8, fit.df_resid
    errors, root = errors[used] / np.sqrt(free[used]), np.sqrt(rows.block.precision[used])
    sources = set(context.dataset.originals[column].columns) if column else set()
    own = [part for part in fit.columns if not sources.isdisjoint(part.columns)]
    own = own if (len(own) + 2) * ROWS_PER_COLUMN <= 2 * n else []
    knots = np.unique(np.quantile(rows.eta, np.linspace(0, 1, 2 + (n >= 50) + min(n // 150, 4))))

    design = _features(rows.eta, rows.block, knots, own)[used]
    units = np.abs(design).max(axis=0).clip(1e-300)
    design /= units
    # The tents add up to 1. A GLM's spread follows its mean even where the check passes.
    varies = uneven or fit.residual_type != "raw"
    spread = np.ones(len(errors))
    for _ in range(2):
        weights = (root / spread)[:, None]
        centre, _, rank, _ = np.linalg.lstsq(design * weights, errors * weights[:, 0], rcond=1e-9)
        centre *= not groups  # Shrunken effects make residuals rise with `eta` in any case.
        left = root * (errors - design @ centre)
        slopes = _log_linear(design, np.abs(left)) if varies else np.zeros(len(units))
        spread = np.exp(design @ slopes)
    spent = (int(rank) - 1) * (3 if varies else 1)  # Fitted centres and spreads flatter these rows.
    scaled = left / spread * np.sqrt(len(errors) / max(len(errors) - spent, len(errors) / 2))
    sd, ends = np.sqrt(np.mean(scaled**2)), np.quantile(scaled, _tails(fit), method="weibull")
    if len(scaled) < max(100, 5 / (1 - fit.model.level)):  # Too few to know the tails.
        normal = sd * stdtrit(n, _tails(fit))
        ends = np.array([min(ends[0], normal[0]), max(ends[1], normal[1])])

    df = max(min([n, *groups]) - 1, 1)
    bounds = np.array([spread.min(), spread.max()])
    return EmpiricalLimits(fit, knots, own, centre / units, slopes / units, bounds, ends, df)


def _features(eta: Array, scope: Scope, knots: Array, columns: Sequence[Expression]) -> Array:
    tents = [np.interp(eta, knots, corner) for corner in np.eye(len(knots))]
    return np.column_stack([*tents, scope.matrix(list(columns))])


def _log_linear(design: Array, sizes: Array) -> Array:
    """Fit the mean of `sizes` as exp(design × β), by a Gamma GLM. Return β."""
    sizes, inverse = sizes.clip(0.01 * sizes.mean()), np.linalg.pinv(design, 1e-9)
    coefficients = inverse @ np.log(sizes)
    for _ in range(50):
        step = inverse @ (sizes / np.exp(design @ coefficients) - 1)
        coefficients = coefficients + step / max(1, np.abs(design @ step).max())
    return np.asarray(coefficients)
