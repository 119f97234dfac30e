"""One model's coefficients in two runs, on one scale.

A centre, a standard deviation, an orthogonal polynomial and a baseline level all move with the
data, and change what a coefficient means. So the earlier model is rewritten in the later one's
columns. The map between them is found on made-up rows, and is exact or is not used.
"""

from collections.abc import Mapping

import numpy as np

from regpipe.errors import InputError
from regpipe.formula import INTERCEPT
from regpipe.frozen import frozen
from regpipe.models.families import NORMAL
from regpipe.models.linear_algebra import norms
from regpipe.runs.changes.new_row_errors import predictable
from regpipe.runs.changes.profiles import Profile
from regpipe.runs.changes.significance import Overlap
from regpipe.runs.store.stored_model import StoredModel, tables_of
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Column, Mask, Table

EXACT = 1e-6
MOVED = 1.0  # The least move that is flagged, in the earlier run's standard errors.


@frozen
class Move:
    term: str
    before: float
    before_se: float
    after: float
    after_se: float
    flagged: bool

    @property
    def shift(self) -> float:
        return (self.after - self.before) / self.before_se


def moves(
    old: StoredModel, new: StoredModel, columns: Mapping[str, Profile], rows: Overlap
) -> list[Move]:
    """Compare the coefficients that have a counterpart."""
    before, after = rewritten(old, new, columns), rewritten(new, new, columns)
    # A coefficient may rest on the differences between groups alone.
    between = [len(table.keys) - 1 for table in tables_of(old.fit)]
    found, df = [], min(old.fit.df_resid, new.fit.df_resid, *between)
    if old.fit.absorbed_df:  # Its intercept is only the mean of the groups that were there.
        before.pop(INTERCEPT, None)
    if old.fit.family.outcome == "ordered":  # Its intercept only stands for the first threshold.
        before.pop(INTERCEPT, None)
    for term, (was, was_se) in before.items():
        now, now_se = after[term]
        flagged = abs(now - was) > MOVED * was_se and rows.is_surprising(
            now - was, (was_se, now_se), df, len(before)
        )
        found.append(Move(term, was, was_se, now, now_se, flagged))
    return found


def rewritten(
    old: StoredModel, new: StoredModel, columns: Mapping[str, Profile]
) -> dict[str, tuple[float, float]]:
    """Give the estimates and standard errors of `old`, as coefficients of `new`."""
    if old.covariance is None:
        return {}
    try:
        weights, shift = _map(old, new, columns)
    except InputError:  # A column has changed its type.
        return {}
    with np.errstate(all="ignore"):
        estimates, se = (
            weights @ old.fit.estimates + shift,
            old.covariance.se(np.nan_to_num(weights)),
        )
    rows = zip(new.fit.model.design.names, estimates.tolist(), se.tolist(), strict=True)
    return {term: (value, error) for term, value, error in rows if np.isfinite(value) and error > 0}


def _map(old: StoredModel, new: StoredModel, columns: Mapping[str, Profile]) -> tuple[Array, Array]:
    """Find M and c in `new coefficients = M @ old ones + c`. c is NaN where there is no map."""
    rank, one, other = new.fit.rank, old.fit.model, new.fit.model
    if one.columns == other.columns and one.response.expression == other.response.expression:
        return np.eye(rank), np.zeros(rank)
    nothing = np.zeros((rank, old.fit.rank)), np.full(rank, np.nan)
    block = _made_up(old, new, columns)
    if block is None:
        return nothing
    ones = np.ones((block.rows, 1))
    left = np.column_stack([block.values(one.response.expression), ones])
    line, exact, _ = _solve(left, block.values(other.response.expression)[:, None])
    offsets = [
        0 if m.design.offset is None else block.values(m.design.offset) for m in (one, other)
    ]
    same = np.allclose(line[:, 0], [1, 0], rtol=0, atol=EXACT)
    if not exact.all() or not (same or one.family == NORMAL):
        return nothing
    # What is left of the response's centre and of the offsets, which is usually nothing.
    rest = 0 * ones[:, 0] + (0 if same else line[1, 0]) + line[0, 0] * offsets[0] - offsets[1]
    basis, earlier = block.matrix(new.fit.columns), block.matrix(old.fit.columns)
    # Columns of a spline whose knots moved have no counterpart. They must not taint the others.
    lost = earlier[:, ~_solve(basis, earlier)[1]]
    weights, exact, known = _solve(np.column_stack([basis, lost]), np.column_stack([earlier, rest]))
    known = known[:rank] & _solve(earlier, basis)[1] & exact.all()
    if lost.size:
        known &= np.array(other.design.names) != INTERCEPT
    return line[0, 0] * weights[:rank, :-1], np.where(known, weights[:rank, -1], np.nan)


def _solve(basis: Array, targets: Array) -> tuple[Array, Mask, Mask]:
    """Regress each target. Also tell which fit exactly, and which coefficients are determined."""
    scale = np.where(norms(basis) > 0, norms(basis), 1)
    inverse = np.linalg.pinv(basis / scale, 1e-11)
    weights = inverse @ targets / scale[:, None]
    exact = norms(targets - basis @ weights) <= EXACT * norms(targets)
    return weights, exact, np.einsum("ij,ji->i", inverse, basis / scale) > 1 - EXACT


def _made_up(old: StoredModel, new: StoredModel, columns: Mapping[str, Profile]) -> Block | None:
    """Draw each column on its own from its range, and keep the rows that both models can take."""
    names, rows = dict.fromkeys([*old.inputs, *new.inputs]), 400 + 20 * new.fit.rank
    if not names.keys() <= columns.keys():
        return None
    random = np.random.default_rng(0)
    sample = Sample(Table("", rows, {n: _draw(columns[n], rows, random) for n in names}, ""))
    sample = sample.where(predictable(old, sample.whole) & predictable(new, sample.whole))
    return sample.whole if sample.rows > 2 * (old.fit.rank + new.fit.rank) else None


def _draw(profile: Profile, rows: int, random: np.random.Generator) -> Column:
    if profile.kind == "factor":
        levels = tuple(profile.levels or [""])
        return Column(
            random.integers(len(levels), size=rows).astype(float), "factor", levels, profile.ordered
        )
    if profile.values:
        return Column(random.choice(profile.values, rows), profile.kind)
    values = random.uniform(profile.low, profile.high, rows)
    return Column(values.round() if profile.whole else values, profile.kind)
