"""A fitted mixed model. Given the groups' effects, it is a least-squares fit or a GLM."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import stdtrit

from regpipe.errors import StudyWarning
from regpipe.formula import Scope
from regpipe.formula.groups import lies_within
from regpipe.frozen import frozen
from regpipe.models import capabilities as can
from regpipe.models.base import RCall
from regpipe.models.covariance import CLASSICAL, Covariance, ErrorSpec
from regpipe.models.families import Family
from regpipe.models.fitting import estimator_for
from regpipe.models.group_effects import GroupEffects, GroupTable, VarianceComponent
from regpipe.models.kinds.mixed.solution import Solution
from regpipe.models.linear_algebra import positive_root
from regpipe.models.pooling import pooled_components
from regpipe.sample.blocks import Block, Sample
from regpipe.study.assumptions import AssumptionName
from regpipe.table import Array, Indices
from regpipe.templating import warning

# The variance of the latent error behind a yes or no.
_LATENT = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}


@frozen(eq=False, kw_only=True)
class MixedPredictor(GroupEffects, can.PredictiveDistribution, can.Storable):
    """The part that predicts, which a stored fit has too."""

    theta: float | None  # Only for the negative binomial.

    @cached_property
    def given(self) -> Any:
        """The fit that takes the groups' effects as known."""
        estimator = estimator_for(None, self.model.family)
        assert isinstance(estimator, can.Restoring)
        own = {name: getattr(self, name) for name in ("model", "n", "kept", "estimates", "factor")}
        state = {"theta": self.theta, "smearing": None}
        return estimator.restore(state, **own, dispersion=self.dispersion)

    @property
    def family(self) -> Family:
        family: Family = self.given.family
        return family

    @property
    def checks(self) -> tuple[AssumptionName, ...]:
        # Shrunken effects make fitted probabilities look too timid, whatever the model.
        own = (name for name in self.family.checks if name not in ("influence", "calibration"))
        return (*own, "group_effects", "random_slopes", "influential_groups")

    def expected(self, eta: Array) -> Array:
        return np.asarray(self.given.expected(eta))

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        weights, residuals = self.given.working(eta, block)
        return weights, residuals

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        return np.asarray(self.given.scores(eta, block, seed))

    def distribution(self, eta: Array, weights: Array | float = 1.0) -> Any:
        return self.given.distribution(eta, weights)

    def mean(self, eta: Array, scope: Scope) -> Array:
        """Average over new groups' effects and, for a transformed left side, over normal errors."""
        response, is_linear = self.model.response, self.family.has_dispersion
        if is_linear and response.shape == "linear":
            return self.centre(eta, scope)
        variance = self.uncertainty(scope, np.zeros((scope.rows, 0))).new
        sd = np.sqrt(variance + is_linear * self.dispersion)
        if not sd.any():
            return self.centre(eta, scope)
        # Further out than 4 sd, another transformation may have no inverse.
        points, weights = hermegauss(7 if response.shape == "other" else 24)
        parts = (
            w * response.solve(self.expected(eta + z * sd), scope)
            for z, w in zip(points, weights, strict=True)
        )
        mean: Array = sum(parts, np.zeros(scope.rows)) / weights.sum()
        for end in points[[0, -1]] if response.shape == "other" else ():
            mean[~response.reaches(eta + end * sd, scope)] = np.nan
        return mean

    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        if not self.family.has_dispersion:
            low, high = self.given.limits(eta, se, scope, level)
            return low, high
        fewest, total = min(len(table.keys) for table in self.tables), se**2 + self.dispersion
        df = total**2 / (se**4 / max(fewest - 1, 1) + self.dispersion**2 / self.df_resid)
        return self.interval(eta, stdtrit(df, (1 + level) / 2) * np.sqrt(total), scope)

    def state(self) -> dict[str, Any]:
        errors = self.classical()
        return {
            "theta": self.theta,
            "df_resid": self.df_resid,
            "errors": [errors.df, errors.inverse_factor, errors.middle],
            "components": [astuple(part) for part in self.components()],
        }


