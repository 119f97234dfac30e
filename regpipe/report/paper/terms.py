"""A design's terms and columns under the study's labels, in place of R's names."""

import re

from regpipe.formatting import SUPERSCRIPTS
from regpipe.formula import Design, Indicator
from regpipe.formula.syntax import Call, Name, is_call, names_in, quote
from regpipe.frozen import frozen
from regpipe.report import naming
from regpipe.report.phrases.phrasing import capital
from regpipe.result import StudyResult

_RECODINGS = ("factor", "as.factor", "relevel", "ordered")
_TRENDS = {".L": "linear trend", ".Q": "quadratic trend", ".C": "cubic trend"}


@frozen
class Place:
    """Where a coefficient stands in a table. It is the same for a:b and b:a."""

    term: frozenset[str]
    levels: frozenset[tuple[str, str]]  # Each variable that has several columns, and this one.


def column_behind(design: Design, label: str) -> str | None:
    """Name the column that a variable is, as it stands or as a factor. None for any other."""
    node = design.formula.variables[label]
    while isinstance(node, Call) and is_call(node, *_RECODINGS) and node.arguments:
        node = node.arguments[0]
    return node.name if isinstance(node, Name) else None


def variable_label(result: StudyResult, design: Design, label: str) -> str:
    """Write "Weight (kg)" for wt, "Weight²" for I(wt^2) and "log(Weight)" for log(wt)."""
    if (name := column_behind(design, label)) is not None:
        moved = result.dataset.centring.get(name)
        if moved and moved.scale:
            return f"{naming.label(result, name)} (per SD)"
        return naming.with_unit(result, name)
    if part := naming.date_part(result, label):
        return capital(part)
    labels = {quote(n): naming.label(result, n) for n in names_in(design.formula.variables[label])}
    if (power := re.fullmatch(r"I\((.+)\^(\d+)\)", label)) and power[1] in labels:
        return labels[power[1]] + power[2].translate(SUPERSCRIPTS)
    text = label[2:-1] if is_call(design.formula.variables[label], "I") else label
    return re.sub(r'"[^"]*"|`[^`]*`|[\w.]+\(?', lambda word: labels.get(word[0], word[0]), text)


def term_label(result: StudyResult, design: Design, term: frozenset[str]) -> str:
    return " × ".join(variable_label(result, design, v) for v in design.formula.parts(term))


def place_of(design: Design, j: int) -> tuple[Place, str]:
    """Return the place of a column other than the intercept, and its label within its term."""
    levels = {}
    for variable, end, column in design.parts(j):
        if isinstance(column.operation, Indicator):
            levels[variable.label] = end
        elif end:
            kind = "contrast" if variable.levels else "column"
            levels[variable.label] = _TRENDS.get(end, f"{kind} {end}")
    term = design.formula.terms[design.assign[j]]
    return Place(term, frozenset(levels.items())), " × ".join(levels.values())


def reference_of(design: Design, term: frozenset[str]) -> tuple[Place, str] | None:
    """Return the place and the name of the level that a factor's others are compared with."""
    variable = design.variables[min(term)]
    if len(term) > 1 or not variable.levels or variable.contrasts != variable.full[1:]:
        return None
    return Place(term, frozenset([(variable.label, variable.levels[0])])), variable.levels[0]
