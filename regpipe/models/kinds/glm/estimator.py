"""Generalised linear models: R's glm() and glm.nb()."""

import weakref
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from regpipe.errors import Unfittable
from regpipe.formula import Expression
from regpipe.models.base import Likelihood, Model
from regpipe.models.capabilities import Restoring
from regpipe.models.families import Family, NegativeBinomial
from regpipe.models.kinds.glm import negative_binomial, separation
from regpipe.models.kinds.glm.fit import GlmFit, QuasiFit
from regpipe.models.kinds.glm.irls import Irls, Point
from regpipe.models.kinds.glm.rows import MOST_HELD, Part, Rows
from regpipe.models.kinds.glm.start import MOST_KEPT, maximise, remember
from regpipe.models.kinds.glm.subsets import Subsets
from regpipe.models.kinds.glm.totals import null_deviance, saturated_likelihood, totals
from regpipe.models.linear_algebra import independent, norms
from regpipe.models.links import LINKS
from regpipe.models.qr import SharedQR
from regpipe.models.searchable import Expansion, FitsSubsets, SubsetFits
from regpipe.sample.blocks import SMALL, Block, Sample
from regpipe.table import Array, Mask


class Glm(Restoring, FitsSubsets):
    name, works_by_passes = "glm", True

    def label(self, family: Family) -> str:
        return str(family)

    def validate(self, family: Family) -> None:
        """Every family will do."""

    def cost(self, model: Model, rows: int) -> float:
        return 150 + _passes(model.family) * _pass_cost(model, rows)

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
            owner = weakref.proxy(qr)  # A cycle would keep each fold's design until a collection.
            likelihood = partial(_likelihoods, model, owner)
            qr.known[key] = Subsets(model, owner, likelihood, self.is_concordant(model))
        subsets: Subsets = qr.known[key]
        return subsets

    def restore(self, state: Mapping[str, Any], **fields: Any) -> GlmFit:
        return _kind(fields["model"].family)(**fields, theta=state["theta"])


ESTIMATOR = Glm()


def _kind(family: Family) -> type[GlmFit]:
    return QuasiFit if family.is_quasi else GlmFit


def _passes(family: Family) -> int:
    """Return the usual number of passes over the rows. A fit that takes more counts them."""
    passes = 5 if family.is_concave else 15
    return 6 * passes if isinstance(family, NegativeBinomial) and family.theta is None else passes


def _pass_cost(model: Model, rows: int) -> float:
    width = len(model.design.columns)
    return 70 + rows * (0.02 + 0.002 * width + 0.00004 * width * width)


def _glm(model: Model, qr: SharedQR) -> GlmFit:
    sample, design, response = qr.sample, model.design, totals(model, qr)
    kept, basis = independent(qr.of(design.columns))
    flaw = qr.saturation(len(kept))
    if flaw and model.family.outcome == "proportion" and response.one_trial:
        # No estimate is finite.
        raise Unfittable(flaw)
    irls = Irls(
        Rows(model, [design.columns[j] for j in kept], sample), model.family, response.scale
    )
    peak = _peak(irls, response.mean, qr)
    family, theta = irls.family, getattr(irls.family, "theta", None)
    separated = separation.find(irls, peak, norms(basis))
    if separated:
        final = irls.at(separation.finite_estimates(irls, separated, response.mean), observed=False)
    else:
        remember(irls, peak)
        final = irls.expected(peak)
    qr.work += max(irls.passes - _passes(model.family), 0) * _pass_cost(model, sample.rows)
    deviance, dispersion, perfect = max(peak.deviance, 0.0), 1.0, False
    if family.has_dispersion:
        pearson, inexact = irls.rows.reduce(partial(_pearson, family, peak.estimates))
        dispersion = pearson / (sample.n - len(kept) or np.nan)
        perfect = inexact <= (len(separated.rows) if separated else 0)
    if family.has_dispersion and (flaw or perfect):
        flaw = flaw or "it fits perfectly, so its likelihood is infinite."
        comparable = as_fitted = np.nan
    elif family.is_discrete:
        comparable = (saturated_likelihood(model, family, qr) - deviance / 2) / family.c_hat
        as_fitted = np.nan if family.is_quasi else comparable
    else:
        comparable, as_fitted = _densities(model, sample, deviance)
    value = comparable + model.response.log_jacobian(qr)
    k = len(kept) + family.parameters
    return _kind(family)(
        model=model,
        n=sample.n,
        kept=kept,
        factor=final.factor,
        estimates=final.estimates,
        deviance=deviance,
        null_deviance=null_deviance(model, family, qr),
        dispersion=float(dispersion),
        likelihood=Likelihood(
            value,
            as_fitted,
            k,
            "quasi" if family.is_quasi else "probability" if family.is_discrete else "density",
        ),
        flaw=flaw,
        theta=theta,
        separation=separated,
        separated_rows=sample.name_rows(separated.rows) if separated else "",
        is_poisson=theta == negative_binomial.poisson_limit(response.mean),
    )


def _peak(irls: Irls, mean: float, qr: SharedQR) -> Point:
    """Return the peak, which an analysis of deviance often finds among the candidates' own."""
    model, columns = irls.rows.model, irls.rows.columns
    if qr.sample.rows <= SMALL or hasattr(irls.family, "theta"):
        return _maximise(irls, mean)
    key = ("peak", model.response.expression, model.design.offset, irls.family, *columns)
    peak: Point = qr.known.get(key) or _maximise(irls, mean)
    if len(qr.known) * peak.factor.size <= MOST_KEPT:
        qr.known[key] = peak
    return peak


def _maximise(irls: Irls, mean: float) -> Point:
    family = irls.family
    if isinstance(family, NegativeBinomial) and family.theta is None:
        peak = negative_binomial.estimate(irls, mean)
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
        values = (
            saturated_likelihood(model, model.family, qr) - deviances / 2
        ) / model.family.c_hat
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
