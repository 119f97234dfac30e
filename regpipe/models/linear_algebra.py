"""QR factorisation by blocks of rows, and the left-to-right search for aliased columns."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.lapack import dgeqrf

from regpipe.table import Array, Indices

ALIASED = 3e-8  # A column with less than this share of its norm left adds nothing.
ALIASED_IN_R = 1e-7
ROUNDING = 1e-13  # Residuals this small, beside the numbers that made them, are rounding error.


def triangle(matrix: Array) -> Array:
    """Return R of `matrix` = QR: min(rows, columns) by columns, with the same cross-product."""
    size = min(matrix.shape)
    if size == 0:
        return np.zeros((0, matrix.shape[1]))
    # Unlike dgeqrt, this lets other threads run. The workspace lets it work in panels.
    reflected = dgeqrf(matrix, lwork=64 * matrix.shape[1])[0]
    return np.asarray(np.triu(reflected[:size]))


def merge(factors: Iterable[Array]) -> Array:
    """Combine the factors of several blocks of rows into the factor of all the rows."""
    pending: list[Array] = []
    for factor in factors:
        pending.append(factor)
        if len(pending) * factor.size > 1 << 20:
            pending = [triangle(np.vstack(pending))]
    return pending[0] if len(pending) == 1 else triangle(np.vstack(pending))


def norms(matrix: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    return lengths


def independent(matrix: Array) -> tuple[Indices, Array]:
    """Drop aliased columns from left to right, as `lm` does. Return those kept and their R."""
    limits = ALIASED * norms(matrix)
    kept: list[Indices] = []
    waiting, rest = np.arange(matrix.shape[1]), matrix
    while waiting.size and len(rest):
        factor = triangle(rest)
        spent = np.abs(factor.diagonal()) <= limits[waiting[: len(factor)]]
        good = int(spent.argmax()) if spent.any() else len(factor)
        if good == matrix.shape[1]:
            return waiting, factor
        kept.append(waiting[:good])
        # Below row `good` is what the kept columns leave of each later column.
        waiting, rest = waiting[good + 1 :], factor[good:, good + 1 :]
        alive = norms(rest) > limits[waiting]
        waiting, rest = waiting[alive], rest[:, alive]
    columns = np.concatenate([np.arange(0), *kept])
    return columns, triangle(matrix[:, columns])
