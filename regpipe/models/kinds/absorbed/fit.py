"""A least-squares fit with absorbed factors. Its estimates decide the levels' effects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regpipe.errors import StudyWarning
from regpipe.formula import Expression, Scope
from regpipe.formula.groups import ranks
from regpipe.frozen import frozen
from regpipe.models.absorbed_factors import AbsorbedFactors
from regpipe.models.base import RCall
from regpipe.models.covariance import Covariance, ErrorSpec
from regpipe.models.kinds.absorbed.levels import WithLevels
from regpipe.models.kinds.absorbed.projection import Projection
from regpipe.models.kinds.absorbed.within import WithinQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices
from regpipe.templating import warning

MOST_WRITTEN_OUT = 500  # Levels that lm() is asked to fit.
# lm()'s, from which fixest's differs where there are weights.
_LOG_LIKELIHOOD = (
    "with(list(w = if (is.null(fit$weights)) 1 else fit$weights, n = nobs(fit)), "
    "(sum(log(w)) - n * (log(2 * pi * sum(w * resid(fit)^2) / n) + 1)) / 2)"
)


@frozen(eq=False, kw_only=True)
class AbsorbedFit(WithLevels, AbsorbedFactors):
    rows: WithinQR
    total: float  # The sum of squares about the mean. `null_deviance` is that within the factors.

    def levels(self) -> dict[str, int]:
        return {g.label: self.rows.counts[g.label] for g in self.model.design.absorbed}

    def places(self, scope: Scope) -> list[Indices]:
        return self.rows.places(scope)

    def effects_of(self, columns: Sequence[Expression]) -> Array:
        return self.rows.effects(columns)

    @property
    def null_vector(self) -> Array:
        return self.rows.projection.null_vector

    def scoring_state(self) -> dict[str, Any]:
        columns = self.model.columns
        return {
            "factors": [[factor.grouping.parts, factor.keys] for factor in self.rows.factors],
            "effects": list(zip(columns, self.effects_of(columns).T, strict=True)),
            "sizes": self.rows.projection.sizes,
            "null_vector": self.null_vector,
        }

    def absorbed_leverage(self, block: Block, weights: Array) -> Array:
        return weights * self.level_variances(self.places(block), weights)

    def level_variances(self, places: Sequence[Indices], weights: Array | float) -> Array:
        projection = self.rows.projection
        if all(own.min(initial=0) >= 0 for own in places):
            return (projection.variances(places, weights) - 1 / self.rows.weight).clip(0)
        known = [np.maximum(own, s) for own, s in zip(places, projection.starts, strict=False)]
        return np.where(np.min(places, axis=0) < 0, 0, self.level_variances(known, weights))

    def demeaning(self, block: Block) -> tuple[Callable[[Array], Array], int]:
        codes = [ranks(own) for own in self.rows.places(block)]
        # A sample of a large table can have a new level of the other factors in most rows.
        if block.rows < self.n and sum(own.max() for own in codes) > 0.75 * block.rows:
            codes = codes[:1]
        projection, root = Projection(codes, block.weights), np.sqrt(block.weights)[:, None]
        return lambda columns: root * projection.residuals(columns / root), projection.rank

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance:
        """Residuals sum to 0 in each level, so a sandwich cannot see the error of the mean."""
        found = super().covariance(spec, sample)
        if not isinstance(found.middle, np.ndarray):
            return found
        is_mean = np.arange(self.rank) == 0
        middle = np.vstack([np.sqrt(self.dispersion) * is_mean, found.middle * ~is_mean])
        units = None if found.units is None else found.units * ~is_mean
        return replace(found, middle=middle, units=units)

    def statistics(self) -> dict[str, float]:
        found, left = super().statistics(), self.deviance / (self.total or np.nan)
        adjusted = 1 - left * (self.n - 1) / (self.df_resid or np.nan)
        return found | {"r2": 1 - left, "adj_r2": adjusted, "r2_within": found["r2"]}

    @property
    def absorbed(self) -> list[str]:
        design = self.model.design
        pairs = zip(design.names, design.columns, strict=True)
        return [name for name, column in pairs if column in self.rows.constant]

    def warnings(self) -> Iterator[StudyWarning]:
        if names := self.absorbed:
            yield warning("absorbed", columns=names, factors=list(self.levels()))
        yield from super().warnings()

    def r_call(self, weighted: bool) -> RCall:
        if self.absorbed_df <= MOST_WRITTEN_OUT:
            return RCall("lm")
        return RCall(
            "fixest::feols", {"vcov": '"iid"', "fixef.rm": '"none"'}, _LOG_LIKELIHOOD, absorbs=True
        )
