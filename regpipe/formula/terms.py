"""R's term algebra: what `terms()` makes of + - * : / ^ %in% and the dot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from regpipe.errors import InputError
from regpipe.formula.parser import MAX_DEPTH, parse
from regpipe.formula.syntax import Call, Literal, Name, Node, deparse, is_call, quote, walk

MAX_TERMS = 5_000
MAX_PRODUCTS = 2_000_000  # Most of them may be repeats, which the limit on terms never sees.

Term: TypeAlias = frozenset[str]  # The labels of the variables that it multiplies.


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """A formula with every operator expanded. Terms are in R's order: main effects first."""

    left: Node
    variables: Mapping[str, Node]  # By label, in order of first mention, used in a term or not.
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    warnings: tuple[str, ...] = ()

    def parts(self, term: Term) -> list[str]:
        """List a term's variables in the order in which R names and multiplies them."""
        return list(term) if len(term) == 1 else [v for v in self.variables if v in term]

    def label(self, term: Term) -> str:
        return ":".join(self.parts(term))

    @property
    def labels(self) -> list[str]:
        return [self.label(term) for term in self.terms]

    @property
    def used(self) -> list[str]:
        """List the variables that some term uses."""
        return self.parts(frozenset().union(*self.terms))

    @property
    def right(self) -> str:
        """The right side as text, term by term."""
        parts = self.labels + [deparse(offset) for offset in self.offsets]
        return " + ".join(parts if self.intercept else ["0", *parts]) or "1"

    def keeping(self, terms: Iterable[Term]) -> "Formula":
        """Return the formula that R would read from these terms, written out in order."""
        kept = tuple(sorted(dict.fromkeys(terms), key=len))
        variables = {v: self.variables[v] for term in kept for v in self.parts(term)}
        return replace(self, variables=variables, terms=kept, warnings=())


@dataclass(slots=True)
class TermBudget:
    """Counts the terms made in expanding some formulas, which then share one limit."""

    made: int = 0

    @property
    def is_spent(self) -> bool:
        return self.made > MAX_PRODUCTS

    def add(self, terms: int) -> None:
        self.made += terms
        if self.is_spent:
            raise InputError(
                f"the formulas name or multiply more than {MAX_PRODUCTS:,} "
                "terms or pairs of terms. Lower the order of the interactions."
            )


def sides(text: str) -> tuple[Node, Node]:
    """Return the parsed left and right sides of a formula."""
    tree = parse(text)
    if isinstance(tree, Call) and tree.is_named and "~" in text:
        raise InputError(
            f"write the formula alone, without {tree.function}( ). "
            "The data, `family` and `weights` are keys of the study."
        )
    if not (isinstance(tree, Call) and tree.function == "~") or is_call(tree.arguments[0], "~"):
        raise InputError(f"'{text}' is not a formula. Write the response, one ~, then the terms.")
    left, right = tree.arguments
    return shallow(left), right


def expand(
    left: Node, right: Node, dot: Sequence[str], budget: TermBudget | None = None
) -> Formula:
    """Expand the right side of a formula. `dot` lists the columns that `.` stands for."""
    algebra = _Algebra(dot, budget or TermBudget())
    terms = sorted(algebra.terms(right, True), key=len)
    response = frozenset([deparse(left)])
    if response in terms:
        terms.remove(response)
        algebra.warnings.append("The response is on the right side too, and is left out there.")
    offsets = [label for label, node in algebra.variables.items() if is_call(node, "offset")]
    return Formula(
        left=left,
        variables={v: node for v, node in algebra.variables.items() if v not in offsets},
        terms=tuple(term for term in terms if term.isdisjoint(offsets)),
        intercept=algebra.intercept,
        offsets=tuple(algebra.variables[label] for label in offsets),
        warnings=tuple(dict.fromkeys(algebra.warnings)),
    )


def shallow(node: Node) -> Node:
    """Return `node`, or refuse it if it is too deep to evaluate by recursion."""
    if any(depth > 2 * MAX_DEPTH for _, depth in walk(node)):
        raise InputError(f"an expression chains more than {2 * MAX_DEPTH} operations.")
    return node


