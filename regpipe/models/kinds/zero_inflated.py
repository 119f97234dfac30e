"""Zero-inflated counts, as pscl::zeroinfl(): a row is always zero with chance π, or else a count.

`eta` is the log of the count part's mean. The further parameters are the coefficients of logit π
and then, for the negative binomial, log θ.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from regpipe.errors import InputError, StudyWarning, Unfittable, listing
from regpipe.formula import ONE, Design, Expression, Scope
from regpipe.frozen import frozen
from regpipe.models import distributions
from regpipe.models.base import Likelihood, Model, RCall
from regpipe.models.capabilities import PredictiveDistribution, Restoring, Uncertainty
from regpipe.models.covariance import Covariance
from regpipe.models.distributions import Distribution
from regpipe.models.families import Family, NegativeBinomial, family
from regpipe.models.joint import FurtherRows, JointFit, Part, orthonormal_axes, require_room
from regpipe.models.kinds.glm.negative_binomial import digamma_gaps
from regpipe.models.kinds.glm.totals import saturated_likelihood, totals
from regpipe.models.mixture_quantile import negative_binomial_quantile
from regpipe.models.newton import Derivatives, Peak, Predictor, RowLikelihood, maximise
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block
from regpipe.study.assumptions import AssumptionName
from regpipe.table import Array, Indices
from regpipe.templating import warning

MOST_THETA = 1e9  # Beyond it, the distribution functions lose digits.


class ZeroInflated(Restoring):
    name = "zero_inflated"

    def label(self, family: Family) -> str:
        return f"zero-inflated {family.title}"

    def validate(self, family: Family) -> None:
        if family.name not in ("poisson", "negative_binomial") or family.link != "log":
            raise InputError(
                "`zero_inflation` is for counts with the log link. Write `family: poisson` or "
                "`family: negative_binomial` in this model, and no other `link`."
            )

    def cost(self, model: Model, rows: int) -> float:
        width = sum(len(part.columns) for part in model.design.linear_parts)
        return (1 + _has_theta(model)) * (6_000 + rows * (3 + 0.1 * width))

    def fit(self, model: Model, qr: SharedQR) -> JointFit:
        design, zero, block = model.design, _zero(model), qr.sample.whole
        totals(model, qr)  # It refuses what is not a count.
        if block.values(model.response.expression).all():
            raise Unfittable(f"{model.response.label} is never 0. Remove `zero_inflation`.")
        (kept, axes), (usable, zero_axes) = orthonormal_axes(design, qr), orthonormal_axes(zero, qr)
        if aliased := [name for j, name in enumerate(zero.names) if j not in usable]:
            raise Unfittable(
                f"in its zero part, {listing(aliased)} cannot be told apart from earlier columns. "
                "Drop terms from `zero_inflation`."
            )
        require_room(len(kept) + len(usable) + _has_theta(model), qr)
        peak = _peak(model, [design.columns[j] for j in kept], [axes, zero_axes], block)
        base = [ONE] if design.formula.intercept else []
        key = ("zero null", model.columns[-1], model.family, len(base), zero.offset, *zero.columns)
        if key not in qr.known:
            is_null = len(kept) == len(base)
            null = peak if is_null else _peak(model, base, [np.eye(len(base)), zero_axes], block)
            qr.known[key] = null.log_likelihood
        value = peak.log_likelihood
        saturated = saturated_likelihood(model, family("poisson", None), qr)
        return ZeroInflatedFit(
            **JointFit.at_peak(model, kept, peak, qr.sample),
            deviance=2 * (saturated - value),
            null_deviance=2 * (saturated - qr.known[key]),
            likelihood=Likelihood(value, value, len(peak.root), "probability"),
            most_inflation=float(expit(_logit(zero, peak.parameters[len(kept) :], block).max())),
        ).factorised(qr.sample)

    def restore(self, state: Mapping[str, Any], **fields: Any) -> "ZeroInflatedFit":
        return ZeroInflatedFit(**fields, **JointFit.restored(state))


@frozen(eq=False, kw_only=True)
class ZeroInflatedFit(JointFit, PredictiveDistribution):
    most_inflation: float = np.nan  # The largest π of any fitted row.

    @property
    def theta(self) -> float:
        """Infinite for the Poisson."""
        return float(np.exp(self.further[-1])) if _has_theta(self.model) else np.inf

    def inflation(self, scope: Scope) -> Array:
        """Return π, each row's chance of being always zero."""
        return np.asarray(expit(_logit(_zero(self.model), self.further, scope)))

    def further_rows(self) -> FurtherRows:
        names = [f"zero_{name}" for name in _zero(self.model).names]
        return FurtherRows(names, np.eye(len(names), len(self.all_estimates), self.rank))

    def parts(self, covariance: Covariance) -> dict[str, Covariance]:
        def part(design: Design, kind: Family, kept: Indices, first: int) -> Covariance:
            places = first + np.arange(len(kept))
            fit = Part(
                model=replace(self.model, design=design, family=kind),
                n=self.n,
                kept=kept,
                estimates=self.all_estimates[places],
                diverged=tuple(j - first for j in self.diverged if j in places),
            )
            return covariance.of_part(fit, places)

        zero, logit = _zero(self.model), family("binomial", None)
        return {
            "count": part(replace(self.model.design, zero=None), self.family, self.kept, 0),
            "zero": part(zero, logit, np.arange(len(zero.columns)), self.rank),
        }

    def row_likelihood(self, block: Block) -> RowLikelihood:
        return _likelihood(self.model, self.columns, block)

    def fitted(self, eta: Array, scope: Scope) -> Array:
        return np.asarray(
            self.expected(eta) * expit(-_logit(_zero(self.model), self.further, scope))
        )

    def uncertainty(self, scope: Scope, matrix: Array) -> Uncertainty:
        """Give the error of the log of the overall mean, which θ does not enter."""
        zero = scope.matrix(_zero(self.model).columns)
        return Uncertainty(np.hstack([matrix, -self.inflation(scope)[:, None] * zero]))

    def distribution(self, eta: Array, weights: Array | float = 1.0) -> Distribution:
        """Return that of the count part."""
        if self.theta > MOST_THETA:
            return distributions.Poisson(self.expected(eta))
        return distributions.NegativeBinomial(self.expected(eta), self.theta)

    def row_distribution(self, eta: Array, block: Block) -> Distribution:
        return distributions.ZeroInflated(self.distribution(eta), self.inflation(block))

    def log_density(self, eta: Array, block: Block) -> Array:
        return self.row_distribution(eta, block).log_density(_counts(self.model, block))

    def tails(self, eta: Array, block: Block) -> tuple[Array, Array]:
        law, y = self.row_distribution(eta, block), _counts(self.model, block)
        return law.cdf(y - 1), law.sf(y)

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        y, mu, always = _counts(self.model, block), self.expected(eta), self.inflation(block)
        by_chance = (1 - always) * self.distribution(eta).pmf(0)
        share = by_chance / (always + by_chance).clip(1e-300)  # Of zeros, that are counts.
        damping = 1 + mu / self.theta
        information = (1 - always) * mu / damping - by_chance * (1 - share) * (mu / damping) ** 2
        information = information.clip(1e-12)
        score = np.where(y > 0, 1, share) * (y - mu) / damping
        return block.weights * information, score / information

    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        """The error in the mean counts as further variance of a negative binomial count part."""
        mu, always = self.expected(eta), self.inflation(scope)
        with np.errstate(all="ignore"):
            theta = 1 / np.expm1(np.log1p(1 / self.theta) + se**2).clip(1 / MOST_THETA, 1e6)
            tails = (np.array([[1 - level], [1 + level]]) / 2 - always) / (1 - always)
            ends = [negative_binomial_quantile(mu, theta, p) for p in tails.clip(1e-12)]
        low, high = np.where(tails <= 0, 0, ends)
        return low, high

    @property
    def checks(self) -> tuple[AssumptionName, ...]:
        return tuple("frequencies" if name == "zeros" else name for name in self.family.checks)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | ({"theta": self.theta} if _has_theta(self.model) else {})

    def warnings(self) -> Iterator[StudyWarning]:
        yield from super().warnings()
        names = _zero(self.model).names
        if lost := [name for j, name in enumerate(names, self.rank) if j in self.diverged]:
            needless = self.most_inflation < 1e-6
            yield warning("zero part", columns=lost, is_needless=needless, family=self.family.title)
        if self.rank + len(names) in self.diverged:
            yield warning("theta", has_zero_part=True)

    def r_call(self, weighted: bool) -> RCall | None:
        dist = '"negbin"' if _has_theta(self.model) else '"poisson"'
        call = RCall("pscl::zeroinfl", {"dist": dist, "reltol": "1e-14"}, has_leverage=False)
        return call if 0 < self.rank == len(self.model.design.columns) else None


