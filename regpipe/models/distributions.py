"""The distribution of each row's response, with SciPy's names for the methods.

scipy.stats takes longer to import than a small study takes to run.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import special

from regpipe.frozen import frozen
from regpipe.table import Array


class Distribution(ABC):
    is_discrete: ClassVar[bool] = True

    @abstractmethod
    def log_density(self, y: Any) -> Array: ...

    @abstractmethod
    def cdf(self, y: Any) -> Array: ...

    @abstractmethod
    def sf(self, y: Any) -> Array:
        """Return 1 - cdf, with its digits in the upper tail."""

    @abstractmethod
    def moments(self) -> tuple[Any, Any, Any]:
        """Return the mean, the variance and the excess kurtosis."""

    def pmf(self, y: Any) -> Array:
        """Return the probability of `y` or, for a measurement, its density."""
        with np.errstate(all="ignore"):
            return np.exp(self.log_density(y))

    def stats(self, moments: str) -> tuple[Array, ...]:
        """Return those of m (mean), v (variance) and k (excess kurtosis) that are named."""
        with np.errstate(all="ignore"):
            found = dict(zip("mvk", np.broadcast_arrays(*self.moments()), strict=True))
        return tuple(found[letter] for letter in moments)


@frozen
class Normal(Distribution):
    mean: Array
    variance: Any

    is_discrete = False

    def log_density(self, y: Any) -> Array:
        squares = (y - self.mean) ** 2 / self.variance
        return np.asarray(-(np.log(2 * np.pi * self.variance) + squares) / 2)

    def cdf(self, y: Any) -> Array:
        return np.asarray(special.ndtr((y - self.mean) / np.sqrt(self.variance)))

    def sf(self, y: Any) -> Array:
        return np.asarray(special.ndtr((self.mean - y) / np.sqrt(self.variance)))

    def moments(self) -> tuple[Any, Any, Any]:
        return self.mean, self.variance, 0.0


@frozen
class Gamma(Distribution):
    mean: Array
    shape: Any

    is_discrete = False

    def log_density(self, y: Any) -> Array:
        shape, ratio = self.shape, y / self.mean
        return np.asarray(
            shape * (np.log(shape * ratio) - ratio) - np.log(y) - special.gammaln(shape)
        )

    def cdf(self, y: Any) -> Array:
        return np.asarray(special.gammainc(self.shape, self.shape * y / self.mean))

    def sf(self, y: Any) -> Array:
        return np.asarray(special.gammaincc(self.shape, self.shape * y / self.mean))

    def moments(self) -> tuple[Any, Any, Any]:
        return self.mean, self.mean**2 / self.shape, 6 / self.shape


@frozen
class Poisson(Distribution):
    mean: Array

    def log_density(self, y: Any) -> Array:
        return np.asarray(special.xlogy(y, self.mean) - self.mean - special.gammaln(y + 1))

    def cdf(self, y: Any) -> Array:
        return np.where(y < 0, 0.0, special.gammaincc(y + 1, self.mean))

    def sf(self, y: Any) -> Array:
        return np.where(y < 0, 1.0, special.gammainc(y + 1, self.mean))

    def moments(self) -> tuple[Any, Any, Any]:
        return self.mean, self.mean, 1 / self.mean


@frozen
class NegativeBinomial(Distribution):
    mean: Array
    theta: Any

    def log_density(self, y: Any) -> Array:
        # Loader's form, which has no difference of large numbers however large y and θ are.
        some, theta = np.where(y > 0, y, 1.0), self.theta
        peak = _stirling_error(some + theta) - _stirling_error(some) - _stirling_error(theta)
        peak -= np.log(2 * np.pi * some * (1 + some / theta)) / 2
        return np.where(y > 0, peak, 0.0) - self.deviance(y) / 2

    def deviance(self, y: Any) -> Array:
        mu, theta = np.maximum(self.mean, 1e-150), self.theta
        own = times_log1p(y, theta * (y - mu) / (mu * (y + theta)))
        return np.asarray(2 * (own - theta * np.log1p((y - mu) / (mu + theta))))

    def cdf(self, y: Any) -> Array:
        share = self.theta / (self.theta + self.mean)
        return np.where(y < 0, 0.0, special.betainc(self.theta, y + 1, share))

    def sf(self, y: Any) -> Array:
        share = self.mean / (self.theta + self.mean)
        return np.where(y < 0, 1.0, special.betainc(y + 1, self.theta, share))

    def moments(self) -> tuple[Any, Any, Any]:
        variance = self.mean + self.mean**2 / self.theta
        return self.mean, variance, 6 / self.theta + 1 / variance


@frozen
class Binomial(Distribution):
    """Of the number of successes."""

    chance: Array
    trials: Any

    def log_density(self, y: Any) -> Array:
        rest = self.trials - y
        density = special.xlogy(y, self.chance) + special.xlog1py(rest, -self.chance)
        if np.any(y * rest):
            density = density - np.log1p(self.trials) - special.betaln(y + 1, rest + 1)
        return np.where(rest < 0, -np.inf, density)

    def cdf(self, y: Any) -> Array:
        return np.where(y < 0, 0.0, _at_most(y, self.trials, 1 - self.chance))

    def sf(self, y: Any) -> Array:
        return np.where(
            y >= self.trials, 0.0, _at_most(self.trials - y - 1, self.trials, self.chance)
        )

    def moments(self) -> tuple[Any, Any, Any]:
        each = self.chance * (1 - self.chance)
        return self.trials * self.chance, self.trials * each, (1 - 6 * each) / (self.trials * each)


@frozen
class ZeroInflated(Distribution):
    """Zero with the chance `always`, and otherwise a Poisson or negative binomial count."""

    count: Distribution
    always: Array

    def log_density(self, y: Any) -> Array:
        with np.errstate(divide="ignore"):
            own = np.log1p(-self.always) + self.count.log_density(y)
            return np.where(y == 0, np.logaddexp(np.log(self.always), own), own)

    def cdf(self, y: Any) -> Array:
        return np.where(y < 0, 0.0, self.always + (1 - self.always) * self.count.cdf(y))

    def sf(self, y: Any) -> Array:
        return np.where(y < 0, 1.0, (1 - self.always) * self.count.sf(y))

    def moments(self) -> tuple[Any, Any, Any]:
        (mu, variance, kurtosis), rest = self.count.moments(), 1 - self.always
        third, shift = variance * (2 * variance / mu - 1), self.always * mu
        fourth = (
            (kurtosis + 3) * variance**2 + shift * (4 * third + shift * 6 * variance) + shift**4
        )
        whole = rest * (variance + shift * mu)
        return rest * mu, whole, (rest * fourth + self.always * (rest * mu) ** 4) / whole**2 - 3


def times_log1p(y: Any, x: Any) -> Array:
    """Return y log(1 + x), which is 0 where y is, and finite where 1 + x has rounded to 0."""
    return np.asarray(y * np.log1p(np.maximum(x, 2e-16 - 1)))


def _at_most(count: Any, trials: Any, miss: Array) -> Array:
    """Return the chance of at most `count` hits, where each trial misses with chance `miss`."""
    chance = miss if np.all(trials == 1) else special.betainc(trials - count, count + 1, miss)
    return np.where(count >= trials, 1.0, chance)


def _stirling_error(x: Any) -> Array:
    """Return log Γ(x), less Stirling's approximation of it."""
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    series = (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x
    return np.asarray(np.where(x < 100, direct, series))


def quantile_residuals(law: Distribution, y: Array, rng: np.random.Generator | None) -> Array:
    """Return Dunn and Smyth's residuals. For a discrete law, `rng` picks a point in each step."""
    jitter = law.pmf(y) * rng.random(len(y)) if rng else 0.0
    return normal_scores(law.cdf(y) - jitter, law.sf(y) + jitter)


def normal_scores(below: Array, above: Array) -> Array:
    """Return the normal quantiles that have these two tails, from the one that has the digits."""
    scores = np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))
    return np.asarray(scores.clip(-38, 38))
