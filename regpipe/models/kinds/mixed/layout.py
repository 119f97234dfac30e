"""The design Z of the random effects, and the parameters θ of their covariance ΛΛ'.

A vector of effects lists the groupings, largest first. Within each it lists a column for all the
groups, and then the next column.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from regpipe.errors import Unfittable, listing
from regpipe.formula import Grouping, RandomEffects, numbered
from regpipe.formula.groups import lies_within
from regpipe.frozen import frozen
from regpipe.models.linear_algebra import independent, triangle
from regpipe.sample.blocks import Block
from regpipe.table import Array, Indices, Mask

MAX_DENSE = 5_000  # Random effects outside the largest grouping, which share one square matrix.
MAX_PARAMETERS = 100


@frozen(eq=False)
class Factor:
    """All the random terms of one grouping."""

    grouping: Grouping
    terms: tuple[RandomEffects, ...]
    keys: Array
    codes: Indices
    columns: Array  # Each term's are made orthonormal, so that no fit depends on units or origins.
    scaling: Array  # The columns as written, times this, give `columns`.
    free: Mask  # The entries of Λ that are parameters.

    @property
    def groups(self) -> int:
        return len(self.keys)

    @property
    def width(self) -> int:
        return len(self.free)


class Layout:
    def __init__(self, terms: Sequence[RandomEffects], block: Block) -> None:
        self.rows = np.repeat(np.arange(block.rows), block.counts.astype(int))
        own: dict[Grouping, list[RandomEffects]] = {}
        for term in terms:
            own.setdefault(term.grouping, []).append(term)
        factors = [_factor(key, tuple(its), block, self.rows) for key, its in own.items()]
        self.factors = sorted(factors, key=lambda f: (-f.groups * f.width, f.grouping.label))
        self.starts = np.cumsum([0, *(f.groups * f.width for f in self.factors)])
        self.size, self.split = int(self.starts[-1]), int(self.starts[1])
        _require_within_limits(self)
        _require_distinct(self)
        self.places = np.column_stack(
            [
                start + column * factor.groups + factor.codes
                for factor, start in zip(self.factors, self.starts, strict=False)
                for column in range(factor.width)
            ]
        )
        self.values = np.hstack([factor.columns for factor in self.factors])
        n, width = self.values.shape
        parts = (self.values.ravel(), self.places.ravel(), np.arange(n + 1) * width)
        self.z = csr_array(parts, (n, self.size))
        self.zt = self.z.T

    @cached_property
    def meetings(self) -> tuple[Indices, Indices, Indices]:
        """Where a group of the first factor shares a row with an effect of another.

        Return each meeting's group and effect, and for each row the meetings that it is in.
        """
        first, others = self.factors[0], max(self.size - self.split, 1)
        cells = first.codes[:, None] * others + self.places[:, first.width :] - self.split
        distinct, which = np.unique(cells, return_inverse=True)
        return distinct // others, distinct % others, which.reshape(cells.shape)

    def by_factor(self, effects: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut an array with a row for each effect into views of shape (width, groups, ...)."""
        return [
            effects[start:stop].reshape(factor.width, factor.groups, *effects.shape[1:])
            for factor, start, stop in zip(self.factors, self.starts, self.starts[1:], strict=False)
        ]

    def times(self, matrices: Sequence[Array], effects: Array) -> Array:
        """Multiply each group's effects by its factor's matrix. Both may lack the first factor."""
        product, stop = np.empty(effects.shape), len(effects)
        for matrix, factor in zip(reversed(matrices), reversed(self.factors), strict=False):
            start = stop - factor.groups * factor.width
            part = matrix @ effects[start:stop].reshape(factor.width, -1)
            product[start:stop], stop = part.reshape(stop - start, *effects.shape[1:]), start
        return product

    def products(self, one: Array, other: Array) -> list[Array]:
        """Add up, for each factor, the symmetric outer products of its groups' effects."""
        pairs = zip(self.by_factor(one), self.by_factor(other), strict=True)
        sums = [a.reshape(len(a), -1) @ b.reshape(len(b), -1).T for a, b in pairs]
        return [(total + total.T) / 2 for total in sums]

    def identity(self) -> Array:
        """Return the θ at which every Λ is the identity."""
        return np.concatenate([np.eye(factor.width)[factor.free] for factor in self.factors])

    def roots(self, theta: Array) -> list[Array]:
        """Return each factor's Λ."""
        roots, used = [np.zeros(factor.free.shape) for factor in self.factors], 0
        for root, factor in zip(roots, self.factors, strict=True):
            root[factor.free] = theta[used : (used := used + int(factor.free.sum()))]
        return roots

    def changes(self, roots: Sequence[Array]) -> Iterator[list[Array]]:
        """Yield, for each parameter, the derivative of each factor's ΛΛ'."""
        for unit in np.eye(len(self.identity())):
            halves = (step @ root.T for step, root in zip(self.roots(unit), roots, strict=True))
            yield [half + half.T for half in halves]

    def chain_rule(self, slopes: Sequence[Array], roots: Sequence[Array]) -> tuple[Array, Array]:
        """Turn derivatives by each ΛΛ' into the gradient by θ, and their part of its Hessian."""
        gradient, blocks = [], []
        for slope, root, factor in zip(slopes, roots, self.factors, strict=True):
            rows, columns = np.nonzero(factor.free)
            gradient.append(2 * (slope @ root)[factor.free])
            blocks.append(2 * slope[np.ix_(rows, rows)] * (columns[:, None] == columns))
        return np.concatenate(gradient), block_diag(*blocks)


