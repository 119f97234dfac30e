"""Generalised linear models: R's glm() and glm.nb()."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from regpipe.errors import Unfittable, listing
from regpipe.formula import Expression
from regpipe.models.base import Likelihood, Model
from regpipe.models.capabilities import Expansion, FitsSubsets, Restoring, SubsetFits
from regpipe.models.families import Family, NegativeBinomial
from regpipe.models.kinds.glm import negative_binomial, separation
from regpipe.models.kinds.glm.fit import GlmFit
from regpipe.models.kinds.glm.irls import Irls, Point
from regpipe.models.kinds.glm.rows import MOST_HELD, Part, Rows
from regpipe.models.kinds.glm.start import maximise, remember
from regpipe.models.kinds.glm.subsets import Subsets
from regpipe.models.kinds.glm.totals import null_deviance, saturated_likelihood, totals
from regpipe.models.linear_algebra import independent, norms
from regpipe.models.links import LINKS
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Mask


class Glm(Restoring, FitsSubsets):
    name = "glm"

    def label(self, family: Family) -> str:
        return str(family)

    def validate(self, family: Family) -> None:
        """Every family will do."""

    def cost(self, model: Model, rows: int) -> float:
        family, width = model.family, len(model.design.columns)
        passes = 5 if family.is_concave else 15
        if isinstance(family, NegativeBinomial) and family.theta is None:
            passes *= 6
        return 150 + passes * (70 + rows * (0.02 + 0.002 * width + 0.00004 * width * width))

    def fit(self, model: Model, qr: SharedQR) -> GlmFit:
        with np.errstate(all="ignore"):  # Whatever is not finite is judged where it arises.
            return _glm(model, qr)

    def fit_subsets(
        self, model: Model, qr: SharedQR, columns: Mask, near: Expansion | None, errors: bool
    ) -> SubsetFits:
        with np.errstate(all="ignore"):
            subsets = self._subsets(model, qr)
            return (
                subsets.fit(columns, near, errors)
                if subsets
                else SubsetFits.unknown(*columns.shape)
            )

    def expand(
        self, model: Model, qr: SharedQR, columns: Mask, near: Expansion | None
    ) -> Expansion | None:
        with np.errstate(all="ignore"):
            subsets = self._subsets(model, qr)
            return subsets.expand(columns, near) if subsets else None

    def is_concordant(self, model: Model) -> bool:
        family = model.family
        return family.link == family.canonical and not family.has_dispersion

    def _subsets(self, model: Model, qr: SharedQR) -> Subsets | None:
        """Return the batch solver, where the design fits in memory and the start cannot matter."""
        family, sample, width = model.family, qr.sample, len(model.design.columns)
        suited = family.is_concave and not isinstance(family, NegativeBinomial)
        if not (suited and 0 < sample.rows * width <= MOST_HELD):
            return None
        key = ("subsets", model.columns, model.response.target.trials, family)
        if key not in qr.known:
            likelihood = partial(_likelihoods, model, qr)
            qr.known[key] = Subsets(model, qr, likelihood, self.is_concordant(model))
        subsets: Subsets = qr.known[key]
        return subsets

    def restore(self, state: Mapping[str, Any], **fields: Any) -> GlmFit:
        return GlmFit(**fields, theta=state["theta"])


ESTIMATOR = Glm()


def _glm(model: Model, qr: SharedQR) -> GlmFit:
    sample, design, response = qr.sample, model.design, totals(model, qr)
    kept, basis = independent(qr.of(design.columns))
    flaw = qr.saturation(len(kept))
    if (
        flaw and model.family.outcome == "proportion" and response.one_trial
    ):  # No estimate is finite.
        raise Unfittable(flaw)
    irls = Irls(
        Rows(model, [design.columns[j] for j in kept], sample), model.family, response.scale
    )
    peak = _maximise(irls, response.mean)
    family, theta = irls.family, getattr(irls.family, "theta", None)
    if separated := separation.find(irls, peak, norms(basis)):
        labels = [*design.formula.labels, "the intercept"]
        terms = dict.fromkeys(labels[design.assign[kept[j]]] for j in separated.columns)
        named = [term for term in terms if term != labels[-1]] or list(terms)
        raise Unfittable(
            f"there is separation: {listing(named)} can predict {sample.name_rows(separated.rows)} "
            "exactly, so the coefficients have no finite estimate. Merge rare levels, or drop the "
            "term."
        )
    remember(irls, peak)
    deviance, dispersion, perfect = max(peak.deviance, 0.0), 1.0, False
    if family.has_dispersion:
        pearson, inexact = sum(
            irls.rows.map(partial(_pearson, family, peak.estimates)), np.zeros(2)
        )
        dispersion, perfect = pearson / (sample.n - len(kept) or np.nan), not inexact
    if family.has_dispersion and (flaw or perfect):
        flaw = flaw or "it fits perfectly, so its likelihood is infinite."
        comparable = as_fitted = np.nan
    elif family.is_discrete:
        comparable = as_fitted = saturated_likelihood(model, family, qr) - deviance / 2
    else:
        comparable, as_fitted = _densities(model, sample, deviance)
    value = comparable + model.response.log_jacobian(qr)
    k = len(kept) + (family.has_dispersion or theta is not None)
    return GlmFit(
        model=model,
        n=sample.n,
        kept=kept,
        factor=irls.expected(peak).factor,
        estimates=peak.estimates,
        deviance=deviance,
        null_deviance=null_deviance(model, family, qr),
        dispersion=float(dispersion),
        likelihood=Likelihood(
            value, as_fitted, k, "probability" if family.is_discrete else "density"
        ),
        flaw=flaw,
        theta=theta,
        is_poisson=theta == negative_binomial.poisson_limit(response.mean),
    )


def _maximise(irls: Irls, mean: float) -> Point:
    family = irls.family
    if isinstance(family, NegativeBinomial) and family.theta is None:
        peak = negative_binomial.estimate(irls, mean) if mean else None
    else:
        peak = maximise(irls, mean)
    if peak is None:
        advice = _advice(family, irls.rows.model.design.offset, irls.rows.sample)
        raise Unfittable(f"the fit did not converge to means that the family allows. {advice}.")
    return peak


def _advice(family: Family, offset: Expression | None, sample: Sample) -> str:
    if family.link == "log" and offset and np.ptp(sample.evaluate(offset).values) > 30:
        return "Under a log link an exposure enters as its log: write offset(log(x))"
    safest = "logit" if family.outcome == "proportion" else "log"
    return "Drop terms" if family.link == safest else f"Try `link: {safest}`"


def _pearson(family: Family, estimates: Array, part: Part) -> Array:
    """Return Pearson's χ², and the number of rows that are not fitted exactly."""
    with np.errstate(all="ignore"):
        eta = part.eta(estimates)
        _, score, weight = family.terms(part.y, eta)
        mu = LINKS[family.link].mean(eta)
        inexact = np.count_nonzero(np.abs(part.y - mu) > 1e-9 * np.abs(mu))
        return np.array([part.weights @ (score * (score / weight)), inexact])