def _zero(model: Model) -> Design:
    assert model.design.zero is not None
    return model.design.zero


def _has_theta(model: Model) -> bool:
    return isinstance(model.family, NegativeBinomial)


def _counts(model: Model, block: Block) -> Array:
    return np.rint(block.values(model.response.expression))


def _offset(design: Design, scope: Scope) -> Array | float:
    return 0.0 if design.offset is None else scope.values(design.offset)


def _logit(zero: Design, further: Array, scope: Scope) -> Array:
    return scope.matrix(zero.columns) @ further[: len(zero.columns)] + _offset(zero, scope)


def _peak(model: Model, columns: Sequence[Expression], axes: list[Array], block: Block) -> Peak:
    """Climb from much inflation and from little, since the likelihood can have a peak near each."""
    likelihood, y = _likelihood(model, columns, block), _counts(model, block)
    count, zero = likelihood.predictors[:2]

    def regressed(predictor: Predictor, own: Array, values: Array, weights: Array) -> Array:
        basis = predictor.matrix @ own
        weighted = basis.T * (weights * block.weights)
        return np.asarray(
            own @ np.linalg.lstsq(weighted @ basis, weighted @ (values - predictor.offset))[0]
        )

    ones, thetas = np.ones(block.rows), int(_has_theta(model))

    def start(zeros_weight: float, logits: Array, log_theta: float) -> Array:
        weights = np.where(y > 0, np.sqrt(y), zeros_weight)
        beta = regressed(count, axes[0], np.log(y + 0.5), weights)
        return np.concatenate([beta, regressed(zero, axes[1], logits, ones), [log_theta] * thetas])

    starts = [start(1e-3, np.where(y > 0, -2.0, 2.0), 1.0), start(0.5, -3 * ones, -0.5)]
    return maximise(likelihood, block_diag(*axes, np.eye(thetas)), starts)


