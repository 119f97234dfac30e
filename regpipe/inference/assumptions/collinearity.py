"""Whether predictors overlap enough to inflate their standard errors."""

import numpy as np

from regpipe.formula import Scope
from regpipe.formula.syntax import names_in, quote
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import Data, Finding, Level, Limits
from regpipe.inference.vif import Inflation, inflation_of
from regpipe.models import WeightedQR
from regpipe.models.linear_algebra import independent

VIF = Limits(5, 10)


def check(context: CheckContext) -> Finding:
    fit, real = context.fit, _main_inflation(context)
    design = fit.model.design
    ordered = sorted(real, key=lambda row: -round(row.vif, 6))  # Two terms alone always tie.
    high = [row for row in ordered if row.vif >= VIF.look]
    named, insignificant = {row.term for row in high}, _insignificant(context, high)
    structural = [row for row in context.vif if row.vif >= VIF.look and row.term not in named]
    aliased = [design.names[j] for j in np.setdiff1d(np.arange(len(design.names)), fit.kept)]
    aliased = [name for name in aliased if name not in fit.absorbed]
    level: Level = "look" if high or aliased else "fine"
    if any(row.vif >= VIF.problem for row in insignificant):
        level = "problem"
    measures = {
        "real": {row.term: row.vif for row in real},
        "structural": [row.term for row in structural],
        "aliased": aliased,
    }
    spare = next((row.term for row in insignificant if not _is_focus(context, row.term)), None)
    details = {
        "spare": spare,
        "limit": VIF.look,
        "ordered": [row.term for row in ordered],
        "high": [row.term for row in high],
        "insignificant": [row.term for row in insignificant],
        "overall": {row.term: row.vif for row in context.vif},
        "top_structural": max(structural, key=lambda row: row.vif).term if structural else None,
        "intercept": design.formula.intercept,
    }
    lines = {"center_line": _center_line(context, structural) if structural else None}
    if spare:
        lines |= _model_without(context, spare, Fault(check, level))
    return Finding(
        level, measures, details, lines if level != "fine" or any(lines.values()) else {}
    )


def _main_terms(fit: WeightedQR) -> list[int]:
    """List the terms that bring in a column, unlike x:z after x, or I(x^2) after x."""
    design, seen, own = fit.model.design, set[str](), []
    for position, term in enumerate(design.formula.terms):
        columns = {name for label in term for name in design.variables[label].expression.columns}
        if seen.isdisjoint(columns) or (len(term) == 1 and not columns <= seen):
            own.append(position)
        seen |= columns
    return own


def _main_inflation(context: CheckContext) -> tuple[Inflation, ...]:
    """Return the VIFs among the main terms alone, which no centring could reduce."""
    fit = context.fit
    formula, assign = fit.model.design.formula, fit.assign
    own, matrix = np.isin(assign, [-1, *_main_terms(fit)]), fit.factor
    if own.all() and formula.intercept:
        return context.vif
    if not formula.intercept:  # Without one, columns overlap just by being far from zero.
        matrix = np.column_stack([context.subsample.root, context.subsample.matrix])
        own, assign = np.append(True, own), np.append(-1, assign)
    kept, factor = independent(matrix[:, own])
    return inflation_of(factor, assign[own][kept], formula)


def _insignificant(context: CheckContext, high: list[Inflation]) -> list[Inflation]:
    """Return those of the terms that have no significant coefficient."""
    design = context.fit.model.design
    pairs, labels = zip(design.assign, context.coefficients, strict=False), design.formula.labels
    sure = {labels[term] for term, row in pairs if term >= 0 and row.p < 0.05}
    return [row for row in high if row.term not in sure]


def _is_focus(context: CheckContext, label: str) -> bool:
    """Tell whether a term holds one of the predictors that the study is about."""
    formula = context.candidate.formula
    nodes = (formula.variables[part] for part in formula.terms[formula.labels.index(label)])
    return any(name in context.spec.focus for node in nodes for name in names_in(node))


def _model_without(context: CheckContext, label: str, fault: Fault) -> Data:
    formula = context.candidate.formula
    dropped = formula.terms[formula.labels.index(label)]
    right = formula.keeping(term for term in formula.terms if not dropped <= term).right
    return remedies.other_model(context, "fewer", right, fault, must_win=False)


def _center_line(context: CheckContext, structural: list[Inflation]) -> str | None:
    """Return `center` with the numbers in these terms, if that helps and changes no fit."""
    formula, dataset = context.candidate.formula, context.dataset
    terms = [formula.terms[formula.labels.index(row.term)] for row in structural]
    others = context.comparison.repeatable.largest
    parts = (f for c in others for f in (c.formula, *(t.effects for t in c.formula.random)))
    if not all(part.intercept for part in parts):
        return None
    transformed = {  # Centring a column would spoil its log or its root.
        name
        for other in others
        for label, node in other.formula.variables.items()
        for name in names_in(node)
        if label != quote(name) and not label.startswith((f"I({quote(name)}^", "poly("))
    }
    wanted = [
        c.name
        for c in context.covariates
        if any(quote(c.name) in term for term in terms)
        and c.name not in (*dataset.centring, *transformed)
        and dataset.sample.probe(c.expression).kind == "number"
    ]
    if not 0 < len(wanted) <= 8 or not _centring_helps(context, wanted, structural):
        return None
    return remedies.list_line("center", [*context.spec.center, *wanted])


def _centring_helps(context: CheckContext, names: list[str], structural: list[Inflation]) -> bool:
    """Tell whether the largest of these VIFs is at least halved when these columns are centred."""
    design, rows = context.fit.model.design, context.subsample
    centred: Scope = rows.block
    for column in map(context.dataset.names.__getitem__, names):
        values = rows.block.values(column)
        centred = centred.assume(column, values - values.mean())
    matrix = centred.matrix(list(design.columns))
    kept, factor = independent(matrix * rows.root[:, None])
    after = inflation_of(factor, np.array(design.assign, int)[kept], design.formula)
    worst = max(structural, key=lambda row: row.vif)
    return any(row.term == worst.term and row.vif < worst.vif / 2 for row in after)
