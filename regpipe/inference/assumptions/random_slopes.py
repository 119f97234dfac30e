"""Whether a slope varies between groups though the model has no random term for it."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from regpipe.formula import Formula
from regpipe.formula.terms import RandomTerm
from regpipe.frozen import frozen
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import LEVELS, MIN_DF, Finding, Limits
from regpipe.models import GroupEffects
from regpipe.models.group_effects import GroupTable
from regpipe.table import Array

RATIO = Limits(1.5, 7 / 3)  # As for independence: it multiplies the variance of the mean slope.
MOST_COLUMNS = 4  # Of one term. A random term with more can seldom be estimated.
MOST_TERMS = 20


@frozen
class _Slopes:
    grouping: str
    term: str
    ratio: float  # The variance of the groups' own slopes, over what chance would give.
    p: float


def check(context: CheckContext) -> Finding | None:
    fit = context.fit
    assert isinstance(fit, GroupEffects)
    block = context.sample.whole
    weights, residuals = fit.working(fit.eta(block), block)
    found = [test for table in fit.tables for test in _tests(context, table, weights, residuals)]
    if not found:
        return None
    found = [replace(test, p=min(1.0, test.p * len(found))) for test in found]
    first = min(found, key=lambda test: (-LEVELS.index(RATIO.level(test.ratio, test.p)), test.p))
    level, measures = RATIO.level(first.ratio, first.p), asdict(first) | {"tested": len(found)}
    if level == "fine":
        return Finding(level, measures, {"limit": RATIO.look})
    right = _with_slope(context.candidate.formula, first)
    return Finding(level, measures, remedy=remedies.other_model(context, "random slopes", right))


def _tests(
    context: CheckContext, table: GroupTable, weights: Array, residuals: Array
) -> Iterator[_Slopes]:
    """Test each column of a main effect by the scores for a slope in each group."""
    fit, block = context.fit, context.sample.whole
    design, (codes, own, _) = fit.model.design, table.rows(block)

    def sums(columns: Array) -> Array:
        return np.array([np.bincount(codes, weights * c) for c in columns.T], dtype=float).T

    inverse = np.linalg.pinv(np.stack([sums(own * c[:, None]) for c in own.T], 1), hermitian=True)
    assign = fit.assign
    for t, term in enumerate(design.formula.terms[:MOST_TERMS]):
        places = np.flatnonzero(assign == t)
        for j in places if len(term) == 1 and len(places) <= MOST_COLUMNS else ():
            # Only what the group's own random effects cannot fit is a new slope.
            x = block.values(fit.columns[j])
            lines = np.einsum("gab,gb->ga", inverse, sums(own * x[:, None]))
            new = x - np.einsum("na,na->n", own, lines[codes])
            score, information = sums(np.array([new * residuals, new**2]).T).T
            if information.sum() <= 1e-9 * len(x) * weights.mean() * np.var(x) or not np.ptp(x):
                continue
            # Satterthwaite's df. Rare counts make the scores vary more than normal ones.
            fourths = 0.0 if fit.family.has_dispersion else float(weights @ new**4)
            df = information.sum() ** 2 / (information @ information + fourths / 2) - 1
            if df < 1 or fit.df_resid - df < MIN_DF:
                continue
            ratio = float(score @ score / information.sum() / fit.dispersion * (df + 1) / df)
            if fit.family.has_dispersion:  # The residual variance includes those slopes.
                ratio *= (fit.df_resid - df) / max(fit.df_resid - df * ratio, 1)
                p = fdtrc(df, fit.df_resid - df, ratio)
            else:
                p = chdtrc(df, df * ratio)
            yield _Slopes(table.grouping.label, design.formula.label(term), ratio, float(p))


def _with_slope(formula: Formula, found: _Slopes) -> str:
    """Return the right side with the slope in the grouping's first random term."""
    old = next(term for term in formula.random if term.group.right == found.grouping)
    variables = {**old.effects.variables, found.term: formula.variables[found.term]}
    terms = (*old.effects.terms, frozenset([found.term]))
    new = RandomTerm(replace(old.effects, variables=variables, terms=terms), old.group)
    return replace(formula, random=tuple(new if t is old else t for t in formula.random)).right
