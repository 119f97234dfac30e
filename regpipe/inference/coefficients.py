"""Tests and intervals for coefficients: R's summary() and confint()."""

from dataclasses import dataclass

import numpy as np

from regpipe.models import Covariance, Fit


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


def coefficients(fit: Fit, covariance: Covariance | None) -> tuple[Coefficient, ...]:
    parameters = fit.parameters()
    if covariance is None:
        return tuple(Coefficient(*parameter) for parameter in parameters)
    unit, estimates = np.eye(fit.rank), covariance.fit.estimates
    se, margin = covariance.se(unit), covariance.margin(unit)
    with np.errstate(all="ignore"):
        tested = estimates if is_testable(fit) else np.full(fit.rank, np.nan)
        t, p = tested / se, covariance.p_values(unit, tested)
    table = np.full((len(parameters), 6), np.nan)
    table[covariance.fit.kept] = np.array(
        [estimates, se, t, p, estimates - margin, estimates + margin]
    ).T
    rows = zip(parameters, table.tolist(), strict=True)
    return tuple(Coefficient(name, *row) for (name, _), row in rows)
