"""Whether the residuals follow the fitted values, a predictor, or a column left out."""

from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import fdtrc

from regpipe.errors import listing
from regpipe.formula.syntax import quote
from regpipe.inference.checks import remedies
from regpipe.inference.checks.covariates import group_codes, is_grouping, spline
from regpipe.inference.checks.evidence import Evidence, Excerpt, beyond
from regpipe.inference.checks.verdict import (
    CLEAR,
    FEWEST,
    LEVELS,
    Check,
    Level,
    Limits,
    at_most,
    untestable,
    why_fine,
)
from regpipe.numbers import counted, p_clause, percent
from regpipe.table import Array, Column

SHARE = Limits(0.02, 0.10)  # Of the residual variance.
MOST_LISTED = 12


@dataclass(frozen=True, slots=True)
class Pattern:
    """What a curve in one column, or a mean for each of its groups, would add to the model."""

    column: str | None  # None for the fitted values.
    left_out: bool
    grouping: bool
    share: float  # The fall in the residual variance.
    p: float
    level: Level = "fine"


def linearity(evidence: Evidence) -> Check:
    fit, found = evidence.fit, patterns(evidence)
    if fit.df_resid < FEWEST:
        return untestable("linearity")
    measures = {"tested": len(found), "patterns": [asdict(p) for p in found[:MOST_LISTED]]}
    if not found:
        reason = "The model gives each group its own mean, so there is no line that could bend."
        if not fit.model.design.formula.terms:
            reason = "The model has no predictors, so there is no line that could bend."
        return Check("linearity", "fine", reason, measures=measures)
    first = found[0]
    if first.level == "fine":
        reason = _nothing(found) + why_fine(first.p, fit.df_resid, percent(SHARE.look))
        return Check("linearity", "fine", reason + evidence.sampling, measures=measures)
    reason = (
        f"{_describe(first)} accounts for {percent(first.share)} of their variance "
        f"({p_clause(first.p)})."
    )
    if others := [pattern for pattern in found[1:] if pattern.level != "fine"]:
        shares = [f"{_name(pattern)} ({percent(pattern.share)})" for pattern in others]
        reason += f" They also follow {listing(shares, most=3)}."
    remedy = _remedy(evidence, found)
    return Check("linearity", first.level, reason + evidence.sampling, remedy, measures)


def patterns(evidence: Evidence) -> list[Pattern]:
    """Test each column, with Bonferroni's correction. The most serious comes first."""
    rows, found = evidence.excerpt, []
    residual = rows.residual - rows.basis @ (rows.basis.T @ rows.residual)
    hat = np.einsum("ij,ij->i", rows.basis, rows.basis)
    columns: list[tuple[str | None, bool, Column]] = [
        (c.name, c.left_out, rows.block.column(c.expression)) for c in evidence.covariates
    ]
    if sum(not left_out for _, left_out, _ in columns) > 1:  # Else they repeat the predictor.
        spread = np.ptp(rows.eta)  # Rounded, so that equal fitted values are one group.
        columns.append((None, False, Column(np.round(rows.eta / (spread or 1), 10))))
    for name, left_out, column in columns:
        if np.isfinite(column.values).mean() < 0.5:
            continue
        grouping = is_grouping(column)
        test = (
            _group_test(rows, residual, column.values)
            if grouping
            else _curve_test(rows, residual, hat, column.values)
        )
        if test:
            found.append(Pattern(name, left_out, grouping, *test))
    judged = []
    for pattern in found:
        p = min(1.0, pattern.p * len(found))
        # A model need not hold every useful number, and one may be an outcome in its own right.
        ceiling: Level = "look" if pattern.left_out and not pattern.grouping else "problem"
        judged.append(replace(pattern, p=p, level=at_most(SHARE.level(pattern.share, p), ceiling)))
    return sorted(judged, key=lambda p: (-LEVELS.index(p.level), max(p.p, CLEAR), -p.share))


