"""Folds within the rows of one fit, by which its estimator tunes an option."""

import numpy as np

from regpipe.frozen import frozen
from regpipe.models import SharedQR
from regpipe.models.base import Folded
from regpipe.selection.candidates import Splitting
from regpipe.selection.cross_validation import fold_numbers

FOLDS = 10


@frozen(eq=False)
class InnerFolds:
    """Splits rows as the study's cross-validation does: by its `group`, `time` and `seed`."""

    splitting: Splitting

    def __call__(self, qr: SharedQR) -> Folded:
        by_time, parts = self.splitting.time is not None, qr.parts
        # The other outer folds will do, and what is worked out for them then serves many fits.
        if by_time or len(parts) not in (FOLDS - 1, FOLDS):
            if InnerFolds not in qr.known:
                fold = fold_numbers(qr.sample, self.splitting, FOLDS, 0)
                rows = (np.flatnonzero(fold == i) for i in range(fold.max() + 1))
                qr.known[InnerFolds] = [SharedQR(qr.sample.take(own)) for own in rows]
            parts = qr.known[InnerFolds]
        every = range(len(parts))
        splits = [([j for j in every if (j < i if by_time else j != i)], i) for i in every]
        return Folded(parts, [(training, test) for training, test in splits if training])