@frozen(eq=False, kw_only=True)
class MixedFit(MixedPredictor):
    solution: Solution
    fixed_variance: float  # Of the fixed part of `eta`, over the rows.
    mean_response: float
    is_separated: bool = False
    mean_variance: float = 1.0  # Of a row, over σ². It is the mean of 1 / weight.
    crossing: tuple[GroupTable, ...] = ()  # Groupings whose effects no cluster is charged with.

    @property
    def df_resid(self) -> int:
        return max(self.n - self.rank - round(self.solution.effective_df), 1)

    @cached_property
    def _inverse(self) -> Array:
        """R⁻¹, where R'R = X'V⁻¹X."""
        return np.asarray(np.linalg.inv(self.solution.factor @ self.solution.basis))

    def classical(self) -> Covariance:
        """Match lmerTest, with Satterthwaite's df, or glmmTMB, with z tests."""
        solution = self.solution
        if self.family.has_dispersion:
            sigma = float(np.sqrt(self.dispersion))
            moves = solution.sensitivity()
            return Covariance(self, CLASSICAL, solution.df, self._inverse, sigma, sensitivity=moves)
        middle = np.eye(self.rank)  # As lme4, hold the variances fixed if the Hessian is unsound.
        if not self.is_separated and solution.spread.shape[1] == len(solution.spread):
            middle = (solution.factor @ solution.spread[: self.rank]).T
        return Covariance(self, CLASSICAL, np.inf, self._inverse, middle)

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance:
        """Errors by row, or by time alone, would forget the groups, so they are not offered."""
        classical = self.classical()
        if spec.kind in ("cluster", "cr2") and self.rank:
            # Clusters miss groupings that cross them.
            found = super().covariance(spec, sample)
            return found if found.parts else classical.at_least(spec, [found])
        if spec.kind != "satterthwaite":
            return classical
        # One Newton step from ML towards REML makes up for the variances' being too small.
        moves = self.solution.sensitivity()
        more = positive_root(np.einsum("aii,ajk->jk", moves, moves) / 2)
        middle = np.vstack([classical.middle, more])
        return replace(classical, spec=spec, df=self.df_resid, middle=middle, sensitivity=moves)

    def for_clusters(self, clusters: Indices, sample: Sample) -> Self:
        def crosses(table: GroupTable) -> bool:
            return not lies_within(table.grouping.find(table.keys, sample.whole), clusters)

        return replace(self, crossing=tuple(filter(crosses, self.tables)))

    def estimating_equations(self, block: Block) -> tuple[Array, Array, Array]:
        matrix = block.matrix(self.columns)
        eta = self.eta(block, matrix)
        weights, residuals = self.working(eta, block)
        taken = replace(self, tables=self.crossing).eta(block, matrix)
        root, inside = np.sqrt(weights), self.uncertainty(block, matrix).contrasts
        one, other = (part @ self._inverse * root[:, None] for part in (inside, matrix))
        return one, other, root * (residuals + eta - taken)

    def components(self) -> list[VarianceComponent]:
        return pooled_components(self.completions) or self.solution.components(self.model.level)

    def statistics(self) -> dict[str, float]:
        """R² and the intraclass correlation are Nakagawa's, on the scale of `eta`."""
        if each := [fit.statistics() for fit in self.completions]:
            return {name: float(np.mean([own[name] for own in each])) for name in each[0]}
        between = self.dispersion * sum(np.square(root).sum() for root in self.solution.point.roots)
        if self.family.has_dispersion:
            within = self.dispersion * self.mean_variance
            own = {"sigma": float(np.sqrt(self.dispersion))}
        else:
            lognormal = float(np.log1p(1 / self.mean_response + 1 / (self.theta or np.inf)))
            within = _LATENT.get(self.family.link, lognormal)
            own = {"theta": self.theta} if self.theta else {}
        total = self.fixed_variance + between + within
        return own | {
            "icc": float(between / (between + within)),
            "r2_marginal": float(self.fixed_variance / total),
            "r2_conditional": float(1 - within / total),
        }

    def warnings(self) -> Iterator[StudyWarning]:
        yield from super().warnings()
        if self.is_separated:
            yield warning("separation", case="mixed")
        point = self.solution.point
        fixed = [v.expression.columns for v in self.model.design.variables.values() if v.levels]
        for factor, root in zip(point.layout.factors, point.roots, strict=True):
            if not root.diagonal().all():
                names = [name for term in factor.terms for name in term.names]
                rows = zip(names, factor.scaling @ root, strict=True)
                yield warning(
                    "singular",
                    group=factor.grouping.label,
                    effects=names,
                    constant=[name for name, row in rows if not row.any()],
                    is_fixed_too=factor.grouping.columns in fixed,
                )

    def r_call(self, weighted: bool) -> RCall | None:
        family = self.family
        if family.has_dispersion:  # The script takes it from lmerTest, or else from lme4.
            return RCall("lmer", log_likelihood="logLik(lme4::refitML(fit))")
        name = "glmmTMB::nbinom2" if self.theta else family.name
        arguments = {"family": f'{name}("{family.link}")'}
        # glmer() takes the expected curvature, which is Laplace's only for a canonical link.
        if self.theta or family.link != family.canonical:
            return RCall("glmmTMB::glmmTMB", arguments)
        control = 'lme4::glmerControl("bobyqa", tolPwrss = 1e-12)'
        return RCall("lme4::glmer", {**arguments, "control": control})


class LinearMixedFit(MixedFit):
    residual_type = "raw"


class GeneralisedMixedFit(MixedFit):
    residual_type = "quantile"
