"""Whether the residuals follow the fitted values, a predictor, or a column left out."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import fdtrc

from regpipe.errors import listing
from regpipe.formatting import p_clause, percent
from regpipe.formula.syntax import deparse, quote
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext, Excerpt, beyond
from regpipe.inference.assumptions.covariates import group_codes, is_grouping, spline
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
)
from regpipe.table import Array, Column

SHARE = Limits(0.02, 0.10, LIKELY)  # Of the residual variance.
MOST_LISTED = 12


@dataclass(frozen=True, slots=True)
class Pattern:
    """What a curve in one column, or a mean for each of its groups, would add to the model."""

    column: str | None  # None for the fitted values, and for an intercept.
    left_out: bool
    kind: Literal["line", "curve", "groups", "intercept"]  # A line gives most of what a curve does.
    share: float  # The fall in the residual variance.
    p: float
    level: Level = "fine"


class _Test(NamedTuple):
    share: float
    p: float
    kind: Literal["line", "curve", "groups"] = "groups"


def linearity(context: CheckContext) -> AssumptionCheck:
    fit, found = context.fit, patterns(context)
    if fit.df_resid < FEWEST:
        return untestable("linearity")
    measures = {"tested": len(found), "patterns": [asdict(p) for p in found[:MOST_LISTED]]}
    if not found:
        reason = "The model gives each group its own mean, so there is no line that could bend."
        if not fit.model.design.formula.terms:
            reason = "The model has no predictors, so there is no line that could bend."
        return AssumptionCheck("linearity", "fine", reason, measures=measures)
    first = found[0]
    if first.level == "fine":
        reason = _nothing(found) + why_fine(first.p, fit.df_resid, percent(SHARE.look))
        return AssumptionCheck("linearity", "fine", reason + context.sampling, measures=measures)
    reason = (
        f"{_describe(first)} accounts for {percent(first.share)} of their variance "
        f"({p_clause(first.p)})."
    )
    if others := [pattern for pattern in found[1:] if pattern.level != "fine"]:
        shares = [f"{_name(pattern)} ({percent(pattern.share)})" for pattern in others]
        reason += f" They also follow {listing(shares, most=3)}."
    remedy = _remedy(context, found)
    return AssumptionCheck("linearity", first.level, reason + context.sampling, remedy, measures)


def patterns(context: CheckContext) -> list[Pattern]:
    """Test each column, with Bonferroni's correction. The most serious comes first."""
    rows, found = context.excerpt, []
    residual = rows.residual - rows.basis @ (rows.basis.T @ rows.residual)
    hat = np.einsum("ij,ij->i", rows.basis, rows.basis)
    y = rows.block.values(context.fit.model.response.target.expression)
    columns: list[tuple[str | None, bool, Column]] = [
        (c.name, c.left_out, rows.block.column(c.expression)) for c in context.covariates
    ]
    if sum(not left_out for _, left_out, _ in columns) > 1:  # Else they repeat the predictor.
        spread = np.ptp(rows.eta)  # Rounded, so that equal fitted values are one group.
        columns.append((None, False, Column(np.round(rows.eta / (spread or 1), 10))))
    shift = rows.residual @ rows.constant
    df_resid = len(residual) - rows.basis.shape[1] + len(shift)
    if test := _f_test(np.append(residual, shift), float(shift @ shift), len(shift), df_resid):
        found.append(Pattern(None, False, "intercept", test.share, test.p))
    for name, left_out, column in columns:
        if np.isfinite(column.values).mean() < 0.5:
            continue
        test = (
            _group_test(rows, residual, column.values)
            if is_grouping(column)
            else _curve_test(rows, residual, hat, column.values)
        )
        if test and not (left_out and test.share > SHARE.problem and _decides(column.values, y)):
            found.append(Pattern(name, left_out, test.kind, test.share, test.p))
    judged = []
    for pattern in found:
        p = min(1.0, pattern.p * len(found))
        # A model need not hold every useful number, and one may be an outcome in its own right.
        ceiling: Level = "look" if pattern.left_out and pattern.kind != "groups" else "problem"
        judged.append(replace(pattern, p=p, level=at_most(SHARE.level(pattern.share, p), ceiling)))
    return sorted(judged, key=lambda p: (-LEVELS.index(p.level), max(p.p, CLEAR), -p.share))


def _decides(values: Array, y: Array) -> bool:
    """Tell whether the response is just this column transformed, or cut at a threshold."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    steps, tied = np.diff(y[order]), np.diff(values[order]) == 0
    return bool(((steps >= 0).all() or (steps <= 0).all()) and not steps[tied].any())


def _f_test(residual: Array, gain: float, df: int, df_resid: int) -> _Test | None:
    """Give the fall in the residual variance and the p-value, as R's anova() of the two fits."""
    total = float(residual @ residual)
    if df < 1 or df_resid - df < 3 or not total > 0:
        return None
    variance = max(total - gain, 1e-15 * total) / (df_resid - df)
    p = float(fdtrc(df, df_resid - df, max(gain, 0) / df / variance))
    return _Test(max(0.0, 1 - variance * df_resid / total), p)


