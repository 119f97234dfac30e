"""Whether the residuals have one variance, and a normal shape."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from regpipe.formatting import brief, fixed, p_clause
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.covariates import group_codes, is_grouping
from regpipe.inference.assumptions.unusual import outlying
from regpipe.inference.assumptions.verdict import (
    CLEAR,
    FEWEST,
    LEVELS,
    LIKELY,
    AssumptionCheck,
    Level,
    Limits,
    at_most,
    untestable,
    why_fine,
    worst,
)
from regpipe.inference.shapiro import MOST, shapiro_p
from regpipe.table import Array, Column, Indices

RATIO = Limits(1.5, 2.0, LIKELY)  # Of the widest group's spread to the narrowest's.
SKEWNESS = Limits(0.5, 1.5)
KURTOSIS = Limits(1.0, 3.0)  # Less the normal's 3.
SMALLEST_GROUP = 4
AMPLE = 200  # From these residual degrees of freedom, estimates are near normal in any case.
_THIRDS = ("lowest", "middle", "highest")


@dataclass(frozen=True, slots=True)
class _Spread:
    column: str | None  # None for the fitted values and the weights.
    where: str  # Completes "times as wide".
    ratio: float
    p: float


def constant_variance(context: CheckContext) -> AssumptionCheck:
    fit, found = context.fit, _spreads(context)
    if not found:
        if fit.df_resid >= FEWEST and not fit.model.design.formula.terms:
            reason = "The model has no predictors along which the spread could change."
            return AssumptionCheck("constant_variance", "fine", reason)
        return untestable("constant_variance")
    judged = [(spread, min(1.0, spread.p * len(found))) for spread in found]
    spread, p = min(judged, key=lambda s: (-LEVELS.index(RATIO.level(s[0].ratio, s[1])), s[0].p))
    level, weighted = RATIO.level(spread.ratio, p), context.sample.weights is not None
    measures = {"column": spread.column, "ratio": spread.ratio, "p": p, "tested": len(found)}
    noun = "weighted residuals" if weighted else "residuals"
    size = fixed(spread.ratio, 1) if spread.ratio < 100 else "over 100"
    finding = f"{size} times as wide {spread.where} ({p_clause(p)})."
    if level == "fine":
        opening = "changes little" if p < CLEAR else "shows no clear change"
        reason = f"The spread of the {noun} {opening}. At its most uneven it is {finding}"
        reason += why_fine(p, fit.df_resid, f"ratio of {brief(RATIO.look)}")
        return AssumptionCheck(
            "constant_variance", level, reason + context.sampling, measures=measures
        )
    reason, rescale = f"The spread of the {noun} is {finding}", remedies.rescale(context)
    revise = "revise `weights`, which should be inversely proportional to the variance"
    if context.is_robust:
        reason += (
            f" The {context.spec.standard_errors.upper()} standard errors allow for this, "
            "but prediction intervals do not."
        )
        level = "look" if context.spec.predict else "fine"
        remedy = remedies.advice(revise if weighted else rescale or "give `weights`")
        remedy = f"For sound prediction intervals: {remedy[0].lower()}{remedy[1:]}"
    else:
        reason += " Standard errors and prediction intervals assume that it is even."
        robust = "write `standard_errors: hc3`"
        remedy = remedies.advice(robust, revise if weighted else rescale)
    return AssumptionCheck("constant_variance", level, reason + context.sampling, remedy, measures)


def _spreads(context: CheckContext) -> list[_Spread]:
    rows, block = context.diagnostics.rows, context.excerpt.block
    residuals = rows.standardized[context.picked]
    own = [c for c in context.covariates if not c.left_out]
    columns: list[tuple[str | None, str, Column]] = [
        (c.name, c.name, block.column(c.expression)) for c in own
    ]
    if len(own) > 1:
        fitted = rows.fitted[context.picked]
        rounded = Column(np.round(fitted / (np.ptp(fitted) or 1), 10))
        columns.insert(0, (None, "the fitted values", rounded))
    if context.sample.weights is not None:
        columns.append((None, "the weights", Column(block.precision)))
    order = np.argsort(residuals)[: np.isfinite(residuals).sum()]
    found = []
    for name, label, column in columns if context.fit.df_resid >= FEWEST else []:
        values = column.values[order]
        by_level = name is not None and is_grouping(column)
        codes = group_codes(values) if by_level else _thirds(values)
        if test := _brown_forsythe(residuals[order], codes):
            wide, narrow, ratio, p = test
            where = f"in the {_THIRDS[wide % 3]} third of {label} as in the {_THIRDS[narrow % 3]}"
            if by_level:
                one, other = (column.describe(values[codes == g][0]) for g in (wide, narrow))
                where = f"where {label} is {one} as where it is {other}"
            found.append(_Spread(name, where, ratio, p))
    return found


def _thirds(values: Array) -> Indices:
    """Cut at the tertiles. Ties that span a cut go to the side that holds most of them."""
    ordered = np.sort(values)
    codes = np.zeros(len(values), dtype=np.intp)
    for place in (len(values) // 3, 2 * len(values) // 3):
        cut = ordered[place]
        first, last = np.searchsorted(ordered, cut), np.searchsorted(ordered, cut, "right")
        codes += values >= cut if place - first <= last - place else values > cut
    return codes


def _brown_forsythe(ordered: Array, codes: Indices) -> tuple[int, int, float, float] | None:
    """Match car::leveneTest on sorted residuals. Give the extreme groups, their ratio, and p."""
    sizes = np.bincount(codes)
    groups = np.flatnonzero(sizes >= SMALLEST_GROUP)
    if len(groups) < 2:
        return None
    grouped = ordered[np.argsort(codes.astype(np.uint16), kind="stable")]
    middle = (np.cumsum(sizes) - (sizes + 1) / 2).clip(0)
    medians = (grouped[np.floor(middle).astype(int)] + grouped[np.ceil(middle).astype(int)]) / 2
    kept = sizes[codes] >= SMALLEST_GROUP
    distances, codes = np.abs(ordered - medians[codes])[kept], codes[kept]
    means = np.bincount(codes, distances, len(sizes)) / sizes.clip(1)
    between = sizes[groups] @ (means[groups] - distances.mean()) ** 2
    within = max(np.square(distances - means[codes]).sum(), 1e-12)
    df, df_within = len(groups) - 1, len(distances) - len(groups)
    order = groups[np.argsort(means[groups])]
    ratio = max(means[order[-1]], 1e-9) / max(means[order[0]], 1e-9)
    p = fdtrc(df, df_within, between / df / (within / df_within))
    return int(order[-1]), int(order[0]), float(ratio), float(p)


def normality(context: CheckContext) -> AssumptionCheck:
    fit, rows = context.fit, context.diagnostics.rows
    picked = context.picked[np.isfinite(rows.standardized[context.picked])]
    picked = picked[:: -(-len(picked) // MOST) or 1]
    if fit.df_resid < FEWEST or len(picked) < FEWEST:
        return untestable("normality")
    level, skewness, kurtosis, p = _shape(rows.score[picked])
    measures = {"skewness": skewness, "excess_kurtosis": kurtosis, "p": p}
    figures = (
        f"skewness {fixed(skewness)}, excess kurtosis {fixed(kurtosis)}, Shapiro–Wilk {p_clause(p)}"
    )
    if level == "fine":
        limit = f"skewness of {brief(SKEWNESS.look)} or excess kurtosis of {brief(KURTOSIS.look)}"
        opening = "are close to" if p < CLEAR else "show no clear departure from"
        reason = f"The residuals {opening} a normal shape ({figures})."
        reason += why_fine(p, fit.df_resid, limit)
        return AssumptionCheck("normality", level, reason + context.sampling, measures=measures)
    shape = f"have {'heavier' if kurtosis > 0 else 'lighter'} tails than a normal distribution"
    if abs(skewness) >= SKEWNESS.look:
        shape = f"are skewed to the {'right' if skewness > 0 else 'left'}"
    reason = f"The residuals {shape} ({figures})."
    wild = np.intersect1d(picked, outlying(fit, rows))
    if 0 < len(wild) <= 3 and _shape(rows.score[np.setdiff1d(picked, wild)])[0] == "fine":
        named = context.sample.name_rows(rows.positions[wild])
        reason += f" That comes from {named}: the other residuals pass."
        remedy = f"Check {named} against the source of the data."
        return AssumptionCheck("normality", "look", reason + context.sampling, remedy, measures)
    if fit.df_resid >= AMPLE:
        reason += " With this many rows it matters for prediction intervals, hardly for tests."
        level = level if context.spec.predict else at_most(level, "look")
    else:
        reason += " Prediction intervals, and to a lesser degree p-values, are only approximate."
    remedy = remedies.advice(remedies.rescale(context) or "rely on no prediction interval")
    return AssumptionCheck("normality", level, reason + context.sampling, remedy, measures)


def _shape(scores: Array) -> tuple[Level, float, float, float]:
    z = (scores - scores.mean()) / (scores.std() or 1)
    skewness, kurtosis, p = float(np.mean(z**3)), float(np.mean(z**4) - 3), shapiro_p(scores)
    level = worst(SKEWNESS.level(abs(skewness), p), KURTOSIS.level(abs(kurtosis), p))
    return level, skewness, kurtosis, p
