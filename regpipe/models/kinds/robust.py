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
from regpipe.models.in_memory import rows_in_memory
from regpipe.models.linear_algebra import back_substitute, perfect_rss
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import AdditiveErrors, Smearing
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

HUBER = 1.345  # In scales. A residual beyond it counts as if it lay there.
MOST_STEPS = 1_000  # A few dozen rows with an outlier of high leverage can take hundreds.


class Robust(Restoring):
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
        effects, scale = _huber(basis, y)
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
            scale=scale,
            stretch=float(stretch),
        )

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


def _median(values: Array) -> float:
    """NumPy selects one value several times as fast as the two that its own median asks for."""
    half = len(values) // 2
    parted = np.partition(values, half)
    return float(parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2)


def _huber(basis: Array, y: Array) -> tuple[Array, float]:
    """Return the coefficients of orthonormal columns and the scale, at the step where R stops."""
    effects, exact = basis.T @ y, perfect_rss(float(np.linalg.norm(y)), 0)
    for _ in range(MOST_STEPS):
        residuals = y - basis @ effects
        scale = _median(np.abs(residuals)) / 0.6745
        if len(y) * scale**2 <= exact:
            raise Unfittable(
                "it fits most rows exactly, which leaves no scale to judge the rest by."
            )
        weighted = basis.T * _weights(residuals / scale)
        step = np.linalg.solve(weighted @ basis, weighted @ residuals)
        effects += step
        if step @ step <= 1e-8 * (residuals @ residuals):
            return effects, scale
    raise Unfittable(f"the fit did not converge in {MOST_STEPS:,} steps. Drop terms.")


ESTIMATOR = Robust()
