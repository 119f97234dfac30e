"""The negative binomial's θ, fitted in turn with the coefficients as in MASS::glm.nb()."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from regpipe.models.families import NegativeBinomial
from regpipe.models.kinds.glm.irls import Irls, Point
from regpipe.models.kinds.glm.rows import Part
from regpipe.models.kinds.glm.start import maximise
from regpipe.models.links import LINKS
from regpipe.study.model_keys import LinkName
from regpipe.table import Array
from regpipe.workers import added, combined

ROUNDS = 200
LEAST_THETA = 1e-13


class _Peak(NamedTuple):
    point: Point
    theta: float


class _Counts(NamedTuple):
    """A block's rows at given means, and its distinct counts with their total weights."""

    y: Array
    mu: Array
    weights: Array
    values: Array
    totals: Array


_Summing: TypeAlias = Callable[[Callable[[_Counts], Any]], Any]


def poisson_limit(mean: float) -> float:
    """Return the θ beyond which counts of this mean cannot be told from Poisson's."""
    return max(1e7, 1e6 * mean)


def estimate(irls: Irls, mean: float) -> Point | None:
    """Return the peak over θ and the coefficients, and leave that θ in `irls.family`."""
    limit = poisson_limit(mean)
    found = _alternate(irls, mean, limit)
    if found is None or found.theta == limit:
        # The Poisson limit can be a lesser peak of the likelihood, so climb from the other side.
        other = _alternate(irls, mean, 1.0)
        if other and (found is None or _height(irls, other) > _height(irls, found) + 1e-6):
            found = other
    if found is None:
        return None
    _set(irls, found.theta)
    return found.point


def _set(irls: Irls, theta: float) -> None:
    assert isinstance(irls.family, NegativeBinomial)
    irls.family = replace(irls.family, theta=theta)


def _alternate(irls: Irls, mean: float, theta: float) -> _Peak | None:
    _set(irls, theta)
    point, limit = maximise(irls, mean), poisson_limit(mean)
    for turn in range(ROUNDS):
        if point is None:
            break
        better = _theta(_counts(irls, point), limit, theta if turn else None)
        if abs(better - theta) <= 1e-8 * theta * max(1.0, theta / mean):
            return _Peak(point, theta)
        _set(irls, theta := better)
        point = irls.climb(irls.at(point.estimates)) or maximise(irls, mean)
    return None


def _counts(irls: Irls, point: Point) -> _Summing:
    """Return a function that adds up another over the blocks, at this point's means."""
    rows, tabulate = irls.rows, partial(_tabulate, irls.family.link, point.estimates)
    if rows.sample.cluster:
        return lambda function: rows.reduce(lambda part: function(tabulate(part)))
    blocks = list(rows.map(tabulate))
    return lambda function: combined(map(function, blocks), added)


def _tabulate(link: LinkName, estimates: Array, part: Part) -> _Counts:
    values, which = np.unique(part.y, return_inverse=True)
    mu = np.maximum(LINKS[link].mean(part.eta(estimates)), 1e-150)
    return _Counts(part.y, mu, part.weights, values, np.bincount(which, part.weights).astype(float))


def _height(irls: Irls, peak: _Peak) -> float:
    density = irls.family.log_density
    total, theta = _counts(irls, peak.point), peak.theta
    return float(total(lambda c: c.weights @ density(c.y, c.mu, theta, c.weights)))


def _theta(total: _Summing, limit: float, start: float | None) -> float:
    """Estimate θ for given means, by Newton's method in log θ, kept inside a bracket."""
    if start is None or start == limit:  # By the method of moments.
        excess = total(lambda c: c.weights @ (np.square(c.y - c.mu) - c.y))
        if excess <= 0:
            return limit
        start = float(total(lambda c: c.weights @ np.square(c.mu)) / excess)
    low, high = np.log(LEAST_THETA), np.log(limit)
    at = np.clip(np.log(start), low + 1, high - 1)
    for _ in range(100):
        slope, curvature = total(partial(_derivatives, theta=np.exp(at)))
        low, high = (at, high) if slope > 0 else (low, at)
        step = np.clip(-slope / curvature if curvature < 0 else 2 * np.sign(slope), -2, 2)
        if abs(step) < 1e-6:  # What is left is about its square.
            return float(np.exp(at + step))
        if low > np.log(limit) - 0.01:
            return limit
        at = at + step if low < at + step < high else (low + high) / 2
    return float(np.exp(at))


def _derivatives(counts: _Counts, theta: float) -> Array:
    """Return the log-likelihood's first two derivatives by log θ.

    The large parts of MASS::theta.ml's terms cancel. Here they are left out, so any θ will do.
    """
    y, mu, weights, values, totals = counts
    gap, (first, second) = (y - mu) / (mu + theta), digamma_gaps(values, theta)
    slope = theta * (totals @ first + weights @ (np.log1p(np.maximum(gap, 2e-16 - 1)) - gap))
    curvature = theta**2 * (totals @ second + weights @ (gap * gap / (y + theta)))
    return np.array([slope, slope + curvature])


def digamma_gaps(values: Array, theta: float) -> tuple[Array, Array]:
    """Return ψ(x) - log x, and its derivative, at θ + each value less at θ."""
    shifted = values + theta
    if theta < 1000:
        first = special.digamma(shifted) - special.digamma(theta) - np.log1p(values / theta)
        second = special.zeta(2, shifted) - special.zeta(2, theta) + values / (theta * shifted)
    else:
        fall, a, b = values / (theta * shifted), 1 / theta, 1 / shifted
        first = fall * (1 / 2 + (a + b) / 12 - (a + b) * (a * a + b * b) / 120)
        second = -fall * ((a + b) / 2 + (a * a + a * b + b * b) / 6)
    return first, second
