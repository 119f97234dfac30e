"""The capability of fits in which each group of rows has effects of its own."""

from abc import abstractmethod
from dataclasses import field

import numpy as np

from regpipe.formula import Expression, Grouping, Scope
from regpipe.frozen import frozen
from regpipe.models.capabilities import Uncertainty, WeightedQR
from regpipe.table import Array, Indices


@frozen(eq=False)
class GroupTable:
    """One grouping's effects. The arrays have a row for each group."""

    grouping: Grouping
    columns: tuple[Expression, ...]
    names: tuple[str, ...]
    keys: Array
    sizes: Array
    effects: Array  # R's ranef().
    covariance: Array  # Of a new group's effects.
    variances: Array  # (groups, columns, columns): of the effects, given the data.
    pulls: Array  # (groups, columns, rank): how far they fall as each coefficient rises by 1.
    penalties: Array  # What each group takes off the log-likelihood of the rows given the effects.

    def label(self, group: int, scope: Scope) -> str:
        """Write a group's key as the data has it."""
        parts = zip(self.grouping.parts, self.keys[group], strict=True)
        return ":".join(scope.column(part).describe(value) for part, value in parts)

    def rows(self, scope: Scope) -> tuple[Indices, Array, Array]:
        """Return each row's group, its columns if that is known, and its columns if it is new."""
        places, columns = self.grouping.find(self.keys, scope), scope.matrix(self.columns)
        is_known = (places >= 0)[:, None]
        return places, np.where(is_known, columns, 0), np.where(is_known, 0, columns)


@frozen
class VarianceComponent:
    group: str | None  # None for the residuals.
    term: str
    sd: float
    ci_low: float
    ci_high: float
    correlations: dict[str, float] = field(default_factory=dict)  # With earlier terms.

    @property
    def name(self) -> str:
        return self.term if self.group is None else f"{self.group}: {self.term}"


@frozen(eq=False, kw_only=True)
class GroupEffects(WeightedQR):
    """`eta` includes the effects of a row's groups. Those of a new group, or of none, are 0.

    As a `WeightedQR` it holds these effects fixed, so only `classical` gives its errors.
    """

    tables: tuple[GroupTable, ...]

    @abstractmethod
    def components(self) -> list[VarianceComponent]: ...

    def shift(self, scope: Scope) -> Array | float:
        total = super().shift(scope)
        for table in self.tables:
            places, known, _ = table.rows(scope)
            total = total + np.einsum("nk,nk->n", known, table.effects[places])
        return total

    def uncertainty(self, scope: Scope, matrix: Array) -> Uncertainty:
        """Different groupings' effects are taken as independent, which errs on the safe side."""
        variances = np.zeros((2, scope.rows))
        for table in self.tables:
            places, known, new = table.rows(scope)
            matrix = matrix - np.einsum(
                "nk,nkp->np", known, table.pulls[places, :, : matrix.shape[1]]
            )
            variances[0] += np.einsum("na,nab,nb->n", known, table.variances[places], known)
            variances[1] += np.einsum("na,ab,nb->n", new, table.covariance, new)
        return Uncertainty(matrix, *variances)

    def penalties(self, scope: Scope) -> Array:
        """Share out among the fitted rows what the groups take off the log-likelihood."""
        shares = ((t.penalties / t.sizes)[t.grouping.find(t.keys, scope)] for t in self.tables)
        return sum(shares, np.zeros(scope.rows))
