"""Generalised variance inflation factors, as car::vif()."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from regpipe.formula import Formula
from regpipe.frozen import frozen
from regpipe.models import WeightedQR
from regpipe.models.linear_algebra import triangle
from regpipe.table import Array, Indices


@frozen
class Inflation:
    term: str
    gvif: float
    df: int

    @property
    def vif(self) -> float:
        """GVIF^(1/df), which can be compared with one limit for terms of any width."""
        return float(self.gvif ** (1 / self.df))


def inflation(fit: WeightedQR) -> tuple[Inflation, ...]:
    """Return each term's GVIF. Aliased columns are left out, and one term alone has none."""
    design = fit.model.design
    return inflation_of(fit.factor, fit.assign, design.formula)


def inflation_of(factor: Array, assign: Indices, formula: Formula) -> tuple[Inflation, ...]:
    """Return GVIFs from R (`factor`). `assign` has each column's term, or -1 for the intercept."""
    slopes = assign >= 0
    terms = np.unique(assign[slopes])
    if len(terms) < 2:
        return ()
    inverse, centred, rows = dtrtri(factor)[0], factor[slopes], []
    for term in terms:
        own = assign == term
        # det(V₁₁) det((V⁻¹)₁₁), where V is the covariance of the slopes.
        log = _log_det(inverse[own].T) + _log_det(centred[:, own])
        gvif = float(np.exp(min(log, 700)))
        rows.append(Inflation(formula.label(formula.terms[term]), gvif, int(own.sum())))
    return tuple(rows)


def _log_det(root: Array) -> float:
    return 2 * float(np.log(np.abs(triangle(root).diagonal())).sum())
