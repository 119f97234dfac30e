"""What a GLM needs to know of its response, whatever its columns."""

import numpy as np

from regpipe.errors import Unfittable
from regpipe.formula import ONE
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.capabilities import trials_of
from regpipe.models.families import Family
from regpipe.models.kinds.glm.irls import Irls, Scale
from regpipe.models.kinds.glm.rows import Rows
from regpipe.models.kinds.glm.start import maximise
from regpipe.models.links import LINKS
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block
from regpipe.table import Array, Mask


@frozen
class Totals:
    mean: float
    scale: Scale
    one_trial: bool  # Whether every row is a single trial.


def totals(model: Model, qr: SharedQR) -> Totals:
    """Add up the response, or raise `Unfittable` if the family does not allow it."""
    key = ("totals", model.response.expression, model.response.target.trials, model.family)
    if key not in qr.known:
        qr.known[key] = _totals(model, qr)
    found: Totals = qr.known[key]
    return found


def _totals(model: Model, qr: SharedQR) -> Totals:
    family, sample, response = model.family, qr.sample, model.response

    def wrong(block: Block) -> Mask:
        return family.outside_support(block.values(response.expression), trials_of(model, block))

    def add(block: Block) -> Array:
        y, weights = block.values(response.expression), block.weights
        least, several = weights @ family.least_loss(y), (trials_of(model, block) != 1).sum()
        return np.array([wrong(block).sum(), weights.sum(), weights @ y, least, several])

    outside, weight, total, least, several = sample.total(add).tolist()
    if outside:
        rows = np.flatnonzero(sample.mask(wrong))
        first = sample.take(rows[:1]).whole.values(response.expression)[0]
        raise Unfittable(
            f"the {family.name.replace('_', ' ')} family needs {family.needs}, but "
            f"{response.label} is {first:g} in {sample.name_rows(rows)}."
        )
    if family.is_discrete and (not total or (total == weight and family.outcome == "proportion")):
        raise Unfittable(
            f"{response.label} is {total / weight:g} in every row, so there is nothing to explain."
        )
    unit = min(1.0, total / sample.rows) if family.is_discrete else None
    return Totals(total / weight, Scale(least, unit), not several)


def saturated_likelihood(model: Model, family: Family, qr: SharedQR) -> float:
    """Return a discrete family's log-likelihood where every mean is its row's response."""
    theta = getattr(family, "theta", None) or 1.0

    def add(block: Block) -> float:
        y, trials = block.values(model.response.expression), trials_of(model, block)
        density = family.log_density(y, np.maximum(y, 1e-300), theta, trials)
        return float(block.weights / trials @ density)  # A weight repeats its row.

    key = ("saturated", model.response.expression, model.response.target.trials, family, theta)
    if key not in qr.known:
        qr.known[key] = sum(qr.sample.map(add))
    return float(qr.known[key])


def null_deviance(model: Model, family: Family, qr: SharedQR) -> float:
    """Return the deviance with only the model's intercept and offset. NaN if there is none."""
    design, theta = model.design, getattr(family, "theta", None)
    intercept, response = design.formula.intercept, totals(model, qr)
    key = ("null", model.response.expression, design.offset, intercept, family, theta)
    if key not in qr.known:
        irls = Irls(Rows(model, [ONE] if intercept else [], qr.sample), family, response.scale)
        flat = LINKS[family.link].of(np.full(int(intercept), response.mean))
        if not intercept or (design.offset is None and np.isfinite(flat).all()):
            qr.known[key] = np.nan_to_num(irls.at(flat).deviance, nan=np.nan, posinf=np.nan)
        else:
            peak = maximise(irls, response.mean)
            qr.known[key] = peak.deviance if peak else np.nan
    return float(qr.known[key])
