"""A fitted quantile, and its standard errors."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from regpipe import formatting
from regpipe.errors import StudyWarning, Unfittable
from regpipe.formula import Scope
from regpipe.frozen import frozen
from regpipe.models.base import RCall
from regpipe.models.capabilities import Storable, WeightedQR
from regpipe.models.covariance import CLASSICAL, Covariance, ErrorSpec
from regpipe.models.in_memory import RowsInMemory, rows_of
from regpipe.models.kinds.quantile import density, errors
from regpipe.models.kinds.quantile.simplex import Vertex, minimise
from regpipe.models.sandwich import sandwich
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array
from regpipe.templating import warning

FEWEST_BEYOND = 3  # Rows expected on the far side of the quantile.
MOST_TIED = 1 / 3  # Of the rows that the fit need not pass through.


def solve(rows: RowsInMemory, tau: float, start: Array | None = None) -> tuple[Array, Vertex]:
    """Return the estimates, whatever the `start`. As in rq(), a weight multiplies a row's loss."""
    scale = np.sqrt(rows.precision.mean())  # Keeps the basis near to orthonormal.
    weights = rows.precision / scale
    from_near = partial(minimise, rows.basis(weights), rows.factor, rows.y * weights, tau)
    vertex = None
    if start is not None:
        with suppress(Unfittable, np.linalg.LinAlgError):
            vertex = from_near((rows.y - rows.matrix @ start) * weights)
    if not (vertex and vertex.is_unique):
        vertex = from_near(None)
    return np.linalg.solve(rows.matrix[vertex.rows], rows.y[vertex.rows]) + 0.0, vertex


@frozen(eq=False, kw_only=True)
class QuantileFit(Storable, WeightedQR):
    """Its working residuals tell only which side of the fit a row is on, as the estimates do."""

    tau: float
    sparsity: float  # 1 over the density of the residuals at zero.
    tied: int  # Rows that lie on the fit.
    tied_below: float  # The share of them that counts as below it, to make up `tau`.
    loss: float
    is_unique: bool

    checks = ("linearity", "independence", "collinearity", "sample_size")
    errors_hold = False

    def mean(self, eta: Array, scope: Scope) -> Array:
        """It knows no mean, so its predictions are judged as they stand."""
        return self.centre(eta, scope)

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        """Return the residuals, over the σ of a normal distribution with the same density."""
        scale = self.sparsity * density.normal_density(ndtri(self.tau))
        return np.asarray(self._residuals(eta, block) / scale)

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        residuals = self._residuals(eta, block)
        below = np.where(residuals == 0, self.tied_below, residuals < 0)
        return block.weights, self.sparsity * (self.tau - below)

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance | None:  # type: ignore[override]
        """Classical errors are those of summary(se = "nid"). The others are Powell's sandwich."""
        if self._is_too_far_out or self._has_many_ties:  # The estimates are then far from normal.
            return None
        if not self.rank:
            return self.classical()
        block = sample.whole
        rows = rows_of(self.model, self.kept, self.factor, block)
        base = replace(self.classical(), spec=spec)
        if spec.kind == CLASSICAL.kind:
            h = density.bandwidth(self.tau, self.n)
            gap = solve(rows, self.tau + h)[0] - solve(rows, self.tau - h)[0]
            if found := errors.by_difference(base, rows, self.tau, gap):
                return found
            base = replace(base, spec=replace(spec, kind="kernel", small_sample=True))
        elif spec.by:
            base = sandwich(self, sample, spec)
        else:
            base = replace(base, spec=replace(spec, kind="kernel"))
        residuals = np.repeat(self._residuals(self.eta(block), block), block.counts.astype(int))
        return errors.by_kernel(base, rows, self.tau, residuals, self.sparsity)

    def statistics(self) -> dict[str, float]:
        return {"tau": self.tau, "rho": self.loss}

    def warnings(self) -> Iterator[StudyWarning]:
        yield from super().warnings()
        if self._is_too_far_out or self._has_many_ties:
            tied = 0 if self._is_too_far_out else self.tied
            quantile = formatting.percentile(self.tau)
            yield warning("no errors", quantile=quantile, tied=tied, rows=self.n)
        if not self.is_unique:
            yield warning("not unique")

    def r_call(self, weighted: bool) -> RCall | None:
        if not 0 < self.rank == len(self.model.design.columns):  # rq() refuses aliased columns.
            return None
        if self.model.design.offset is not None:  # It would ignore one.
            return None
        return RCall("quantreg::rq", {"tau": repr(self.tau)}, summary='summary(fit, se = "nid")')

    def state(self) -> dict[str, Any]:
        names = ("sparsity", "tied", "tied_below", "loss", "is_unique")
        return {"quantile": {name: getattr(self, name) for name in names}}

    def _residuals(self, eta: Array, block: Block) -> Array:
        y = block.values(self.model.response.expression)
        return np.where(density.on_fit(y - eta, y, self.sparsity), 0, y - eta)

    @property
    def _is_too_far_out(self) -> bool:
        return self.df_resid * min(self.tau, 1 - self.tau) < FEWEST_BEYOND

    @property
    def _has_many_ties(self) -> bool:
        return self.tied - self.rank > MOST_TIED * self.df_resid
