"""Generalised variance inflation factors, as car::vif()."""

from dataclasses import dataclass

import numpy as np

from regpipe.fitting.factorisation import triangle
from regpipe.fitting.fit import Fit
from regpipe.table import Array


@dataclass(frozen=True, slots=True)
class Inflation:
    term: str
    gvif: float
    df: int


def inflation(fit: Fit) -> tuple[Inflation, ...]:
    """Give each term's GVIF. Aliased columns are left out, and one term alone has none."""
    design = fit.model.design
    assign = np.array(design.assign, dtype=int)[fit.kept]
    terms, slopes = np.unique(assign[assign >= 0]), assign >= 0
    if len(terms) < 2:
        return ()
    rows = []
    for term in terms:
        own = assign == term
        # det(V₁₁) det((V⁻¹)₁₁), where V is the covariance of the slopes.
        log = _log_det(fit.inverse_factor[own].T) + _log_det(fit.factor[slopes][:, own])
        gvif = float(np.exp(min(log, 700)))
        rows.append(
            Inflation(design.formula.label(design.formula.terms[term]), gvif, int(own.sum()))
        )
    return tuple(rows)


def _log_det(root: Array) -> float:
    return 2 * float(np.log(np.abs(triangle(root).diagonal())).sum())
