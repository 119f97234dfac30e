"""Entries that stand for several formulas: ladders, polynomials and transformations."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from regpipe.errors import InputError
from regpipe.formula import Formula, Term, parse
from regpipe.formula.syntax import Call, Name, Node, deparse
from regpipe.planning.parsed import SHAPES

_ORDERS = {2: "two-way", 3: "three-way", 4: "four-way"}


def ladder(
    maximal: Formula, is_binary: Callable[[str], bool | None], focus: Sequence[Term]
) -> dict[str, Formula]:
    """Name the steps from the null model, or the `focus`, up. `is_binary`: None if it is wider."""
    terms = maximal.terms
    mains = [term for term in terms if len(term) == 1]
    pairs = [term for term in terms if len(term) == 2]
    steps: list[tuple[str, Sequence[Term]]] = []
    for low in [focus, *([*focus, term] for term in mains if term not in focus)]:
        if len(low) < len(mains) or len(low) <= max(len(focus), 1):  # Or else it is "additive".
            steps.append((" + ".join(map(maximal.label, low)).replace("`", "") or "null", low))
    steps.append(("additive", mains))
    if len(terms) == 3 and len(mains) == 2 and pairs == [mains[0] | mains[1]]:
        kinds = [is_binary(maximal.label(term)) for term in mains]
        if set(kinds) == {False, True} and {*focus} <= {mains[kinds.index(False)]}:
            steps.append(("common intercept", [mains[kinds.index(False)], *pairs]))
    higher = [(f"additive + {maximal.label(t)}".replace("`", ""), [*mains, t]) for t in pairs]
    for order in sorted({len(term) for term in terms} - {1}):
        higher.append((_ORDERS.get(order, f"{order}-way"), [t for t in terms if len(t) <= order]))
    higher = [(name, kept) for name, kept in higher if len(kept) < len(terms)]
    distinct: dict[frozenset[Term], tuple[str, Formula]] = {}
    for name, kept in [*steps, *higher, ("maximal", terms)]:
        distinct.setdefault(frozenset(kept), (name, maximal.keeping(kept)))
    named: dict[str, Formula] = {}
    for name, formula in distinct.values():  # A predictor may itself be called "maximal".
        named[f"{name} model" if name in named else name] = formula
    return named


def polynomial(formula: Formula, degrees: Sequence[int]) -> dict[str, Formula]:
    x = _first(formula)
    return {
        f"degree {degree}": _swap(formula, x, parse(f"poly({x}, {degree})" if degree > 1 else x))
        for degree in sorted(set(degrees))
    }


def transform(formula: Formula, tried: Sequence[str]) -> dict[str, Formula]:
    x = _first(formula)
    forms = {}
    for shape in tried:
        node = parse(SHAPES[shape].format(x) if shape in SHAPES else shape)
        name = shape if shape in SHAPES else deparse(node)
        if not (isinstance(node, Name) or (isinstance(node, Call) and node.is_named)):
            node = Call("I", (node,))
        forms[name] = _swap(formula, x, node)
    return forms


def _first(formula: Formula) -> str:
    if not formula.used:
        raise InputError("this needs a predictor to work on, as in y ~ x.")
    return formula.used[0]


def _swap(formula: Formula, old: str, node: Node) -> Formula:
    """Put `node` wherever the variable `old` is."""
    new = deparse(node)
    variables = dict((new, node) if v == old else (v, n) for v, n in formula.variables.items())
    terms = (term - {old} | {new} if old in term else term for term in formula.terms)
    return replace(formula, variables=variables).keeping(terms)
