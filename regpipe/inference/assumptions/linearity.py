"""Whether the residuals follow the fitted values, a predictor, or a column left out."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import fdtrc

from regpipe.formula import Formula
from regpipe.formula.syntax import deparse, quote
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext, Subsample, orthogonal_part
from regpipe.inference.assumptions.covariates import group_codes, is_grouping, spline
from regpipe.inference.assumptions.verdict import (
    ALPHA,
    ALPHA_LARGE,
    LEVELS,
    MIN_DF,
    TOO_FEW_ROWS,
    Data,
    Finding,
    Level,
    Limits,
    at_most,
)
from regpipe.table import Array, Column

SHARE = Limits(0.02, 0.10, ALPHA_LARGE)  # Of the residual variance.
MOST_LISTED = 12


@dataclass(frozen=True, slots=True)
class Pattern:
    """The test of one added term: a spline in a column, or a mean for each of its groups."""

    column: str | None  # None for the fitted values, and for an intercept.
    left_out: bool
    kind: Literal["line", "curve", "groups", "intercept"]  # A line has 80% of the spline's gain.
    share: float  # The fall in the residual variance.
    p: float
    level: Level = "fine"


class _Test(NamedTuple):
    share: float
    p: float
    kind: Literal["line", "curve", "groups"] = "groups"


def check(context: CheckContext) -> Finding:
    if context.fit.df_resid < MIN_DF:
        return TOO_FEW_ROWS
    found = patterns(context)
    every = [asdict(pattern) for pattern in found]
    measures = {"tested": len(found), "patterns": every[:MOST_LISTED]}
    if not found:
        terms = {"has_terms": bool(context.fit.model.design.formula.terms)}
        return Finding("fine", measures, terms, case="linearity_no_slopes")
    level = found[0].level
    details = {"patterns": every, "limit": SHARE.look, "sampled": context.sampled}
    return Finding(level, measures, details, {} if level == "fine" else _remedy(context, found))


def patterns(context: CheckContext) -> list[Pattern]:
    """Test each column, with Bonferroni's correction. The most serious comes first."""
    rows, found = context.subsample, []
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
        if test and not (left_out and test.share > SHARE.problem and _determines(column.values, y)):
            found.append(Pattern(name, left_out, test.kind, test.share, test.p))
    judged = []
    for pattern in found:
        p = min(1.0, pattern.p * len(found))
        # A model need not hold every useful number, and one may be an outcome in its own right.
        ceiling: Level = "look" if pattern.left_out and pattern.kind != "groups" else "problem"
        judged.append(replace(pattern, p=p, level=at_most(SHARE.level(pattern.share, p), ceiling)))
    return sorted(judged, key=lambda p: (-LEVELS.index(p.level), max(p.p, ALPHA), -p.share))


def _determines(values: Array, y: Array) -> bool:
    """Tell whether the response is just this column transformed, or cut at a threshold."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    steps, tied = np.diff(y[order]), np.diff(values[order]) == 0
    return bool(((steps >= 0).all() or (steps <= 0).all()) and not steps[tied].any())


def _f_test(residual: Array, gain: float, df: int, df_resid: int) -> _Test | None:
    """Return the fall in the residual variance and the p-value, as R's anova() of the two fits."""
    total = float(residual @ residual)
    if df < 1 or df_resid - df < 3 or not total > 0:
        return None
    variance = max(total - gain, 1e-15 * total) / (df_resid - df)
    p = float(fdtrc(df, df_resid - df, max(gain, 0) / df / variance))
    return _Test(max(0.0, 1 - variance * df_resid / total), p)


def _curve_test(rows: Subsample, residual: Array, hat: Array, values: Array) -> _Test | None:
    curves = spline(values) * rows.root[:, None]
    added, df_resid = orthogonal_part(rows.basis, curves), len(residual) - rows.basis.shape[1]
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
    # Where the model has the line already, `line` is only rounding error.
    lacks_line = line @ line > 1e-10 * (curves[:, 0] @ curves[:, 0])
    straight = lacks_line and (line @ effects) ** 2 > 0.8 * gain * (line @ line)
    return _Test(test.share, max(test.p, float(robust)), "line" if straight else "curve")


def _group_test(rows: Subsample, residual: Array, values: Array) -> _Test | None:
    """Test a mean for each group. Sweeping them out costs the same for any number of groups."""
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


def _remedy(context: CheckContext, found: list[Pattern]) -> Data:
    """Return the pattern to act on, the term that would fit it, and the model with that term."""
    formula, term = context.candidate.formula, None
    target = next((p for p in found if p.level != "fine" and p.column is not None), found[0])
    if found[0].kind == "intercept":
        target, name, right = found[0], "with intercept", replace(formula, intercept=True).right
    elif target.column is None:
        parts = [f"({' + '.join(formula.used)})^2", *map(deparse, formula.offsets)]
        name, right = "interactions", " + ".join(parts)
    else:
        column = quote(target.column)
        term = column if target.kind == "line" and target.left_out else f"ns({column}, 3)"
        if target.kind == "groups":
            kind = context.sample.probe(context.dataset.names[target.column]).kind
            term = column if kind in ("factor", "logical") else f"factor({column})"
        name, right = "wider" if target.left_out else "curved", _with_term(formula, term, column)
    replaced = quote(target.column) if target.column else None
    return {
        "target": asdict(target),
        "new_term": term,
        "replaced": replaced if replaced in formula.used else None,
        "model_line": remedies.model_line(context, name, right),
        "responses_line": remedies.responses_line(context),
    }


def _with_term(formula: Formula, term: str, variable: str) -> str:
    """Return the right side with `term` in place of `variable`, or else added."""
    labels = [
        ":".join(term if part == variable else part for part in formula.parts(old))
        for old in formula.terms
    ]
    if term not in labels:
        labels.append(term)
    intercept = [] if formula.intercept else ["0"]
    return " + ".join([*intercept, *labels, *map(deparse, formula.offsets)])
