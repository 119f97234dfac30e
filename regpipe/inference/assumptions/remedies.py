"""The lines of YAML that remedies offer for the study. A change of model is tried first."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from regpipe.errors import InputError
from regpipe.formula import Formula, expand, parse
from regpipe.formula.syntax import Call, Literal, Name, deparse, names_in, quote
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.trials import Fault, Trial
from regpipe.inference.assumptions.verdict import Data
from regpipe.models import Family, family
from regpipe.study.model_keys import Scale
from regpipe.study.yaml.quoting import quoted_if_needed
from regpipe.table import Indices

LONGEST = 100  # A longer formula is described, not written out.
MOST_IN_ZERO = 10  # A wider model is tried only with a constant chance of being always zero.
MOST_FILTERED = 3  # More unusual rows than this point to the model.


def list_line(key: str, values: Iterable[str]) -> str:
    return f"{key}: [{', '.join(quoted_if_needed(value, inline=True) for value in values)}]"


def other_model(
    context: CheckContext, name: str, right: str, fault: Fault | None = None, must_win: bool = True
) -> Data:
    """Try the chosen model with another right side.

    Return whether it `helps`, whether it is `in_study`, and its `model_line` if it helps.
    """
    untried = {"helps": False, "in_study": False, "model_line": None}
    if context.is_trial:
        return untried
    try:
        trial = Trial(context, expand(context.candidate.formula.left, parse(right), []))
    except InputError:  # There are too many terms, or the family takes no random ones.
        return untried
    ranks = trial.wins if must_win else trial.standing is not None
    helps = ranks and (fault is None or trial.mends(fault))
    line = model_line(context, name, right, context.candidate.family) if helps else None
    return {"helps": helps, "in_study": trial.in_study, "model_line": line}


def mixed_model(context: CheckContext, column: str) -> Data:
    """Try the chosen model with a random intercept for each value of a column."""
    candidate = context.candidate
    if context.spec.models[candidate.entry].method or candidate.formula.absorbed:
        return {"helps": False, "in_study": False, "model_line": None}
    return other_model(context, "mixed", f"{candidate.formula.right} + (1 | {quote(column)})")


def model_line(
    context: CheckContext,
    name: str,
    right: str,
    family_: Family,
    method: str | None = None,
    zero: Formula | None = None,
) -> str | None:
    """Return an entry for `models`: the chosen model, changed. None if it is too long."""
    spec, left = context.spec, context.fit.model.response
    # No formula can call boxcox(). The study's `responses` will apply it to the bare response.
    written = quote(left.target.label) if context.candidate.scale == "boxcox" else left.label
    formula = f"{written} ~ {right}"
    while name in spec.models:
        name += " again"
    if len(formula) > LONGEST:
        return None
    entry = spec.models[context.candidate.entry]
    own = entry.family or entry.link or family_ != context.candidate.family
    keys = [f"family: {family_.name}, link: {family_.link}"] if own else []
    keys += [f"method: {method or entry.method}"] if method or entry.method else []
    keys += [f"{key.rstrip('_')}: {value}" for key, value in entry.options.items()]
    if zero := zero or context.candidate.formula.zero:
        keys.append(f"zero_inflation: {quoted_if_needed(f'~ {zero.right}', inline=True)}")
    if not keys:
        return f"{name}: {quoted_if_needed(formula)}"
    return f"{name}: {{formula: {quoted_if_needed(formula, inline=True)}, {', '.join(keys)}}}"


def responses_line(context: CheckContext, fault: Fault) -> str | None:
    """Return `responses` with a new scale on which the model ranks higher and the fault eases."""
    for trial in [] if context.is_trial else context.once(_other_scales):
        if trial.wins and trial.mends(fault):
            return list_line("responses", [*context.spec.responses, trial.candidate.scale])
    return None


def _other_scales(context: CheckContext) -> list[Trial]:
    fit, formula = context.fit, context.candidate.formula
    bare = isinstance(formula.left, Name) or context.candidate.scale != "identity"
    if not (bare and fit.model.estimator.takes_any_scale(fit.family)) or context.once(_is_binary):
        return []
    y = Name(names_in(formula.left)[0])
    response = context.dataset.names[y.name]
    lowest = min(context.sample.map(lambda block: block.values(response).min()))
    scales: list[Scale] = ["log", "boxcox"] if lowest > 0 else ["log1p"] if lowest == 0 else []
    # Box-Cox starts from the log, and finds its power when it is fitted.
    left = Call("log" if lowest > 0 else "log1p", (y,))
    return [
        Trial(context, replace(formula, left=left), scale=scale)
        for scale in scales
        if scale not in context.spec.responses
    ]


def other_family(context: CheckContext, fault: Fault) -> Data:
    """Return the `model_line` of the first family or link that ranks higher and eases the fault."""
    for trial in [] if context.is_trial else context.once(_other_families):
        if trial.wins and trial.mends(fault):
            other = trial.candidate.family
            name = other.link if other.name == context.fit.family.name else other.name
            line = model_line(context, name, context.candidate.formula.right, other)
            return {"better_family": other.name, "better_link": other.link, "model_line": line}
    return {"better_family": None, "better_link": None, "model_line": None}


def _other_families(context: CheckContext) -> list[Trial]:
    """Try the family that allows more variance and, for a probability, the other links."""
    own = context.fit.family
    others = [family(own.wider, own.link)] if own.wider else []
    if own.outcome in ("proportion", "ordered"):
        # The log link can give a probability over 1.
        others += [replace(own, link=link) for link in own.links if link not in (own.link, "log")]
    trials = []
    for other in others:
        with suppress(InputError):  # A mixed model takes only some families and links.
            trials.append(Trial(context, family=other))
    return trials


def for_more_zeros(context: CheckContext, fault: Fault) -> Data:
    """Return the `model_line` of the wider or zero-inflated model that mends the fault best."""
    formula, own = context.candidate.formula, context.fit.family
    trials = [] if context.is_trial else [*context.once(_other_families)]
    constant = expand(formula.left, parse("1"), [])
    zeros = [constant, replace(formula, offsets=())][: 1 + (1 < context.fit.rank <= MOST_IN_ZERO)]
    families = [own, *([family(own.wider, own.link)] if own.wider else [])]
    for terms, other in [] if context.is_trial else product(zeros, families):
        with suppress(InputError):  # It takes no random terms, and only the log link.
            trials.append(
                Trial(context, replace(formula, zero=terms), family(other.name, own.link))
            )
    for trial in sorted((trial for trial in trials if trial.wins), key=_bic):
        if trial.mends(fault):
            other, zero = trial.candidate.family, trial.candidate.formula.zero
            name = "zero_inflated" if zero else other.name
            return {
                "better_family": other.name,
                "better_link": other.link,
                "zero_part": zero and zero.right,
                "model_line": model_line(context, name, formula.right, other, zero=zero),
            }
    return {"better_family": None, "better_link": None, "model_line": None}


def _bic(trial: Trial) -> float:
    fit = trial.standing and trial.standing.fit
    return fit.as_r_prints("bic") if fit else np.inf


def suits_binomial(context: CheckContext) -> bool:
    """Tell whether the response is 0 or 1 in another family, and a binomial model of it fits."""
    model = context.fit.model
    if model.family.outcome == "proportion" or not context.once(_is_binary):
        return False
    binomial = family("binomial", None)
    return model.response.is_plain and Trial(context, family=binomial).standing is not None


def _is_binary(context: CheckContext) -> bool:
    y = context.fit.model.response.target.expression
    if not np.isin(context.subsample.block.values(y), (0, 1)).all():
        return False
    return all(context.sample.map(lambda block: np.isin(block.values(y), (0, 1)).all()))


def unusual_rows(
    context: CheckContext, positions: Indices, fault: Fault, removable: bool = True
) -> Data:
    """Return the variables of the block `unusual_rows_remedy`."""
    many = len(positions) > MOST_FILTERED
    condition = None if many or not removable else _exclusion(context, positions)
    if condition and context.spec.filter:
        condition = f"({context.spec.filter.strip()}) & {condition}"
    return {
        **other_family(context, fault),
        "many": many,
        "removable": removable,
        "responses_line": responses_line(context, fault) if many else None,
        "filter_line": condition and f"filter: {quoted_if_needed(condition)}",
    }


def _exclusion(context: CheckContext, positions: Indices) -> str | None:
    """Write a condition that drops these rows and no others, by the id or else by one column."""
    sample, originals = context.sample, context.dataset.originals
    sources = [name for part in context.fit.model.columns[::-1] for name in part.columns]
    for name in list(dict.fromkeys(filter(None, [context.spec.id, *sources])))[:4]:
        if (expression := originals.get(name)) is None:  # A lag has no name to filter by.
            continue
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
