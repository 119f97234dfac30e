"""Least squares on the indicators of some factors, without building them.

The factor with most levels is eliminated by its means. That leaves a system, the Schur complement
S, in the levels of the others. A small S is inverted, and a large one solved by iteration.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotri, dpstrf
from scipy.sparse.csgraph import connected_components

from regpipe.errors import Unfittable
from regpipe.table import Array, Indices

MOST_INVERTED = 1_000  # Levels of the other factors.
MOST_CELLS = 10_000_000  # Those, times the levels of the first.
MOST_STEPS = 20_000
TOLERANCE = 1e-12  # Of the gradient, beside the column's norm.
PROBES = (8, 64, 512)  # Random vectors that find the redundant levels of three or more factors.


def balanced_variances(sizes: Array, levels: Sequence[Indices], weights: Array | float) -> Array:
    """Return the variance of the sum of these levels' effects, in a balanced table."""
    total: Array = 1 / sizes.take(levels[0])
    for other in levels[1:]:
        total += (1 - weights * total).clip(0) / sizes.take(other)
    return total


class Projection:
    """`codes` numbers each factor's levels from 0, the factor with most levels first.

    Levels are then numbered on from one factor to the next, in the rows of every result.
    """

    def __init__(self, codes: Sequence[Indices], weights: Array) -> None:
        self.codes, self.weights = codes, weights
        self.sizes: Array = np.concatenate(
            [np.bincount(own, weights) for own in codes], dtype=float
        )
        self.starts = np.cumsum([0, *(int(own.max()) + 1 for own in codes)])
        self.first, self.others = int(self.starts[1]), int(self.starts[-1] - self.starts[1])
        self.is_small = self.others <= MOST_INVERTED and self.first * self.others <= MOST_CELLS
        self.work = 0.0
        if not self.others:
            return
        shifts = self.starts[1:-1] - self.first
        rest = [own + shift for own, shift in zip(codes[1:], shifts, strict=True)]

        def table(rows: Indices, columns: Indices, count: int) -> sparse.csr_array:
            # SciPy keeps the type of the indices, and every product is quicker with short ones.
            places = rows.astype(np.int32), columns.astype(np.int32)
            return sparse.csr_array((weights, places), shape=(count, self.others))

        first, *more = (table(codes[0], own, self.first) for own in rest)
        self.cross = sum(more, first)
        # Of each group's weight, at each of the other levels.
        shares = self.cross.data / np.repeat(self.sizes[: self.first], np.diff(self.cross.indptr))
        self.shares = sparse.csr_array(
            (shares, self.cross.indices, self.cross.indptr), shape=self.cross.shape
        )
        pairs = (table(a, b, self.others) for a in rest for b in rest if a is not b)
        self.inner = sum(pairs, sparse.diags_array(self.sizes[self.first :]).tocsr())

    @property
    def rank(self) -> int:
        """The number of indicators that are not combinations of others."""
        return len(self.sizes) - self._null_space[0]

    @property
    def null_vector(self) -> Array:
        """Arbitrary effects that sum to 0 in each fitted row, and in any that is estimable."""
        return self._null_space[1]

    def sums(self, values: Array) -> Array:
        """Return a column's weighted sum in each level."""
        weighted = values * self.weights
        return np.concatenate([np.bincount(own, weighted) for own in self.codes])

    def effects(self, sums: Array, norms: Array) -> Array:
        """Return the coefficients (levels, columns) for columns with these `sums` and norms."""
        means = sums[: self.first] / self.sizes[: self.first, None]
        if not self.others:
            return means
        rest = self._solve(sums[self.first :] - self.cross.T @ means, norms)
        return np.vstack([means - self.shares @ rest, rest])

    def residuals(self, matrix: Array) -> Array:
        sums = np.array([*map(self.sums, matrix.T)]).reshape(-1, len(self.sizes)).T
        effects = self.effects(sums, np.sqrt(self.weights @ np.square(matrix)))
        fitted = (effects[own + start] for own, start in zip(self.codes, self.starts, strict=False))
        return matrix - sum(fitted)

    def variances(self, levels: Sequence[Indices], weights: Array | float) -> Array:
        """Return the variance of the sum of these levels' effects, where the errors' is 1.

        Unless S is small, it is what a balanced table gives for rows of these `weights`.
        """
        group, rest = levels[0], [own - self.first for own in levels[1:]]
        if not (rest and self.is_small):
            return balanced_variances(self.sizes, levels, weights)
        pulls, own = self._pulls
        total = 1 / self.sizes[group] + own[group] - 2 * sum(pulls[group, a] for a in rest)
        return np.asarray(total + sum(self._inverse[a, b] for a in rest for b in rest))

    @cached_property
    def _pulls(self) -> tuple[Array, Array]:
        pulls = self.shares @ self._inverse
        return pulls, np.asarray(self.shares.multiply(pulls).sum(axis=1))

    def _times(self, vectors: Array) -> Array:
        """Multiply by S."""
        self.work += 50 + 0.003 * self.cross.nnz * vectors.shape[1]
        return np.asarray(self.inner @ vectors - self.cross.T @ (self.shares @ vectors))

    @cached_property
    def _components(self) -> Indices:
        """Number the sets of one factor's levels that the first factor's groups connect."""
        labels = np.zeros(0, dtype=np.intp)
        for start, stop in zip(self.starts[1:-1], self.starts[2:], strict=True):
            own = (
                self.cross[:, start - self.first : stop - self.first]
                if self.codes[2:]
                else self.cross
            )
            # It is enough to link each group's levels to the first of them.
            leaders = (np.ones(self.first), own.indices[own.indptr[:-1]], np.arange(self.first + 1))
            links = sparse.csr_array(leaders, shape=own.shape).T.tocsr() @ own
            found = connected_components(links, connection="weak")[1]
            labels = np.append(labels, found + labels.max(initial=-1) + 1)
        return labels

    @cached_property
    def _inverse(self) -> Array:
        """A generalised inverse of S, which holds the heaviest level of each connected set at 0."""
        sizes = self.sizes[self.first :]
        order = np.argsort(-sizes, kind="stable")
        free = np.delete(order, np.unique(self._components[order], return_index=True)[1])
        inverse, units = np.zeros((self.others, self.others)), np.sqrt(np.outer(sizes, sizes))
        scaled = ((self.inner - self.cross.T @ self.shares).toarray() / units)[np.ix_(free, free)]
        if scaled.diagonal().max(initial=0) > 1e-10:
            factor, pivots, rank, _ = dpstrf(scaled, tol=1e-10)
            upper, kept = np.triu(dpotri(factor[:rank, :rank])[0]), free[pivots[:rank] - 1]
            inverse[np.ix_(kept, kept)] = upper + np.triu(upper, 1).T
        self.work += 1e-4 * self.others**3
        return np.asarray(inverse / units)

    @cached_property
    def _inverse_diagonal(self) -> Array:
        sizes = self.sizes[self.first :]
        used = np.bincount(self.cross.indices, self.cross.data * self.shares.data, self.others)
        is_alone = np.bincount(self._components)[self._components] == 1  # Its row of S is 0.
        return np.asarray(np.where(is_alone, 0, 1 / np.maximum(sizes - used, 1e-14 * sizes)))

    def _solve(self, right: Array, norms: Array) -> Array:
        """Solve S u = `right`, if need be by preconditioned conjugate gradients."""
        if self.is_small:
            return np.asarray(self._inverse @ right)
        solution, direction = np.zeros(right.shape), np.zeros(right.shape)
        residual, before = right.copy(), np.ones(len(norms))
        for _ in range(MOST_STEPS):
            step = self._inverse_diagonal[:, None] * residual
            size = np.einsum("ij,ij->j", residual, step)
            if not (open_ := np.flatnonzero(~(size <= np.square(TOLERANCE * norms)))).size:
                return solution
            direction[:, open_] = step[:, open_] + size[open_] / before[open_] * direction[:, open_]
            moving = np.ascontiguousarray(direction[:, open_])
            image, before = self._times(moving), size
            curvature = np.einsum("ij,ij->j", moving, image)
            if not (curvature > 0).all():
                break
            solution[:, open_] += size[open_] / curvature * moving
            residual[:, open_] -= size[open_] / curvature * image
        raise Unfittable(
            "the effects of the absorbed factors did not converge, as few rows link their levels. "
            "Absorb fewer factors, or merge rare levels."
        )

    @cached_property
    def _null_space(self) -> tuple[int, Array]:
        """Return its dimension, and a random vector in it."""
        if not self.others:
            return 0, np.zeros(self.first)
        rng, labels = np.random.default_rng(0), self._components
        count = int(labels.max()) + 1
        vector = rng.normal(size=count)[labels]
        if self.codes[2:]:
            further = self._further_null_vectors(rng)
            count, vector = count + further.shape[1], vector + further.sum(axis=1)
        return count, np.append(-(self.shares @ vector), vector)

    def _further_null_vectors(self, rng: np.random.Generator) -> Array:
        """Span the redundancies that connected sets do not explain, as in age + period + cohort.

        What solving cannot recover of random vectors spans the null space, given enough of them.
        """
        labels = self._components
        members = sparse.csr_array((np.ones(self.others), (labels, np.arange(self.others))))
        for count in PROBES:
            probes = rng.normal(size=(self.others, count))
            norms = np.sqrt(self.sizes[self.first :] @ np.square(probes))
            lost = probes - self._solve(self._times(probes), norms)
            lost -= (members @ lost / np.bincount(labels)[:, None])[labels]
            vectors, lengths, _ = np.linalg.svd(lost, full_matrices=False)
            if (found := int((lengths > 1e-3).sum())) <= count - 4:
                return np.asarray(vectors[:, :found] * lengths[:found])
        raise Unfittable(
            f"over {PROBES[-1] - 4} levels of the absorbed factors repeat what the others say, "
            "which is too many to count. Absorb two factors, or leave out the one that overlaps."
        )
