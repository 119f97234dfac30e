"""Whether the residuals show a curve or an interaction, or follow a column left out."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Literal

import numpy as np

from regpipe.formula import Formula
from regpipe.formula.groups import ranks
from regpipe.formula.syntax import deparse, quote
from regpipe.frozen import frozen
from regpipe.inference.assumptions import independence, interactions, remedies
from regpipe.inference.assumptions.added_terms import Residuals, Test, Units
from regpipe.inference.assumptions.context import CheckContext, orthonormal
from regpipe.inference.assumptions.covariates import indicators, is_grouping, spline
from regpipe.inference.assumptions.dependence import Dependence
from regpipe.inference.assumptions.trials import Fault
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
    worst,
)
from regpipe.models import AbsorbedFactors
from regpipe.table import Array, Column

SHARE = Limits(0.02, 0.10, ALPHA_LARGE)  # Of the residual variance.
MOST_LISTED = 12
MOST_GROUPS = 12  # More than this are tested by F alone, which needs independent rows.


@frozen
class Pattern:
    """The test of one added term: a spline, a mean for each group, or a product."""

    column: str | None  # None for the fitted values, and for an intercept.
    left_out: bool
    kind: Literal["line", "curve", "groups", "interaction", "intercept"]
    other: str | None = None  # The second column of an interaction.
    share: float = 0.0  # The fall in the residual variance.
    p: float = 1.0
    level: Level = "fine"


@frozen(eq=False)
class _Term:
    """A term that the model might lack."""

    pattern: Pattern  # Not yet tested.
    values: Array  # The column or, for an interaction, the products.
    written: str | None = None  # An interaction, as a formula would have it.

    @property
    def columns(self) -> Array:
        if self.pattern.kind == "interaction":
            return self.values
        return indicators(self.values) if self.pattern.kind == "groups" else spline(self.values)

    @property
    def has_many_groups(self) -> bool:
        return self.pattern.kind == "groups" and ranks(self.values).max() >= MOST_GROUPS


def _tested(terms: list[_Term], residuals: Residuals) -> Iterator[Pattern | None]:
    """Yield each term's pattern, or None if it cannot be tested."""
    swept = {term for term in terms if term.has_many_groups}
    parts = residuals.new_parts(term.columns for term in terms if term not in swept)
    for term in terms:
        pattern = term.pattern
        if term in swept:
            is_plain = not (residuals.dependence or residuals.absorbed_df)
            test = residuals.test_groups(ranks(term.values)) if is_plain else None
        else:
            columns, added = next(parts)
            test = residuals.test(added)
            if pattern.kind == "curve" and _is_straight(residuals, columns[:, 0], added):
                pattern = replace(pattern, kind="line")
        yield test and replace(pattern, share=test.share, p=test.p)


def check(context: CheckContext) -> Finding:
    fit = context.fit
    if fit.df_resid < MIN_DF:
        return TOO_FEW_ROWS
    rows = context.subsample
    # With a known dispersion a perfect fit is no flaw, but its residuals are only rounding error.
    if rows.residual @ rows.residual < 1e-10 * fit.dispersion:
        return Finding("fine", {"tested": 0, "patterns": []}, case="linearity_exact")
    found, written, tested = _patterns(context)
    every = [asdict(pattern) for pattern in found]
    measures = {"tested": tested, "patterns": every[:MOST_LISTED]}
    if not found:
        terms = {"has_terms": bool(fit.model.design.formula.terms)}
        return Finding("fine", measures, terms, case="linearity_no_slopes")
    level = worst(*(pattern.level for pattern in found))
    details = {
        "patterns": every,
        "limit": SHARE.look,
        "sampled": context.sampled,
        "dependent": bool(independence.to_allow_for(context)),
    }
    remedy = {} if level == "fine" else _remedy(context, found[0], written, Fault(check, level))
    return Finding(level, measures, details, remedy)