def _likelihood(model: Model, columns: Sequence[Expression], block: Block) -> RowLikelihood:
    """The predictors are `eta`, logit π and any log θ."""
    zero, rank, y = _zero(model), len(columns), _counts(model, block)
    size = rank + len(zero.columns)
    predictors = [
        Predictor(block.matrix([*columns]), np.arange(rank), _offset(model.design, block)),
        Predictor(block.matrix(zero.columns), np.arange(rank, size), _offset(zero, block)),
    ]
    values, which = np.unique(y, return_inverse=True)
    if _has_theta(model):
        predictors.append(Predictor(np.ones((block.rows, 1)), np.array([size])))
        counts = partial(_negative_binomial, y, values, which)
    else:
        counts = partial(_poisson, y, distributions.Poisson(values).log_density(values)[which])
    return RowLikelihood(
        predictors, partial(_inflated, np.flatnonzero(y == 0), counts), block.weights
    )


def _poisson(y: Array, saturated: Array, eta: Array) -> Derivatives:
    mu = np.exp(eta).clip(1e-150)
    value = saturated - distributions.times_log1p(y, (y - mu) / mu) + y - mu
    return Derivatives(value, [y - mu], [[-mu]])


def _negative_binomial(
    y: Array, values: Array, which: Indices, eta: Array, log_theta: Array
) -> Derivatives:
    """`y` is `values[which]`, which spares most of the gamma functions."""
    mu, theta = np.exp(eta), np.exp(log_theta[0])
    saturated = distributions.NegativeBinomial(values, theta).log_density(values)[which]
    value = saturated - distributions.NegativeBinomial(mu, theta).deviance(y) / 2
    (first, second), share, gap = digamma_gaps(values, theta), mu / (mu + theta), y - mu
    gap /= mu + theta
    slope = theta * (first[which] + np.log1p(np.maximum(gap, 2e-16 - 1)) - gap)
    curvature = slope + theta**2 * (second[which] + gap * gap / (y + theta))
    by_eta = theta * gap
    return Derivatives(
        value, [by_eta, slope], [[-theta * share * (1 + gap)], [by_eta * share, curvature]]
    )


def _inflated(
    zeros: Indices, counts: Callable[..., Derivatives], eta: Array, logit: Array, *theta: Array
) -> Derivatives:
    """Mix the count part's derivatives with a mass at zero, and put those by `logit` second."""
    value, first, second = counts(eta, *theta)
    always, rest = expit(logit), expit(-logit)
    # The chances, given its response, that a row is always zero and that it is a count.
    is_always, is_count = np.zeros(len(eta)), np.ones(len(eta))
    odds = logit[zeros] - value[zeros]
    is_always[zeros], is_count[zeros] = expit(odds), expit(-odds)
    value[zeros] = np.logaddexp(logit[zeros], value[zeros])
    value -= np.maximum(logit, 0) - np.log(np.maximum(always, rest))
    variance = is_always * is_count

    def own(a: int, b: int) -> Array:
        return np.asarray(is_count * second[a][b] + variance * first[a] * first[b])

    slopes = [is_count * first[0], is_always - always]
    curvatures = [[own(0, 0)], [-variance * first[0], variance - always * rest]]
    if theta:
        slopes.append(is_count * first[1])
        curvatures.append([own(1, 0), -variance * first[1], own(1, 1)])
    return Derivatives(value, slopes, curvatures)


ESTIMATOR = ZeroInflated()
