"""Link functions: how a mean follows from the linear predictor, `eta`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from regpipe.frozen import frozen
from regpipe.study.model_keys import LinkName
from regpipe.table import Array


@frozen
class Link:
    of: Callable[[Any], Any]  # eta, of the mean.
    mean: Callable[[Array], Array]
    slope: Callable[[Array, Array], Any]  # dμ/dη, of eta and the mean.
    bend: Callable[[Array, Array], Any]  # The second derivative over the first.
    complement: Callable[[Array], Array] | None = None  # 1 - μ, with its digits where μ is near 1.
    span: tuple[float, float] = (-np.inf, np.inf)  # Beyond it a variance would underflow.


LINKS: dict[LinkName, Link] = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: 1.0, lambda eta, mu: 0.0),
    "log": Link(
        np.log,
        np.exp,
        lambda eta, mu: mu,
        lambda eta, mu: 1.0,
        lambda eta: -np.expm1(eta),
        (-330, np.inf),
    ),
    "inverse": Link(
        lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -mu * mu, lambda eta, mu: -2 * mu
    ),
    "sqrt": Link(np.sqrt, np.square, lambda eta, mu: 2 * eta, lambda eta, mu: 1 / eta),
    "logit": Link(
        logit,
        expit,
        lambda eta, mu: mu * expit(-eta),
        lambda eta, mu: 1 - 2 * mu,
        lambda eta: expit(-eta),
        (-100, 100),
    ),
    "probit": Link(
        ndtri,
        ndtr,
        lambda eta, mu: np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi),
        lambda eta, mu: -eta,
        lambda eta: ndtr(-eta),
        (-25, 25),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta, mu: np.exp(eta - np.exp(eta)),
        lambda eta, mu: -np.expm1(eta),
        lambda eta: np.exp(-np.exp(eta)),
        (-100, 5.7),
    ),
}