def _patterns(context: CheckContext) -> tuple[list[Pattern], str | None, int]:
    """Return the patterns, the first one's term if it is an interaction, and the count of tests.

    Faults in the model's own shape come first, and then columns left out.
    """
    rows, dependence = context.within_groups, independence.to_allow_for(context)
    units = [_units(context, found) for found in dependence]
    residuals = Residuals(rows.residual, rows.basis, rows.root, units)
    if isinstance(context.fit, AbsorbedFactors):
        demean, spent = context.fit.demeaning(rows.block)
        within, basis = demean(rows.residual[:, None])[:, 0], orthonormal(demean(rows.basis))
        residuals = Residuals(within, basis, rows.root, units, demean, spent)
    reported = {found.by.name for found in dependence}  # By the check of independence.
    pairs, pair_count = interactions.likeliest(context, residuals)
    terms = [
        term
        for term in _single_terms(context)
        if not (
            term.pattern.left_out
            and term.pattern.kind == "groups"
            and term.pattern.column in reported
        )
    ]
    terms += [
        _Term(Pattern(a.name, False, "interaction", b.name), a.times(b), f"{a.label}:{b.label}")
        for a, b in pairs
    ]
    found = {t: own for t, own in zip(terms, _tested(terms, residuals), strict=True) if own}
    y = rows.block.values(context.fit.model.response.target.expression)
    found = {
        term: pattern
        for term, pattern in found.items()
        if not (pattern.left_out and pattern.share > SHARE.problem and _determines(term.values, y))
    }
    if test := _intercept_test(context, residuals):
        pattern = Pattern(None, False, "intercept", share=test.share, p=test.p)
        found[_Term(pattern, rows.root)] = pattern
    singles = sum(pattern.other is None for pattern in found.values())
    pair_count -= len(pairs) - (len(found) - singles)  # Those that could not be tested.
    # Bonferroni's correction, with half for the pairs, whose number would swamp the rest.
    halves = 2 if singles and pair_count else 1

    def judged(pattern: Pattern) -> Pattern:
        p = min(1.0, pattern.p * halves * (pair_count if pattern.other else singles))
        # A model need not hold every useful number, and one may be an outcome in its own right.
        ceiling: Level = "look" if pattern.left_out and pattern.kind != "groups" else "problem"
        return replace(pattern, p=p, level=at_most(SHARE.level(pattern.share, p), ceiling))

    found = {term: judged(pattern) for term, pattern in found.items()}
    leader = _leader(found)
    if leader and leader.pattern.kind != "intercept":
        # One fault shows in every related column, so the others must hold once it is mended.
        rest = residuals.after(leader.columns)
        raised = (term for term, own in found.items() if own.level != "fine")
        others = [t for t in raised if t is not leader and t.pattern.kind != "intercept"]
        for term, again in zip(others, _tested(others, rest), strict=True):
            found[term] = judged(again or term.pattern)
    order = sorted(found, key=lambda term: (term is not leader, *_gravity(found[term])))
    passed = [term for term in order if term.written and found[term].level == "fine"]
    listed = [found[term] for term in order if term not in passed[1:]]  # One such pair will do.
    return listed, leader.written if leader else None, singles + pair_count


def _gravity(pattern: Pattern) -> tuple[float, ...]:
    raised_own = pattern.level != "fine" and not pattern.left_out
    share = round(pattern.share, 9)  # Rounding error breaks no tie.
    return not raised_own, -LEVELS.index(pattern.level), max(pattern.p, ALPHA), -share


def _leader(found: dict[_Term, Pattern]) -> _Term | None:
    """Return the strongest fault in the model's own shape, if it has one."""

    def strength(term: _Term) -> float:
        # A curve in one predictor also shows in the fitted values, and in its products with
        # related predictors. So those must be well ahead to lead.
        pattern = found[term]
        fitted = pattern.column is None and pattern.kind != "intercept"
        return round(pattern.share / (1.5 if fitted else 1.2 if pattern.other else 1), 9)

    raised = [term for term, p in found.items() if p.level != "fine" and not p.left_out]
    return max(raised, key=strength, default=None)


