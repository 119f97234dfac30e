"""Warnings about a ranking and its candidates."""

from collections.abc import Iterator, Sequence

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import StudyWarning, listing
from regpipe.formatting import brief, number
from regpipe.formula.syntax import Call, Literal, Node, deparse
from regpipe.models import Fit
from regpipe.sample.blocks import Sample
from regpipe.selection.ranking import RankedModel, comparable, in_order
from regpipe.selection.stability import Stability, Validation


def preferences(
    standings: Sequence[RankedModel], criteria: Sequence[CriterionName]
) -> dict[CriterionName, str]:
    """Name the candidate that each criterion puts first."""
    ranked = [s for s in standings if s.rank]
    orders = {name: in_order(comparable(ranked, name), name) for name in criteria}
    return {name: order[0].same_as or order[0].name for name, order in orders.items() if order}


def disagreement(standings: Sequence[RankedModel], criteria: Sequence[CriterionName]) -> str | None:
    """Return a sentence that says which criterion prefers which model, or None if all agree."""
    criteria_for: dict[str, list[str]] = {}
    for criterion, name in preferences(standings, criteria).items():
        criteria_for.setdefault(name, []).append(CRITERIA[criterion].label)
    if len(criteria_for) < 2:
        return None
    views = [
        f"{listing(by)} {'prefer' if by[1:] else 'prefers'} “{name}”"
        for name, by in criteria_for.items()
    ]
    return f"The criteria disagree: {'; '.join(views)}."


def warnings(
    standings: Sequence[RankedModel], stability: Stability, sample: Sample
) -> list[StudyWarning]:
    found = [
        StudyWarning("unranked", f"“{s.name}” is not ranked: {s.reason}", s.name)
        for s in standings
        if s.reason
    ]
    for standing in standings:
        if standing.fit and not standing.fit.flaw:
            notes = _fit_warnings(standing, standing.fit)
            found += [
                StudyWarning(kind, f"In “{standing.name}”, {text}", standing.name)
                for kind, text in notes
            ]
    responses = {
        s.fit.model.response.label: s.fit.model.response for s in standings if s.fit and s.rank
    }
    for label, response in responses.items():
        y = response.target
        if response.shape != "linear" and not sample.evaluate(y.expression).values.all():
            text = (
                f"{y.label} has zeros, which {label} lets through. Its likelihood then depends on "
                "the shift and on the units, so its place against other scales is not firm."
            )
            found.append(StudyWarning("shift", text, label))
    checked, best = stability.validation, standings[0]
    if isinstance(checked, Validation) and not checked.beats_null and best.candidate.formula.terms:
        text = (
            "The selection predicts no better than the null model. Repeated on held-out rows, its "
            f"error is {number(checked.honest.rmse)}, against {number(checked.null.rmse)} for "
            f"{checked.null_is} alone. The winner's fit and p-values may be chance."
        )
        if best.fit and not best.fit.model.response.is_plain:
            text += (
                f" Or it may predict a few rows very badly once {best.fit.model.response.label} is "
                "taken back to original units: `criteria: [cv]` chooses by that error."
            )
        found.append(StudyWarning("no better than null", text))
    return found


def _fit_warnings(standing: RankedModel, fit: Fit) -> Iterator[tuple[str, str]]:
    design = fit.model.design
    yield from fit.warnings()
    if standing.candidate.was_searched:
        for label in design.formula.used:
            base = _base_of_power(design.formula.variables[label])
            if base is not None and base not in design.formula.used:
                yield (
                    "power without base",
                    (
                        f"the search kept {label} without {base}, which fixes the curve's "
                        f"turning point at zero. To prevent that, use poly() or `keep: [{base}]`."
                    ),
                )
    if standing.profile and abs(standing.profile.power) >= 2:
        yield (
            "boxcox",
            f"the Box-Cox power is {brief(standing.profile.power)}, the end of the range tried.",
        )


def _base_of_power(node: Node) -> str | None:
    """Find the x of I(x^2) or I(x^3)."""
    match node:
        case Call("I", (Call("^", (base, Literal(float(power)))),)) if power in range(2, 51):
            return deparse(base)
    return None
