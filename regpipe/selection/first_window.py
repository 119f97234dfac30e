"""How much of a series the first fold of forward validation is fitted to."""

from collections.abc import Sequence

import numpy as np

from regpipe.formula import Expression
from regpipe.models import Model
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices

SHARES = (0.5, 0.6, 0.7, 0.8, 0.9)
MOST_ROWS = 2_000
MOST_COLUMNS = 300
MOST_MODELS = 10  # The widest.
# The next rows' mean leverage may be this multiple of the fitted rows', or else this much.
MULTIPLE, LEVERAGE = 3, 0.2


def first_share(models: Sequence[Model], sample: Sample, time: Indices) -> float:
    """Return the least share of the times from which each model can predict the next tenth.

    A yearly season, for one, needs about a year. A model that no share suits sets no demand.
    """
    rows = np.linspace(0, sample.rows - 1, min(sample.rows, MOST_ROWS)).astype(np.intp)
    block, place = sample.take(rows).whole, time[rows] / (time.max() + 1)
    designs: set[tuple[Expression, ...]] = {tuple(model.design.columns) for model in models}
    widths = sorted(len(design) for design in designs if 0 < len(design) <= MOST_COLUMNS)
    # Whole widths are kept or left, so that the order of the models does not matter.
    kept = [design for design in designs if len(design) in widths[-MOST_MODELS:]]

    def needed(matrix: Array) -> float:
        return next((share for share in SHARES if _reaches(matrix, place, share)), SHARES[0])

    return max((needed(block.matrix(design)) for design in kept), default=SHARES[0])


def _reaches(matrix: Array, place: Array, share: float) -> bool:
    matrix = matrix / np.abs(matrix).max(axis=0).clip(1e-300)
    fitted, later = matrix[place < share], matrix[(place >= share) & (place < share + 0.1)]
    if not (len(later) and len(fitted) >= matrix.shape[1]):
        return False
    _, sizes, directions = np.linalg.svd(fitted, full_matrices=False)
    leverage = np.square(later @ directions.T / sizes.clip(1e-9)).sum(axis=1).mean()
    return bool(leverage <= max(MULTIPLE * matrix.shape[1] / len(fitted), LEVERAGE))
