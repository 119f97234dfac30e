"""The response of an ordinal model: numbers, or text whose order somebody has stated."""

from collections.abc import Iterator

from regpipe.errors import InputError, listing
from regpipe.formula import Expression, Levels, Read, apply, parse, present
from regpipe.formula.factors import Parse
from regpipe.formula.syntax import Call, Name, Node, deparse, is_call, names_in, walk
from regpipe.models import Target
from regpipe.sample.blocks import Sample
from regpipe.study.study import Study
from regpipe.study.yaml.quoting import quoted_if_needed
from regpipe.table import dictionary_order

MOST_LEVELS = 100


def ordered_target(study: Study, left: Node, expression: Expression, sample: Sample) -> Target:
    """Return the levels as numbers: their own or, for text, their places from 1."""
    label, values = deparse(left), sample.distinct(expression)
    if len(values) < 3:
        raise InputError(
            f"an ordinal response needs three levels or more, but '{label}' has {len(values)}. "
            "For two, write `family: binomial`."
        )
    if len(values) > MOST_LEVELS:
        raise InputError(
            f"'{label}' has {len(values):,} different values; the limit for an ordinal response "
            f"is {MOST_LEVELS}. Group them with cut(), or use another family."
        )
    labels = present(sample, expression)
    if sample.probe(expression).kind == "factor":
        expression = _as_numbers(study, left, expression, labels, sample)
    ordered = zip(sample.distinct(expression).tolist(), labels, strict=True)
    return Target(label, expression, ordered=tuple(ordered))


def _as_numbers(
    study: Study, left: Node, factor: Expression, labels: tuple[str, ...], sample: Sample
) -> Expression:
    inner = factor.arguments[0] if isinstance(factor.operation, Levels) else factor
    is_coded = sample.probe(inner).kind == "number"
    if is_coded and present(sample, inner) == labels:  # As in factor(rating).
        return inner
    if is_coded or _is_stated(study, left, factor, labels, sample):
        return apply("as.numeric", factor)
    if all(map(_is_number, labels)) and list(labels) == sorted(labels, key=float):
        return Expression(Parse(), factor)
    name = left.name if isinstance(left, Name) else names_in(left)[0]
    shown = ", ".join(quoted_if_needed(level, inline=True) for level in labels[:12])
    raise InputError(
        f"'{deparse(left)}' is text ({listing(labels, most=3)}), and nothing says in which order "
        f"its levels go. Write `columns: {{{quoted_if_needed(name, inline=True)}: "
        f"{{levels: [{shown}]}}}}`, with the levels rearranged from lowest to highest."
    )


def _is_stated(
    study: Study, left: Node, factor: Expression, labels: tuple[str, ...], sample: Sample
) -> bool:
    """Tell whether the study or the file gives the order. ordered(x) alone merely sorts."""
    for node in _behind(study, left, set()):
        if isinstance(node, Name):
            spec, column = study.spec.columns.get(node.name), sample.table.columns.get(node.name)
            if (spec and spec.levels) or (column and column.ordered):
                return True
        elif isinstance(node, Call) and is_call(node, "factor", "ordered"):
            keywords = node.keywords or [None] * len(node.arguments)
            if "levels" in keywords or keywords.count(None) > 1:
                return True
        elif is_call(node, "cut"):
            return True
    if not isinstance(factor.operation, Read):
        return False
    # A file that stores its levels, as R's and Stata's do, and not in the default order.
    spec = study.spec.columns.get(factor.operation.name)
    is_sorted = labels in (dictionary_order(labels), tuple(sorted(labels)))
    return not (is_sorted or all(map(_is_number, labels)) or (spec and spec.describes_levels))


def _behind(study: Study, node: Node, seen: set[str]) -> Iterator[Node]:
    """Yield the parts of an expression, and of the derived columns in it."""
    for part, _ in walk(node):
        yield part
        if isinstance(part, Name) and part.name in study.spec.derive and part.name not in seen:
            seen.add(part.name)
            yield from _behind(study, parse(study.spec.derive[part.name]), seen)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
