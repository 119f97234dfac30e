"""QR factorisation by blocks of rows, and the left-to-right search for aliased columns."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dgeqrf, dpotrf, dtrcon, dtrtrs

from regpipe.table import Array, Indices, Mask

ALIASED = 3e-8  # A column with less than this share of its norm left adds nothing.
CERTAIN = 1 - 1e-10  # At this leverage a row fits itself, and the other rows cannot predict it.
ROUNDING = 1e-13  # Residuals this small, beside the numbers that made them, are rounding error.
CONDITION = 300  # Cross-products lose its square in accuracy. Beyond it, the rows are factorised.


def triangle(matrix: Array) -> Array:
    """Return R of `matrix` = QR: min(rows, columns) by columns, with the same cross-product."""
    size = min(matrix.shape)
    if size == 0:
        return np.zeros((0, matrix.shape[1]))
    # Unlike dgeqrt, this lets other threads run. The workspace lets it work in panels.
    reflected = dgeqrf(matrix, lwork=64 * matrix.shape[1])[0]
    return np.where(_below_diagonal(size, matrix.shape[1]), 0.0, reflected[:size])


@lru_cache(16)  # np.triu makes it afresh, which takes longer than a small factorisation.
def _below_diagonal(rows: int, columns: int) -> Mask:
    return np.tri(rows, columns, -1, dtype=bool)


def cholesky(gram: Array, condition: float) -> Array | None:
    """Return the factor of a cross-product, or None if it would be inaccurate."""
    if not gram.size:
        return gram
    empty = np.flatnonzero(gram.diagonal() == 0)  # Such a column has a row of zeros.
    gram[empty, empty] = 1
    factor, failed = dpotrf(gram)
    if failed:
        return None
    # LAPACK's estimate is in the 1-norm, which overstates the loss by up to the width. It does
    # not where one column nearly repeats others, which shows on the diagonal.
    scaled = factor / np.sqrt(gram.diagonal())
    accurate = min(dtrcon(scaled)[0] * len(factor), scaled.diagonal().min()) * condition > 1
    factor[empty, empty] = 0
    return np.asarray(factor) if accurate else None


def triangle_of_rows(matrix: Array) -> Array:
    """Return `triangle(matrix)`, sooner if it is tall and well conditioned. Overwrites `matrix`."""
    rows, width = matrix.shape
    if width < 12 or rows < max(1_000, 2 * width):
        return triangle(matrix)
    # The first column is usually the intercept, and large means are the usual ill conditioning.
    first = matrix[:, 0].copy()
    if (square := first.dot(first)) < 1e-280:  # Zero, or about to underflow.
        return triangle(matrix)
    means = np.append(0, first.dot(matrix[:, 1:]) / square)
    centred = dger(-1, first, means, a=matrix, overwrite_a=True)
    if (factor := cholesky(centred.T.dot(centred), CONDITION)) is None:
        factor = triangle(centred)
    factor[0] += factor[0, 0] * means
    return factor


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


def solve(matrix: Array) -> tuple[Indices, Array, Array, float]:
    """Regress the last column on the rest. Return the kept columns, their R, Q'y and the RSS."""
    kept, factor = independent(matrix)
    width = matrix.shape[1] - 1
    if not len(kept) or kept[-1] != width:  # The response was dropped as a near-perfect fit.
        factor = triangle(matrix[:, [*kept, width]])
    kept = kept[kept < width]
    rank = len(kept)
    rss = float(factor[rank, rank] ** 2) if len(factor) > rank else 0.0
    return kept, factor[:rank, :rank], factor[:rank, rank], rss


def solve_subsets(matrix: Array, columns: Mask) -> tuple[Array, Array, Array]:
    """Regress the last column on each set of the others that a row of `columns` marks.

    Return the estimates, the diagonal of (X'X)⁻¹ and the RSS. They are NaN for columns left out,
    and throughout for a set that is aliased or fits almost perfectly.
    """
    estimates, unscaled = np.full((2, *columns.shape), np.nan)
    rss, sizes, widths = np.full(len(columns), np.nan), norms(matrix), columns.sum(1)
    with_response = np.hstack([columns, np.ones((len(columns), 1), dtype=bool)])
    for width in np.unique(widths[widths < len(matrix)]).tolist():
        alike = (widths == width).nonzero()[0]
        for rows in np.array_split(alike, 1 + len(alike) * width * len(matrix) // (1 << 20)):
            own = with_response[rows].nonzero()[1].reshape(len(rows), width + 1)
            factor = np.asarray(np.linalg.qr(matrix.T[own].transpose(0, 2, 1), mode="r"))
            sound = (np.abs(factor.diagonal(0, 1, 2)) > 2 * ALIASED * sizes[own]).all(1)
            factor, at = factor[sound], (rows[sound, None], own[sound, :-1])
            inverse = np.linalg.inv(factor[:, :-1, :-1])
            estimates[at] = np.einsum("nij,nj->ni", inverse, factor[:, :-1, -1])
            unscaled[at] = np.einsum("nij,nij->ni", inverse, inverse)
            rss[rows[sound]] = factor[:, -1, -1] ** 2
    return estimates, unscaled, rss


def back_substitute(factor: Array, effects: Array) -> Array:
    return np.asarray(dtrtrs(factor, effects)[0]) if len(effects) else effects


def perfect_rss(size: float, total: float) -> float:
    """Return the residual sum of squares at or below which a fit counts as perfect.

    `size` is the norm of the numbers that made the residuals, and `total` the null model's RSS,
    from which a search subtracts.
    """
    return max((ROUNDING * size) ** 2, ALIASED**2 * total)


def leverage(orthonormal: Array, weights: Array, absorbed: Array | float = 0.0) -> Array:
    """Return the hat values, from the design times R⁻¹. NaN stands for 1."""
    hat = weights * np.einsum("ij,ij->i", orthonormal, orthonormal) + absorbed
    return np.where(hat < CERTAIN, hat, np.nan)


def positive_root(symmetric: Array) -> Array:
    """Return M, where M'M is the matrix with its negative eigenvalues set to 0."""
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray((vectors * np.sqrt(values.clip(0))).T)
