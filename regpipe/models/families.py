"""The distributions that a response can have, in R's conventions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy import special

from regpipe.errors import InputError, listing
from regpipe.models.links import LINKS
from regpipe.study.assumptions import AssumptionName
from regpipe.study.model_keys import FamilyName, LinkName
from regpipe.table import Array, Mask

MAX_COUNT = 1e12  # Far beyond this mean, SciPy's search for a quantile never ends.

_ROWS: tuple[AssumptionName, ...] = (
    "independence", "outliers", "influence", "collinearity", "sample_size",
)  # fmt: skip


class Terms(NamedTuple):
    """What each row of weight 1 adds to a fit. The derivatives are by `eta`, at dispersion 1."""

    loss: Array  # The deviance, plus `Family.least_loss`. Not finite where the mean is impossible.
    score: Array  # The slope of the log-likelihood.
    weight: Array  # The information.


@dataclass(frozen=True)
class Family(ABC):
    """A distribution and a link. `spread` below is the dispersion, or θ where there is one."""

    link: LinkName

    name: ClassVar[FamilyName]
    title: ClassVar[str]
    links: ClassVar[tuple[LinkName, ...]]  # R's default comes first.
    canonical: ClassVar[LinkName | None] = None  # Where observed information is as expected.
    concave: ClassVar[tuple[LinkName, ...]]  # The links whose likelihood has one smooth peak.
    outcome: ClassVar[Literal["measurement", "count", "proportion"]] = "measurement"
    needs: ClassVar[str] = ""  # The values that it allows.
    wider: ClassVar[FamilyName | None] = None  # The family that allows it more variance.
    ratios: ClassVar[dict[LinkName, str]] = {}  # What exp(coefficient) is called, by link.
    checks: ClassVar[tuple[AssumptionName, ...]] = (
        "linearity", "constant_variance", "normality", *_ROWS,
    )  # fmt: skip

    @property
    def is_discrete(self) -> bool:
        return self.outcome != "measurement"

    @property
    def has_dispersion(self) -> bool:
        return not self.is_discrete

    @property
    def is_concave(self) -> bool:
        """Whether Newton's method finds the same estimates from any start."""
        return self.link in self.concave

    def __str__(self) -> str:
        return f"{self.title}, {self.link} link"

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return np.zeros(len(y), dtype=bool)

    @abstractmethod
    def variance(self, mu: Array) -> Array:
        """Return the variance function, V(μ)."""

    @abstractmethod
    def variance_slope(self, mu: Array) -> Array: ...

    @abstractmethod
    def loss(self, y: Array, mu: Array) -> Array:
        """Return each row's deviance, plus `least_loss`."""

    def least_loss(self, y: Array) -> Array:
        """Return the loss where the mean is `y`, which is left in it to save time."""
        return np.zeros(len(y))

    def terms(self, y: Array, eta: Array, observed: bool = False) -> Terms:
        """Give the expected information or, if asked and the link is concave, the observed.

        `eta` may have a row for each of several models. Call it under `np.errstate`.
        """
        link = LINKS[self.link]
        eta = np.clip(eta, *link.span)
        mu = link.mean(eta)
        loss, error, variance = self._moments(y, eta, mu)
        slope = link.slope(eta, mu)
        ratio = slope / variance
        score, weight = error * ratio, slope * ratio
        if observed and self.is_concave and self.link != self.canonical:
            bend = link.bend(eta, mu) - ratio * self.variance_slope(mu)
            weight = np.maximum(weight - score * bend, 1e-8 * weight)
        possible = (variance > 0) & (eta > 0) if self.link == "sqrt" else variance > 0
        return Terms(np.where(possible, loss, np.nan), score, weight)

    def _moments(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array, Array]:
        """Return the loss, y - μ and the variance."""
        return self.loss(y, mu), y - mu, self.variance(mu)

    @abstractmethod
    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        """Return SciPy's distribution of each row."""

    @abstractmethod
    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        """Return each row's log-likelihood. Written out, since SciPy's are slow to build."""


class Gaussian(Family):
    name, title, links = "gaussian", "Gaussian", ("identity", "log", "inverse")
    canonical, concave = "identity", ("identity",)

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def variance_slope(self, mu: Array) -> Array:
        return np.zeros_like(mu)

    def loss(self, y: Array, mu: Array) -> Array:
        return np.square(y - mu)

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().norm(mu, np.sqrt(spread / weights))

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        return -(np.log(2 * np.pi * spread / weights) + weights * (y - mu) ** 2 / spread) / 2


