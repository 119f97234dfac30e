"""A model's rows as arrays, for estimators that cannot work block by block."""

from typing import NamedTuple

import numpy as np

from regpipe.errors import Unfittable
from regpipe.models.base import Model
from regpipe.models.linear_algebra import independent
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block
from regpipe.table import Array, Indices

MAX_CELLS = 50_000_000  # The rows are held several times over.


class RowsInMemory(NamedTuple):
    """A row that a resample drew several times is here as often."""

    kept: Indices  # The design's columns that are not aliased.
    factor: Array  # R in the QR factorisation of those columns, weighted as for least squares.
    matrix: Array  # Those columns, unweighted.
    y: Array  # The left side, less any offset.
    precision: Array  # The study's weights.

    def basis(self, weights: Array) -> Array:
        """Return the columns times R⁻¹, with each row times its weight, stored by column."""
        return np.asarray((np.linalg.inv(self.factor).T @ self.matrix.T * weights).T)


def rows_in_memory(model: Model, qr: SharedQR) -> RowsInMemory:
    """Raise `Unfittable` if the rows are too many, or too few."""
    if qr.sample.n * len(model.columns) > MAX_CELLS:
        raise Unfittable(f"{model.label} takes at most {MAX_CELLS:,} rows times columns.")
    kept, factor = independent(qr.of(model.design.columns))
    if flaw := qr.saturation(len(kept)):
        raise Unfittable(flaw)
    return rows_of(model, kept, factor, qr.sample.whole)


def rows_of(model: Model, kept: Indices, factor: Array, block: Block) -> RowsInMemory:
    matrix, precision = block.matrix([model.columns[j] for j in (*kept, -1)]), block.precision
    if (block.counts != 1).any():
        drawn = np.repeat(np.arange(block.rows), block.counts.astype(int))
        matrix, precision = matrix[drawn], precision[drawn]
    return RowsInMemory(kept, factor, matrix[:, :-1], matrix[:, -1], precision)