def _curve_test(rows: Excerpt, residual: Array, hat: Array, values: Array) -> _Test | None:
    curves = spline(values) * rows.root[:, None]
    added, df_resid = beyond(rows.basis, curves), len(residual) - rows.basis.shape[1]
    effects, df = residual @ added, added.shape[1]
    gain, line = float(effects @ effects), curves[:, 0] @ added
    test = _f_test(residual, gain, df, df_resid)
    if test is None:
        return None
    # Uneven variance or one wild row can pass for a curve, so HC3 errors must agree.
    free = 1 - hat - np.einsum("ij,ij->i", added, added)
    scaled = added * ((residual - added @ effects) / free.clip(1e-6))[:, None]
    meat = scaled.T @ scaled + 1e-15 * (residual @ residual) * np.eye(df)
    robust = fdtrc(df, df_resid - df, effects @ np.linalg.lstsq(meat, effects)[0] / df)
    straight = (line @ effects) ** 2 > 0.8 * gain * (line @ line)
    return _Test(test.share, max(test.p, float(robust)), "line" if straight else "curve")


def _group_test(rows: Excerpt, residual: Array, values: Array) -> _Test | None:
    """Sweep out the groups' means, which costs the same however many groups there are."""
    codes = group_codes(values)
    sizes = np.sqrt(np.bincount(codes, rows.root**2)).clip(1e-300)
    sums = np.array([np.bincount(codes, rows.root * v) for v in (residual, *rows.basis.T)]) / sizes
    between, design = sums[0], sums[1:]
    if np.square(design).sum() > len(sizes) - 1e-9:  # The design has a mean for each group already.
        return None
    vectors, lengths, _ = np.linalg.svd(design, full_matrices=False)
    within = lengths**2 < 1 - 1e-9  # The directions of the design that the groups do not span.
    shifts = (design @ between) @ vectors[:, within]
    gain = between @ between + (shifts**2 / (1 - lengths[within] ** 2)).sum()
    df = len(sizes) - int((~within).sum())
    return _f_test(residual, float(gain), df, len(residual) - len(design))


def _name(pattern: Pattern) -> str:
    return pattern.column or ("their mean" if pattern.kind == "intercept" else "the fitted values")


def _describe(pattern: Pattern) -> str:
    if pattern.kind == "intercept":
        return "The residuals are not centred on zero. The missing intercept"
    verb = "differ between the groups of" if pattern.kind == "groups" else "follow"
    if pattern.left_out:
        return f"The residuals {verb} {pattern.column}, a column that the model leaves out. It"
    return f"The residuals {verb}{' a curve in' * (verb == 'follow')} {_name(pattern)}, which"


def _nothing(found: list[Pattern]) -> str:
    left_out, first = sum(pattern.left_out for pattern in found), found[0]
    own = [_name(p) for p in found if not p.left_out and p.kind != "intercept"]
    places = own if len(own) < 2 else ["the predictors"]
    if left_out:
        places.append(f"the {left_out} columns left out" if left_out > 1 else "the column left out")
    which = "a missing intercept" if first.kind == "intercept" else f"in {_name(first)}"
    return (
        f"The residuals show {'little' if first.p < CLEAR else 'no clear'} pattern in "
        f"{listing(places, last='or') or 'their mean'}. The strongest, {which}, accounts for "
        f"{percent(first.share)} of their variance ({p_clause(first.p)})."
    )


def _remedy(context: CheckContext, found: list[Pattern]) -> str:
    formula, rescale = context.candidate.formula, remedies.rescale(context)
    if found[0].kind == "intercept":
        entry = remedies.candidate(
            context, "with intercept", replace(formula, intercept=True).right
        )
        return f"Add {entry} under `models`." if entry else "Give the model an intercept."
    first = next((p for p in found if p.level != "fine" and p.column is not None), None)
    if first is None or first.column is None:
        parts = [f"({' + '.join(formula.used)})^2", *map(deparse, formula.offsets)]
        entry = remedies.candidate(context, "interactions", " + ".join(parts))
        return remedies.advice(
            rescale, f"add {entry} under `models`" if entry else "add interactions"
        )
    name = quote(first.column)
    column = context.sample.probe(context.dataset.names[first.column])
    term = name if first.kind == "line" and first.left_out else f"ns({name}, 3)"
    if first.kind == "groups":
        term = name if column.kind in ("factor", "logical") else f"factor({name})"
    if not first.left_out:
        return remedies.advice(remedies.with_term(context, "curved", term, name), rescale)
    wider = remedies.with_term(context, "wider", term)
    return f"Unless {first.column} is itself an outcome, {wider}."
