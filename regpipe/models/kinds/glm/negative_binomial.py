"""The negative binomial's θ."""

import numpy as np
from scipy import optimize, special

from regpipe.table import Array

MAX_THETA = 1e7  # Beyond this a negative binomial cannot be told from a Poisson.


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
