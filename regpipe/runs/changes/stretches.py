"""What a series has done before, which is what its new rows are held against.

Seasons, trends and shocks that rows share make neighbours alike, so the mean of m consecutive rows
varies far more than a test for independent rows allows. Its range in the past needs no model.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from regpipe.table import Array

# For each of several numbers of consecutive rows: that number, and their lowest and highest mean.
Stretches: TypeAlias = Sequence[Sequence[float]]

SAMPLED = 4_000
FEWEST = 8  # Separate stretches, for their range to mean something.


def stretches(values: Array, rows: int, trim: float = 0.0) -> Stretches:
    """`values` are evenly spread among `rows`. The share `trim` is left off each end."""
    found, size = [], 1
    while size <= max(len(values) / FEWEST, 1):
        low, high = np.quantile(moving_means(values, size), [trim, 1 - trim]).tolist()
        found.append((size * rows / len(values), low, high))
        size *= 2
    return found


def moving_means(values: Array, size: int) -> Array:
    sums = np.r_[0, values.cumsum()]
    return np.asarray((sums[size:] - sums[:-size]) / size)


def ends(known: Stretches, rows: int) -> tuple[float, float]:
    """Return the lowest and highest mean of so many rows, or of the nearest number known."""
    sizes, *both = np.array(known).T
    low, high = (float(np.interp(np.log(rows), np.log(sizes), end)) for end in both)
    return low, high
