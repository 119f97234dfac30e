"""The distributions that a response can have, in R's conventions."""

from abc import ABC, abstractmethod
from dataclasses import field
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from regpipe.errors import InputError, listing
from regpipe.frozen import frozen
from regpipe.models import distributions
from regpipe.models.distributions import Distribution
from regpipe.models.links import LINKS
from regpipe.study.assumptions import AssumptionName
from regpipe.study.model_keys import FamilyName, LinkName
from regpipe.table import Array, Mask

Outcome: TypeAlias = Literal["measurement", "count", "proportion", "ordered"]

_ROWS: tuple[AssumptionName, ...] = (
    "independence", "outliers", "influence", "collinearity", "sample_size",
)  # fmt: skip


class Terms(NamedTuple):
    """What each row of weight 1 adds to a fit. The derivatives are by `eta`, at dispersion 1."""

    loss: Array  # The deviance, plus `Family.least_loss`. Not finite where the mean is impossible.
    score: Array  # The slope of the log-likelihood.
    weight: Array  # The information.


@frozen
class Family(ABC):
    """A distribution and a link. `spread` below is the dispersion, or θ where there is one."""

    link: LinkName
    # What a quasi family's log-likelihood is divided by, for QAIC. It is the same in a whole study.
    c_hat: float = field(default=1.0, compare=False, kw_only=True)

    name: ClassVar[FamilyName]
    title: ClassVar[str]
    links: ClassVar[tuple[LinkName, ...]]  # R's default comes first.
    canonical: ClassVar[LinkName | None] = None  # Where observed information is as expected.
    concave: ClassVar[tuple[LinkName, ...]]  # The links whose likelihood has one smooth peak.
    outcome: ClassVar[Outcome] = "measurement"
    is_quasi: ClassVar[bool] = False  # Whether it gives only a mean and a variance.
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
        return self.is_quasi or not self.is_discrete

    @property
    def parameters(self) -> int:
        """How many parameters a criterion charges it for. As in MuMIn, a ĉ of 1 is free."""
        return int(
            self.c_hat != 1 if self.is_quasi else self.has_dispersion or hasattr(self, "theta")
        )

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

    def information_slope(self, eta: Array) -> Array:
        """Return the derivative by `eta` of the log of the expected information."""
        link = LINKS[self.link]
        eta = np.clip(eta, *link.span)
        mu = link.mean(eta)
        ratio = link.slope(eta, mu) / self._moments(mu, eta, mu)[2]
        return np.asarray(2 * link.bend(eta, mu) - ratio * self.variance_slope(mu))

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
    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        """Return the distribution of each row."""

    def log_density(self, y: Array, mu: Array, spread: Any, weights: Array) -> Array:
        """Return each row's log-likelihood."""
        return self.distribution(mu, spread, weights).log_density(y)


class Gaussian(Family):
    name, title, links = "gaussian", "Gaussian", ("identity", "log", "inverse")
    canonical, concave = "identity", ("identity",)

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def variance_slope(self, mu: Array) -> Array:
        return np.zeros_like(mu)

    def loss(self, y: Array, mu: Array) -> Array:
        return np.square(y - mu)

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        return distributions.Normal(mu, spread / weights)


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

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        return distributions.Gamma(mu, weights / spread)


class Counts(Family):
    links, outcome = ("log", "identity", "sqrt"), "count"
    concave = ("log",)
    needs = "whole counts (for a rate, use an offset)"
    ratios: ClassVar[dict[LinkName, str]] = {"log": "rate ratio"}
    checks = ("linearity", "overdispersion", "zeros", *_ROWS)

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return np.asarray((y < 0) | (np.abs(y - np.rint(y)) > 1e-7))


class Poisson(Counts):
    name: ClassVar[FamilyName] = "poisson"
    title = "Poisson"
    wider: ClassVar[FamilyName | None] = "negative_binomial"
    canonical = "log"

    def variance(self, mu: Array) -> Array:
        return mu

    def variance_slope(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def loss(self, y: Array, mu: Array) -> Array:
        return 2 * (distributions.times_log1p(y, (y - mu) / mu) - (y - mu))

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        return distributions.Poisson(mu)


@frozen
class NegativeBinomial(Counts):
    """The variance is μ + μ² / θ."""

    theta: float | None = field(default=None, compare=False)  # None until it is estimated.

    name, title = "negative_binomial", "negative binomial"

    def variance(self, mu: Array) -> Array:
        return mu + mu * mu / (self.theta or np.inf)

    def variance_slope(self, mu: Array) -> Array:
        return 1 + 2 * mu / (self.theta or np.inf)

    def loss(self, y: Array, mu: Array) -> Array:
        return distributions.NegativeBinomial(mu, self.theta).deviance(y)

    def _moments(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array, Array]:
        return self.loss(y, mu), y - mu, np.where(mu > 0, self.variance(mu), np.nan)

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        return distributions.NegativeBinomial(mu, spread)


class Binomial(Family):
    """`y` is a proportion and `weights` its trials. The distribution counts successes."""

    name: ClassVar[FamilyName] = "binomial"
    title = "binomial"
    links: ClassVar[tuple[LinkName, ...]] = ("logit", "probit", "cloglog", "log")
    canonical, concave = "logit", ("logit", "probit", "cloglog")
    outcome: ClassVar[Outcome] = "proportion"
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

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        return distributions.Binomial(mu, np.rint(weights))

    def log_density(self, y: Array, mu: Array, spread: Any, weights: Array) -> Array:
        return distributions.Binomial(mu, weights).log_density(y * weights)


class QuasiPoisson(Poisson):
    """The variance is φμ. Its log-density is Poisson's, for QAIC."""

    name, title, wider, is_quasi = "quasipoisson", "quasi-Poisson", None, True
    needs = "values that are not negative"
    checks = ("linearity", *_ROWS)

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return y < 0

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Distribution:
        """Return a distribution with the right mean and variance, for prediction intervals."""
        if spread > 1:
            return distributions.NegativeBinomial(mu, mu / (spread - 1))
        return distributions.Gamma(mu, mu / spread)

    def log_density(self, y: Array, mu: Array, spread: Any, weights: Array) -> Array:
        return distributions.Poisson(mu).log_density(y)


class QuasiBinomial(Binomial):
    """The variance is φ times the binomial's. Its log-density is the binomial's, for QAIC."""

    name, title, wider, is_quasi = "quasibinomial", "quasi-binomial", None, True
    needs = "proportions from 0 to 1, two levels, or cbind(successes, failures)"
    checks = ("linearity", *_ROWS)

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return np.asarray(~((y >= 0) & (y <= 1)))


class Ordinal(Binomial):
    """Ordered levels. Each split of them into lower and higher is binomial."""

    name, title, links, outcome = "ordinal", "ordinal", ("logit", "probit", "cloglog"), "ordered"
    checks = ("proportional_odds", "linearity", *(name for name in _ROWS if name != "outliers"))


FAMILIES: dict[FamilyName, type[Family]] = {
    kind.name: kind
    for kind in (
        Gaussian, Gamma, Poisson, NegativeBinomial, Binomial, QuasiPoisson, QuasiBinomial, Ordinal,
    )
}  # fmt: skip
NORMAL = Gaussian("identity")


def family(name: FamilyName, link: LinkName | None) -> Family:
    kind = FAMILIES[name]
    if link is not None and link not in kind.links:
        allowed = listing(kind.links, last="or")
        raise InputError(f"the {name} family has no {link} link. Use {allowed}.")
    return kind(link or kind.links[0])
