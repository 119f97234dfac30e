"""Checks of the design, whatever the residuals: overlapping predictors, and enough rows."""

import numpy as np

from regpipe.errors import listing
from regpipe.formatting import brief, counted, fixed, number
from regpipe.formula.syntax import names_in, quote
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import FEW, FEWEST, AssumptionCheck, Level, Limits
from regpipe.inference.vif import Inflation, inflation_of
from regpipe.models.capabilities import WeightedQR
from regpipe.models.linear_algebra import independent
from regpipe.selection.candidates import Search

VIF = Limits(5, 10)
ROWS_EACH = Limits(10, 5)  # Per coefficient. Here less is worse.


def collinearity(context: CheckContext) -> AssumptionCheck:
    fit, real = context.fit, _real_inflation(context)
    design = fit.model.design
    raised = sorted(
        (row for row in real if row.vif >= VIF.look), key=lambda row: -round(row.vif, 6)
    )
    named = {row.term for row in raised}
    structural = [row for row in context.vif if row.vif >= VIF.look and row.term not in named]
    aliased = [design.names[j] for j in np.setdiff1d(np.arange(len(design.names)), fit.kept)]
    measures = {
        "real": {row.term: row.vif for row in real},
        "structural": [row.term for row in structural],
        "aliased": aliased,
    }
    level: Level = "fine"
    sentences, remedy = [], ""
    if raised:
        top, unsure = raised[0], _unsure(context, raised)
        level = "problem" if any(row.vif >= VIF.problem for row in unsure) else "look"
        sizes = listing([f"{row.term} ({_vif(row.vif)})" for row in raised], most=4)
        sentences.append(
            f"Predictors overlap. The variance inflation factor (VIF) is above {brief(VIF.look)} "
            f"for {sizes}. So standard errors are up to {number(np.sqrt(top.vif), 2)} times what "
            "they would be with unrelated predictors"
            + ("." if unsure else ", though the estimates are still significant.")
        )
        remedy = "Keep them, but read each coefficient only with the others held fixed."
        if unsure:
            drop = _drop(context, unsure[0].term)
            remedy = f"For prediction, keep them. For coefficients that can be read, {drop}."

    elif real:
        top = max(real, key=lambda row: round(row.vif, 6))  # Two terms alone always tie.
        among = "Among the predictors themselves, the" if len(real) < len(context.vif) else "The"
        sentences.append(
            f"{among} largest variance inflation factor (VIF) is {_vif(top.vif)}, for {top.term}, "
            f"under the limit of {brief(VIF.look)}."
        )
    elif not aliased:
        sentences.append("The model has no separate predictors that could overlap.")
    if structural:
        top = max(structural, key=lambda row: row.vif)
        cause = "terms are built from the same columns"
        cause = cause if design.formula.intercept else f"there is no intercept, or {cause}"
        sentences.append(
            f"With all terms in, the VIF of {top.term} is {_vif(top.vif)}, but only because "
            f"{cause}. That is structural, and harms neither the fit nor its predictions."
        )
        remedy = remedy or _centre(context, structural)
    if aliased:
        level = "look" if level == "fine" else level
        sentences.append(f"The data cannot tell {listing(aliased, most=4)} from other columns.")
        remedy = (
            remedy if raised else "Drop the redundant term, or merge the levels that are empty."
        )
    return AssumptionCheck("collinearity", level, " ".join(sentences), remedy, measures)


def _vif(value: float) -> str:
    return fixed(value, 1) if value < 100 else number(value)


def _own_terms(fit: WeightedQR) -> list[int]:
    """List the terms that bring in a column, unlike x:z after x, or I(x^2) after x."""
    design, seen, own = fit.model.design, set[str](), []
    for position, term in enumerate(design.formula.terms):
        columns = {name for label in term for name in design.variables[label].expression.columns}
        if seen.isdisjoint(columns) or (len(term) == 1 and not columns <= seen):
            own.append(position)
        seen |= columns
    return own


def _real_inflation(context: CheckContext) -> tuple[Inflation, ...]:
    """Give the inflation that no centring could remove: that among the predictors themselves."""
    fit = context.fit
    formula, assign = fit.model.design.formula, np.array(fit.model.design.assign, int)[fit.kept]
    own, matrix = np.isin(assign, [-1, *_own_terms(fit)]), fit.factor
    if own.all() and formula.intercept:
        return context.vif
    if not formula.intercept:  # Without one, columns overlap just by being far from zero.
        matrix = np.column_stack([context.excerpt.root, context.excerpt.matrix])
        own, assign = np.append(True, own), np.append(-1, assign)
    kept, factor = independent(matrix[:, own])
    return inflation_of(factor, assign[own][kept], formula)


