"""Standard errors, tests and intervals for coefficients: R's summary() and confint()."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from regpipe.models.base import Fit
from regpipe.models.linear_algebra import merge, norms, triangle
from regpipe.models.prediction_error import leverage
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

LEVEL = 0.95


@dataclass(frozen=True, slots=True)
class Coefficient:
    """An aliased column has NaN throughout."""

    term: str
    estimate: float = np.nan
    se: float = np.nan
    t: float = np.nan  # z, where the family has no dispersion.
    p: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of a fit's estimates, as a square root, which keeps twice the digits."""

    fit: Fit
    meat: Array | None = None  # M in R⁻¹ M'M R⁻ᵀ for robust errors; None for classical ones.

    def se(self, contrasts: Array) -> Array:
        """Give the standard error of each row of `contrasts` times the estimates."""
        rotated = self.fit.inverse_factor.T @ contrasts.T
        if self.meat is None:
            return np.asarray(np.sqrt(self.fit.dispersion) * norms(rotated))
        return norms(self.meat @ rotated)

    @property
    def critical(self) -> float:
        """The multiple of a standard error that gives a confidence interval."""
        return float(stdtrit(self.fit.df_tests, (1 + LEVEL) / 2))

    def test(self, labels: list[str], contrasts: Array) -> list[Coefficient]:
        """Estimate and test linear combinations of the kept coefficients."""
        estimates, se = contrasts @ self.fit.estimates, self.se(contrasts)
        with np.errstate(all="ignore"):
            t = estimates / se if self.fit.is_testable else np.full(len(se), np.nan)
        p, reach = 2 * stdtr(self.fit.df_tests, -np.abs(t)), self.critical * se
        rows = np.array([estimates, se, t, p, estimates - reach, estimates + reach]).T.tolist()
        return [Coefficient(label, *row) for label, row in zip(labels, rows, strict=True)]


def uncertainty(fit: Fit, sample: Sample, kind: str) -> Covariance:
    """Match vcov() or, for hc0 to hc3, sandwich::vcovHC()."""
    if kind == "classical" or fit.flaw:
        return Covariance(fit)

    def reduce(block: Block) -> Array:
        matrix = block.matrix(fit.columns)
        weights, residuals = fit.working(fit.eta(block, matrix), block)
        orthonormal = fit.orthonormal(matrix)
        hat = leverage(orthonormal, weights)
        variances = weights * residuals**2 / (1 - hat) ** {"hc2": 1, "hc3": 2}.get(kind, 0)
        variances *= fit.n / fit.df_resid if kind == "hc1" else 1
        # A row of leverage 1 has no residual. R gives NaN; we use the pooled variance there.
        variances = np.where(np.isnan(variances), fit.dispersion, variances)
        return triangle(orthonormal * (np.sqrt(weights) * np.sqrt(variances))[:, None])

    return Covariance(fit, merge(sample.map(reduce, 2 * fit.rank)))


def coefficients(errors: Covariance) -> tuple[Coefficient, ...]:
    fit, names = errors.fit, errors.fit.model.design.names
    tested = errors.test([names[j] for j in fit.kept], np.eye(fit.rank))
    kept = dict(zip(fit.kept.tolist(), tested, strict=True))
    return tuple(kept.get(j) or Coefficient(name) for j, name in enumerate(names))
