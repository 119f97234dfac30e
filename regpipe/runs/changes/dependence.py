"""How much less some rows tell than as many independent ones, because they share groups."""

import numpy as np

from regpipe.formula import Scope, read
from regpipe.formula.groups import Grouping, numbered
from regpipe.frozen import frozen
from regpipe.models.group_effects import GroupEffects
from regpipe.table import Array, Indices


@frozen
class Dependence:
    """Of standardised prediction errors. The defaults are those of independent rows."""

    mean: float = 1.0  # The design effect of their mean.
    square: float = 1.0  # A bound on that of their mean square.
    new: float = 0.0  # The share of a row's variance that is due to new groups' effects.
    groups: float = np.inf  # The fewest groups from which that variance was estimated.

    def df(self, share: float, df_resid: float) -> float:
        """Return Satterthwaite's df of a variance of which `share` is between groups."""
        return float(1 / (share**2 / max(self.groups - 1, 1) + (1 - share) ** 2 / df_resid))


def of_errors(fit: GroupEffects, scope: Scope, spread: Array) -> Dependence:
    """Rows of one group share the error in its effects. `spread` is each row's standard error."""
    mean, square, new_share, groups = 1.0, 1.0, 0.0, np.inf
    for table in fit.tables:
        places, known, new = table.rows(scope)
        codes, columns = group_codes(table.grouping, scope), (known + new) / spread[:, None]
        place = np.empty(codes.max() + 1, np.intp)
        place[codes] = places
        covariances = np.where(
            (place >= 0)[:, None, None], table.variances[place], table.covariance
        )
        sums, products = np.zeros(covariances.shape[:2]), np.zeros(covariances.shape)
        np.add.at(sums, codes, columns)
        np.add.at(products, codes, columns[:, :, None] * columns[:, None])
        # The trace of a group's shared covariance bounds its largest eigenvalue.
        traces = np.einsum("gab,gab->g", covariances, products)
        mean += (np.einsum("ga,gab,gb->", sums, covariances, sums) - traces.sum()) / scope.rows
        sizes = np.bincount(codes)
        square += float(np.max(traces * (1 - 1 / sizes)))
        if (place < 0).any():
            # A small variance between groups is often estimated as 0, so add its standard error.
            unseen = np.sqrt(2 / len(table.keys)) / table.sizes.mean()
            mean += unseen * (sizes * (sizes - 1))[place < 0].sum() / scope.rows
            new_share += traces[place < 0].sum() / scope.rows
            groups = min(groups, len(table.keys))
    return Dependence(max(mean, 1), square, new_share, groups)


def group_codes(grouping: Grouping, scope: Scope) -> Indices:
    """Number the rows' groups. Levels that the grouping has not seen differ by their columns."""
    keys = scope.matrix(grouping.parts)
    cells = scope.matrix([read(name) for name in grouping.columns])
    return numbered(
        np.hstack([keys, np.where(np.isnan(keys).any(axis=1, keepdims=True), cells, 0)])
    )[1]


def design_effect(values: Array, codes: Indices) -> float:
    """Return the variance of a mean over whole groups, as a multiple of that over single rows."""
    known = np.isfinite(values)
    if not known.any():
        return 1.0
    with np.errstate(all="ignore"):
        centred, groups = values[known] - values[known].mean(), codes.max() + 1
        sums = np.bincount(codes[known], centred)
        return float(np.fmax(sums @ sums / (centred @ centred) * groups / max(groups - 1, 1), 1))