class Gamma(Family):
    name, title, links = "gamma", "Gamma", ("inverse", "log", "identity")
    canonical, concave = "inverse", ("inverse", "log")
    needs = "positive values"

    def variance(self, mu: Array) -> Array:
        return mu * mu

    def variance_slope(self, mu: Array) -> Array:
        return 2 * mu

    def loss(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return 2 * (ratio - 1 - np.log(ratio))

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return y <= 0

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().gamma(weights / spread, scale=mu * spread / weights)

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        shape = weights / spread
        return shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - special.gammaln(shape)


class Counts(Family):
    links, outcome = ("log", "identity", "sqrt"), "count"
    concave = ("log",)
    needs = "whole counts (for a rate, use an offset)"
    ratios: ClassVar[dict[LinkName, str]] = {"log": "rate ratio"}
    checks = ("linearity", "overdispersion", "zeros", *_ROWS)

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return np.asarray((y < 0) | (np.abs(y - np.rint(y)) > 1e-7))


class Poisson(Counts):
    name, title, wider = "poisson", "Poisson", "negative_binomial"
    canonical = "log"

    def variance(self, mu: Array) -> Array:
        return mu

    def variance_slope(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def loss(self, y: Array, mu: Array) -> Array:
        return 2 * (_times_log1p(y, (y - mu) / mu) - (y - mu))

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().poisson(np.where(mu > MAX_COUNT, np.nan, mu))

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        return special.xlogy(y, mu) - mu - special.gammaln(y + 1)


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """The variance is μ + μ² / θ."""

    theta: float | None = field(default=None, compare=False)  # None until it is estimated.

    name, title = "negative_binomial", "negative binomial"

    def variance(self, mu: Array) -> Array:
        return mu + mu * mu / (self.theta or np.inf)

    def variance_slope(self, mu: Array) -> Array:
        return 1 + 2 * mu / (self.theta or np.inf)

    def loss(self, y: Array, mu: Array) -> Array:
        assert self.theta is not None
        return _negative_binomial_deviance(y, mu, self.theta)

    def _moments(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array, Array]:
        return self.loss(y, mu), y - mu, np.where(mu > 0, self.variance(mu), np.nan)

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().nbinom(spread, spread / (spread + np.where(mu > MAX_COUNT, np.nan, mu)))

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        # Loader's form, which has no difference of large numbers however large y and θ are.
        some = np.where(y > 0, y, 1.0)
        peak = _stirling_error(some + spread) - _stirling_error(some) - _stirling_error(spread)
        peak -= np.log(2 * np.pi * some * (1 + some / spread)) / 2
        return np.where(y > 0, peak, 0.0) - _negative_binomial_deviance(y, mu, spread) / 2


class Binomial(Family):
    """`y` is a proportion and `weights` its trials. The distribution counts successes."""

    name, title, links = "binomial", "binomial", ("logit", "probit", "cloglog", "log")
    canonical, concave = "logit", ("logit", "probit", "cloglog")
    outcome = "proportion"
    needs = (
        "0 or 1, two levels, cbind(successes, failures), or a proportion with its number of "
        "trials as `weights`"
    )
    ratios: ClassVar[dict[LinkName, str]] = {"logit": "odds ratio", "log": "risk ratio"}
    checks = ("linearity", "calibration", "overdispersion", *_ROWS)

    def outside_support(self, y: Array, trials: Array) -> Mask:
        whole = np.abs(y * trials - np.rint(y * trials)) < 1e-3
        return np.asarray(~((y >= 0) & (y <= 1) & whole))

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def variance_slope(self, mu: Array) -> Array:
        return 1 - 2 * mu

    def loss(self, y: Array, mu: Array) -> Array:
        return np.asarray(-2 * (special.xlogy(y, mu) + special.xlog1py(1 - y, -mu)))

    def least_loss(self, y: Array) -> Array:
        return self.loss(y, y)

    def terms(self, y: Array, eta: Array, observed: bool = False) -> Terms:
        if self.link != "logit":
            return super().terms(y, eta, observed)
        # The commonest model, in a third of the operations.
        inside = np.clip(eta, *LINKS["logit"].span)
        odds = np.exp(inside)
        total = odds + 1
        mu = odds / total
        return Terms(
            2 * (np.log(total) + np.maximum(eta - inside, 0) - y * eta), y - mu, mu / total
        )

    def _moments(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array, Array]:
        complement = LINKS[self.link].complement
        assert complement is not None
        rest = complement(eta)
        loss = -2 * (y * np.log(mu) + (1 - y) * np.log(rest))
        return loss, y * rest - (1 - y) * mu, mu * rest

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().binom(np.rint(weights), mu)

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        yes, no = y * weights, (1 - y) * weights
        ways = -np.log1p(weights) - special.betaln(yes + 1, no + 1)
        return ways + special.xlogy(yes, mu) + special.xlog1py(no, -mu)


FAMILIES: dict[FamilyName, type[Family]] = {
    kind.name: kind for kind in (Gaussian, Gamma, Poisson, NegativeBinomial, Binomial)
}
NORMAL = Gaussian("identity")


def family(name: FamilyName, link: LinkName | None) -> Family:
    kind = FAMILIES[name]
    if link is not None and link not in kind.links:
        allowed = listing(kind.links, last="or")
        raise InputError(f"the {name} family has no {link} link. Use {allowed}.")
    return kind(link or kind.links[0])


def _times_log1p(y: Array, x: Array) -> Array:
    """Return y log(1 + x), which is 0 where y is, and finite where 1 + x has rounded to 0."""
    return y * np.log1p(np.maximum(x, 2e-16 - 1))


def _negative_binomial_deviance(y: Array, mu: Array, theta: float) -> Array:
    gap = y - mu
    own = _times_log1p(y, theta * gap / (mu * (y + theta)))
    return 2 * (own - theta * np.log1p(gap / (mu + theta)))


def _stirling_error(x: Array | float) -> Array:
    """Return log Γ(x), less Stirling's approximation of it."""
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(x < 100, direct, (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x)


def _stats() -> Any:
    from scipy import stats  # It takes longer to import than a small study takes to run.

    return stats
