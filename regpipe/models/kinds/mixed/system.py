"""The penalised least-squares problem for the random effects, solved by blocks.

With C = Z'WZ, all rests on M = Λ(Λ'CΛ + I)⁻¹Λ', the effects' covariance given the data. The first
factor's groups are eliminated one by one, which leaves a dense problem in the other factors.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.sparse import csr_array

from regpipe.models.kinds.mixed.layout import Layout
from regpipe.table import Array

CELLS = 1 << 20


class CrossProducts:
    """C, as the first factor's blocks, their meetings with the other effects, and the rest."""

    def __init__(self, layout: Layout, weights: Array) -> None:
        self.layout, first = layout, layout.factors[0]
        k, dense = first.width, layout.size - layout.split
        weighted = layout.values * weights[:, None]
        self.blocks = np.empty((first.groups, k, k))
        for a, b in product(range(k), repeat=2):
            self.blocks[:, a, b] = np.bincount(first.codes, weighted[:, a] * layout.values[:, b])
        others, places = layout.values[:, k:], layout.places[:, k:] - layout.split
        which = layout.meetings[2].ravel()
        sums = (np.bincount(which, (weighted[:, [a]] * others).ravel()) for a in range(k))
        self.met = np.array(list(sums), dtype=float)
        self.between = self.sparse(self.met)
        self.across = self.between.T
        self.rest = np.zeros((dense, dense))
        for place, column in zip(places.T, weighted[:, k:].T, strict=True):
            cells = (place[:, None] * dense + places).ravel()
            self.rest.ravel()[:] += np.bincount(cells, (column[:, None] * others).ravel(), dense**2)

    def sparse(self, met: Array) -> Any:
        """Lay out values, one for each column of the first factor at each meeting, as a matrix."""
        layout = self.layout
        groups, effects, _ = layout.meetings
        sizes = np.tile(np.bincount(groups, minlength=layout.factors[0].groups), len(met))
        parts = (met.ravel(), np.tile(effects, len(met)), np.concatenate([[0], np.cumsum(sizes)]))
        return csr_array(parts, (layout.split, layout.size - layout.split))

    def times(self, effects: Array) -> Array:
        first, others = effects[: self.layout.split], effects[self.layout.split :]
        top = _each(self.blocks, first) + self.between @ others
        return np.concatenate([top, self.across @ first + self.rest @ others])


class System:
    def __init__(self, products: CrossProducts, roots: Sequence[Array]) -> None:
        self.products, self.layout, root = products, products.layout, roots[0]
        inner = root.T @ products.blocks @ root + np.eye(len(root))
        self.alone = root @ np.linalg.inv(inner) @ root.T  # M, if there were no other factors.
        # What each group, and then each other effect, adds to log |Λ'CΛ + I|.
        self.log_determinants = np.linalg.slogdet(inner)[1]
        self.reduced = self.dense = products.rest
        if len(roots) > 1:
            pulled = np.einsum("mab,bm->am", self.alone[self.layout.meetings[0]], products.met)
            self.reduced = products.rest - (products.across @ products.sparse(pulled)).toarray()
            transposed = [part.T for part in roots[1:]]
            inner = self.layout.times(transposed, self.layout.times(transposed, self.reduced).T)
            factor, failed = dpotrf(inner + np.eye(len(inner)), clean=True)
            if failed:
                raise np.linalg.LinAlgError
            half = self.layout.times(roots[1:], dtrtri(factor)[0])
            self.dense = half @ half.T  # M for the other factors.
            own = 2 * np.log(factor.diagonal())
            self.log_determinants = np.concatenate([self.log_determinants, own])

    def solve(self, right: Array) -> Array:
        """Return M times `right`."""
        products, split = self.products, self.layout.split
        first = _each(self.alone, right[:split])
        others = self.dense @ (right[split:] - products.across @ first)
        return np.concatenate([first - _each(self.alone, products.between @ others), others])

    def absorbed(self, right: Array) -> Array:
        """Return Z'V⁻¹x, given Z'Wx."""
        return right - self.products.times(self.solve(right))

    def information(self, directions: Array) -> Array:
        """Return D'Z'V⁻¹ZD."""
        return directions.T @ self.absorbed(self.products.times(directions))

    def traces(self) -> list[Array]:
        """Return the derivative of the log-determinant by each factor's ΛΛ'."""
        blocks, split = self.products.blocks, self.layout.split
        left = np.eye(blocks.shape[1]) - blocks @ self.alone
        first = left @ (blocks - self._spread[1] @ left.transpose(0, 2, 1))
        rest = np.eye(len(self.dense)) - self.reduced @ self.dense
        traces = [first.sum(axis=0)]
        for factor, start in zip(self.layout.factors[1:], self.layout.starts[1:], strict=False):
            own = slice(start - split, start - split + factor.width * factor.groups)
            one, other = (part[own].reshape(factor.width, -1) for part in (rest, self.reduced))
            traces.append(one @ other.T)
        return traces

    def variances(self) -> list[Array]:
        """Return, for each factor, the block of M for each of its groups."""
        found, split = [self.alone + self.alone @ self._spread[1] @ self.alone], self.layout.split
        for places in self.layout.by_factor(np.arange(self.layout.size) - split)[1:]:
            found.append(self.dense[places.T[:, :, None], places.T[:, None, :]])
        return found

    def leverages(self) -> Array:
        """Return z'Mz for each row."""
        layout, first = self.layout, self.layout.factors[0]
        own, others = first.columns, layout.values[:, first.width :]
        places = layout.places[:, first.width :] - layout.split
        total = np.einsum("na,nab,nb->n", own, self.variances()[0][first.codes], own)
        pulled = np.einsum("nab,nb->na", self.alone[first.codes], own)
        total -= 2 * np.einsum(
            "na,anc,nc->n", pulled, self._spread[0][:, layout.meetings[2]], others
        )
        among = self.dense[places[:, :, None], places[:, None, :]]
        return np.asarray(total + np.einsum("na,nab,nb->n", others, among, others))

    @cached_property
    def _spread(self) -> tuple[Array, Array]:
        """With A the meetings, return AM at each meeting, and each group's block of AMA'."""
        products, first = self.products, self.layout.factors[0]
        matrix, found = products.between, np.empty(products.met.size)
        step = max(CELLS // max(len(self.dense), 1), 1)
        for start in range(0, matrix.shape[0] if found.size else 0, step):
            part = matrix[start : start + step] if step < matrix.shape[0] else matrix
            rows = np.repeat(np.arange(part.shape[0]), np.diff(part.indptr))
            found[matrix.indptr[start] :][: len(rows)] = (part @ self.dense)[rows, part.indices]
        at_meetings, blocks = found.reshape(products.met.shape), np.empty_like(products.blocks)
        for a, b in product(range(first.width), repeat=2):
            terms = at_meetings[a] * products.met[b]
            blocks[:, a, b] = np.bincount(self.layout.meetings[0], terms, first.groups)
        return at_meetings, blocks


def _each(blocks: Array, effects: Array) -> Array:
    """Multiply the effects of each group of the first factor by its own matrix."""
    groups, width, _ = blocks.shape
    stacked = effects.reshape(width, groups, *effects.shape[1:])
    return np.asarray(np.einsum("gab,bg...->ag...", blocks, stacked).reshape(effects.shape))
