"""R's term algebra: what `terms()` makes of + - * : / ^ %in% and the dot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from regpipe.errors import InputError
from regpipe.formula.parser import MAX_DEPTH, parse
from regpipe.formula.syntax import (
    Call,
    Literal,
    Name,
    Node,
    deparse,
    is_call,
    names_in,
    quote,
    walk,
)
from regpipe.frozen import frozen

MAX_TERMS = 5_000
MAX_PRODUCTS = 2_000_000  # Most of them may be repeats, which the limit on terms never sees.

Term: TypeAlias = frozenset[str]  # The labels of the variables that it multiplies.


@frozen(eq=False)
class RandomTerm:
    """lme4's (effects | group), for one grouping: a formula of a single term."""

    effects: "Formula"
    group: "Formula"

    @property
    def text(self) -> str:
        return f"({self.effects.right} | {self.group.right})"


@frozen(eq=False)
class Formula:
    """A formula with every operator expanded. Terms are in R's order: main effects first."""

    left: Node
    variables: Mapping[str, Node]  # By label, in order of first mention, used in a term or not.
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    warnings: tuple[str, ...] = ()
    random: tuple[RandomTerm, ...] = ()
    absorbed: tuple["Formula", ...] = ()  # Each of a single term, as in fixest's y ~ x | firm.
    zero: "Formula | None" = None  # The terms of `zero_inflation`.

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
        return (" + ".join(parts if self.intercept else ["0", *parts]) or "1") + self.bars

    @property
    def bars(self) -> str:
        """The random terms or the absorbed factors, as the text that follows the other terms."""
        absorbed = " + ".join(group.right for group in self.absorbed)
        return "".join(f" + {term.text}" for term in self.random) + (absorbed and f" | {absorbed}")

    @property
    def groupings(self) -> list["Formula"]:
        groups = [*(term.group for term in self.random), *self.absorbed]
        return list({group.terms[0]: group for group in groups}.values())

    @property
    def nodes(self) -> list[Node]:
        """List all that the right side evaluates."""
        inner = [*(term.effects for term in self.random), *self.groupings]
        inner += [self.zero] if self.zero else []
        own = [self.variables[label] for label in self.used]
        return [*own, *self.offsets, *(node for part in inner for node in part.nodes)]

    @property
    def names(self) -> list[str]:
        """List the columns that the right side names, derived ones included."""
        return list(dict.fromkeys(name for node in self.nodes for name in names_in(node)))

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
    budget, absorbed = budget or TermBudget(), None
    groups = {name for bar in _bars(right) for name in names_in(bar.arguments[1])}
    if isinstance(right, Call) and right.function == "|":
        right, absorbed = right.arguments
    algebra = _Algebra([column for column in dot if column not in groups], budget)
    terms = sorted(algebra.terms(right, True), key=len)
    random = {t.text: t for bar in algebra.bars for t in _random_terms(left, bar, budget)}
    if absorbed and random:
        raise InputError("random terms and absorbed factors cannot be mixed. Keep one kind.")
    response = frozenset([deparse(left)])
    if response in terms:
        terms.remove(response)
        algebra.warnings.append("The response is on the right side too, and is left out there.")
    offsets = [label for label, node in algebra.variables.items() if is_call(node, "offset")]
    return Formula(
        left=left,
        variables={v: node for v, node in algebra.variables.items() if v not in offsets},
        terms=tuple(term for term in terms if term.isdisjoint(offsets)),
        intercept=algebra.intercept or bool(absorbed),  # Absorbed factors span a constant.
        offsets=tuple(algebra.variables[label] for label in offsets),
        warnings=tuple(dict.fromkeys(algebra.warnings)),
        random=tuple(random.values()),
        absorbed=_groupings(left, absorbed, budget) if absorbed else (),
    )


def _bars(right: Node) -> list[Call]:
    """List each | that is outside any function."""
    found, pending = [], [right]
    while pending:
        if isinstance(node := pending.pop(), Call) and not node.is_named:
            found += [node] if node.function == "|" else []
            pending += node.arguments
    return found


def _beside_bar(left: Node, node: Node, budget: TermBudget) -> Formula:
    if _bars(node) or "." in names_in(node):
        raise InputError(
            f"'{deparse(shallow(node))}' cannot stand beside a |. Name the columns, and give each "
            "random term parentheses of its own: (1 + x | g)."
        )
    return expand(left, node, (), budget)


def _groupings(left: Node, node: Node, budget: TermBudget) -> tuple[Formula, ...]:
    """Expand what follows a bar. So a/b is a and a:b."""
    formula = _beside_bar(left, node, budget)
    if not formula.terms or formula.offsets:
        raise InputError(
            f"after the | must come a column that groups the rows, not {deparse(node)}."
        )
    return tuple(replace(formula.keeping([term]), intercept=True) for term in formula.terms)


def _random_terms(left: Node, bar: Call, budget: TermBudget) -> list[RandomTerm]:
    effects = _beside_bar(left, bar.arguments[0], budget)
    if effects.offsets or not (effects.terms or effects.intercept):
        raise InputError(f"({deparse(bar)}) needs 1 or a predictor before the |, as in (1 | g).")
    each = [effects]
    if bar.doubled:
        each = [effects.keeping(())] if effects.intercept else []
        each += [replace(effects.keeping([term]), intercept=False) for term in effects.terms]
    groups = _groupings(left, bar.arguments[1], budget)
    budget.add(len(groups) * len(each))
    return [RandomTerm(part, group) for group in groups for part in each]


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
        self.bars: list[Call] = []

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
        if node.function == "|" and adding:
            self.bars.append(node)
            return []
        if bars := _bars(node):
            raise InputError(
                f"the random term ({deparse(bars[0])}) can only be added to the others, with +. "
                "For a logical 'or', write I(a | b)."
            )
        if node.function == "^":
            return self.power(node, adding)
        if node.function in ("*", ":", "/", "%in%"):
            left, right = (self.terms(argument, adding) for argument in node.arguments)
            return self.combine(node.function, left, right)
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
