"""Squared errors in original units that need no refit: leave-one-out, and about a mean."""

from typing import TypeGuard

import numpy as np

from regpipe.formula import Expression
from regpipe.models.base import Fit
from regpipe.models.capabilities import WeightedQR
from regpipe.models.linear_algebra import leverage
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array


def has_loocv(fit: Fit) -> TypeGuard[WeightedQR]:
    """The formula holds random effects fixed, and knows no loss but squared error."""
    is_of_mean = fit.model.estimator.quantile is None
    return isinstance(fit, WeightedQR) and is_of_mean and not fit.model.design.random


def loocv_rmse(fit: WeightedQR, sample: Sample) -> float:
    """Return the leave-one-out error: exact for least squares, and else by one Newton step."""

    def add(block: Block) -> Array:
        matrix = block.matrix(fit.columns)
        eta = fit.eta(block, matrix)
        weights, residuals = fit.working(eta, block)
        basis = fit.orthonormal(fit.within(block, matrix))
        hat = leverage(basis, weights, fit.absorbed_leverage(block, weights))
        return left_out_sums(fit, eta, residuals, hat, block)

    errors, weight = sample.total(add, 2 * fit.rank)
    return float(np.sqrt(errors / weight))


def left_out_sums(fit: WeightedQR, eta: Array, residuals: Array, hat: Array, block: Block) -> Array:
    """Return a block's sum of squared leave-one-out errors, and its total weight."""
    return np.array([left_out_errors(fit, eta, residuals, hat, block).sum(), block.weights.sum()])


def left_out_errors(
    fit: WeightedQR, eta: Array, residuals: Array, hat: Array, block: Block
) -> Array:
    """Return each row's weighted, squared leave-one-out error."""
    with np.errstate(all="ignore"):
        mean = fit.mean(eta - hat / (1 - hat) * residuals, block)
        return block.weights * np.square(block.values(fit.model.response.target.expression) - mean)


def total_squares(y: Expression, sample: Sample, about: Sample) -> float:
    """Return the weighted sum of squares of `sample` around the weighted mean of `about`."""
    total, weight = about.total(lambda b: np.array([b.weights.dot(b.values(y)), b.weights.sum()]))
    return float(sum(sample.map(lambda b: b.weights.dot(np.square(b.values(y) - total / weight)))))
