"""The distributions that a response can have, in R's conventions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import special

from regpipe.errors import InputError, listing
from regpipe.study.assumptions import AssumptionName
from regpipe.study.model_keys import FamilyName, LinkName
from regpipe.table import Array, Mask

MAX_COUNT = 1e12  # Far beyond this mean, SciPy's search for a quantile never ends.

_ROWS: tuple[AssumptionName, ...] = (
    "independence", "outliers", "influence", "collinearity", "sample_size",
)  # fmt: skip


@dataclass(frozen=True)
class Family(ABC):
    """A distribution and a link. `spread` below is the dispersion, or θ where there is one."""

    link: LinkName

    name: ClassVar[FamilyName]
    title: ClassVar[str]
    links: ClassVar[tuple[LinkName, ...]]  # R's default comes first.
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

    def __str__(self) -> str:
        return f"{self.title}, {self.link} link"

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return np.zeros(len(y), dtype=bool)

    @abstractmethod
    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        """Return SciPy's distribution of each row."""

    @abstractmethod
    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        """Return each row's log-likelihood. Written out, since SciPy's are slow to build."""


class Gaussian(Family):
    name, title, links = "gaussian", "Gaussian", ("identity", "log", "inverse")

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().norm(mu, np.sqrt(spread / weights))

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        return -(np.log(2 * np.pi * spread / weights) + weights * (y - mu) ** 2 / spread) / 2


class Gamma(Family):
    name, title, links = "gamma", "Gamma", ("inverse", "log", "identity")
    needs = "positive values"

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return y <= 0

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().gamma(weights / spread, scale=mu * spread / weights)

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        shape = weights / spread
        return shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - special.gammaln(shape)


class Counts(Family):
    links, outcome = ("log", "identity", "sqrt"), "count"
    needs = "whole counts (for a rate, use an offset)"
    ratios: ClassVar[dict[LinkName, str]] = {"log": "rate ratio"}
    checks = ("linearity", "overdispersion", "zeros", *_ROWS)

    def outside_support(self, y: Array, trials: Array) -> Mask:
        return np.asarray((y < 0) | (np.abs(y - np.rint(y)) > 1e-7))


class Poisson(Counts):
    name, title, wider = "poisson", "Poisson", "negative_binomial"

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().poisson(np.where(mu > MAX_COUNT, np.nan, mu))

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        return special.xlogy(y, mu) - mu - special.gammaln(y + 1)


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """The variance is μ + μ² / θ."""

    theta: float | None = field(default=None, compare=False)  # None until it is estimated.

    name, title = "negative_binomial", "negative binomial"

    def distribution(self, mu: Array, spread: float, weights: Array | float) -> Any:
        return _stats().nbinom(spread, spread / (spread + np.where(mu > MAX_COUNT, np.nan, mu)))

    def log_density(self, y: Array, mu: Array, spread: float, weights: Array) -> Any:
        ways = -np.log(y + spread) - special.betaln(y + 1, spread)
        return ways - spread * np.log1p(mu / spread) + special.xlogy(y, mu / (mu + spread))


class Binomial(Family):
    """`y` is a proportion and `weights` its trials. The distribution counts successes."""

    name, title, links = "binomial", "binomial", ("logit", "probit", "cloglog", "log")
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


def _stats() -> Any:
    from scipy import stats  # It takes longer to import than a small study takes to run.

    return stats