def _likelihoods(model: Model, qr: SharedQR, deviances: Array) -> Array:
    """Return the log-likelihood that goes with each deviance."""
    if model.family.is_discrete:
        values = saturated_likelihood(model, model.family, qr) - deviances / 2
    else:
        values = np.array([_densities(model, qr.sample, deviance)[0] for deviance in deviances])
    return values + model.response.log_jacobian(qr)


def _densities(model: Model, sample: Sample, deviance: float) -> tuple[float, float]:
    """Give the log-likelihood that compares with least squares, and the one that R prints."""
    family, spread = model.family, deviance / sample.n
    # R's Gamma alone reads weights as repeats, which lm's likelihood cannot be compared with.
    repeated = deviance / sum(sample.map(lambda block: float(block.weights.sum())))

    def saturated(block: Block) -> Array:
        y = block.values(model.response.expression)
        precise = block.counts @ family.log_density(y, y, spread, block.precision)
        if family.name == "gaussian" or sample.weights is None:
            return np.array([precise - block.counts.sum() / 2] * 2)
        as_r = block.weights @ family.log_density(y, y, repeated, np.ones(block.rows))
        return np.array([precise - block.counts.sum() / 2, as_r - block.weights.sum() / 2])

    comparable, as_fitted = sample.total(saturated).tolist()
    return comparable, as_fitted
