"""Generalised linear models, fitted by statsmodels on our design: R's glm() and glm.nb()."""

import gc
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from statsmodels.genmod.generalized_linear_model import GLM

from regpipe.errors import Unfittable, listing
from regpipe.models.base import Likelihood, Model
from regpipe.models.capabilities import Restoring, trials_of
from regpipe.models.families import Family, NegativeBinomial
from regpipe.models.kinds.glm import negative_binomial
from regpipe.models.kinds.glm.fit import GlmFit, engine_for
from regpipe.models.kinds.glm.separation import separated
from regpipe.models.kinds.glm.start import possible, starting_values
from regpipe.models.linear_algebra import back_substitute, independent, triangle
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices

MAX_CELLS = 100_000_000  # A GLM holds its design in memory, several times over.

_Estimate = tuple[Array, Any, float | None, bool]  # Coefficients, family, θ, and convergence.


class Glm(Restoring):
    name = "glm"

    def label(self, family: Family) -> str:
        return str(family)

    def validate(self, family: Family) -> None:
        """Every family will do."""

    def cost(self, model: Model, rows: int) -> float:
        once = 6_000 + rows * (0.5 * len(model.design.columns) + 3)
        return 5 * once if isinstance(model.family, NegativeBinomial) else once

    def fit(self, model: Model, qr: SharedQR) -> GlmFit:
        return _glm(model, qr)

    def restore(self, state: Mapping[str, Any], **fields: Any) -> GlmFit:
        return GlmFit(**fields, theta=state["theta"])


ESTIMATOR = Glm()


def _glm(model: Model, qr: SharedQR) -> GlmFit:
    sample, family, design = qr.sample, model.family, model.design
    if sample.rows * max(len(design.columns), 10) > MAX_CELLS:
        raise Unfittable(
            f"a GLM is fitted in memory, and its rows times its columns must be at most "
            f"{MAX_CELLS:,}. Use fewer rows, or least squares on a transformed response."
        )
    block = sample.whole
    y, trials = block.values(model.response.expression), trials_of(model, block)
    wrong = family.outside_support(y, trials)
    if wrong.any():
        raise Unfittable(
            f"the {family.name.replace('_', ' ')} family needs {family.needs}, but "
            f"{model.response.label} is {y[wrong][0]:g} in "
            f"{sample.name_rows(np.flatnonzero(wrong))}."
        )
    kept, basis = independent(qr.of(design.columns))
    flaw = qr.saturation(len(kept))
    if flaw and family.name == "binomial" and (trials == 1).all():  # No estimate is finite.
        raise Unfittable(flaw)
    matrix = block.matrix([design.columns[j] for j in kept])
    offset = np.zeros(block.rows) if design.offset is None else block.values(design.offset)
    # Orthonormal columns keep statsmodels exact whatever the units.
    rotated = matrix @ np.linalg.inv(basis)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Each of its warnings is a case that is judged below.
        estimates, engine, theta, converged = _iterate(
            rotated, y, offset, block, family, getattr(family, "theta", None)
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
    value = comparable + model.response.log_jacobian(qr)
    k = len(kept) + (family.has_dispersion or theta is not None)
    return GlmFit(
        model=model,
        n=n,
        kept=kept,
        factor=factor,
        estimates=back_substitute(basis, estimates),
        deviance=float(deviance),
        null_deviance=null_deviance,
        dispersion=float(dispersion),
        likelihood=Likelihood(
            value, as_fitted, k, "probability" if family.is_discrete else "density"
        ),
        flaw=flaw,
        theta=theta,
    )


def _advice(family: Family, offset: Array) -> str:
    if family.link == "log" and np.ptp(offset) > 30:
        return "Under a log link an exposure enters as its log: write offset(log(x))"
    safest = "logit" if family.name == "binomial" else "log"
    return "Drop terms" if family.link == safest else f"Try `link: {safest}`"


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
    if found[2] != negative_binomial.MAX_THETA:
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
        better = negative_binomial.theta(y, mu, block.weights)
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
        density = family.log_density(y, mu, spread, trials)
        return (float(block.weights / trials @ density),) * 2
    precise = float(block.counts @ family.log_density(y, mu, spread, block.precision))
    if family.name == "gaussian":
        return precise, precise
    # R's Gamma alone reads weights as repeats, which lm's likelihood cannot be compared with.
    spread *= block.counts.sum() / block.weights.sum()
    return precise, float(block.weights @ family.log_density(y, mu, spread, trials))


def _null_deviance(engine: Any, y: Array, offset: Array, block: Block, intercept: bool) -> float:
    if intercept and not offset.any():
        mu = np.full(len(y), np.average(y, weights=block.weights))
    else:
        ones = np.ones((len(y), int(intercept)))
        mu = engine.fitted(ones @ _irls(ones, y, offset, block, engine)[0] + offset)
    return float(engine.deviance(y, mu, freq_weights=block.weights))
