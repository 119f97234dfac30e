"""Warnings about a ranking and its candidates."""

from collections.abc import Iterator, Sequence

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import StudyWarning
from regpipe.formula.syntax import Call, Literal, Node, deparse
from regpipe.models import Fit
from regpipe.sample.blocks import Sample
from regpipe.selection.ranking import RankedModel, comparable, in_order
from regpipe.selection.stability import Stability, Validation
from regpipe.templating import warning


def disagreement(standings: Sequence[RankedModel], criteria: Sequence[CriterionName]) -> str | None:
    """Return a sentence that says which criterion prefers which model, or None if all agree."""
    ranked, votes = [s for s in standings if s.rank], dict[str, list[str]]()
    for name in criteria:
        if order := in_order(comparable(ranked, name), name):
            votes.setdefault(order[0].same_as or order[0].name, []).append(CRITERIA[name].label)
    return warning("disagreement", votes=votes).text if len(votes) > 1 else None


def warnings(
    standings: Sequence[RankedModel], stability: Stability, sample: Sample
) -> Iterator[StudyWarning]:
    yield from (warning("unranked", s.name, reason=s.reason) for s in standings if s.reason)
    for standing in standings:
        if standing.fit and not standing.fit.flaw:
            yield from _fit_warnings(standing, standing.fit)
    responses = (s.fit.model.response for s in standings if s.fit and s.rank)
    for label, response in {response.label: response for response in responses}.items():
        y = response.target
        if response.shape != "linear" and not sample.evaluate(y.expression).values.all():
            yield warning("shift", label, response=y.label)
    checked, best = stability.validation, standings[0]
    if isinstance(checked, Validation) and not checked.beats_null and best.candidate.formula.terms:
        left = best.fit.model.response if best.fit else None
        yield warning("no better than null", validation=checked, left=left)


def _fit_warnings(standing: RankedModel, fit: Fit) -> Iterator[StudyWarning]:
    name, formula = standing.name, fit.model.design.formula
    for kind, text in fit.warnings():
        yield StudyWarning(kind, f"In “{name}”, {text}", name)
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
