"""Huber's M-estimate, as MASS::rlm(): rows with large residuals count for less."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.models.base import Model, RCall
from regpipe.models.capabilities import Downweighting, Restoring, Storable, WeightedQR
from regpipe.models.covariance import Covariance, ErrorSpec
from regpipe.models.families import Family
from regpipe.models.in_memory import RowsInMemory, rows_in_memory
from regpipe.models.linear_algebra import back_substitute, norms, perfect_rss
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import AdditiveErrors, Smearing
from regpipe.models.searchable import Expansion, FitsSubsets, SubsetFits
from regpipe.models.subset_fits import CELLS, MOST_PRODUCTS, CrossProducts
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Mask

HUBER = 1.345  # In scales. A residual beyond it counts as if it lay there.
MOST_STEPS = 1_000  # A few dozen rows with an outlier of high leverage can take hundreds.
WORST_CONDITION = 1e4  # Subsets are fitted by normal equations, which lose its square in accuracy.


class Robust(Restoring, FitsSubsets):
    name, has_likelihood = "robust", False
    centre = "robust mean"  # With skewed errors it lies between the mean and the median.

    def label(self, family: Family) -> str:
        return "robust regression"

    def cost(self, model: Model, rows: int) -> float:
        return 600 + rows * (0.04 * len(model.design.columns) + 0.2)

    def fit(self, model: Model, qr: SharedQR) -> "RobustFit":
        rows, n = rows_in_memory(model, qr), qr.sample.n
        kept, factor, root = rows.kept, rows.factor, np.sqrt(rows.precision)
        basis, y = rows.basis(root), root * rows.y
        (effects,), (scale,) = _huber(CrossProducts(basis), y, np.ones((1, len(kept)), dtype=bool))
        if np.isnan(scale):
            raise Unfittable(f"the fit did not converge in {MOST_STEPS:,} steps. Drop terms.")
        if not scale:
            raise Unfittable(
                "it fits most rows exactly, which leaves no scale to judge the rest by."
            )
        scaled = (y - basis @ effects) / scale
        # Huber's correction, which makes least squares on the clipped residuals give his variance.
        inside = np.abs(scaled) <= HUBER
        stretch = (1 + len(kept) * inside.var(ddof=1) / (n * inside.mean() ** 2)) / inside.mean()
        clipped = stretch * scale * scaled.clip(-HUBER, HUBER)
        return RobustFit(
            model=model,
            n=n,
            kept=kept,
            estimates=back_substitute(factor, effects),
            factor=factor,
            dispersion=float(clipped @ clipped) / (n - len(kept)),
            scale=float(scale),
            stretch=float(stretch),
        )

    def fit_subsets(
        self, model: Model, qr: SharedQR, columns: Mask, near: Expansion | None, errors: bool
    ) -> SubsetFits:
        fits, width = SubsetFits.unknown(*columns.shape), columns.shape[1]
        if errors or not 0 < width < qr.sample.rows or qr.sample.n * width**2 > MOST_PRODUCTS:
            return fits
        if (key := ("robust", model.columns)) not in qr.known:
            qr.known[key] = _scaled(rows_in_memory(model, qr), width)
        if qr.known[key] is None:
            return fits
        (scaled, y, sizes), size = qr.known[key], max(CELLS // qr.sample.n, 4)
        for own in np.split(np.arange(len(columns)), range(size, len(columns), size)):
            estimates, scales = _huber(scaled, y, columns[own])
            found, own = estimates[scales > 0] / sizes, own[scales > 0]
            fits.estimates[own] = np.where(columns[own], found, np.nan)
            fits.k[own] = columns[own].sum(1)
        qr.work += 500 + len(columns) * self.cost(model, qr.sample.rows) / 6
        return fits

    def restore(self, state: Mapping[str, Any], **fields: Any) -> "RobustFit":
        smearing = Smearing.restore(state["smearing"])
        return RobustFit(
            **fields, scale=state["scale"], stretch=state["stretch"], smearing=smearing
        )


@frozen(eq=False, kw_only=True)
class RobustFit(AdditiveErrors, Storable, WeightedQR, Downweighting):
    scale: float  # The median absolute residual, over 0.6745.
    stretch: float

    checks = ("linearity", "constant_variance", "independence", "collinearity", "sample_size")

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        residuals = block.values(self.model.response.expression) - eta
        return np.asarray(np.sqrt(block.precision) * residuals / self.scale)

    def robustness_weights(self, block: Block) -> Array:
        return _weights(self.scores(self.eta(block), block, 0))

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        clipped = self.scores(eta, block, 0).clip(-HUBER, HUBER)
        return block.weights, self.stretch * self.scale * clipped / np.sqrt(block.precision)

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance:
        """Where the spread varies, so does the share of rows clipped: the bread must follow it."""
        covariance, block = super().covariance(spec, sample), sample.whole
        if covariance.is_classical:
            return covariance
        inside = np.abs(self.scores(self.eta(block), block, 0)) <= HUBER
        basis = self.orthonormal(block.matrix(self.columns))
        bread = np.linalg.pinv(self.stretch * basis.T @ (basis * (block.weights * inside)[:, None]))
        return replace(covariance, middle=covariance.middle @ bread)

    def statistics(self) -> dict[str, float]:
        return {"sigma": self.scale}

    def r_call(self, weighted: bool) -> RCall | None:
        complete = 0 < self.rank == len(self.model.design.columns)  # rlm() refuses aliased columns.
        return RCall("MASS::rlm", {"maxit": str(MOST_STEPS)}) if complete else None

    def state(self) -> dict[str, Any]:
        smearing = self.smearing and self.smearing.state()
        return {"scale": self.scale, "stretch": self.stretch, "smearing": smearing}


def _weights(scaled: Array) -> Array:
    return np.asarray(HUBER / np.maximum(np.abs(scaled), HUBER))


def _scaled(rows: RowsInMemory, width: int) -> tuple[CrossProducts, Array, Array] | None:
    """Return the weighted columns over their norms, y and those norms. None if ill conditioned."""
    sizes, root = norms(rows.factor), np.sqrt(rows.precision)
    if len(rows.kept) < width or np.linalg.cond(rows.factor / sizes) > WORST_CONDITION:
        return None
    return CrossProducts(rows.matrix * root[:, None] / sizes), root * rows.y, sizes


def _medians(values: Array) -> Array:
    """NumPy selects one value several times as fast as the two that its own median asks for."""
    half, is_odd = divmod(values.shape[1], 2)
    values.partition(half)
    return values[:, half] if is_odd else (values[:, :half].max(1) + values[:, half]) / 2


def _huber(columns: CrossProducts, y: Array, masks: Mask) -> tuple[Array, Array]:
    """Return the coefficients and the scale for each set of columns, at the step where R stops.

    The scale is 0 where most rows are fitted exactly, and NaN where the steps do not converge.
    """
    matrix, least = columns.matrix, np.sqrt(perfect_rss(float(np.linalg.norm(y)), 0) / len(y))
    pairs, unused = masks[:, None] & masks[..., None], np.eye(masks.shape[1]) * ~masks[:, None]

    def solved(gram: Array, sums: Array) -> Array:
        found = np.linalg.solve(gram * pairs + unused, (sums * masks)[..., None])
        return np.asarray(found[..., 0], float)

    gram, going = matrix.T @ matrix, np.ones(len(masks), dtype=bool)
    estimates, scales = solved(gram, y @ matrix), np.zeros(len(masks))
    for _ in range(MOST_STEPS):
        residuals = y - estimates @ matrix.T
        np.divide(_medians(np.abs(residuals)), 0.6745, out=scales, where=going)
        going &= scales > least
        limits = HUBER * np.where(going, scales, 1e150)[:, None]
        weights = limits / np.maximum(np.abs(residuals), limits)
        steps = solved(columns(weights), (weights * residuals) @ matrix) * going[:, None]
        estimates += steps
        going &= np.vecdot(steps @ gram, steps) > 1e-8 * np.vecdot(residuals, residuals)
        if not going.any():
            break
    return estimates, np.where(going, np.nan, scales * (scales > least))


ESTIMATOR = Robust()
