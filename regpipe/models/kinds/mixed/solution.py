"""A mixed model at its best parameters, and the uncertainty of those."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from regpipe.frozen import frozen
from regpipe.models.group_effects import GroupTable, VarianceComponent
from regpipe.models.kinds.mixed.laplace import Laplace
from regpipe.models.kinds.mixed.linear import Profiled
from regpipe.models.kinds.mixed.newton import differenced, spectrum
from regpipe.table import Array

EXACT_HESSIAN = 200  # With this many groups in every factor, the average information is as good.


@frozen(eq=False)
class Solution:
    """The fixed columns are X, and were fitted as X `basis`⁻¹."""

    point: Profiled | Laplace
    at: Callable[[Array], Profiled | Laplace]
    basis: Array
    unit: float  # Of the response, as fitted.
    variance: float  # σ², which ΛΛ' is relative to.
    scores: Array
    sums: Array  # Z'WX.
    factor: Array  # R'R = X'V⁻¹X.
    df: float = np.inf  # Of σ².

    def tables(self) -> tuple[GroupTable, ...]:
        layout, system, roots = self.point.layout, self.point.system, self.point.roots
        effects = layout.times([root @ root.T for root in roots], self.scores)
        pulls = system.solve(self.sums) @ self.basis
        first = layout.factors[0].groups
        costs = effects * self.scores * self.unit**2 / self.variance
        costs[:first] += system.log_determinants[:first]
        costs[layout.split :] += system.log_determinants[first:]
        each = map(layout.by_factor, (effects, pulls, costs))
        return tuple(
            GroupTable(
                grouping=factor.grouping,
                columns=tuple(column for term in factor.terms for column in term.columns),
                names=tuple(name for term in factor.terms for name in term.names),
                keys=factor.keys,
                sizes=np.bincount(factor.codes).astype(float),
                effects=self.unit * own.T @ factor.scaling.T,
                covariance=self.variance * factor.scaling @ root @ root.T @ factor.scaling.T,
                variances=self.variance * factor.scaling @ variances @ factor.scaling.T,
                pulls=np.einsum("ab,bgp->gap", factor.scaling, pull),
                penalties=cost.sum(axis=0) / 2,
            )
            for factor, root, variances, own, pull, cost in zip(
                layout.factors, roots, system.variances(), *each, strict=True
            )
        )

    @cached_property
    def effective_df(self) -> float:
        """What the random effects use up: the trace of their hat matrix."""
        pairs = zip(self.point.system.traces(), self.point.roots, strict=True)
        return float(sum(np.sum(trace @ root * root) for trace, root in pairs))

    @cached_property
    def spread(self) -> Array:
        """S, where SS' is the covariance of the parameters. Flat directions are left out."""
        point = self.point
        is_large = min(factor.groups for factor in point.layout.factors) >= EXACT_HESSIAN
        with np.errstate(all="ignore"):
            is_close = is_large and isinstance(point, Profiled)
            values, vectors = spectrum(
                point.derivatives[1] if is_close else differenced(self.at, point)
            )
        return np.asarray(vectors[:, values > 1e-7] * np.sqrt(2 / values[values > 1e-7]))

    @cached_property
    def _changes(self) -> list[tuple[list[Array], float]]:
        """Each ΛΛ' and log σ², differentiated along each independent direction of `spread`."""
        point, layout = self.point, self.point.layout
        changes, found = list(layout.changes(point.roots)), []
        start = len(self.factor) if isinstance(point, Laplace) else 0
        for direction in self.spread[start : start + len(changes)].T:
            own = [np.tensordot(direction, parts, 1) for parts in zip(*changes, strict=True)]
            fall = float(self.scores @ layout.times(own, self.scores))
            found.append((own, -fall / point.squares if isinstance(point, Profiled) else 0.0))
        return found

    def sensitivity(self) -> Array:
        """Return how the coefficients' covariance, made the identity, moves in each direction."""
        layout, rank = self.point.layout, len(self.factor)
        fixed = self.point.system.absorbed(self.sums) @ np.linalg.inv(self.factor)
        moves = (fixed.T @ layout.times(own, fixed) + b * np.eye(rank) for own, b in self._changes)
        return np.array(list(moves)).reshape(len(self._changes), rank, rank)

    def components(self, level: float) -> list[VarianceComponent]:
        """Give each sd the interval of a scaled χ² with Satterthwaite's df."""

        def component(
            group: str | None, term: str, variance: float, slopes: Array
        ) -> tuple[str | None, str, float, float, float]:
            df = 2 / (2 / self.df + slopes @ slopes)
            ends = df * variance / chdtri(df, np.array([1 - level, 1 + level]) / 2)
            low, high = np.sqrt(ends) if df >= 1 and variance else (np.nan, np.nan)
            return group, term, float(np.sqrt(variance)), float(low), float(high)

        found, drift = [], np.array([b for _, b in self._changes])
        for t, (factor, root) in enumerate(
            zip(self.point.layout.factors, self.point.roots, strict=True)
        ):
            scaling, names = factor.scaling, [n for term in factor.terms for n in term.names]
            covariance = scaling @ root @ root.T @ scaling.T
            moves = np.array([np.diag(scaling @ own[t] @ scaling.T) for own, _ in self._changes])
            sds = np.sqrt(covariance.diagonal())
            with np.errstate(all="ignore"):
                correlations = (covariance / sds / sds[:, None]).clip(-1, 1)
                for j, name in enumerate(names):
                    slopes = moves.reshape(len(drift), len(names))[:, j] / sds[j] ** 2 + drift
                    row = component(
                        factor.grouping.label, name, self.variance * sds[j] ** 2, slopes
                    )
                    earlier = {
                        names[i]: float(correlations[j, i]) for i in range(j) if factor.free[j, i]
                    }
                    found.append(VarianceComponent(*row, earlier))
        if np.isfinite(self.df):
            found.append(VarianceComponent(*component(None, "Residual", self.variance, drift)))
        return found
