"""Tests and intervals for coefficients: R's summary() and confint()."""

from dataclasses import dataclass

import numpy as np

from regpipe.models import Covariance, Fit, Profiled
from regpipe.sample.blocks import Sample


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


def profiled(covariance: Covariance | None) -> Profiled | None:
    """Return the fit, if its intervals under this covariance follow its profile likelihood."""
    fit = covariance.fit if covariance and covariance.is_classical else None
    return fit if isinstance(fit, Profiled) else None


def unbounded(fit: Fit) -> list[str]:
    """Name the coefficients whose estimates are Firth's, as their likelihood has no peak."""
    found = fit.kept[fit.unbounded] if isinstance(fit, Profiled) else np.arange(0)
    return [fit.model.design.names[j] for j in found]


def coefficients(
    fit: Fit, covariance: Covariance | None, sample: Sample | None = None
) -> tuple[Coefficient, ...]:
    """Without the fit's `sample`, every interval is Wald's."""
    parameters = fit.parameters()
    if covariance is None:
        return tuple(Coefficient(*parameter) for parameter in parameters)
    unit, estimates = np.eye(fit.rank), covariance.fit.estimates
    se = covariance.se(unit)
    below = above = covariance.margin(unit)
    with np.errstate(all="ignore"):
        tested = estimates if is_testable(fit) else np.full(fit.rank, np.nan)
        t, p = tested / se, covariance.p_values(unit, tested)
    if sample and (own := profiled(covariance)) and is_testable(fit):
        below, above = own.margins(unit, covariance.level, sample)
        # Wald's test fails where the likelihood has no peak.
        p[own.unbounded] = own.p_values(unit[own.unbounded], estimates[own.unbounded], sample)
    table = np.full((len(parameters), 6), np.nan)
    table[covariance.fit.kept] = np.array(
        [estimates, se, t, p, estimates - below, estimates + above]
    ).T
    rows = zip(parameters, table.tolist(), strict=True)
    return tuple(Coefficient(name, *row) for (name, _), row in rows)
