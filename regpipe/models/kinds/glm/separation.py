"""Separation: when some rows can be fitted exactly by coefficients that run off to infinity."""

import numpy as np
from scipy.optimize import linprog

from regpipe.models.linear_algebra import norms
from regpipe.table import Array, Indices


def separated(matrix: Array, sides: Array) -> tuple[Indices, Indices]:
    """Return the rows and columns involved, by Konis's linear programme. Both empty if none.

    `sides` is -1 for a row at the bottom of the family's range, 1 at the top, and 0 between.
    """
    scaled = matrix / norms(matrix) * np.sqrt(len(matrix))
    edge = sides != 0
    outward = scaled[edge] * sides[edge, None]
    found = linprog(
        -outward.sum(axis=0),
        A_ub=-outward,
        b_ub=np.zeros(len(outward)),
        A_eq=scaled[~edge],
        b_eq=np.zeros(int((~edge).sum())),
        bounds=(-1, 1),
    )
    direction = found.x if found.success else np.zeros(matrix.shape[1])
    rows = np.flatnonzero(edge)[outward @ direction > 1e-6]
    return rows, np.flatnonzero((np.abs(direction) > 1e-6) & bool(rows.size))
