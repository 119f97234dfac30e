"""The errors and prediction intervals that findings rest on: R's, unless those would not hold."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import chdtrc

from regpipe.formula import outermost
from regpipe.frozen import frozen
from regpipe.inference.assumptions import (
    CheckContext,
    constant_variance,
    independence,
    overdispersion,
)
from regpipe.inference.assumptions.dependence import FEWEST_GROUPS, Dependence
from regpipe.inference.assumptions.verdict import MIN_DF
from regpipe.inference.prediction_limits import Limits, limits_that_hold
from regpipe.models import Clusters, Covariance, ErrorSpec, GroupEffects, WeightedQR, trials_of

Reason: TypeAlias = Literal[
    "dependence", "spread", "overdispersion", "random_terms", "few_groups", "density"
]

MOST_SLOPES = 200
FEW_GROUPS = 100  # With fewer, z tests are too bold.


@frozen(eq=False)
class Safeguards:
    context: CheckContext
    stated: Covariance  # Of the coefficient table.
    pooled: Covariance | None = None  # The table's, if the two above are of one completed data set.

    @cached_property
    def covariance(self) -> Covariance:
        if self.reason is None:
            return self.pooled or self.stated
        spec = ErrorSpec("hc2", small_sample=True)
        if self.reason == "few_groups":
            spec = ErrorSpec("satterthwaite")
        elif by := (*self._outermost, *(found.by for found in self.dependence)):
            spec = ErrorSpec("cr2", by)
        found = (self.pooled or self.stated).under(spec, self.context.sample)
        assert found is not None
        return found

    @cached_property
    def reason(self) -> Reason | None:
        """Why `standard_errors: auto` sets R's errors aside, if it does."""
        context, fit = self.context, self.context.fit
        if context.spec.standard_errors != "auto" or not fit.rank or fit.df_resid < MIN_DF:
            return None
        if self.dependence:
            return "dependence"
        if not fit.errors_hold:
            return "density"
        if self._outermost:
            return self._fault_of_mixed_model()
        if fit.family.is_discrete:
            is_wide = overdispersion.is_overdispersed(context)
            return "overdispersion" if is_wide or _understates(context) else None
        return "spread" if constant_variance.uneven(context) or _understates(context) else None

    @property
    def are_robust(self) -> bool:
        """Whether the findings' errors allow for uneven spread and for overdispersion."""
        return self.context.is_robust or self.reason not in (None, "few_groups")

    def _fault_of_mixed_model(self) -> Reason | None:
        """Test whether some estimate varies between groups more than the model says it can.

        If none does, go by the checks, provided that there are enough groups to cluster by.
        """
        fit, unit = self.context.fit, np.eye(self.context.fit.rank)[:MOST_SLOPES]
        for by in self._outermost:
            robust = fit.covariance(ErrorSpec("cr2", (by,)), self.context.sample).parts[-1]
            ratios, df = np.square(robust.se(unit) / self.stated.se(unit)), robust.degrees(unit)
            p = chdtrc(df, df * ratios) * len(ratios)
            if ((ratios > 1.15) & (p < independence.ALPHA_DECLARED)).any():
                return "random_terms"
        assert isinstance(fit, GroupEffects)
        fewest = min(len(table.keys) for table in fit.tables)
        if fewest >= FEWEST_GROUPS:
            if overdispersion.is_overdispersed(self.context):
                return "overdispersion"
            if "constant_variance" in fit.checks and constant_variance.uneven(self.context):
                return "spread"
        return "few_groups" if fewest < FEW_GROUPS and np.isinf(self.stated.df) else None

    @cached_property
    def _outermost(self) -> list[Clusters]:
        """The groupings of the random terms that are not nested in another."""
        design, sample = self.context.fit.model.design, self.context.sample
        own = design.groupings if design.random else []
        values = {grouping: sample.evaluate(grouping.expression).values for grouping in own}
        return [Clusters(grouping.label, grouping.expression) for grouping in outermost(values)]

    @cached_property
    def dependence(self) -> list[Dependence]:
        """What the errors must allow for: at most one grouping, and one order in time."""
        found = independence.to_allow_for(self.context)
        return [test for test in found if not (test.spanned and self._outermost)]

    @cached_property
    def limits(self) -> Limits | None:
        """Prediction limits to use in place of the fit's own, where a check rejects those."""
        classical = self.context.spec.standard_errors == "classical"
        found = None if classical else limits_that_hold(self.context)
        if found and self.pooled and isinstance(self.pooled.fit, WeightedQR):
            return replace(found, fit=self.pooled.fit)
        return found


def _understates(context: CheckContext) -> bool:
    """Tell whether the rows that decide some slope have larger residuals than R's errors assume.

    This is White's test, aimed at each coefficient.
    """
    fit, rows = context.fit, context.subsample
    if fit.family.outcome == "proportion" and (trials_of(fit.model, rows.block) == 1).all():
        return False  # The mean of a 0 or 1 fixes its variance.
    if fit.family.outcome == "ordered":
        return False  # So do the probabilities of levels.
    slopes = np.flatnonzero(fit.assign >= 0)[:MOST_SLOPES]
    basis = fit.orthonormal(rows.matrix)
    free = 1 - np.einsum("ij,ij->i", basis, basis)
    used = free > 1e-8
    squares = rows.residual[used] ** 2 / free[used] / fit.dispersion
    shares = np.square(basis[used] @ fit.inverse_factor[slopes if slopes.size else [0]].T)
    shares /= shares.sum(axis=0).clip(1e-300)
    ratios = squares @ shares / (squares.mean() if fit.family.has_dispersion else 1)
    departures = shares - shares.mean(axis=0) if fit.family.has_dispersion else shares
    noise = np.clip(squares.var() / squares.mean() ** 2, 2, 3) * np.square(departures).sum(axis=0)
    df = 2 / noise.clip(1e-12)
    p = chdtrc(df, df * ratios) * len(ratios)
    return bool(((ratios > 1.05) & (p < independence.ALPHA_DECLARED)).any())