def _unsure(context: CheckContext, raised: list[Inflation]) -> list[Inflation]:
    """Keep the terms with no significant coefficient, where the inflation costs an answer."""
    design = context.fit.model.design
    pairs, labels = zip(design.assign, context.coefficients, strict=True), design.formula.labels
    sure = {labels[term] for term, row in pairs if term >= 0 and row.p < 0.05}
    return [row for row in raised if row.term not in sure]


def _drop(context: CheckContext, label: str) -> str:
    formula = context.candidate.formula
    gone = formula.terms[formula.labels.index(label)]
    right = formula.keeping(term for term in formula.terms if not gone <= term).right
    entry = remedies.candidate(context, "fewer", right)
    return f"add {entry} under `models`" if entry else f"try this model without {label}"


def _centre(context: CheckContext, structural: list[Inflation]) -> str:
    """Offer to centre the numbers in these terms, where that leaves the model what it is."""
    formula, dataset = context.candidate.formula, context.dataset
    terms = [formula.terms[formula.labels.index(row.term)] for row in structural]
    others = [
        entrant.scope if isinstance(entrant, Search) else entrant
        for entrant in context.selection.entrants
    ]
    if not all(other.formula.intercept for other in others):
        return ""
    bent = {  # Centring a column would spoil its log or its root.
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
        and c.name not in (*dataset.centring, *bent)
        and dataset.sample.probe(c.expression).kind == "number"
    ]
    if not 0 < len(wanted) <= 8:
        return ""
    line = remedies.names("center", [*context.spec.center, *wanted])
    return f"For main effects that are easier to read, write {line}."


def sample_size(context: CheckContext) -> AssumptionCheck:
    """A yes-or-no response is judged by its rarer outcome, which is what limits the precision."""
    if context.fit.family.outcome != "proportion":
        return _size(context, context.fit.n, counted(context.fit.n, "row"))
    y = context.fit.model.response.expression
    yes, total = context.sample.total(
        lambda block: np.array([block.weights @ block.values(y), block.weights.sum()])
    )
    rarer = round(min(yes, total - yes))
    return _size(context, rarer, f"{counted(rarer, 'case')} of the rarer outcome")


def _size(context: CheckContext, units: int, described: str) -> AssumptionCheck:
    fit = context.fit
    each = units / max(fit.rank, 1)
    reason = f"The model has {described} for {counted(fit.rank, 'coefficient')}"
    # Rounded down, so that 9.96 is not shown as the 10 that it falls short of.
    reason += f": {brief(np.floor(10 * each) / 10 if each < 10 else np.floor(each))} each" * (
        fit.rank > 1
    )
    level: Level = "fine"
    remedy = "Prefer a smaller model, or get more data."
    if context.selection.criteria[0] == "aic":
        remedy = "Rank with `criteria: [aicc, bic]`, which allows for few rows, or get more data."
    if each < ROWS_EACH.look:
        level = "problem" if each < ROWS_EACH.problem else "look"
        reason += (
            f", under the usual minimum of {brief(ROWS_EACH.look)}. The fit may be overstated."
        )
    else:
        reason += f" ({brief(ROWS_EACH.look)} is the usual minimum)."
    if fit.df_resid < FEW:
        level = "problem" if fit.df_resid < FEWEST or level == "problem" else "look"
        left = counted(fit.df_resid, "residual degree")
        reason += f" With {left} of freedom, the other checks can find only gross faults."
    scopes = [s.search.scope for s in context.comparison.searches]
    offered = max(
        (
            len(s.model.design.columns)
            for s in scopes
            if s.model and s.entry == context.candidate.entry
        ),
        default=0,
    )
    if offered > fit.rank and units / offered < ROWS_EACH.problem:
        level = "look" if level == "fine" else level
        reason += f" The search chose from {offered:,} columns, so some may be in by chance."
        remedy = "Offer the search fewer terms, or make it stricter with `by: bic`."
    measures = {"per_coefficient": each, "df_resid": fit.df_resid}
    return AssumptionCheck(
        "sample_size", level, reason, "" if level == "fine" else remedy, measures
    )
