"""Errors of mean predictions in original units, which any two candidates can be compared by."""

from collections.abc import Sequence

import numpy as np

from regpipe.formula.expression import Expression
from regpipe.models.base import Fit, etas
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

CERTAIN = 1 - 1e-10  # At this leverage a row fits itself, and the other rows cannot predict it.


def squared_errors(fits: Sequence[Fit], sample: Sample) -> Array:
    """Add up each smeared fit's weighted, squared errors on some rows."""
    if not fits:
        return np.zeros(0)
    predict, width = etas(fits)

    def add(block: Block) -> Array:
        pairs = zip(fits, predict(block), strict=True)
        return np.array([_squared_error(fit, eta, block) for fit, eta in pairs])

    return sample.total(add, width)


def loocv_rmse(fit: Fit, sample: Sample) -> float:
    """Give the leave-one-out error: exact for least squares, and by one Newton step for a GLM."""

    def add(block: Block) -> Array:
        matrix = block.matrix(fit.columns)
        eta = fit.eta(block, matrix)
        weights, residuals = fit.working(eta, block)
        hat = leverage(fit.orthonormal(matrix), weights)
        return left_out_sums(fit, eta, residuals, hat, block)

    errors, weight = sample.total(add, 2 * fit.rank)
    return float(np.sqrt(errors / weight))


def leverage(orthonormal: Array, weights: Array) -> Array:
    """Give the hat values, from the design times R⁻¹. NaN stands for 1."""
    hat = weights * np.einsum("ij,ij->i", orthonormal, orthonormal)
    return np.where(hat < CERTAIN, hat, np.nan)


def left_out_sums(fit: Fit, eta: Array, residuals: Array, hat: Array, block: Block) -> Array:
    """Give a block's sum of squared leave-one-out errors, and its total weight."""
    without = eta - hat / (1 - hat) * residuals
    return np.array([_squared_error(fit, without, block), block.weights.sum()])


def total_squares(y: Expression, sample: Sample, about: Sample) -> float:
    """Give the weighted sum of squares of `sample` around the weighted mean of `about`."""
    total, weight = about.total(lambda b: np.array([b.weights @ b.values(y), b.weights.sum()]))
    return float(sum(sample.map(lambda b: b.weights @ np.square(b.values(y) - total / weight))))


def _squared_error(fit: Fit, eta: Array, block: Block) -> float:
    with np.errstate(all="ignore"):
        errors = block.values(fit.model.response.target.expression) - fit.mean(eta, block)
        return float(block.weights @ (errors * errors))
