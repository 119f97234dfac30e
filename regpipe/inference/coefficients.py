"""Tests and intervals for coefficients: R's summary() and confint()."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from regpipe.models import Covariance, Fit
from regpipe.table import Array


@dataclass(frozen=True, slots=True)
class Coefficient:
    """A row of the coefficient table. NaN if aliased; only the estimate if no covariance."""

    term: str
    estimate: float = np.nan
    se: float = np.nan
    t: float = np.nan  # z, where the family has no dispersion.
    p: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan


def is_testable(fit: Fit) -> bool:
    """Tell whether the dispersion is known or estimable, as tests need."""
    return not (fit.flaw and fit.family.has_dispersion)


def two_sided(t: Array, df: float) -> Array:
    return np.asarray(2 * stdtr(df, -np.abs(t)))


def coefficients(fit: Fit, covariance: Covariance | None) -> tuple[Coefficient, ...]:
    parameters = fit.parameters()
    if covariance is None:
        return tuple(Coefficient(*parameter) for parameter in parameters)
    estimates, se = np.array([value for _, value in parameters]), np.full(len(parameters), np.nan)
    se[covariance.fit.kept] = covariance.se(np.eye(fit.rank))
    with np.errstate(all="ignore"):
        t = estimates / se if is_testable(fit) else np.full(len(se), np.nan)
    p, margin = two_sided(t, covariance.df), covariance.critical * se
    columns = [estimates, se, t, p, estimates - margin, estimates + margin]
    rows = zip(parameters, np.array(columns).T.tolist(), strict=True)
    return tuple(Coefficient(name, *row) for (name, _), row in rows)