def _unique(terms: Iterable[Term]) -> list[Term]:
    found: dict[Term, None] = {}
    for term in terms:
        found[term] = None
        if len(found) > MAX_TERMS:
            raise InputError(
                f"the formula expands to more than {MAX_TERMS:,} terms. "
                "Name fewer columns, or lower the order of the interactions."
            )
    return list(found)


class _Algebra:
    def __init__(self, dot: Sequence[str], budget: TermBudget) -> None:
        self.dot = dot
        self.variables: dict[str, Node] = {}
        self.intercept = True
        self.warnings: list[str] = []
        self.budget = budget

    def terms(self, node: Node, adding: bool) -> list[Term]:
        # A long sum leans left, so it is unrolled in a loop.
        chain: list[Call] = []
        while isinstance(node, Call) and node.function in "+-" and len(node.arguments) == 2:
            chain.append(node)
            node = node.arguments[0]
        terms = dict.fromkeys(self.operand(node, adding))
        for link in reversed(chain):
            if link.function == "+":
                terms.update(dict.fromkeys(self.terms(link.arguments[1], adding)))
            else:
                for term in self.terms(link.arguments[1], not adding):
                    terms.pop(term, None)
        return _unique(terms)

    def operand(self, node: Node, adding: bool) -> list[Term]:
        if isinstance(node, Literal):
            return self.constant(node, adding)
        if isinstance(node, Name):
            columns = self.dot if node.name == "." else [node.name]
            self.budget.add(len(columns))
            return [self.variable(quote(column), Name(column)) for column in columns]
        if node.function in ("(", "+"):
            return self.terms(node.arguments[0], adding)
        if node.function == "-":
            self.terms(node.arguments[0], not adding)
            return []
        shallow(node)
        if node.function == "^":
            return self.power(node, adding)
        if node.function in ("*", ":", "/", "%in%"):
            left, right = (self.terms(argument, adding) for argument in node.arguments)
            return self.combine(node.function, left, right)
        if node.function == "|":
            raise InputError(
                f"'{deparse(node)}' looks like a random effect, which regpipe does not fit. "
                "Use the group as a factor or, for a logical 'or', write I(a | b)."
            )
        return [self.variable(deparse(node), node)]

    def constant(self, node: Literal, adding: bool) -> list[Term]:
        if isinstance(node.value, str):
            raise InputError(f"write the column {deparse(node)} as {quote(node.value)}.")
        if node.value not in (0, 1):
            raise InputError(
                f"the number {deparse(node)} cannot be a term. Put arithmetic inside I(): I(2 * x)."
            )
        self.intercept = adding == (node.value == 1)
        return []

    def variable(self, label: str, node: Node) -> Term:
        self.variables.setdefault(label, node)
        return frozenset([label])

    def products(self, left: list[Term], right: list[Term]) -> list[Term]:
        self.budget.add(len(left) * len(right))
        return _unique(a | b for a in left for b in right)

    def combine(self, operator: str, left: list[Term], right: list[Term]) -> list[Term]:
        if not left:
            return []
        if operator == ":":
            return self.products(left, right)
        if operator == "*":
            return _unique([*left, *right, *self.products(left, right)])
        if operator == "/":
            return _unique([*left, *self.products([frozenset().union(*left)], right)])
        return self.products(left, [frozenset().union(*right)])

    def power(self, node: Call, adding: bool) -> list[Term]:
        base, exponent = node.arguments
        order = exponent.value if isinstance(exponent, Literal) else ""
        if isinstance(order, str) or not 1 <= order < 1e9 or order != int(order):
            raise InputError(
                f"in a formula, ^ crosses terms to a whole order. Write I({deparse(node)})."
            )
        terms = crossed = self.terms(base, adding)
        if len(terms) == 1 and order > 1 and deparse(base) != ".":
            self.warnings.append(
                f"In a formula {deparse(node)} means just {deparse(base)}, as in R. "
                f"For the power, write I({deparse(node)})."
            )
        for _ in range(min(int(order), len(terms)) - 1):
            crossed = self.products(terms, crossed)
        return crossed