def _single_terms(context: CheckContext) -> list[_Term]:
    rows = context.within_groups
    columns: list[tuple[str | None, bool, Column]] = [
        (c.name, c.left_out, rows.block.column(c.expression)) for c in context.covariates
    ]
    eta = rows.eta
    if context.fit.model.design.random:  # Shrunken effects follow the residuals in any case.
        eta = rows.block.matrix(context.fit.columns) @ context.fit.estimates
    spread = np.ptp(eta)
    varies = spread * np.abs(rows.root).max() > 1e-9 * np.abs(rows.residual).max()
    # With one predictor, the fitted values only repeat it.
    if varies and sum(not left_out for _, left_out, _ in columns) > 1:
        fitted = np.round((eta - eta.min()) / spread, 9)  # Equal values are one group.
        columns.append((None, False, Column(fitted)))
    return [
        _Term(Pattern(name, left_out, "groups" if is_grouping(c) else "curve"), c.values)
        for name, left_out, c in columns
        if np.isfinite(c.values).mean() >= 0.5
    ]


def _intercept_test(context: CheckContext, residuals: Residuals) -> Test | None:
    constant = context.within_groups.constant
    return (
        replace(residuals, basis=residuals.basis[:, :-1]).test(constant) if constant.size else None
    )


def _units(context: CheckContext, found: Dependence) -> Units:
    block, column = context.within_groups.block, found.by.expression
    codes = ranks(block.values(column)) if column else np.arange(block.rows)
    return Units(codes, serial=found.kind == "time")


def _is_straight(residuals: Residuals, line: Array, added: Array) -> bool:
    """Tell whether a straight line has 80% of a spline's gain."""
    line, effects = line * residuals.root, residuals.values @ added
    new = line @ added
    lacks_line = new @ new > 1e-10 * (line @ line)  # Else `new` is only rounding error.
    return bool(lacks_line and (new @ effects) ** 2 > 0.8 * (effects @ effects) * (new @ new))


def _determines(values: Array, y: Array) -> bool:
    """Tell whether the response is just this column transformed, or cut at a threshold."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    steps, tied = np.diff(y[order]), np.diff(values[order]) == 0
    return bool(((steps >= 0).all() or (steps <= 0).all()) and not steps[tied].any())


def _remedy(context: CheckContext, target: Pattern, interaction: str | None, fault: Fault) -> Data:
    """Return the pattern to act on, and the model and the scales that were found to do better."""
    formula, term = context.candidate.formula, interaction
    column = quote(target.column) if target.column and not interaction else None
    if target.kind == "intercept":
        name, right = "with intercept", replace(formula, intercept=True).right
    elif interaction:
        name, right = "crossed", _with_term(formula, interaction, "")
    elif column is None or target.column is None:
        parts = [f"({' + '.join(formula.used)})^2", *map(deparse, formula.offsets)]
        name, right = "interactions", " + ".join(parts) + formula.bars
    else:
        term = column if target.kind == "line" and target.left_out else f"ns({column}, 3)"
        if target.kind == "groups":
            kind = context.sample.probe(context.dataset.names[target.column]).kind
            term = column if kind in ("factor", "logical") else f"factor({column})"
        name, right = "wider" if target.left_out else "curved", _with_term(formula, term, column)
    # A term that was tested takes its own pattern away, whatever others are left.
    mends = fault if name == "interactions" else None
    return {
        "target": asdict(target),
        "new_term": term,
        "replaced": column if column in formula.used else None,
        **remedies.other_model(context, name, right, mends),
        "responses_line": None if target.left_out else remedies.responses_line(context, fault),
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
    return " + ".join([*intercept, *labels, *map(deparse, formula.offsets)]) + formula.bars
