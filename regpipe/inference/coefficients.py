"""Tests and intervals for coefficients: R's summary() and confint()."""

from dataclasses import dataclass

import numpy as np

from regpipe.models import Covariance, Fit, Profile, Profiled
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
    df: float = np.nan  # Satterthwaite's, where each coefficient has its own.


def is_testable(fit: Fit) -> bool:
    """Tell whether the dispersion is known or estimable, as tests need."""
    return not (fit.flaw and fit.family.has_dispersion)


def profile_of(covariance: Covariance | None, sample: Sample) -> Profile | None:
    """Return the profile likelihood, if intervals under this covariance follow it."""
    fit = covariance.fit if covariance and covariance.is_classical else None
    return fit.profile(sample) if isinstance(fit, Profiled) and is_testable(fit) else None


def unbounded(fit: Fit) -> list[str]:
    """Name the coefficients whose estimates are Firth's, as their likelihood has no peak."""
    found = fit.kept[fit.unbounded] if isinstance(fit, Profiled) else np.arange(0)
    return [fit.model.design.names[j] for j in found]


def listed(fit: Fit, rows: tuple[Coefficient, ...]) -> tuple[Coefficient, ...]:
    """Leave out the intercept where it is absorbed along with some factors."""
    return rows[1:] if fit.model.design.absorbed else rows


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
    if sample and isinstance(fit, Profiled) and (profile := profile_of(covariance, sample)):
        below, above = profile.margins(unit, covariance.level)
        # Wald's test fails where the likelihood has no peak.
        p[fit.unbounded] = profile.p_values(unit[fit.unbounded], estimates[fit.unbounded])
    df = degrees if np.ndim(degrees := covariance.degrees(unit)) else np.full(fit.rank, np.nan)
    table = np.full((len(parameters), 7), np.nan)
    table[covariance.fit.kept] = np.array(
        [estimates, se, t, p, estimates - below, estimates + above, df]
    ).T
    rows = zip(parameters, table.tolist(), strict=True)
    return tuple(Coefficient(name, *row) for (name, _), row in rows)
