"""Whether one group moves a coefficient further than the model allows for.

Cook's distance would miss it: a wild group inflates the variance that the distance is divided by.
"""

from dataclasses import asdict

import numpy as np
from scipy.special import stdtr

from regpipe.formula import outermost
from regpipe.frozen import frozen
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import ALPHA, Finding, Limits
from regpipe.models import GroupEffects
from regpipe.models.group_effects import GroupTable

SHIFT = Limits(0.5, 2.0)  # In standard errors: DFBETAS.
FEWEST_GROUPS = 4


@frozen
class _Move:
    """What leaving one group out does to one coefficient, with the variances held fixed."""

    grouping: str
    group: str
    term: str
    before: float
    after: float
    shift: float
    p: float  # Of so large a move, beside the other groups'. Bonferroni's.


def check(context: CheckContext) -> Finding | None:
    fit = context.fit
    assert isinstance(fit, GroupEffects)
    codes = {t: t.grouping.find(t.keys, context.sample.whole).astype(float) for t in fit.tables}
    tables = [table for table, count in outermost(codes).items() if count >= FEWEST_GROUPS]
    moves = [move for table in tables if fit.rank and (move := _move(context, table, len(tables)))]
    if not moves:
        return None
    first = max(moves, key=lambda move: (SHIFT.level(move.shift, move.p) != "fine", move.shift))
    return Finding(SHIFT.level(first.shift, first.p), asdict(first), {"limit": SHIFT.look})


def _move(context: CheckContext, table: GroupTable, groupings: int) -> _Move | None:
    """Return the largest move that is beyond chance, or else the largest."""
    fit, block = context.fit, context.sample.whole
    codes, covariance = table.grouping.find(table.keys, block), fit.classical()
    one, other, residuals = fit.estimating_equations(block)
    slopes = np.flatnonzero(fit.assign >= 0)
    slopes = slopes if slopes.size else np.arange(1)
    lengths = np.linalg.norm(covariance.inverse_factor, axis=1)
    directions = (covariance.inverse_factor / lengths[:, None])[slopes].T
    pulls, design = (one @ directions).T, (other @ directions).T
    scores = np.array([np.bincount(codes, pull * residuals) for pull in pulls])
    shares = np.array([np.bincount(codes, part) for part in pulls * design])
    # A group with no say in a coefficient, or with all of it, has no residual in that direction.
    used = (shares > 1e-3 / len(table.keys)) & (shares < 0.99)
    shares, count = np.where(used, shares, np.nan), used.sum(axis=1, keepdims=True)
    if not used.any():
        return None
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs(scores) / (1 - shares) / np.sqrt(fit.dispersion))
        squares = np.nan_to_num(scores**2 / (shares * (1 - shares)))
        # Studentised by the other groups, as an outlier's residual is by the other rows.
        squares /= squares.sum(axis=1, keepdims=True) / count
        t = np.sqrt(squares * (count - 2) / np.maximum(count - 1 - squares, 1e-9))
        p = np.nan_to_num(2 * stdtr(count - 2, -t) * used.sum() * groupings, nan=1).clip(max=1)
    stands_out = (p < ALPHA) & (sizes >= SHIFT.look)
    ranked = sizes * stands_out if stands_out.any() else sizes
    i, group = np.unravel_index(ranked.argmax(), ranked.shape)
    own, j = codes == group, slopes[i]
    rest = np.eye(fit.rank) - one[own].T @ other[own]
    step = np.linalg.lstsq(rest, one[own].T @ residuals[own], rcond=1e-8)[0]
    change = float(covariance.inverse_factor[j] @ step)
    return _Move(
        grouping=table.grouping.label,
        group=table.label(int(group), block),
        term=fit.model.design.names[fit.kept[j]],
        before=float(fit.estimates[j]),
        after=float(fit.estimates[j] - change),
        shift=abs(change) / float(covariance.se(np.eye(fit.rank)[[j]])[0]),
        p=float(p[i, group]),
    )
