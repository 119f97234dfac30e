"""Cross-validated errors of many sets of estimates at once, for a search by `cv`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.formula import Scope
from regpipe.models import LinearPredictor, Model, SharedQR
from regpipe.models.linear_algebra import triangle
from regpipe.sample.blocks import Block, Sample
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Splitting
from regpipe.table import Array, Mask

MOST_KEPT = 20_000_000  # Folds times rows times pairs of columns, at about 4 bytes each.


def has_simple_means(scope: Model) -> bool:
    """Tell whether a mean follows from the linear predictor and two moments of the residuals."""
    response = scope.response
    is_simple = response.shape != "other" and response.inverse is not None and not response.inputs
    return is_simple and not scope.design.absorbed


class HeldOut:
    """The folds of a search, whose scope must have simple means.

    `like` is any fit on the scope's scale, unless the fits are by least squares.
    """

    def __init__(
        self, scope: Model, qr: SharedQR, splitting: Splitting, like: LinearPredictor | None
    ) -> None:
        # All the folds are scored in one pass, so they share the medians of the rows searched.
        own = SharedQR(replace(qr.sample, medians=())) if qr.sample.medians else qr
        self.scope, self.qr, self.splitting, self.like = scope, own, splitting, like

    def splits(self) -> Iterator[tuple[SharedQR, Sample]]:
        for repeat in range(cv.repeats(self.splitting)):
            yield from cv.splits(self.qr, self.splitting, repeat)

    def training(self) -> Iterator[SharedQR]:
        """Yield each fold's training rows. Small ones are kept, with what their fits prepared."""
        folds = cv.repeats(self.splitting) * self.splitting.spec.folds
        if folds * self.qr.sample.rows * len(self.scope.columns) ** 2 > MOST_KEPT:
            yield from (rows for rows, _ in self.splits())
            return
        for rows in self._kept:
            rows.work = 0.0
            yield rows
            self.qr.work += rows.work

    @cached_property
    def _kept(self) -> list[SharedQR]:
        return [rows for rows, _ in self.splits()]

    @cached_property
    def factors(self) -> Array:
        """The scope's square factors: (training or test, folds, columns, columns)."""
        columns, pairs = self.scope.columns, []
        for training, test in self.splits():
            pair = (triangle(rows.of(columns)) for rows in (training, SharedQR(test)))
            pairs.append([np.pad(r, ((0, len(columns) - len(r)), (0, 0))) for r in pair])
        return np.array(pairs).swapaxes(0, 1)

    def errors(self, estimates: Array) -> Array:
        """Turn (folds, models, the scope's columns) into each model's root mean squared error."""
        if self.like is None and self.scope.response.is_plain:
            test = self.factors[1]
            misses = test[:, None, :, -1] - estimates @ test[:, :, :-1].swapaxes(1, 2)
            return np.asarray(np.sqrt(np.square(misses).sum((0, 2)) / self._weight))
        sample, width = self.qr.sample, estimates.shape[0] * estimates.shape[1]
        self.qr.work += 200 + sample.rows * width * (0.01 + 1e-4 * estimates.shape[2])
        shifts = self._shifts(estimates)

        def add(block: Block) -> Array:
            fold, row = self._marks(block)[1].nonzero()
            eta = self._eta(estimates, block)[fold, :, row]
            mean = sum(self._back(eta + shift[fold]) for shift in shifts) / len(shifts)
            y = block.values(self.scope.response.target.expression)
            return np.asarray(block.weights[row] @ np.square(y[row, None] - mean))

        return np.asarray(np.sqrt(sample.total(_quiet(add), width) / self._weight))

    def _shifts(self, estimates: Array) -> list[Array]:
        """Return values, (folds, models), that stand for the residuals in Duan's smearing."""
        response = self.scope.response
        if response.shape == "linear":
            return [np.zeros(estimates.shape[:2])]

        def add(block: Block) -> Array:
            residuals = block.values(response.expression) - self._eta(estimates, block)
            weights = (self._marks(block)[0] * block.weights)[:, :, None]
            if response.shape == "log":
                values = [np.exp(response.log_unit * residuals * (weights > 0).swapaxes(1, 2))]
            else:
                values = [residuals, residuals * residuals]
            sums = [(value @ weights)[..., 0] for value in values]
            return np.array([np.broadcast_to(weights.sum(1), sums[0].shape), *sums])

        total, *sums = self.qr.sample.total(_quiet(add), estimates.shape[0] * estimates.shape[1])
        if response.shape == "log":
            return [np.log(sums[0] / total) / response.log_unit]
        mean = sums[0] / total
        spread = np.sqrt(np.maximum(sums[1] / total - mean**2, 0))
        return [mean - spread, mean + spread]

    def _eta(self, estimates: Array, block: Block) -> Array:
        design = self.scope.design
        flat = estimates.reshape(-1, estimates.shape[2]) @ block.matrix(list(design.columns)).T
        eta = flat.reshape(*estimates.shape[:2], block.rows)
        return eta if design.offset is None else eta + block.values(design.offset)

    def _back(self, eta: Array) -> Array:
        back = self.like.mean if self.like else self.scope.response.solve
        return back(eta.ravel(), Scope({}, eta.size)).reshape(eta.shape)

    def _marks(self, block: Block) -> Mask:
        return self._rows[:, :, block.start : block.start + block.rows]

    @cached_property
    def _rows(self) -> Mask:
        """Marks the sample's rows: (training or test, folds, rows)."""
        sample = self.qr.sample
        own = sample.table_rows(np.arange(sample.rows))
        pairs = [
            [
                np.isin(own, part.table_rows(np.arange(part.rows)))
                for part in (training.sample, test)
            ]
            for training, test in self.splits()
        ]
        return np.array(pairs).swapaxes(0, 1)

    @cached_property
    def _weight(self) -> float:
        return sum(cv.total_weight(test) for _, test in self.splits())


def _quiet(function: Callable[[Block], Array]) -> Callable[[Block], Array]:
    """Let predictions overflow without a warning, on whichever thread makes them."""
    return np.errstate(all="ignore")(function)
