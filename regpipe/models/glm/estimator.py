"""Generalised linear models, fitted by statsmodels on our design: R's glm() and glm.nb()."""

import gc
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import ndtri, stdtrit
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from regpipe.errors import Unfittable, listing
from regpipe.formula.expression import Scope
from regpipe.models import distributions
from regpipe.models.base import Fit, Model
from regpipe.models.families import Family
from regpipe.models.glm.separation import separated
from regpipe.models.glm.start import possible, starting_values
from regpipe.models.linear_algebra import independent, triangle
from regpipe.models.ols import back_substitute, log_jacobian, saturation
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices

MAX_CELLS = 100_000_000  # A GLM holds its design in memory, several times over.

_Estimate = tuple[Array, Any, float | None, bool]  # Coefficients, family, θ, and convergence.

_LINKS = {
    "identity": families.links.Identity, "log": families.links.Log,
    "inverse": families.links.InversePower, "sqrt": families.links.Sqrt,
    "logit": families.links.Logit, "probit": families.links.Probit,
    "cloglog": families.links.CLogLog,
}  # fmt: skip
_FAMILIES = {
    "gaussian": families.Gaussian, "gamma": families.Gamma,
    "poisson": families.Poisson, "binomial": families.Binomial,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class GlmFit(Fit):
    engine: Any  # The statsmodels family.

    @property
    def _spread(self) -> float:
        return self.theta or self.dispersion

    def expected(self, eta: Array) -> Array:
        family = self.model.family
        if family.name != "gaussian" and family.link in ("identity", "inverse", "sqrt"):
            eta = np.maximum(eta, 0)  # Below 0 there is no mean, so stop at the edge.
        with np.errstate(all="ignore"):
            return np.asarray(self.engine.fitted(eta))

    def mean(self, eta: Array, scope: Scope) -> Array:
        if self.model.response.shape != "linear":
            return np.full(len(eta), np.nan)
        return self.centre(eta, scope)

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        mu = self.expected(eta)
        errors = block.values(self.model.response.expression) - mu
        with np.errstate(all="ignore"):
            return block.weights * self.engine.weights(mu), errors * self.engine.link.deriv(mu)

    def distribution(self, eta: Array, weights: Array | float = 1.0) -> Any:
        """Return SciPy's distribution of each row. A binomial one counts successes."""
        family = self.model.family
        return distributions.distribution(family, self.expected(eta), self._spread, weights)

    def scores(self, eta: Array, block: Block, seed: int) -> Array:
        """Give Dunn and Smyth's quantile residuals, randomised where the response is discrete."""
        y, family = block.values(self.model.response.expression), self.model.family
        trials = trials_of(self.model, block) if family.is_discrete else block.precision
        law = self.distribution(eta, trials)
        y = np.rint(y * trials) if family.is_discrete else y
        step = law.pmf(y) if family.is_discrete else 0.0
        jitter = step * np.random.default_rng([seed, block.start]).random(block.rows)
        below, above = law.cdf(y) - jitter, law.sf(y) + jitter
        # Each tail from its own side, where its digits are.
        return np.asarray(np.clip(np.where(below < 0.5, ndtri(below), -ndtri(above)), -38, 38))

    def limits(self, eta: Array, se: Array, scope: Scope, level: float) -> tuple[Array, Array]:
        if self.model.family.name == "binomial":  # A new row is 0 or 1: an interval says nothing.
            return np.full(len(eta), np.nan), np.full(len(eta), np.nan)
        # Mix the distribution over the uncertainty in eta, then solve for its quantiles.
        shifts = stdtrit(self.df_tests, (np.arange(32) + 0.5) / 32)[:, None]
        etas, tails = eta + shifts * se, [(1 - level) / 2, (1 + level) / 2]
        ends = [self.model.response.invert(self._quantile(etas, tail), scope) for tail in tails]
        return np.minimum(*ends), np.maximum(*ends)

    def _quantile(self, etas: Array, p: float) -> Array:
        """Solve for a quantile of each column's mixture, working only on the rows still open."""
        # It lies between the quantiles of the outermost parts.
        low, high = np.sort(self.distribution(etas[[0, -1]]).ppf(p), axis=0)

        def excess(x: Array, rows: Indices) -> Array:
            return np.asarray(self.distribution(etas[:, rows]).cdf(x).mean(axis=0) - p)

        if not self.model.family.is_discrete:
            every = np.arange(len(low))
            root = find_root(excess, (low, high), args=(every,), tolerances={"xrtol": 1e-9}).x
            return np.asarray(np.where(np.isnan(root), high, root))  # Equal ends give no root.
        while (rows := np.flatnonzero(high - low > 1e-12 * high)).size:
            middle = np.floor((low[rows] + high[rows]) / 2)
            short = excess(middle, rows) < 0
            low[rows[short]], high[rows[~short]] = middle[short] + 1, middle[~short]
        return np.asarray(high)


def engine_for(family: Family, theta: float | None = None) -> Any:
    """Return statsmodels' family."""
    link = _LINKS[family.link]()
    if family.name == "negative_binomial":
        alpha = 1 / (theta or distributions.MAX_THETA)
        return families.NegativeBinomial(link, alpha=alpha, check_link=False)
    return _FAMILIES[family.name](link, check_link=False)


def glm(model: Model, qr: SharedQR) -> GlmFit:
    sample, family, design = qr.sample, model.family, model.design
    if sample.rows * max(len(design.columns), 10) > MAX_CELLS:
        raise Unfittable(
            f"a GLM is fitted in memory, and its rows times its columns must be at most "
            f"{MAX_CELLS:,}. Use fewer rows, or least squares on a transformed response."
        )
    block = sample.whole
    y, trials = block.values(model.response.expression), trials_of(model, block)
    wrong, needs = distributions.outside_range(family, y, trials)
    if wrong.any():
        raise Unfittable(
            f"the {family.name.replace('_', ' ')} family needs {needs}, but {model.response.label} "
            f"is {y[wrong][0]:g} in {sample.name_rows(np.flatnonzero(wrong))}."
        )
    kept, basis = independent(qr.of(design.columns))
    flaw = saturation(len(kept), sample)
    if flaw and family.name == "binomial" and (trials == 1).all():  # No estimate is finite.
        raise Unfittable(flaw)
    matrix = block.matrix([design.columns[j] for j in kept])
    offset = np.zeros(block.rows) if design.offset is None else block.values(design.offset)
    # Orthonormal columns keep statsmodels exact whatever the units.
    rotated = matrix @ np.linalg.inv(basis)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Each of its warnings is a case that is judged below.
        estimates, engine, theta, converged = _iterate(
            rotated, y, offset, block, family, model.theta
        )
        mu = engine.fitted(rotated @ estimates + offset)
        _refuse_separation(model, sample, matrix, kept, y, mu)
        if not (converged and possible(family, y, mu)):
            advice = _advice(family, offset)
            raise Unfittable(f"the fit did not converge to means that the family allows. {advice}.")
        deviance, n = engine.deviance(y, mu, freq_weights=block.weights), sample.n
        pearson = block.weights @ ((y - mu) ** 2 / engine.variance(mu))
        comparable, as_fitted = _likelihoods(family, y, mu, theta or deviance / n, block, trials)
        null_deviance = _null_deviance(engine, y, offset, block, design.formula.intercept)
        dispersion = pearson / (n - len(kept) or np.nan) if family.has_dispersion else 1.0
        factor = triangle(matrix * np.sqrt(block.weights * engine.weights(mu))[:, None])
    if not (np.isfinite(factor).all() and factor.diagonal().all()):
        advice = _advice(family, offset)
        raise Unfittable(f"some fitted means are at the edge of the family's range. {advice}.")
    if family.has_dispersion and (flaw or np.allclose(y, mu, rtol=1e-9, atol=0)):
        flaw = flaw or "it fits perfectly, so its likelihood is infinite."
        comparable = as_fitted = np.nan
    qr.work += (6_000 + matrix.size * 0.5 + 3 * len(y)) * (5 if theta else 1)
    return GlmFit(
        model=model,
        n=n,
        kept=kept,
        factor=factor,
        estimates=back_substitute(basis, estimates),
        deviance=float(deviance),
        null_deviance=null_deviance,
        dispersion=float(dispersion),
        k=len(kept) + (family.has_dispersion or theta is not None),
        log_likelihood=comparable + log_jacobian(model, qr),
        log_likelihood_as_fitted=as_fitted,
        flaw=flaw,
        engine=engine,
        theta=theta,
    )


def _advice(family: Family, offset: Array) -> str:
    if family.link == "log" and np.ptp(offset) > 30:
        return "Under a log link an exposure enters as its log: write offset(log(x))"
    safest = "logit" if family.name == "binomial" else "log"
    return "Drop terms" if family.link == safest else f"Try `link: {safest}`"


def trials_of(model: Model, block: Block) -> Array:
    """Give the trials behind each proportion: cbind()'s total, or else the weights, as in R."""
    trials = model.response.target.trials
    if trials is not None:
        return block.values(trials)
    y = block.values(model.response.expression)
    shares = model.family.name == "binomial" and ((y > 0) & (y < 1)).any()
    return block.precision if shares else np.ones(block.rows)


def _irls(
    matrix: Array, y: Array, offset: Array, block: Block, engine: Any, start: Array | None = None
) -> tuple[Array, bool]:
    if not matrix.shape[1]:
        return np.zeros(0), True
    if len(y) > 20_000:  # statsmodels' last fit holds copies of its design in reference cycles.
        gc.collect(1)
    try:
        model = GLM(y, matrix, engine, offset=offset, var_weights=block.weights, hasconst=False)
        # A fixed scale, since statsmodels would judge convergence by deviance over scale.
        done = model.fit(start, maxiter=100, scale=1.0, atol=1e-300, rtol=1e-13)
    except (ValueError, np.linalg.LinAlgError):
        return np.full(matrix.shape[1], np.nan), False
    before, last = done.fit_history["deviance"][-2:]
    return done.params, bool(done.converged or np.isclose(before, last, rtol=1e-10, atol=1e-12))


def _iterate(
    matrix: Array, y: Array, offset: Array, block: Block, family: Family, theta: float | None
) -> _Estimate:
    """Fit the coefficients and, in turn with them, a negative binomial's unknown θ."""
    engine = engine_for(family, theta)
    start = starting_values(matrix, y, offset, block.weights, family, engine)
    estimates, converged = _irls(matrix, y, offset, block, engine, start)
    if family.name != "negative_binomial" or theta is not None:
        return estimates, engine, theta, converged
    found = _alternate(matrix, y, offset, block, family, estimates)
    if found[2] != distributions.MAX_THETA:
        return found
    # The Poisson limit can be a lesser peak of the likelihood, so climb from the other side too.
    other = _alternate(
        matrix,
        y,
        offset,
        block,
        family,
        _irls(matrix, y, offset, block, engine_for(family, 1.0), estimates)[0],
    )

    def height(fit: _Estimate) -> float:
        mu = fit[1].fitted(matrix @ fit[0] + offset)
        return _likelihoods(family, y, mu, fit[2] or 1.0, block, np.ones(len(y)))[0]

    return other if other[3] and height(other) > height(found) + 1e-6 else found


def _alternate(
    matrix: Array, y: Array, offset: Array, block: Block, family: Family, estimates: Array
) -> _Estimate:
    """Fit θ and the coefficients in turn, as glm.nb() does."""
    theta: float | None = None
    engine, converged = engine_for(family), False
    for _ in range(50):
        mu = engine.fitted(matrix @ estimates + offset)
        if not (possible(family, y, mu) and y.any()):
            break
        better = distributions.theta(y, mu, block.weights)
        if theta and abs(better - theta) <= 1e-8 * theta:
            return estimates, engine, theta, converged
        theta, engine = better, engine_for(family, better)
        estimates, converged = _irls(matrix, y, offset, block, engine, estimates)
    return estimates, engine, theta, False


def _refuse_separation(
    model: Model, sample: Sample, matrix: Array, kept: Indices, y: Array, mu: Array
) -> None:
    sides = ((y == 1) & (model.family.name == "binomial")) - (y == 0) * 1.0
    suspect = (sides != 0) & ~(np.abs(y - mu) > 1e-5)
    if not (model.family.is_discrete and suspect.any() and len(kept)):
        return
    rows, columns = separated(matrix, sides)
    if rows.size:
        labels, assign = [*model.design.formula.labels, "the intercept"], model.design.assign
        terms = dict.fromkeys(labels[assign[kept[j]]] for j in columns)
        named = [term for term in terms if term != labels[-1]] or list(terms)
        raise Unfittable(
            f"there is separation: {listing(named)} can predict {sample.name_rows(rows)} exactly, "
            "so the coefficients have no finite estimate. Merge rare levels, or drop the term."
        )


def _likelihoods(
    family: Family, y: Array, mu: Array, spread: float, block: Block, trials: Array
) -> tuple[float, float]:
    """Give the log-likelihood that compares with least squares, and the one that R prints."""
    if family.is_discrete:  # A weight repeats its row.
        density = distributions.log_density(family, y, mu, spread, trials)
        return (float(block.weights / trials @ density),) * 2
    precise = float(
        block.counts @ distributions.log_density(family, y, mu, spread, block.precision)
    )
    if family.name == "gaussian":
        return precise, precise
    # R's Gamma alone reads weights as repeats, which lm's likelihood cannot be compared with.
    spread *= block.counts.sum() / block.weights.sum()
    return precise, float(block.weights @ distributions.log_density(family, y, mu, spread, trials))


def _null_deviance(engine: Any, y: Array, offset: Array, block: Block, intercept: bool) -> float:
    if intercept and not offset.any():
        mu = np.full(len(y), np.average(y, weights=block.weights))
    else:
        ones = np.ones((len(y), int(intercept)))
        mu = engine.fitted(ones @ _irls(ones, y, offset, block, engine)[0] + offset)
    return float(engine.deviance(y, mu, freq_weights=block.weights))
