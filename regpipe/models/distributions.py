"""Each family's distribution and likelihood, in R's conventions."""

from typing import Any

import numpy as np
from scipy import optimize, special, stats

from regpipe.models.families import Family
from regpipe.table import Array, Mask

MAX_THETA = 1e7  # Beyond this a negative binomial cannot be told from a Poisson.
MAX_COUNT = 1e12  # Far beyond this mean, SciPy's search for a quantile never ends.


def outside_range(family: Family, y: Array, trials: Array) -> tuple[Mask, str]:
    """Find the values that a family cannot have, and say what it needs."""
    if family.name == "binomial":
        whole = np.abs(y * trials - np.rint(y * trials)) < 1e-3
        return ~((y >= 0) & (y <= 1) & whole), (
            "0 or 1, two levels, cbind(successes, failures), or a proportion with its number of "
            "trials as `weights`"
        )
    if family.is_discrete:
        return (y < 0) | (np.abs(y - np.rint(y)) > 1e-7), "whole counts (for a rate, use an offset)"
    return (y <= 0) & (family.name == "gamma"), "positive values"


def distribution(family: Family, mu: Array, spread: float, weights: Array | float) -> Any:
    """Return SciPy's distribution of a row. `spread` is the dispersion, or θ where there is one.

    A binomial row counts its successes, out of `weights` trials.
    """
    if family.name == "gaussian":
        return stats.norm(mu, np.sqrt(spread / weights))
    if family.name == "gamma":
        return stats.gamma(weights / spread, scale=mu * spread / weights)
    mu = np.where(mu > MAX_COUNT, np.nan, mu)
    if family.name == "poisson":
        return stats.poisson(mu)
    if family.name == "binomial":
        return stats.binom(np.rint(weights), mu)
    return stats.nbinom(spread, spread / (spread + mu))


def log_density(family: Family, y: Array, mu: Array, spread: float, weights: Array) -> Array:
    """Give each row's log-likelihood. Written out because SciPy's objects are slow to build."""
    density: Array
    if family.name == "gaussian":
        density = -(np.log(2 * np.pi * spread / weights) + weights * (y - mu) ** 2 / spread) / 2
    elif family.name == "gamma":
        shape = weights / spread
        density = shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - special.gammaln(shape)
    elif family.name == "poisson":
        density = special.xlogy(y, mu) - mu - special.gammaln(y + 1)
    elif family.name == "binomial":
        yes, no = y * weights, (1 - y) * weights
        ways = -np.log1p(weights) - special.betaln(yes + 1, no + 1)
        density = ways + special.xlogy(yes, mu) + special.xlog1py(no, -mu)
    else:
        ways = -np.log(y + spread) - special.betaln(y + 1, spread)
        density = ways - spread * np.log1p(mu / spread) + special.xlogy(y, mu / (mu + spread))
    return density


def theta(y: Array, mu: Array, weights: Array) -> float:
    """Estimate the negative binomial's θ for given means, as MASS::theta.ml."""

    def score(log_theta: float) -> float:
        t = np.exp(log_theta)
        rises = special.digamma(t + y) - special.digamma(t) - np.log1p(mu / t)
        return float(weights @ (rises + (mu - y) / (mu + t)))

    # Far out, the score is lost in rounding, but its sign is that of the excess variance.
    if weights @ ((y - mu) ** 2 - y) <= 0 or score(np.log(1e5)) >= 0:
        return MAX_THETA
    return float(np.exp(optimize.brentq(score, -30, np.log(1e5), xtol=1e-13)))