def _factor(
    grouping: Grouping, terms: tuple[RandomEffects, ...], block: Block, rows: Indices
) -> Factor:
    keys, codes = numbered(block.matrix(grouping.parts))
    drawn = np.zeros(len(keys))
    drawn[codes] = block.counts
    is_drawn_whole = len(rows) > block.rows and (drawn[codes] == block.counts).all()
    codes = codes[rows]
    if is_drawn_whole:  # A group that a resample draws twice is two groups.
        copies = np.arange(len(rows)) - np.searchsorted(rows, rows)
        codes = (np.cumsum(drawn) - drawn).astype(np.intp)[codes] + copies
        keys = np.repeat(keys, drawn.astype(int), axis=0)
    written = block.matrix([column for term in terms for column in term.columns])[rows]
    scalings, start = [], 0
    for term in terms:
        part = written[:, start : (start := start + len(term.columns))]
        kept, factor = independent(part / np.sqrt(len(rows)))
        if len(kept) < len(term.columns):
            spare = [name for j, name in enumerate(term.names) if j not in kept]
            raise Unfittable(
                f"{listing(spare)} adds nothing to the other effects that vary by "
                f"{grouping.label}. Leave it out of the random term."
            )
        scalings.append(np.linalg.inv(factor))
    scaling = block_diag(*scalings)
    free = block_diag(*(np.tri(len(part)) for part in scalings)) > 0
    if len(terms) > 1:  # Each parameter must change the rows' covariance in a way of its own.
        axes = triangle(written @ scaling).T
        halves = [np.outer(axes[i], axes[j]) for i, j in zip(*np.nonzero(free), strict=True)]
        if np.linalg.matrix_rank([(h + h.T).ravel() for h in halves], rtol=1e-9) < len(halves):
            raise Unfittable(
                f"its random terms in {grouping.label} overlap, so their variances cannot be told "
                "apart. Keep one of them: (x | g) has an intercept already, and so has a factor."
            )
    return Factor(grouping, terms, keys, codes, written @ scaling, scaling, free)


def _require_distinct(layout: Layout) -> None:
    for a, b in combinations(layout.factors, 2):
        shared = {c for t in a.terms for c in t.columns} & {c for t in b.terms for c in t.columns}
        if shared and a.groups == b.groups and lies_within(a.codes, b.codes):
            raise Unfittable(
                f"{a.grouping.label} and {b.grouping.label} group the rows in the same way, so "
                "their variances cannot be told apart. Keep one of them."
            )


def _require_within_limits(layout: Layout) -> None:
    if (count := len(layout.identity())) > MAX_PARAMETERS:
        raise Unfittable(
            f"its random terms have {count:,} variances and correlations; the limit is "
            f"{MAX_PARAMETERS}. Let fewer effects vary, or write (1 | g/f) for a factor f."
        )
    if (dense := layout.size - layout.split) > MAX_DENSE:
        raise Unfittable(
            f"it has {dense:,} random effects outside {layout.factors[0].grouping.label}, its "
            f"largest grouping; the limit is {MAX_DENSE:,}. Drop a random term, or absorb the "
            "groupings, as in y ~ x | a + b."
        )
