"""Whether the residuals have one variance along the fitted values, predictors and weights."""

from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np
from scipy.special import fdtrc

from regpipe.formula.groups import ranks
from regpipe.formula.time_series import names_now
from regpipe.frozen import frozen
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.covariates import is_grouping
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import (
    ALPHA_LARGE,
    LEVELS,
    MIN_DF,
    TOO_FEW_ROWS,
    Finding,
    Limits,
)
from regpipe.table import Array, Column, Indices

RATIO = Limits(1.5, 2.0, ALPHA_LARGE)  # Of the widest group's spread to the narrowest's.
SMALLEST_GROUP = 4


@frozen
class _Spread:
    """The groups with the widest and the narrowest spread: levels, or thirds numbered from 0."""

    column: str | None  # None for the fitted values and the weights.
    along: Literal["levels", "column", "fitted", "weights"]
    widest: str | int
    narrowest: str | int
    ratio: float
    p: float


def check(context: CheckContext) -> Finding:
    if context.fit.df_resid < MIN_DF:
        return TOO_FEW_ROWS
    found = context.once(_spreads)
    if not found:
        no_predictors = Finding("fine", case="constant_variance_no_predictors")
        return TOO_FEW_ROWS if context.fit.model.design.formula.terms else no_predictors
    spread = _worst(found)
    level, p = RATIO.level(spread.ratio, spread.p), spread.p
    measures = {"column": spread.column, "ratio": spread.ratio, "p": p, "tested": len(found)}
    details = asdict(spread) | {
        "uneven": level != "fine",
        "weighted": context.sample.weights is not None,
        "limit": RATIO.look,
        "sampled": context.sampled,
    }
    if level == "fine":
        return Finding(level, measures, details)
    line = remedies.responses_line(context, Fault(check, level))
    level = "fine" if context.is_robust and not context.is_trial else level
    return Finding(level, measures, details, {"responses_line": line})


def uneven(context: CheckContext) -> "_Spread | None":
    """Return the change in spread that the check objects to, if it does."""
    found = context.once(_spreads) if context.fit.df_resid >= MIN_DF else []
    spread = _worst(found) if found else None
    return spread if spread and RATIO.level(spread.ratio, spread.p) != "fine" else None


def _worst(found: list[_Spread]) -> _Spread:
    """Return the worst of them, with Bonferroni's correction of its p."""
    worst = min(found, key=lambda s: (-LEVELS.index(RATIO.level(s.ratio, s.p * len(found))), s.p))
    return replace(worst, p=min(1.0, worst.p * len(found)))


def _spreads(context: CheckContext) -> list[_Spread]:
    rows, block = context.diagnostics.rows, context.subsample.block
    residuals = rows.standardized[context.subsample_indices]
    columns: list[tuple[str | None, Any, Column]] = [
        (c.name, "column", block.column(c.expression)) for c in context.covariates if not c.left_out
    ]
    formula = context.fit.model.design.formula
    has_lags = any(not [*names_now(formula.variables[label])] for label in formula.used)
    if len(columns) > 1 or has_lags:  # A lag is no covariate, so only the fitted values show it.
        fitted = rows.fitted[context.subsample_indices]
        columns.insert(0, (None, "fitted", Column(np.round(fitted / (np.ptp(fitted) or 1), 10))))
    if context.sample.weights is not None:
        columns.append((None, "weights", Column(block.precision)))
    order = np.argsort(residuals)[: np.isfinite(residuals).sum()]
    found = []
    for name, along, column in columns:
        values = column.values[order]
        by_level = name is not None and is_grouping(column)
        codes = ranks(values) if by_level else _thirds(values)
        if test := _brown_forsythe(residuals[order], codes):
            wide, narrow, ratio, p = test
            if by_level:
                one, other = (column.describe(values[codes == g][0]) for g in (wide, narrow))
                found.append(_Spread(name, "levels", one, other, ratio, p))
            else:
                found.append(_Spread(name, along, wide, narrow, ratio, p))
    return found


def _thirds(values: Array) -> Indices:
    """Code the thirds as 0, 1 and 2. Ties at a cut go to the side that holds most of them."""
    ordered = np.sort(values)
    codes = np.zeros(len(values), dtype=np.intp)
    for place in (len(values) // 3, 2 * len(values) // 3):
        cut = ordered[place]
        first, last = np.searchsorted(ordered, cut), np.searchsorted(ordered, cut, "right")
        codes += values >= cut if place - first <= last - place else values > cut
    return codes


def _brown_forsythe(ordered: Array, codes: Indices) -> tuple[int, int, float, float] | None:
    """Match car::leveneTest on sorted residuals. Return extreme groups, their ratio and p."""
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
