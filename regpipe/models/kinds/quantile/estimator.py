"""The estimator of a quantile of the response."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regpipe import formatting
from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.capabilities import Restoring
from regpipe.models.families import Family
from regpipe.models.in_memory import rows_in_memory
from regpipe.models.kinds.quantile import density
from regpipe.models.kinds.quantile.fit import QuantileFit, solve
from regpipe.models.qr import SharedQR


@frozen
class Quantile(Restoring):
    tau: float = 0.5

    name, has_likelihood = "quantile", False

    @property
    def quantile(self) -> float:
        return self.tau

    def label(self, family: Family) -> str:
        return f"quantile regression of the {formatting.percentile(self.tau)}"

    def cost(self, model: Model, rows: int) -> float:
        columns = len(model.design.columns)
        return 300 + columns * (150 + rows * (0.07 + 0.002 * columns))

    def fit(self, model: Model, qr: SharedQR) -> QuantileFit:
        response = model.response
        if self.tau != 0.5 and (qr.sample.whole.values(response.slope) < 0).any():
            raise Unfittable(
                f"{response.label} falls as {response.target.label} rises, which turns its "
                f"quantiles round. Write I(-({response.label})) on the left."
            )
        rows = rows_in_memory(model, qr)
        # A fold starts where the fit to all the rows ended.
        starts, key = qr.sample.starts, (self, model.columns, rows.kept.tobytes())
        estimates, vertex = solve(rows, self.tau, starts.get(key) if qr.parts else None)
        starts.setdefault(key, estimates)
        residuals = rows.y - rows.matrix @ estimates
        residuals[np.abs(residuals) <= 1e-13 * (np.abs(rows.matrix) @ np.abs(estimates))] = 0
        residuals[vertex.rows] = 0
        if not residuals.any():
            raise Unfittable(
                "it fits perfectly. Check whether the response is constant, or computed from these "
                "predictors."
            )
        sparsity = density.sparsity(residuals, self.tau)
        on_fit = density.on_fit(residuals, rows.y, sparsity)
        below, tied = int((~on_fit & (residuals < 0)).sum()), int(on_fit.sum())
        n = len(residuals)
        return QuantileFit(
            model=model,
            n=n,
            kept=rows.kept,
            estimates=estimates,
            factor=rows.factor,
            dispersion=sparsity**2 * self.tau * (1 - self.tau) * float(rows.precision.mean()),
            tau=self.tau,
            sparsity=sparsity,
            tied=tied,
            tied_below=float(np.clip((self.tau * n - below) / max(tied, 1), 0, 1)),
            loss=float(rows.precision @ (residuals * (self.tau - (residuals < 0)))),
            is_unique=vertex.is_unique,
        )

    def restore(self, state: Mapping[str, Any], **fields: Any) -> QuantileFit:
        return QuantileFit(**fields, tau=self.tau, **state["quantile"])


ESTIMATOR = Quantile()
