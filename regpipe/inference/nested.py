"""Tests of one model against a larger one that contains it: R's anova(small, large)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc, fdtrc

from regpipe.formula.expression import constant
from regpipe.formula.operations import apply
from regpipe.inference.coefficients import Covariance
from regpipe.models.base import Fit
from regpipe.models.linear_algebra import independent, triangle
from regpipe.models.qr import SharedQR


@dataclass(frozen=True, slots=True)
class Test:
    """A test that some coefficients are zero."""

    df: int
    ss: float  # The fall in the residual sum of squares, or in the deviance.
    kind: Literal["F", "Wald F", "χ²", "Wald χ²"]  # The Wald tests use robust errors.
    statistic: float
    p: float

    @property
    def f(self) -> float:
        return self.statistic if "F" in self.kind else np.nan


@dataclass(frozen=True, slots=True)
class NestedTest:
    smaller: str
    larger: str
    test: Test | None
    reason: str | None = None  # Why there is no test.
    requested: bool = True  # False for a step of a ladder or of a polynomial.

    @property
    def name(self) -> str:
        return f"{self.smaller} vs {self.larger}"


def deviance_test(fall: float, df: int, full: Fit, wald: bool = False) -> Test:
    """Test a fall in deviance against the dispersion of `full`."""
    fall, by_f = max(fall, 0.0), full.model.family.has_dispersion
    if not (df and full.is_testable):
        return Test(df, fall, "F" if by_f else "χ²", np.nan, np.nan)
    if not by_f:
        return Test(df, fall, "Wald χ²" if wald else "χ²", fall, float(chdtrc(df, fall)))
    f = fall / df / full.dispersion
    return Test(df, fall, "Wald F" if wald else "F", f, float(fdtrc(df, full.df_resid, f)))


def why_not_nested(small: Fit, large: Fit, qr: SharedQR) -> str | None:
    """Judge nesting by column space, so that 0 + I(x^2) is inside poly(x, 2)."""
    if small.model.family != large.model.family:
        return "they have different families or links. Compare them by AIC instead."
    if small.model.response.expression != large.model.response.expression:
        return "their left sides differ. Compare them by AIC instead."
    if not large.is_testable:
        return "the larger one leaves no residual variation to test against."
    offsets = [fit.model.design.offset or constant(0) for fit in (small, large)]
    shift = [] if offsets[0] == offsets[1] else [apply("-", *offsets)]
    kept, _ = independent(qr.of([*large.columns, *small.columns, *shift]))
    if len(kept) > large.rank:
        return "neither is a special case of the other. Compare them by AIC instead."
    return "they are the same model." if small.rank == large.rank else None


def nested_test(small: Fit, large: Covariance, qr: SharedQR, full: Fit | None = None) -> Test:
    """Test two nested fits. The dispersion is that of `full`, which defaults to the larger."""
    fit, df = large.fit, large.fit.rank - small.rank
    full, fall = full or fit, small.deviance - fit.deviance
    if not fit.model.family.has_dispersion:  # Deviances differ in θ for the negative binomial.
        fall = 2 * (fit.log_likelihood - small.log_likelihood)
    if large.meat is None or not df:
        return deviance_test(fall, df, full)
    # Write the smaller model in the larger one's orthonormal coordinates, and test what is left.
    offsets = [f.model.design.offset or constant(0) for f in (small, fit)]
    joint = triangle(qr.of([*fit.columns, *small.columns, apply("-", *offsets)]))[: fit.rank]
    inside = fit.factor @ np.linalg.solve(joint[:, : fit.rank], joint[:, fit.rank :])
    rest = np.linalg.qr(inside[:, :-1], mode="complete")[0][:, small.rank :]
    departure = rest.T @ (fit.factor @ fit.estimates - inside[:, -1])
    standardised = np.linalg.lstsq((large.meat @ rest).T, departure)[0]
    tested = deviance_test(
        float(standardised @ standardised) * full.dispersion, df, full, wald=True
    )
    return Test(df, fall, tested.kind, tested.statistic, tested.p)
