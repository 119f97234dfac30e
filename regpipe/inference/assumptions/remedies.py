"""The lines of YAML that remedies offer for the study."""

from collections.abc import Iterable

import numpy as np

from regpipe.formula.syntax import Call, Literal, Name, deparse, quote
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import Data
from regpipe.models import MinimisesSquares
from regpipe.study.yaml.quoting import quoted_if_needed
from regpipe.table import Indices

LONGEST = 100  # A longer formula is described, not written out.
MOST_FILTERED = 3  # More unusual rows than this point to the model.


def list_line(key: str, values: Iterable[str]) -> str:
    return f"{key}: [{', '.join(quoted_if_needed(value, inline=True) for value in values)}]"


def model_line(context: CheckContext, name: str, right: str) -> str | None:
    """Return an entry for `models`: the chosen model with another right side. None if too long."""
    family, spec = context.candidate.family, context.spec
    left = context.fit.model.response
    # No formula can call boxcox(). The study's `responses` will apply it to the bare response.
    written = quote(left.target.label) if context.candidate.scale == "boxcox" else left.label
    formula = f"{written} ~ {right}"
    while name in spec.models:
        name += " again"
    if len(formula) > LONGEST:
        return None
    entry = spec.models[context.candidate.entry]
    keys = [f"family: {family.name}, link: {family.link}"] if entry.family or entry.link else []
    keys += [f"method: {entry.method}"] if entry.method else []
    if not keys:
        return f"{name}: {quoted_if_needed(formula)}"
    return f"{name}: {{formula: {quoted_if_needed(formula, inline=True)}, {', '.join(keys)}}}"


def responses_line(context: CheckContext) -> str | None:
    """Return `responses` with the scales that the study has not tried, if the model can use any."""
    fit, tried = context.fit, context.spec.responses
    bare = fit.model.response.is_plain or context.candidate.scale != "identity"
    lowest = context.subsample.block.values(fit.model.response.target.expression).min()
    scales = ("log", "boxcox") if lowest > 0 else ("log1p",) if lowest == 0 else ()
    new = [scale for scale in scales if scale not in tried]
    if not (new and bare and isinstance(fit.model.estimator, MinimisesSquares)):
        return None
    return list_line("responses", [*tried, *new])


def unusual_rows(context: CheckContext, positions: Indices) -> Data:
    """Return the variables of the block `unusual_rows_remedy`."""
    many = len(positions) > MOST_FILTERED
    condition = None if many else _exclusion(context, positions)
    if condition and context.spec.filter:
        condition = f"({context.spec.filter.strip()}) & {condition}"
    return {
        "many": many,
        "responses_line": responses_line(context),
        "filter_line": condition and f"filter: {quoted_if_needed(condition)}",
    }


def _exclusion(context: CheckContext, positions: Indices) -> str | None:
    """Write a condition that drops these rows and no others, by the id or else by one column."""
    sample, originals = context.sample, context.dataset.originals
    sources = [name for part in context.fit.model.columns[::-1] for name in part.columns]
    for name in list(dict.fromkeys(filter(None, [context.spec.id, *sources])))[:4]:
        expression = originals[name]
        column = sample.take(positions).whole.column(expression)
        values = np.unique(column.values)
        exact = column.kind == "factor" or all(float(f"{v:.15g}") == v for v in values)
        if column.kind not in ("factor", "number") or np.isnan(values).any() or not exact:
            continue
        hits = sample.mask(lambda b: np.isin(b.values(expression), values))  # noqa: B023
        if hits.sum() == len(positions):
            cells = [column.describe(v) if column.kind == "factor" else float(v) for v in values]
            return " & ".join(deparse(Call("!=", (Name(name), Literal(cell)))) for cell in cells)
    return None
