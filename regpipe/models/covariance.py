"""The covariance of a fit's estimates, and the intervals and tests that follow from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from regpipe.formula import Design, Expression
from regpipe.frozen import frozen
from regpipe.models.linear_algebra import norms, positive_root
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices

if TYPE_CHECKING:
    from regpipe.models.capabilities import LinearPredictor

WIDE = 256  # With more estimates, it pays to skip those that no contrast involves.


@frozen
class Clusters:
    """Rows that need not be independent: those with one value of a column, or neighbours in it."""

    name: str | None = None  # None for the order of the rows.
    expression: Expression | None = None
    runs: int = 0  # If given, the values are cut into this many runs of neighbours.


@frozen
class ErrorSpec:
    """Which standard errors to compute."""

    kind: str = "classical"  # Or hc0 to hc3, cluster, hac, cr2 or satterthwaite.
    by: tuple[Clusters, ...] = ()  # For hac, the one column that orders the rows.
    lags: int = 0
    small_sample: bool = False  # Whether hc2 gets Satterthwaite's df, as cr2 always does.

    @property
    def name(self) -> str:
        """The method's name in results.json."""
        return "cr3" if self.kind == "cr2" and all(by.runs for by in self.by) else self.kind


CLASSICAL = ErrorSpec()


@frozen(eq=False)
class Covariance:
    """R⁻¹ M'M R⁻ᵀ, kept as its factors, which hold twice the digits.

    `contrasts` has one row for each linear combination of the estimates. Where a fit has further
    parameters, the columns for the last of them may be left out.
    """

    fit: "LinearPredictor"
    spec: ErrorSpec
    df: float  # Of t tests and intervals, or their most. Infinite for z tests.
    inverse_factor: Array  # R⁻¹.
    middle: Array | float  # M. For classical errors, the root of the dispersion.
    units: Array | None = None  # (units, m, p): roots of Q'Q, of the weightiest rows or clusters.
    level: float = np.nan  # Of its intervals. By default, the model's.
    sensitivity: Array | None = None  # (m, p, p): how it moves with each estimated variance.
    parts: tuple["Covariance", ...] = ()  # If it was put together by `at_least`.

    def __post_init__(self) -> None:
        if np.isnan(self.level):
            object.__setattr__(self, "level", self.fit.model.level)

    @property
    def is_classical(self) -> bool:
        return self.spec.kind == "classical"

    def se(self, contrasts: Array) -> Array:
        if isinstance(self.middle, float):
            return self.middle * norms(self._rotated(contrasts))
        return norms(self.root(contrasts))

    def degrees(self, contrasts: Array) -> Array | float:
        """Return Satterthwaite's df for each contrast."""
        if self.parts and len(contrasts):  # The part that leaves it least sure decides.
            with np.errstate(all="ignore"):
                se = self.se(contrasts)
                each = [p.degrees(contrasts) * (se / p.se(contrasts)) ** 4 for p in self.parts]
            return np.asarray(np.fmin(np.fmin.reduce(each), self.df).clip(1))
        if (self.units is None and self.sensitivity is None) or not len(contrasts):
            return self.df
        rotated = self._rotated(contrasts)
        with np.errstate(all="ignore"):
            parts = np.array_split(rotated / norms(rotated), 1 + len(contrasts) // 256, axis=1)
            df = 1 / np.concatenate([self._noise(part) for part in parts])
            return np.asarray(np.fmin(df, self.df).clip(1))

    def _noise(self, directions: Array) -> Array:
        """Return half the relative variance of each direction's estimated variance."""
        if self.sensitivity is not None:
            moves = (self.sensitivity @ directions * directions).sum(axis=1)
            return np.asarray(1 / self.df + np.square(moves).sum(axis=0) / 2)
        # Bell and McCaffrey's for a single coefficient, and close to theirs for more.
        assert self.units is not None
        shares = np.square(self.units @ directions).sum(axis=1).clip(max=1 - 1e-6)
        pulls = shares**2 / (1 - shares)
        return np.asarray((shares**2 - pulls**2).sum(axis=0) + pulls.sum(axis=0) ** 2)

    def at_least(self, spec: ErrorSpec, others: Sequence["Covariance"]) -> "Covariance":
        """Add to this covariance whatever each of the others has in excess of it."""
        own = np.dot(self.middle, np.eye(self.inverse_factor.shape[1]))
        excesses = (np.dot(np.transpose(o.middle), o.middle) - own.T @ own for o in others)
        roots = [own, *map(positive_root, excesses)]
        df, parts = max(other.df for other in others), (self, *others)
        return Covariance(self.fit, spec, df, self.inverse_factor, np.vstack(roots), parts=parts)

    def of_part(self, fit: "LinearPredictor", places: Indices) -> Self:
        """Return the covariance of the parameters at `places`, which are the estimates of `fit`."""
        parts = tuple(part.of_part(fit, places) for part in self.parts)
        return replace(self, fit=fit, inverse_factor=self.inverse_factor[places], parts=parts)

    def critical(self, contrasts: Array) -> Array:
        """Return the multiple of each contrast's standard error that its interval reaches."""
        return np.asarray(stdtrit(self.degrees(contrasts), (1 + self.level) / 2))

    def margin(self, contrasts: Array) -> Array:
        """Return half the width of each contrast's confidence interval."""
        return self.critical(contrasts) * self.se(contrasts)

    def p_values(self, contrasts: Array, estimates: Array) -> Array:
        """Return two-sided p-values for the hypotheses that the `estimates` of contrasts are 0."""
        with np.errstate(all="ignore"):
            t = np.abs(estimates / self.se(contrasts))
        return np.asarray(2 * stdtr(self.degrees(contrasts), -t))

    def wald(self, contrasts: Array, departures: Array) -> tuple[float, int]:
        """Return Wald's χ² for the contrasts' departures from a hypothesis, and its df."""
        root = self.root(contrasts)
        if not (np.isfinite(root).all() and root.any()):
            return np.nan, 0
        scores, _, df, _ = np.linalg.lstsq(root.T, departures, rcond=1e-9)
        return float(scores @ scores), int(df)

    def under(self, spec: ErrorSpec, sample: Sample) -> "Covariance | None":
        """Return other errors for the same fit. `sample` holds the rows that it was fitted to."""
        return self.fit.covariance(spec, sample)

    def refit(self, design: Design, qr: SharedQR) -> "Covariance | None":
        """Fit other columns in the same way, and return their errors of this kind, if sound."""
        fit = self.fit.refit(design, qr)
        return None if fit.flaw else fit.covariance(self.spec, qr.sample)

    def root(self, contrasts: Array) -> Array:
        """Return a matrix whose cross-product is the contrasts' covariance."""
        return np.asarray(np.dot(self.middle, self._rotated(contrasts)))

    def _rotated(self, contrasts: Array) -> Array:
        inverse = self.inverse_factor[: contrasts.shape[1]]
        if len(inverse) > WIDE and 4 * (used := contrasts.any(axis=0)).sum() < len(inverse):
            inverse, contrasts = inverse[used], contrasts[:, used]
        return np.asarray(inverse.T @ contrasts.T)
