"""The covariance of a fit's estimates: classical, or one of the sandwich estimators."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtrit

from regpipe.models.linear_algebra import leverage, merge, norms, triangle
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

if TYPE_CHECKING:
    from regpipe.models.capabilities import LinearPredictor, WeightedQR

LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class Covariance:
    """R⁻¹ M'M R⁻ᵀ, kept as its factors, which hold twice the digits."""

    fit: "LinearPredictor"
    kind: str  # As the study's `standard_errors` names it.
    df: float  # Of t tests and intervals. Infinite for z tests.
    inverse_factor: Array  # R⁻¹.
    middle: Array | float  # M. For classical errors, the root of the dispersion.

    @property
    def is_classical(self) -> bool:
        return self.kind == "classical"

    @property
    def critical(self) -> float:
        """The multiple of a standard error that gives a confidence interval."""
        return float(stdtrit(self.df, (1 + LEVEL) / 2))

    def se(self, contrasts: Array) -> Array:
        """Return the standard error of each row of `contrasts` times the estimates."""
        if isinstance(self.middle, float):
            return self.middle * norms(self.inverse_factor.T @ contrasts.T)
        return norms(self._root(contrasts))

    def wald(self, contrasts: Array, departures: Array) -> tuple[float, int]:
        """Return Wald's χ² for the contrasts' departures from a hypothesis, and its df."""
        root = self._root(contrasts)
        if not (np.isfinite(root).all() and root.any()):
            return np.nan, 0
        scores, _, df, _ = np.linalg.lstsq(root.T, departures, rcond=1e-9)
        return float(scores @ scores), int(df)

    def _root(self, contrasts: Array) -> Array:
        return np.asarray(np.dot(self.middle, self.inverse_factor.T @ contrasts.T))


def sandwich(fit: "WeightedQR", sample: Sample, kind: str) -> Array:
    """Return M for hc0 to hc3, as sandwich::vcovHC()."""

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

    return merge(sample.map(reduce, 2 * fit.rank))
