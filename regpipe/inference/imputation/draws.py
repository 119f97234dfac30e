"""The regressions behind an imputation, and random draws from them.

Each is fitted with the weights of a Bayesian bootstrap, so its own uncertainty is in the draws.
The first column of every matrix is the intercept, and the rest are standardised.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from regpipe.models import Family, family
from regpipe.table import Array, Indices

DONORS = 5
PRIOR = 0.5  # The precision of a slope on a link's scale, which keeps it finite under separation.
RIDGE = 1e-6  # The same for least squares, for each row, which allows for aliased columns.
MOST_STEPS = 25
LOGISTIC = family("binomial", None)


def least_squares(matrix: Array, y: Array, weights: Array) -> Array:
    weighted = matrix.T * weights
    ridge = np.diag(_penalties(matrix, RIDGE * weights.sum()))
    return np.linalg.solve(weighted @ matrix + ridge, weighted @ y).astype(float)


def shrinkage(matrix: Array) -> float:
    """Return the share of the errors' variance that is left in a bootstrap fit's residuals."""
    rows, columns = matrix.shape
    return max(1 - 2 * columns / rows, 0.5)  # The fit and the weights each take a df per column.


def glm(matrix: Array, y: Array, weights: Array, kind: Family, start: Array) -> Array:
    """Return the estimates, by Newton's method, to well within a standard error."""
    penalties, estimates = _penalties(matrix, PRIOR), start
    before, step = np.inf, np.zeros(len(start))
    for _ in range(MOST_STEPS):
        loss, score, information = kind.terms(y, matrix @ (estimates + step))
        total = float(weights @ loss + penalties @ np.square(estimates + step))
        if not total <= before:
            step = step / 4
            continue
        before, estimates = total, estimates + step
        slope = (weights * score) @ matrix - penalties * estimates
        curvature = (matrix.T * (weights * information)) @ matrix + np.diag(penalties)
        step = np.linalg.solve(curvature, slope).astype(float)
        if step @ slope < 1:
            return estimates + step
    return estimates


def _penalties(matrix: Array, size: float) -> Array:
    return np.append(1e-8, np.full(matrix.shape[1] - 1, size))


def multinomial(matrix: Array, codes: Indices, weights: Array, start: Array) -> Array:
    """Return a row of logits for each level, from its logistic fit against the commonest."""
    base, estimates = np.bincount(codes).argmax(), np.zeros_like(start)
    for level in range(len(start)):
        if level != base:
            rows = slice(None) if len(start) == 2 else (codes == level) | (codes == base)
            y, near = (codes[rows] == level).astype(float), start[level] - start[base]
            estimates[level] = glm(matrix[rows], y, weights[rows], LOGISTIC, near)
    return estimates


def group_effects(errors: Array, groups: Indices, count: int, rng: Generator) -> Array:
    """Draw a random intercept for each of `count` groups, given any residuals of its rows."""
    sizes = np.bincount(groups, minlength=count)
    means, seen = np.bincount(groups, errors, count) / sizes.clip(1), np.count_nonzero(sizes)
    if not 1 < seen < len(errors):
        return np.zeros(count)
    within = np.square(errors - means[groups]).sum() / (len(errors) - seen)
    excess = sizes @ np.square(means - errors.mean()) / rng.chisquare(seen - 1) - within
    between = max(excess, 0) * (seen - 1) / (len(errors) - sizes @ sizes / len(errors))
    trust = sizes * between / (sizes * between + within).clip(1e-300)
    return np.asarray(rng.normal(trust * means, np.sqrt(between * (1 - trust))))


def choose(logs: Array, rng: Generator) -> Indices:
    """Draw one column for each row, with chances in proportion to the exponentials of `logs`."""
    below = softmax(logs, axis=1).cumsum(axis=1)[:, :-1]
    return np.asarray((below < rng.random((len(logs), 1))).sum(axis=1))


def nearest(ordered: Array, values: Array) -> Indices:
    """Return the place of the closest entry of `ordered` to each value."""
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)


def donors(known: Array, weights: Array, wanted: Array, rng: Generator) -> Indices:
    """Match each wanted prediction to one of the closest known ones, drawn by weight."""
    known, wanted = known.round(10), wanted.round(10)  # So that equal rows tie.
    order = np.argsort(known)
    ordered, below = known[order], np.append(0, np.cumsum(weights[order]))
    closest = ordered[nearest(ordered, wanted)]
    first, last = (np.searchsorted(ordered, closest, side) for side in ("left", "right"))
    more = np.maximum(DONORS - (last - first) + 1, 0) // 2
    low, high = below[np.maximum(first - more, 0)], below[np.minimum(last + more, len(order))]
    places = np.searchsorted(below, rng.uniform(low, high), "right") - 1
    return np.asarray(order[places.clip(0, len(order) - 1)])
