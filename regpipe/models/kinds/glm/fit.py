"""A fitted generalised linear model: its residuals, its predictions and its R call."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from regpipe.errors import StudyWarning
from regpipe.formula import Scope
from regpipe.frozen import frozen
from regpipe.models import capabilities as can
from regpipe.models.base import RCall
from regpipe.models.covariance import Covariance, ErrorSpec
from regpipe.models.distributions import Distribution, quantile_residuals
from regpipe.models.families import Family, Gamma, Gaussian, NegativeBinomial
from regpipe.models.kinds.glm.limits import quantiles
from regpipe.models.kinds.glm.profile import GlmProfile
from regpipe.models.kinds.glm.separation import Separation
from regpipe.models.linear_algebra import triangle
from regpipe.sample.blocks import Block, Sample
from regpipe.study.assumptions import AssumptionName
from regpipe.table import Array, Indices
from regpipe.templating import warning

MOST_PROFILED = 200  # Coefficients. The work of profiling them all grows with their cube.
_IN_STATSMODELS = {
    "identity": "Identity", "log": "Log", "inverse": "InversePower", "sqrt": "Sqrt",
    "logit": "Logit", "probit": "Probit", "cloglog": "CLogLog",
}  # fmt: skip
_BOUNDED = ("identity", "inverse", "sqrt")  # The links that can give an impossible mean.
# logLik() reads a Gamma model's weights as repeats. To compare with lm(), they must be precisions.
_BY_PRECISION = (
    "local({shape <- weights(fit) * nobs(fit) / deviance(fit); "
    "sum(dgamma(fit$y, shape, scale = fitted(fit) / shape, log = TRUE))})"
)
# As logLik() of the family that is not quasi, but defined for fractions too.
_PLAIN_LIKELIHOOD = {
    "count": "with(fit, sum(prior.weights * (y * log(fitted.values) - fitted.values - "
    "lgamma(y + 1))))",
    "proportion": "with(fit, sum(dbeta(fitted.values, prior.weights * y + 1, "
    "prior.weights * (1 - y) + 1, log = TRUE) - log1p(prior.weights)))",
}


@frozen(eq=False, kw_only=True)
class GlmFit(can.Profiled, can.PredictiveDistribution, can.Storable, can.Exportable):
    theta: float | None  # Only for the negative binomial.
    is_poisson: bool = False  # Whether θ has no finite estimate, and is merely very large.
    separation: Separation | None = None
    separated_rows: str = ""  # Their names.

    residual_type: ClassVar[Literal["quantile", "deviance"]] = "quantile"

    @property
    def family(self) -> Family:
        given = self.model.family
        return replace(given, theta=self.theta) if isinstance(given, NegativeBinomial) else given

    def expected(self, eta: Array) -> Array:
        if not isinstance(self.family, Gaussian) and self.family.link in _BOUNDED:
            eta = np.maximum(eta, 0)  # Below 0 there is no mean, so stop at the edge.
        return super().expected(eta)

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            _, score, weight = self.family.terms(block.values(self.model.response.expression), eta)
            return block.weights * weight, score / weight

    def distribution(self, eta: Array, weights: Array | float = 1.0) -> Distribution:
        return self.family.distribution(self.expected(eta), self.theta or self.dispersion, weights)

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        """Give Dunn and Smyth's quantile residuals, randomised where the response is discrete."""
        y, family = block.values(self.model.response.expression), self.model.family
        trials = can.trials_of(self.model, block) if family.is_discrete else block.precision
        law = self.distribution(eta, trials)
        y = np.rint(y * trials) if family.is_discrete else y
        rng = np.random.default_rng([seed, block.start]) if family.is_discrete else None
        return quantile_residuals(law, y, rng)

    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        if self.family.outcome == "proportion":  # An interval for a 0 or a 1 says nothing.
            return np.full(len(eta), np.nan), np.full(len(eta), np.nan)
        tails = [(1 - level) / 2, (1 + level) / 2]
        with np.errstate(all="ignore"):
            found = quantiles(self.distribution, eta, se, self.classical().df, tails)
        ends = [self.model.response.invert(end, scope) for end in found]
        return np.minimum(*ends), np.maximum(*ends)

    def covariance(self, spec: ErrorSpec, sample: Sample) -> Covariance:
        """Separated rows have no residuals to go by, so their variance is the model's."""
        covariance = super().covariance(spec, sample)
        if covariance.is_classical or not self.separation:
            return covariance
        middle = np.asarray(covariance.middle)
        scale = max(np.sqrt(self.dispersion), float(np.linalg.norm(middle, 2)))
        basis = np.linalg.qr(self.factor @ self.separation.directions)[0]
        return replace(covariance, middle=triangle(np.vstack([middle, scale * basis.T])))

    def profile(self, sample: Sample) -> can.Profile | None:
        return GlmProfile(self, sample, self.separation) if self.rank <= MOST_PROFILED else None

    @property
    def unbounded(self) -> Indices:
        return self.separation.columns if self.separation else np.arange(0)

    @property
    def checks(self) -> tuple[AssumptionName, ...]:
        """Complete separation leaves no residuals to judge."""
        is_complete = self.separation and len(self.separation.rows) == self.n
        return () if is_complete else super().checks

    def statistics(self) -> dict[str, float]:
        return super().statistics() | ({"theta": self.theta} if self.theta else {})

    def warnings(self) -> Iterator[StudyWarning]:
        yield from super().warnings()
        if self.separation:
            terms = self.model.design.terms_named(self.kept[self.unbounded].tolist())
            yield warning("separation", case="firth", terms=terms, rows=self.separated_rows)
        if self.is_poisson:
            yield warning("theta", has_zero_part=False)

    def r_call(self, weighted: bool) -> RCall:
        family, arguments = self.family, {"control": "glm.control(epsilon = 1e-12, maxit = 100)"}
        if family.link in _BOUNDED or family.link == "log" != family.links[0]:
            # With these links, R's own first step can leave the family's range.
            start = (repr(float(np.nan_to_num(estimate))) for _, estimate in self.parameters())
            arguments["start"] = f"c({', '.join(start)})" if self.rank else "numeric(0)"
        if isinstance(family, NegativeBinomial):
            if self.rank and (self.theta or np.inf) < 1000:
                return RCall(
                    "MASS::glm.nb",
                    {**arguments, "link": family.link, "init.theta": repr(self.theta)},
                )
            # glm.nb() fails near the Poisson limit, and drops the offset of an empty model.
            arguments["family"] = f'MASS::negative.binomial({self.theta!r}, "{family.link}")'
            return RCall("glm", arguments, fixed=1)
        is_gamma = isinstance(family, Gamma)
        arguments["family"] = f'{"Gamma" if is_gamma else family.name}("{family.link}")'
        if family.is_quasi:  # QAIC rests on the likelihood of the family that is not quasi.
            plain = _PLAIN_LIKELIHOOD[family.outcome]
            if weighted and self.model.response.target.trials is not None:
                plain = f'logLik(update(fit, family = binomial("{family.link}")))'
            scaled = f"{plain} / {family.c_hat!r}"
            return RCall("glm", arguments, scaled, fixed=family.parameters)
        return RCall("glm", arguments, _BY_PRECISION if is_gamma and weighted else None)

    def state(self) -> dict[str, Any]:
        return {"theta": self.theta}

    def to_statsmodels(self, covariance: Covariance, block: Block, exog: Any) -> Any:
        import pandas as pd
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

        link = getattr(families.links, _IN_STATSMODELS[self.family.link])()
        if self.theta:
            engine = families.NegativeBinomial(link, alpha=1 / self.theta, check_link=False)
        else:
            name = self.family.name.removeprefix("quasi").capitalize()
            engine = getattr(families, name)(link, check_link=False)
        response, design = self.model.response, self.model.design
        y, weights = block.values(response.expression), block.weights
        endog: Any = pd.Series(y, exog.index, name=response.label)
        if response.target.trials is not None:
            trials = block.values(response.target.trials)
            endog = pd.DataFrame(
                {"successes": y * trials, "failures": (1 - y) * trials}, exog.index
            )
            weights = weights / trials
        offset = None if design.offset is None else block.values(design.offset)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About links that can leave the family's range.
            glm = GLM(
                endog,
                exog,
                engine,
                offset,
                var_weights=weights,
                hasconst=design.formula.intercept,
            )
        glm.df_model, glm.df_resid = self.rank - 1, self.df_resid
        # No iterations: the fit has converged already, on columns that were scaled for it.
        done = glm.fit(
            self.estimates.copy(),
            maxiter=0,
            scale=self.dispersion,
            use_t=self.model.family.has_dispersion,
        )
        inner, root = done._results, self.inverse_factor
        inner.converged, inner.normalized_cov_params = True, root @ root.T
        if not covariance.is_classical:  # statsmodels gives HC0 whichever kind is asked for.
            half = root @ np.transpose(covariance.middle)
            inner.cov_params_default, inner.cov_type = half @ half.T, covariance.spec.name.upper()
        return done


class QuasiFit(GlmFit):
    """Of a family that has no distribution to take quantile residuals from."""

    residual_type = "deviance"

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"c_hat": self.family.c_hat}

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        y = block.values(self.model.response.expression)
        with np.errstate(all="ignore"):
            loss, score, _ = self.family.terms(y, eta)
            deviance = np.maximum(loss - self.family.least_loss(y), 0) * block.precision
            return np.asarray(np.sign(score) * np.sqrt(deviance / self.dispersion))
