"""Huber's M-estimate, as MASS::rlm(): rows with large residuals count for less."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regpipe.errors import Unfittable
from regpipe.models.base import Model, RCall
from regpipe.models.capabilities import Restoring, Storable, WeightedQR
from regpipe.models.covariance import Covariance, ErrorSpec
from regpipe.models.families import Family
from regpipe.models.linear_algebra import back_substitute, independent, perfect_rss
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import AdditiveErrors, Smearing
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

HUBER = 1.345  # In scales. A residual beyond it counts as if it lay there.
MOST_STEPS = 1_000  # A few dozen rows with an outlier of high leverage can take hundreds.
MAX_CELLS = 50_000_000  # The rows are held in memory, several times over.


class Robust(Restoring):
    name, has_likelihood = "robust", False

    def label(self, family: Family) -> str:
        return "robust regression"

    def cost(self, model: Model, rows: int) -> float:
        return 4_000 + rows * (0.5 * len(model.design.columns) + 1)

    def fit(self, model: Model, qr: SharedQR) -> "RobustFit":
        block, n = qr.sample.whole, qr.sample.n
        if n * len(model.columns) > MAX_CELLS:
            raise Unfittable(f"robust regression takes at most {MAX_CELLS:,} rows times columns.")
        kept, factor = independent(qr.of(model.design.columns))
        if flaw := qr.saturation(len(kept)):
            raise Unfittable(flaw)
        matrix = block.matrix([model.columns[j] for j in (*kept, -1)])
        matrix = np.repeat(matrix * np.sqrt(block.precision)[:, None], block.counts.astype(int), 0)
        basis, y = matrix[:, :-1] @ np.linalg.inv(factor), matrix[:, -1]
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


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustFit(AdditiveErrors, Storable, WeightedQR):
    scale: float  # The median absolute residual, over 0.6745.
    stretch: float

    checks = ("linearity", "constant_variance", "independence", "collinearity", "sample_size")

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        residuals = block.values(self.model.response.expression) - eta
        return np.asarray(np.sqrt(block.precision) * residuals / self.scale)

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


def _huber(basis: Array, y: Array) -> tuple[Array, float]:
    """Return the coefficients of orthonormal columns and the scale, at the step where R stops."""
    from statsmodels.robust.norms import HuberT
    from statsmodels.robust.robust_linear_model import RLM

    def scale_of(residuals: Array) -> float:
        scale = float(np.median(np.abs(residuals))) / 0.6745
        if len(y) * scale**2 <= perfect_rss(float(np.linalg.norm(y)), 0):
            raise Unfittable(
                "it fits most rows exactly, which leaves no scale to judge the rest by."
            )
        return scale

    effects = basis.T @ y
    if not len(effects):
        return effects, scale_of(y)
    engine = RLM(y, basis, HuberT(HUBER))
    for _ in range(MOST_STEPS):
        residuals, before = y - basis @ effects, effects
        scale = scale_of(residuals)
        with warnings.catch_warnings():  # statsmodels has another scale and another stopping rule.
            warnings.simplefilter("ignore")
            step = engine.fit(2, update_scale=False, start_params=before, start_scale=scale)
        effects = step.params
        if np.linalg.norm(effects - before) <= 1e-4 * np.linalg.norm(residuals):
            return effects, scale
    raise Unfittable(f"the fit did not converge in {MOST_STEPS:,} steps. Drop terms.")


ESTIMATOR = Robust()
