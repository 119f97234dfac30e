"""Lines that a user can put in the study."""

import json
import re
from collections.abc import Iterable

from regpipe.formula.syntax import deparse, quote
from regpipe.inference.assumptions.context import CheckContext
from regpipe.models.capabilities import MinimisesSquares

LONGEST = 100  # A longer formula is described, not written out.


def line(text: str) -> str:
    """Mark a line as Markdown would, since a formula may hold backticks of its own."""
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def scalar(text: str, *, in_brackets: bool = False) -> str:
    """Quote a value where YAML would misread it."""
    unsafe = r"^\W|: | #|:$|[\x00-\x1f]" + (r"|[,\[\]{}?:]" if in_brackets else "")
    return json.dumps(text, ensure_ascii=False) if re.search(unsafe, text) else text


def names(key: str, values: Iterable[str]) -> str:
    return line(f"{key}: [{', '.join(scalar(value, in_brackets=True) for value in values)}]")


def candidate(context: CheckContext, name: str, right: str) -> str | None:
    """Write an entry for `models` that is the chosen model with another right side."""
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
    if not (entry.family or entry.link or entry.method):
        return line(f"{name}: {scalar(formula)}")
    text = scalar(formula, in_brackets=True)
    how = (
        f"method: {entry.method}" if entry.method else f"family: {family.name}, link: {family.link}"
    )
    return line(f"{name}: {{formula: {text}, {how}}}")


def with_term(context: CheckContext, name: str, term: str, instead_of: str = "") -> str:
    """Say how to add a term to the chosen model, or put it in the place of a variable."""
    formula = context.candidate.formula
    labels = [
        ":".join(term if part == instead_of else part for part in formula.parts(old))
        for old in formula.terms
    ]
    labels += [term] * (term not in labels)
    right = " + ".join(["0"] * (not formula.intercept) + labels + [*map(deparse, formula.offsets)])
    if entry := candidate(context, name, right):
        return f"add {entry} under `models`"
    place = f"in place of {instead_of}" if instead_of in formula.used else "added"
    return f"try this model with {line(term)} {place}"


def rescale(context: CheckContext) -> str:
    """Suggest scales of the response that the study has not tried, if it can take any."""
    fit, tried = context.fit, context.spec.responses
    bare = fit.model.response.is_plain or context.candidate.scale != "identity"
    lowest = context.excerpt.block.values(fit.model.response.target.expression).min()
    scales = ("log", "boxcox") if lowest > 0 else ("log1p",) if lowest == 0 else ()
    new = [scale for scale in scales if scale not in tried]
    if not (new and bare and isinstance(fit.model.estimator, MinimisesSquares)):
        return ""
    return f"try other scales with {names('responses', [*tried, *new])}"


def advice(*options: str) -> str:
    """Join the options that exist into a sentence."""
    text = ", or ".join(option for option in options if option)
    return f"{text[:1].upper()}{text[1:]}."
