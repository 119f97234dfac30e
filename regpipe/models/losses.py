"""Losses of predictions in original units, which any two candidates can be compared by."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.base import Fit
from regpipe.models.capabilities import LinearPredictor, etas
from regpipe.models.joint import OrderedLevels
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices

EDGE = 1e-6  # A mean at the edge of its range would give one surprising row an infinite loss.


@frozen
class Loss:
    of: Callable[[Array, Array, Array], Array]  # From y, predictions and weights, for each row.
    value: Callable[[float], float] = float  # What is reported, from the mean loss.
    # A transformed response is predicted at its median for such a loss, and else at its mean.
    is_least_at_median: bool = False
    is_tilted: bool = False  # Whether a row above the prediction counts τ, and one below 1 − τ.
    is_pairwise: bool = False  # Whether it needs all the rows at once.
    applies: Callable[[Array], bool] = lambda y: True
    needs: str = ""  # What it applies to.
    takes_levels: bool = False  # Whether it is `level_losses` for a fit to ordered levels.

    def is_by_level(self, fit: Fit) -> TypeGuard[OrderedLevels]:
        return self.takes_levels and isinstance(fit, OrderedLevels)

    def of_fit(self, fit: Fit, y: Array, predicted: Array, weights: Array) -> Array:
        """Return each row's loss. A model of the mean is taken to predict the median."""
        if self.is_tilted:
            weights = weights * np.abs((fit.model.estimator.quantile or 0.5) - (y < predicted))
        return self.of(y, predicted, weights)


def level_losses(fit: OrderedLevels, block: Block, chances: Array | None = None) -> Array:
    """Return each row's weighted log loss, from the fit's or other `chances` of each level."""
    chances = fit.probabilities(fit.eta(block)) if chances is None else chances
    is_own = block.values(fit.model.response.expression)[:, None] == fit.values
    return np.asarray(-block.weights * np.log((chances * is_own).sum(axis=1).clip(EDGE)))


def _cross_entropy(y: Array, p: Array, weights: Array) -> Array:
    p = p.clip(EDGE, 1 - EDGE)
    return np.asarray(-weights * (y * np.log(p) + (1 - y) * np.log1p(-p)))


def by_score(y: Array, scores: Array, weights: Array) -> tuple[Indices, Array, Array]:
    """Return each row's place among the distinct scores, and the weight of yes and no at each."""
    place = np.unique(scores, return_inverse=True)[1]
    yes, no = (np.asarray(np.bincount(place, weights * share), float) for share in (y, 1 - y))
    return place, yes, no


def _discordance(y: Array, scores: Array, weights: Array) -> Array:
    """Share 1 − AUC among the rows, so that the variance of their total is DeLong's."""
    if np.isnan(scores).any():
        return np.full(len(y), np.nan)
    place, yes, no = by_score(y, scores, weights)
    beats = (no.cumsum() - no / 2) / no.sum()
    beaten = 1 - (yes.cumsum() - yes / 2) / yes.sum()
    auc = yes @ beats / yes.sum()
    pull = y * (auc - beats[place]) / yes.sum() + (1 - y) * (auc - beaten[place]) / no.sum()
    return np.asarray(weights * (1 - auc + weights.sum() * pull))


def _are_shares(y: Array) -> bool:
    return bool(((y >= 0) & (y <= 1)).all())


LOSSES = {
    "rmse": Loss(lambda y, fit, w: w * np.square(y - fit), np.sqrt),
    "mae": Loss(lambda y, fit, w: w * np.abs(y - fit), is_least_at_median=True),
    "check_loss": Loss(
        lambda y, fit, w: w * np.abs(y - fit), is_least_at_median=True, is_tilted=True
    ),
    "mape": Loss(
        lambda y, fit, w: 100 * w * np.abs(1 - fit / y),
        is_least_at_median=True,
        applies=lambda y: bool(y.all()),
        needs="a response that is never zero",
    ),
    "log_loss": Loss(
        _cross_entropy,
        applies=_are_shares,
        needs="a response of yes or no, or the ordinal family",
        takes_levels=True,
    ),
    "auc": Loss(
        _discordance,
        lambda mean: 1 - mean,
        is_pairwise=True,
        applies=lambda y: _are_shares(y) and bool(y.any() and (1 - y).any()),
        needs="a response of yes or no, with rows of each",
    ),
}


def total_losses(
    fits: Sequence[Fit], sample: Sample, loss: Loss = LOSSES["rmse"], part: Indices | None = None
) -> Array:
    """Add up each smeared fit's losses on some rows, or on each `part` of them, as a row."""
    count = () if part is None else (int(part.max()) + 1,)
    if not fits:
        return np.zeros((0, *count))
    predict, width = predictor(fits, loss.is_least_at_median)

    def add(block: Block) -> Array:
        y = block.values(fits[0].model.response.target.expression)
        with np.errstate(all="ignore"):
            rows = (
                level_losses(fit, block)
                if loss.is_by_level(fit)
                else loss.of_fit(fit, y, predicted, block.weights)
                for fit, predicted in zip(fits, predict(block), strict=True)
            )
            if part is None:
                return np.array([losses.sum() for losses in rows])
            return np.array([np.bincount(block.own(part), each, *count) for each in rows])

    return add(sample.whole) if loss.is_pairwise else sample.total(add, width)


def predictor(
    fits: Sequence[Fit], at_median: bool = False
) -> tuple[Callable[[Block], Iterator[Array]], int]:
    """Return a function that yields each fit's predictions, and the width that it works at."""
    linear, width = etas([fit for fit in fits if isinstance(fit, LinearPredictor)])

    def predict(block: Block) -> Iterator[Array]:
        eta = iter(linear(block))  # One product serves them all.
        for fit in fits:
            if isinstance(fit, LinearPredictor):
                yield (fit.centre if at_median else fit.mean)(next(eta), block)
            else:
                yield fit.predict(block)[0 if at_median else 1]

    return predict, width
