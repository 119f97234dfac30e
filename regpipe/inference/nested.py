"""Tests of one model against a larger one that contains it: R's anova(small, large)."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc, fdtrc

from regpipe.formula import Design, apply, constant
from regpipe.frozen import frozen
from regpipe.inference.coefficients import is_testable
from regpipe.models import (
    Covariance,
    Fit,
    JointFit,
    LinearPredictor,
    MinimisesSquares,
    Nestable,
    SharedQR,
)
from regpipe.models.linear_algebra import independent, triangle
from regpipe.table import Array


@frozen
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


@frozen
class NestedTest:
    smaller: str
    larger: str
    test: Test | None
    reason: str | None = None  # Why there is no test.
    requested: bool = True  # False for a step of a ladder or of a polynomial.

    @property
    def name(self) -> str:
        return f"{self.smaller} vs {self.larger}"


def deviance_test(fall: float, df: int, full: Nestable) -> Test:
    """Test a drop in deviance, with the dispersion of `full`."""
    fall, by_f = max(fall, 0.0), full.family.has_dispersion
    if not (df and is_testable(full)):
        return Test(df, fall, "F" if by_f else "χ²", np.nan, np.nan)
    if not by_f:
        return Test(df, fall, "χ²", fall, float(chdtrc(df, fall)))
    f = fall / df / full.dispersion
    return Test(df, fall, "F", f, float(fdtrc(df, full.df_resid, f)))


def wald_test(covariance: Covariance, contrasts: Array, departures: Array) -> Test:
    """Test that some contrasts' departures from a hypothesis are all zero."""
    chi2, df = covariance.wald(contrasts, departures)
    if np.isinf(covariance.df):
        return Test(df, np.nan, "Wald χ²", chi2, float(chdtrc(df, chi2)))
    f, spare = chi2 / (df or np.nan), float(np.mean(covariance.degrees(contrasts)))
    if df and (covariance.units is not None or covariance.parts):
        # Hotelling's allowance for a noisy covariance.
        spare = max(spare - df + 1, 1)
        f *= spare / (spare + df - 1)
    return Test(df, np.nan, "Wald F", f, float(fdtrc(df, spare, f)))


def why_not_nested(small: LinearPredictor, large: LinearPredictor, qr: SharedQR) -> str | None:
    """Return why there is no test, or None. Nesting is by span: 0 + I(x^2) is in poly(x, 2)."""
    if small.family != large.family:
        return "they have different families or links. Compare them by AIC instead."
    if reason := _why_zero_parts_differ(small.model.design.zero, large.model.design.zero, qr):
        return reason
    random, methods = large.model.design.random, {fit.model.estimator for fit in (small, large)}
    by_squares = all(isinstance(method, MinimisesSquares) for method in methods)
    if small.model.design.random and large.model.design.absorbed:
        return "one has random terms, and the other absorbed factors. Compare them by AIC instead."
    if len(methods) > 1 and not (by_squares or (random and small.likelihood)):
        return "they are fitted by different methods. Give both the same `method`."
    if small.model.response.expression != large.model.response.expression:
        return "their left sides differ. Compare them by AIC instead."
    if not is_testable(large):
        return "the larger one leaves no residual variation to test against."
    offsets = [fit.model.design.offset or constant(0) for fit in (small, large)]
    shift = [] if offsets[0] == offsets[1] else [apply("-", *offsets)]
    # An arbitrary function of a factor lies in a model only if all its levels do.
    lacking = (g for g in small.model.design.absorbed if g not in large.model.design.absorbed)
    levels = [apply("sin", apply("*", grouping.expression, 12345.678)) for grouping in lacking]
    within = large.model.estimator.reduced(large.model, qr)
    kept, _ = independent(within.of([*large.columns, *small.columns, *shift, *levels]))
    if len(kept) > large.rank or not large.model.design.has_random_terms_of(small.model.design):
        return "neither is a special case of the other. Compare them by AIC instead."
    sizes = {(fit.rank + fit.absorbed_df, fit.k) for fit in (small, large)}
    return "they are the same model." if len(sizes) == 1 else None


def _why_zero_parts_differ(small: Design | None, large: Design | None, qr: SharedQR) -> str | None:
    if small is None or large is None:
        edge = "a model with no zero part lies on the edge of one that has it, where χ² fails."
        return None if small is large else f"{edge} Compare them by AIC instead."
    kept, _ = independent(qr.of([*large.columns, *small.columns]))
    if len(kept) > len(large.columns) or small.offset != large.offset:
        return "neither is a special case of the other. Compare them by AIC instead."
    return None


def likelihood_ratio(small: Fit, large: Fit) -> Test:
    """Test nested mixed models. A variance of 0 is on its boundary, which takes off half a df."""
    assert small.likelihood is not None
    assert large.likelihood is not None
    df = round(large.k - small.k)
    fall = max(2 * (large.likelihood.value - small.likelihood.value), 0)
    fewer, more = (sum(len(t.columns) for t in fit.model.design.random) for fit in (small, large))
    p = float(chdtrc(df, fall))
    if more > fewer and fall > 1e-6:  # Stram and Lee's mixture.
        p = (p + (float(chdtrc(df - 1, fall)) if df > 1 else 0)) / 2
    return Test(df, fall, "χ²", fall, p)


def nested_test(
    small: Nestable,
    large: Nestable,
    covariance: Covariance,
    qr: SharedQR,
    full: Nestable | None = None,
) -> Test:
    """Test two nested fits. The dispersion is that of `full`, which defaults to the larger."""
    df, full, fall = small.df_resid - large.df_resid, full or large, small.deviance - large.deviance
    if not large.family.has_dispersion and large.likelihood and small.likelihood:
        fall = 2 * (large.likelihood.value - small.likelihood.value)  # Deviances differ in θ.
    if covariance.is_classical or not (df and is_testable(full)):
        return deviance_test(fall, df, full)
    # Write the smaller model in the larger one's orthonormal coordinates, and test what is left.
    offsets = [fit.model.design.offset or constant(0) for fit in (small, large)]
    within = large.model.estimator.reduced(large.model, qr)
    columns = [*large.columns, *small.columns, apply("-", *offsets)]
    joint = triangle(within.of(columns))[: large.rank]
    inside = large.factor @ np.linalg.solve(joint[:, : large.rank], joint[:, large.rank :])
    rest = np.linalg.qr(inside[:, :-1], mode="complete")[0][:, small.rank :]
    departures = rest.T @ (large.factor @ large.estimates - inside[:, -1])
    contrasts = rest.T @ large.factor
    zero, lesser = large.model.design.zero, small.model.design.zero
    if zero and lesser and isinstance(large, JointFit):
        width = len(zero.columns)
        joint = triangle(qr.of([*zero.columns, *lesser.columns]))[:width]
        rest = np.linalg.qr(joint[:, width:], mode="complete")[0][:, joint.shape[1] - width :]
        further = rest.T @ joint[:, :width]
        contrasts = block_diag(contrasts, further)
        departures = np.append(departures, further @ large.further[:width])
    if not (covariance.spec.by or large.completions):  # Clusters and imputations set their own df.
        covariance = replace(covariance, df=full.classical().df)
    return replace(wald_test(covariance, contrasts, departures), ss=fall)
