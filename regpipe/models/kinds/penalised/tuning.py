"""Choosing λ by cross-validation, as cv.glmnet()."""

from contextlib import suppress

import numpy as np

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.kinds.penalised.problem import Path, Problem, State
from regpipe.models.kinds.penalised.rows import Part
from regpipe.models.penalty import PenaltyPath, ValidationCurve
from regpipe.models.qr import SharedQR
from regpipe.table import Array

FEWEST_FOLDS = 2


@frozen
class Fold:
    training: list[Part]
    test: Part
    path: Path


class Tuning:
    """The paths of a model's inner folds, which use only the rows of `qr`."""

    def __init__(self, model: Model, qr: SharedQR, alpha: float) -> None:
        assert model.folds is not None
        pieces, splits = model.folds(qr)
        parts = [Part.of(model, piece) for piece in pieces]
        self.whole, self.folds = Problem(parts, alpha, qr.sample), list[Fold]()
        self.lambdas = self.whole.lambdas(self.whole.empty)
        for training, test in splits if len(self.lambdas) else ():
            with suppress(Unfittable):  # A few rows can lack one of the outcomes.
                own = [parts[i] for i in training]
                self.folds.append(Fold(own, parts[test], _path(own, alpha)))

    def curve(self) -> ValidationCurve | None:
        """Return None if too few folds could be fitted."""
        if len(self.folds) < FEWEST_FOLDS:
            return None
        least = min(self.lambdas[0], *(fold.path.lambdas[-1] for fold in self.folds))
        lambdas = self.lambdas[self.lambdas >= least]
        scored = [self.whole.deviances(fold.test, fold.path.at(lambdas)) for fold in self.folds]
        totals, weights = map(np.array, zip(*scored, strict=True))
        loss = totals.sum(axis=0) / weights.sum()
        variance = weights @ np.square(totals / weights[:, None] - loss) / weights.sum()
        return ValidationCurve(lambdas, loss, np.sqrt(variance / (len(weights) - 1)))

    def solve(self, lambda_: float) -> State:
        return self.whole.solve(lambda_, _near(self.folds[-1], lambda_))

    def describe(self, lambda_: float) -> PenaltyPath | None:
        """Add what only a report needs: the path on all the rows, and each fold's columns."""
        if (curve := self.curve()) is None:
            return None
        first, kept = int(not self.whole.scaling.intercept), []
        for fold in self.folds:
            with suppress(Unfittable):
                own = Problem(fold.training, self.whole.alpha).solve(lambda_, _near(fold, lambda_))
                kept.append(own.point[first:] != 0)
        path = self.whole.path()
        if not kept:
            return None
        return PenaltyPath(
            curve=curve,
            estimates=path.at(curve.lambdas)[:, first:],
            one_se=self.solve(curve.lambdas[curve.one_se]).point[first:],
            kept=np.array(kept),
            is_cut_short=path.is_cut_short,
        )


def _near(fold: Fold, lambda_: float) -> Array:
    return np.asarray(fold.path.at(np.array([lambda_]))[0])


def _path(parts: list[Part], alpha: float) -> Path:
    """Fold j inside outer fold i trains on the same rows as fold i inside j, so paths are kept."""
    paths, key = parts[0].paths, (alpha, *(part.sample.token for part in parts))
    if key not in paths:
        paths[key] = Problem(parts, alpha).path()
    path: Path = paths[key]
    return path
