"""Sandwich covariances of a fitted quantile: the bread is the design, weighted by the density."""

from dataclasses import replace

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.covariance import Covariance
from regpipe.models.in_memory import RowsInMemory
from regpipe.models.kinds.quantile import density
from regpipe.models.linear_algebra import norms, positive_root, triangle
from regpipe.table import Array

MOST_CELLS = 1_000_000  # Held at once.


def by_difference(
    base: Covariance, rows: RowsInMemory, tau: float, gap: Array
) -> Covariance | None:
    """Match summary.rq(se = "nid"), or return None where that finds the bread singular.

    `gap` is the difference between the estimates at a bandwidth above `tau`, and below it.
    """
    basis, spread = rows.basis(rows.precision), rows.precision * (rows.matrix @ gap)
    # R takes any gap under 1.5e-8 for none, whatever the units.
    is_open = spread > 1.5e-8 * np.abs(spread).mean()
    heights = 2 * density.bandwidth(tau, len(spread)) / np.where(is_open, spread, np.inf)
    bread = basis.T * heights @ basis
    if np.linalg.matrix_rank(bread, hermitian=True) < len(bread):
        return None
    meat = np.sqrt(tau * (1 - tau)) * triangle(basis)
    return replace(base, middle=meat @ np.linalg.inv(bread))


@frozen(eq=False, kw_only=True)
class KernelCovariance(Covariance):
    """A density from few rows is itself uncertain, which lowers the degrees of freedom."""

    scores: Covariance  # Whose df are those of the meat.
    pulls: Array  # Rows of the design, each times the root of its density and the inverse bread.

    def degrees(self, contrasts: Array) -> Array | float:
        """Return Satterthwaite's df: each row near the fit is one more draw of the density."""
        rotated = self.inverse_factor.T @ contrasts.T

        def noise(directions: Array) -> Array:
            parts = np.square(self.pulls @ directions)
            return np.asarray(2 * np.square(parts).sum(axis=0) / np.square(parts.sum(axis=0)))

        with np.errstate(all="ignore"):
            pieces = 1 + len(contrasts) * len(self.pulls) // MOST_CELLS
            each = np.array_split(rotated / norms(rotated), pieces, axis=1)
            df = 1 / (1 / self.scores.degrees(contrasts) + np.concatenate([*map(noise, each)]))
        return np.asarray(np.fmin(df, self.df).clip(1))


def by_kernel(
    base: Covariance, rows: RowsInMemory, tau: float, residuals: Array, sparsity: float
) -> Covariance:
    """Return Powell's sandwich. With clusters, `base` has the meat, in units of the `sparsity`."""
    basis, rank = rows.basis(rows.precision), len(rows.kept)
    meat = tau * (1 - tau) * basis.T @ basis
    if base.spec.by:
        meat = np.dot(np.transpose(base.middle), base.middle) / sparsity**2
    heights = density.by_kernel(residuals, tau, rank)
    weighted = basis * np.sqrt(heights / rows.precision)[:, None]
    inverse = np.linalg.pinv(weighted.T @ weighted, hermitian=True)
    middle = positive_root(meat + _from_ties(basis[residuals == 0])) @ inverse
    pulls = weighted[heights > 1e-3 * heights.max()] @ inverse
    return KernelCovariance(
        base.fit, base.spec, base.df, base.inverse_factor, middle, scores=base, pulls=pulls
    )


def _from_ties(tied: Array) -> Array:
    """Return what equal rows on the fit add to the meat.

    The quantile of a rounded response moves in steps. With this, one step is no finding.
    """
    cells, counts = np.unique(tied, axis=0, return_counts=True)
    return np.asarray(cells.T * (counts * (counts - 1) / 6) @ cells)