def _f_test(total: float, gain: float, df: int, df_resid: int) -> tuple[float, float] | None:
    """Give the fall in the residual variance and the p-value, as R's anova() of the two fits."""
    if df < 1 or df_resid - df < 3 or not total > 0:
        return None
    variance = max(total - gain, 1e-15 * total) / (df_resid - df)
    p = float(fdtrc(df, df_resid - df, max(gain, 0) / df / variance))
    return max(0.0, 1 - variance * df_resid / total), p


def _curve_test(
    rows: Excerpt, residual: Array, hat: Array, values: Array
) -> tuple[float, float] | None:
    added = beyond(rows.basis, spline(values) * rows.root[:, None])
    effects, df = residual @ added, added.shape[1]
    df_resid = len(residual) - rows.basis.shape[1]
    test = _f_test(float(residual @ residual), float(effects @ effects), df, df_resid)
    if test is None:
        return None
    # Uneven variance or one wild row can pass for a curve, so HC3 errors must agree.
    free = 1 - hat - np.einsum("ij,ij->i", added, added)
    scaled = added * ((residual - added @ effects) / free.clip(1e-6))[:, None]
    meat = scaled.T @ scaled + 1e-15 * (residual @ residual) * np.eye(df)
    robust = fdtrc(df, df_resid - df, effects @ np.linalg.solve(meat, effects) / df)
    return test[0], max(test[1], float(robust))


def _group_test(rows: Excerpt, residual: Array, values: Array) -> tuple[float, float] | None:
    """Sweep out the groups' means, which costs the same however many groups there are."""
    codes = group_codes(values)
    sizes = np.sqrt(np.bincount(codes, rows.root**2)).clip(1e-300)
    sums = np.array([np.bincount(codes, rows.root * v) for v in (residual, *rows.basis.T)]) / sizes
    between, design = sums[0], sums[1:]
    left, vectors = np.linalg.eigh(np.eye(len(design)) - design @ design.T)
    within = left > 1e-9  # The directions of the design that the groups do not span.
    gain = between @ between + (((design @ between) @ vectors[:, within]) ** 2 / left[within]).sum()
    df = len(sizes) - int((~within).sum())
    return _f_test(float(residual @ residual), float(gain), df, len(residual) - len(design))


def _name(pattern: Pattern) -> str:
    return "the fitted values" if pattern.column is None else pattern.column


def _describe(pattern: Pattern) -> str:
    if pattern.left_out:
        verb = "differ between the groups of" if pattern.grouping else "follow"
        return f"The residuals {verb} {pattern.column}, a column that the model leaves out. It"
    return f"The residuals follow a curve in {_name(pattern)}, which"


def _nothing(found: list[Pattern]) -> str:
    left_out, first = sum(pattern.left_out for pattern in found), found[0]
    own = [_name(pattern) for pattern in found if not pattern.left_out]
    places = own if len(own) < 2 else ["the predictors"]
    places += [f"the {counted(left_out, 'column')} left out"] * bool(left_out)
    opening = "little" if first.p < CLEAR else "no clear"
    which = f"The strongest, in {_name(first)}," if len(found) > 1 else "The best-fitting one"
    return (
        f"The residuals show {opening} pattern in {listing(places, last='or')}. {which} accounts "
        f"for {percent(first.share)} of their variance ({p_clause(first.p)})."
    )


def _remedy(evidence: Evidence, found: list[Pattern]) -> str:
    first = next((p for p in found if p.level != "fine" and p.column is not None), None)
    rescale = remedies.rescale(evidence)
    if first is None or first.column is None:
        formula = evidence.candidate.formula
        pairs = remedies.with_term(evidence, "interactions", f"({' + '.join(formula.used)})^2")
        return remedies.advice(rescale, pairs if len(pairs) < 200 else "add interactions")
    name = quote(first.column)
    column = evidence.sample.probe(evidence.dataset.names[first.column])
    term = f"ns({name}, 3)"
    if first.grouping:
        term = name if column.kind in ("factor", "logical") else f"factor({name})"
    if not first.left_out:
        return remedies.advice(remedies.with_term(evidence, "curved", term, name), rescale)
    wider = remedies.with_term(evidence, "wider", term)
    return f"Unless {first.column} is itself an outcome, {wider}."
