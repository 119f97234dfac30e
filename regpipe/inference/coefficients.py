"""Tests and intervals for coefficients: R's summary() and confint()."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtr

from regpipe.frozen import frozen
from regpipe.models import Covariance, Fit, Profile, Profiled
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices


@frozen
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
    if not (covariance and isinstance(fit := covariance.fit, Profiled) and is_testable(fit)):
        return None
    if fit.completions:  # Pooled estimates have no likelihood to profile.
        return None
    if covariance.is_classical:
        return fit.profile(sample)
    profile = fit.profile(sample) if fit.unbounded.size else None
    return profile and _Scaled(profile, covariance, fit.unbounded)


@frozen(eq=False)
class _Scaled(Profile):
    """Wald's robust answers fail under separation. There the profile is stretched instead."""

    profile: Profile
    covariance: Covariance
    unbounded: Indices

    def margins(self, contrasts: Array, level: float, df: float = np.inf) -> Array:
        robust = replace(self.covariance, level=level)
        found = np.tile(robust.margin(contrasts), (2, 1))
        for j, stretch in self._separated(contrasts):
            deviate = stretch * robust.critical(contrasts[[j]]).item()
            # On 1 df, even a large deviate has a level that is not rounded to 1.
            found[:, [j]] = self.profile.margins(contrasts[[j]], 2 * stdtr(1, deviate) - 1, df=1)
        return found

    def p_values(self, contrasts: Array, departures: Array) -> Array:
        found = self.covariance.p_values(contrasts, departures)
        for j, stretch in self._separated(contrasts):
            deviate = ndtri(self.profile.p_values(contrasts[[j]], departures[[j]]).clip(1e-300) / 2)
            found[[j]] = 2 * stdtr(self.covariance.degrees(contrasts[[j]]), deviate / stretch)
        return found

    def _separated(self, contrasts: Array) -> list[tuple[int, float]]:
        """List the contrasts that separation touches, each with robust over classical error."""
        fit = self.covariance.fit
        assert isinstance(fit, Profiled)
        which = np.flatnonzero(np.nan_to_num(contrasts[:, self.unbounded]).any(axis=1))
        ratios = self.covariance.se(contrasts[which]) / fit.classical().se(contrasts[which])
        return list(zip(which.tolist(), ratios.tolist(), strict=True))


def unbounded(fit: Fit) -> list[str]:
    """Name the coefficients whose estimates are Firth's, as their likelihood has no peak."""
    found = fit.kept[fit.unbounded] if isinstance(fit, Profiled) else np.arange(0)
    return [fit.model.design.names[j] for j in found]


def listed(fit: Fit, rows: tuple[Coefficient, ...]) -> tuple[Coefficient, ...]:
    """Leave out the intercept where absorbed factors or thresholds stand in for it."""
    return rows[1:] if fit.model.hides_intercept else rows


def coefficients(
    fit: Fit, covariance: Covariance | None, sample: Sample | None = None
) -> tuple[Coefficient, ...]:
    """Return the coefficient table. Without the fit's `sample`, every interval is Wald's."""
    parameters = fit.parameters()
    if covariance is None:
        return tuple(Coefficient(*parameter) for parameter in parameters)
    unit, places = covariance.fit.tabulated()
    estimates = unit @ covariance.fit.all_estimates
    se = covariance.se(unit)
    below = above = covariance.margin(unit)
    with np.errstate(all="ignore"):
        tested = estimates if is_testable(fit) else np.full(len(unit), np.nan)
        t, p = tested / se, covariance.p_values(unit, tested)
    if sample and isinstance(fit, Profiled) and (profile := profile_of(covariance, sample)):
        below, above = profile.margins(unit, covariance.level)
        # Wald's test fails where the likelihood has no peak.
        p[fit.unbounded] = profile.p_values(unit[fit.unbounded], estimates[fit.unbounded])
    df = degrees if np.ndim(degrees := covariance.degrees(unit)) else np.full(len(unit), np.nan)
    table = np.full((len(parameters), 7), np.nan)
    table[places] = np.array([estimates, se, t, p, estimates - below, estimates + above, df]).T
    rows = zip(parameters, table.tolist(), strict=True)
    return tuple(Coefficient(name, *row) for (name, _), row in rows)
