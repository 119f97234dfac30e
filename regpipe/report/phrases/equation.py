"""The fitted equation, and what its symbols stand for."""

import re
from collections.abc import Iterable
from itertools import accumulate

from regpipe import formatting
from regpipe.formatting import SPACE
from regpipe.formula import Design, Formula, Indicator
from regpipe.formula.syntax import deparse, names_in
from regpipe.models import JointFit, LinearPredictor, OrderedLevels
from regpipe.report.content import Data
from regpipe.report.phrases.phrasing import LINKS, Phrasing, quote
from regpipe.report.phrases.sentences import signed_term
from regpipe.result import StudyResult
from regpipe.text import Text, code, em, plain, sub, sup

MOST_TERMS = 30
MOST_LETTERS = 600
_LINKED = {"identity": "{}", "inverse": "1 / {}"}


def equation(phrasing: Phrasing, fit: LinearPredictor) -> Data:
    design, link, left = fit.model.design, fit.model.family.link, em(fit.model.response.label)
    before, after = _LINKED.get(link, link + "({})").split("{}")
    probability = phrasing.subject() if phrasing.event and link != "identity" else None
    tau = fit.model.estimator.quantile
    symbol: Text = ("Q", sub(formatting.brief(tau, 6))) if tau else "E"
    inner: Text = em("p") if probability else (symbol, "[", left, "]")
    written: Data = {"left": (before, inner, after), "terms": _terms(fit)}
    if isinstance(fit, OrderedLevels):
        levels, scale = [*map(quote, fit.labels)], LINKS.get(link, link)
        written = {"left": em("η"), "terms": _terms(fit, 1), "levels": levels, "link": scale}
    elif isinstance(fit, JointFit) and (zero := fit.parts(fit.classical()).get("zero")):
        written |= {"left": (before, em("μ"), after), "zero": _terms(zero.fit)}
    return {
        **written,
        "response": phrasing.response,
        "probability": probability,
        "quantile": tau and formatting.percentile(tau),
        "absorbed": bool(design.absorbed),
        "random": bool(design.random),
        "centring": centring(phrasing.result, [part.formula for part in design.linear_parts]),
        **_coding(design),
    }


def _terms(fit: LinearPredictor, first: int = 0) -> list[Text]:
    """Write the right side from one estimate on. Each term has its sign, as "− 0.10 × wind"."""
    design = fit.model.design
    shown = zip(fit.kept[first:MOST_TERMS], fit.estimates[first:], strict=False)
    terms: list[Text] = [
        (signed_term(estimate, not i, 4), *((" × ", part) for part in _parts(design, j)))
        for i, (j, estimate) in enumerate(shown)
    ]
    lengths = accumulate(len(plain(term)) for term in terms)
    terms = terms[: 1 + sum(length < MOST_LETTERS for length in lengths)]
    if more := fit.rank - first - len(terms):
        terms.append(f"+ {formatting.counted(more, 'more term')}")
    terms += [("+ effect of ", em(grouping.label)) for grouping in design.absorbed]
    for offset in design.formula.offsets:
        terms.append(("+ " if terms else "", em(deparse(offset))))
    return [*terms, *_random_terms(design)] or ["0"]


def _random_terms(design: Design) -> list[Text]:
    """Write each random effect as u, with its grouping and any column below."""
    terms: list[Text] = []
    for term in design.random:
        for name in term.names:
            if name == "(Intercept)":
                terms.append(("+ ", em("u"), sub(term.grouping.label)))
            else:
                symbol = em("u"), sub(f"{term.grouping.label}, {name}")
                terms.append(("+ ", symbol, " × ", _written(name)))
    return terms


def _parts(design: Design, j: int) -> list[Text]:
    """Write the factors of one column, with an indicator as [Species = virginica]."""
    return [
        ("[", em(variable.label), f" = {end}]")
        if isinstance(column.operation, Indicator)
        else _written(variable.label + end)
        for variable, end, column in design.parts(j)
    ]


def _written(name: str) -> Text:
    """Write I(x^2) as x², and I(a - b) as (a - b)."""
    if power := re.fullmatch(r"I\(([\w.]+)\^(\d+)\)", name):
        return em(power[1]), sup(power[2])
    return em(name[1:] if name.startswith("I(") else name)


def _coding(design: Design) -> Data:
    """List the baselines, and the variables whose columns need explaining."""
    variables = {label: v for part in design.linear_parts for label, v in part.variables.items()}
    factors = [variable for variable in variables.values() if variable.levels]
    columns = {column for part in design.linear_parts for column in part.columns}
    used = {part for column in columns for part in column.walk()}
    baselines = [
        (quote(factor.levels[0]), " for ", code(factor.label))
        for factor in factors
        if factor.full[1][1] in used and factor.full[0][1] not in columns
        if factor.full[0][1] not in used or factor.full[1][1] in columns
    ]
    coded = [f for f in factors if f.contrasts != f.full[1:] and f.contrasts[0][1] in used]
    return {
        "indicators": any(column in used for factor in factors for _, column in factor.full),
        "baselines": baselines,
        "contrasts": [f.label for f in coded if f.contrasts[0][0] != ".L"],
        "ordered": [f.label for f in coded if f.contrasts[0][0] == ".L"],
        "bases": [v.label for v in variables.values() if v.full[1:] and not v.levels],
    }


def centring(result: StudyResult, formulas: Iterable[Formula]) -> Data | None:
    """Say what each centred column of these formulas stands for."""
    moved = result.dataset.centring
    nodes = [
        node
        for formula in formulas
        for node in (formula.left, *(formula.variables[n] for n in formula.used), *formula.offsets)
    ]
    items: list[Text] = []
    names = dict.fromkeys(name for node in nodes for name in names_in(node) if name in moved)
    for name in names:
        centre, scale = moved[name].centre, moved[name].scale
        shifted = f"{name} {signed_term(-centre, False, 4)}"
        meaning = f"({shifted}) / {formatting.number(scale, 4)}" if scale else shifted
        items.append((code(name), " stands for ", meaning.replace(" ", SPACE)))
    standardised = all(moved[name].scale for name in names)
    return {"meanings": items, "standardised": standardised} if items else None
