"""Warnings about a ranking and its candidates."""

from collections.abc import Iterator, Sequence

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import StudyWarning
from regpipe.formula.syntax import Call, Literal, Node, deparse
from regpipe.models import Fit
from regpipe.selection.comparison import Comparison
from regpipe.selection.ranking import RankedModel, comparable, failed_rivals, in_order
from regpipe.selection.search.stepwise import Walk
from regpipe.selection.stability import Stability
from regpipe.selection.validation import Validation
from regpipe.templating import warning

FEW_ROWS = 40  # For each parameter. Below this, Burnham and Anderson advise AICc.


def disagreement(standings: Sequence[RankedModel], criteria: Sequence[CriterionName]) -> str | None:
    """Return a sentence that says which criterion prefers which model, or None if all agree."""
    ranked, votes = [s for s in standings if s.rank], dict[str, list[str]]()
    for name in criteria:
        if order := in_order(comparable(ranked, name), name):
            votes.setdefault(order[0].same_as or order[0].name, []).append(CRITERIA[name].label)
    return warning("disagreement", votes=votes).text if len(votes) > 1 else None


def warnings(comparison: Comparison, stability: Stability) -> Iterator[StudyWarning]:
    standings, best = comparison.standings, comparison.winner
    if failed := failed_rivals(standings):
        yield warning("failed rival", names=[s.name for s in failed])
    unranked = (s for s in standings if s.reason and not (s.candidate.is_aside and s.fit))
    yield from (warning("unranked", s.name, reason=s.reason) for s in unranked)
    for standing in standings:
        if standing.fit and not standing.fit.flaw:
            yield from _fit_warnings(standing, standing.fit)
    if best and best.fit and comparison.repeatable.criteria[0] == "aic":
        yield from _small_sample_warnings(comparison, best, best.fit)
    checked = stability.validation
    if best and best.candidate.formula.terms and isinstance(checked, Validation):
        if checked.verdict == "no better":
            yield warning("no better than null", validation=checked)
        elif checked.verdict == "cannot tell" and best.candidate.was_searched:
            yield warning("not shown better than null", validation=checked)


def _small_sample_warnings(
    comparison: Comparison, best: RankedModel, fit: Fit
) -> Iterator[StudyWarning]:
    """Say so if rows are few, and AICc prefers a rival or would take a term out of the winner."""
    if fit.n >= FEW_ROWS * fit.k:
        return
    order = in_order(comparable([s for s in comparison.standings if s.rank], "aicc"), "aicc")
    if order and order[0] is not best:
        yield warning("aicc", best.name, rival=order[0].name, term=None, rows=fit.n, k=fit.k)
        return
    for searched in comparison.searches:
        scope, trace = searched.search.scope, searched.trace
        if scope.name != best.name or searched.search.by != "aic" or not isinstance(trace, Walk):
            continue
        drops = {
            scope.formula.labels[step.term]: CRITERIA["aicc"].of(k - step.score / 2, k, fit.n)
            for step in trace.neighbours
            if step.term is not None and not step.added and step.df
            for k in [fit.k - step.df]
        }
        term = min(drops, key=drops.__getitem__, default=None)
        if term and drops[term] < best.values["aicc"]:
            yield warning("aicc", best.name, rival=None, term=term, rows=fit.n, k=fit.k)


def _fit_warnings(standing: RankedModel, fit: Fit) -> Iterator[StudyWarning]:
    name, formula = standing.name, fit.model.design.formula
    for own in fit.warnings():
        yield StudyWarning(own.kind, f"In “{name}”, {own.text}", name)
    if standing.candidate.was_searched:
        for label in formula.used:
            base = _base_of_power(formula.variables[label])
            if base is not None and base not in formula.used:
                yield warning("power without base", name, power=label, base=base)
    if standing.profile and abs(standing.profile.power) >= 2:
        yield warning("boxcox", name, power=standing.profile.power)


def _base_of_power(node: Node) -> str | None:
    """Find the x of I(x^2) or I(x^3)."""
    match node:
        case Call("I", (Call("^", (base, Literal(float(power)))),)) if power in range(2, 51):
            return deparse(base)
    return None
