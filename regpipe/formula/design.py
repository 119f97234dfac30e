"""A formula's design matrix, column by column, with R's contrasts and R's names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from math import prod
from typing import TypeAlias

import numpy as np

from regpipe.data.formats.r_contrasts import polynomial_names
from regpipe.errors import InputError, Unfittable
from regpipe.formula.bases import Orthogonal
from regpipe.formula.compiler import Compiler
from regpipe.formula.expression import ONE, Expression, require_computable
from regpipe.formula.factors import Levels, present
from regpipe.formula.groups import Grouping, RandomEffects, grouping
from regpipe.formula.operations import apply
from regpipe.formula.syntax import Node, deparse, is_call
from regpipe.formula.terms import Formula, RandomTerm, Term
from regpipe.frozen import frozen
from regpipe.table import Column, lookup

MAX_WIDTH = 2_000
INTERCEPT = "(Intercept)"

Coding: TypeAlias = tuple[tuple[str, Expression], ...]  # The end of a name, and its column.


@frozen
class Pick:
    """One column of a basis."""

    position: int

    def __call__(self, basis: Column) -> Column:
        return Column(basis.values[:, self.position])


@frozen
class Indicator:
    level: int

    def __call__(self, factor: Column) -> Column:
        return Column((factor.values == self.level).astype(float))


@frozen
class Contrast:
    scores: tuple[float, ...]

    def __call__(self, factor: Column) -> Column:
        return Column(lookup(factor.values, self.scores))


@frozen(eq=False)
class Variable:
    """What stands between a formula's operators: x, log(x), poly(x, 2) or a factor."""

    label: str
    expression: Expression  # NaN in new data where there is a gap or an unseen level.
    levels: tuple[str, ...]  # Those that occur in the rows used. Empty unless a factor.
    full: Coding  # For a factor, one indicator per level.
    contrasts: Coding  # For a factor, one column fewer.
    largest: float = 1.0


@frozen(eq=False)
class Design:
    """The columns of a model matrix. `assign` gives each column's term, and -1 the intercept."""

    formula: Formula
    variables: Mapping[str, Variable]
    columns: tuple[Expression, ...]
    names: tuple[str, ...]
    assign: tuple[int, ...]
    offset: Expression | None
    random: tuple[RandomEffects, ...] = ()
    absorbed: tuple[Grouping, ...] = ()
    zero: "Design | None" = None  # Of the chance that a row is always zero.

    @property
    def linear_parts(self) -> list["Design"]:
        """List the design of each linear predictor."""
        return [self, self.zero] if self.zero else [self]

    def keeping(self, kept: Sequence[int]) -> "Design":
        """Return the design of these columns, in this order and coded as they are here."""
        return replace(
            self,
            columns=tuple(self.columns[j] for j in kept),
            names=tuple(self.names[j] for j in kept),
            assign=tuple(self.assign[j] for j in kept),
        )

    def parts(self, j: int) -> list[tuple[Variable, str, Expression]]:
        """List the factors of column j: the variable, the end of the name, and the column."""
        if self.assign[j] < 0:
            return []
        parts, rest = [], self.names[j] + ":"
        for label in self.formula.parts(self.formula.terms[self.assign[j]]):
            variable = self.variables[label]
            end, column = next(
                (end, column)
                for end, column in (*variable.contrasts, *variable.full)
                if rest.startswith(f"{label}{end}:") and column in self.columns[j]
            )
            rest = rest.removeprefix(f"{label}{end}:")
            parts.append((variable, end, column))
        return parts

    @property
    def inputs(self) -> list[Expression]:
        """List what a row must supply for a prediction."""
        offsets = [] if self.offset is None else [self.offset]
        slopes = [column for term in self.random for column in term.columns if column.columns]
        own = [variable.expression for variable in self.variables.values()]
        return own + offsets + slopes + (self.zero.inputs if self.zero else [])

    @property
    def sources(self) -> list[str]:
        """List the file's columns behind the `inputs`."""
        return list(dict.fromkeys(name for part in self.inputs for name in part.columns))

    def terms_named(self, columns: Sequence[int]) -> list[str]:
        """Name the terms that these columns belong to. The intercept is no term."""
        terms, labels = dict.fromkeys(self.assign[j] for j in columns), self.formula.labels
        return [labels[t] for t in terms if t >= 0]

    def has_random_terms_of(self, other: "Design") -> bool:
        return all(
            any(a.grouping == b.grouping and {*a.columns} <= {*b.columns} for b in self.random)
            for a in other.random
        )

    @property
    def groupings(self) -> list[Grouping]:
        return list(dict.fromkeys([*(term.grouping for term in self.random), *self.absorbed]))


class Designer:
    """Builds designs on one set of rows. Each variable and each term is worked out once."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self._variables: dict[str, Variable] = {}
        self._terms: dict[tuple[tuple[str, bool], ...], Coding] = {}
        self._groupings: dict[Term, Grouping] = {}

    def variable(self, label: str, node: Node) -> Variable:
        if label not in self._variables:
            expression = self.compiler.compile(node)
            if not (expression.columns or label in self.compiler.names or is_call(node, "offset")):
                raise InputError(
                    f"{label} is the same in every row, so it cannot be a term. Check the column's "
                    "name, and for a maximum or minimum row by row use pmax() or pmin()."
                )
            self._variables[label] = self._learn(label, expression)
        return self._variables[label]

    def _learn(self, label: str, expression: Expression) -> Variable:
        rows = self.compiler.rows
        largest, column = rows.finite(expression, label), rows.probe(expression)
        if column.kind in ("number", "date"):
            ends = enumerate(column.levels)
            coding = tuple((end, Expression(Pick(j), expression)) for j, end in ends)
            coding = coding or (("", expression),)
            return Variable(label, expression, (), coding, coding, largest)
        levels = ("FALSE", "TRUE") if column.kind == "logical" else present(rows, expression)
        if len(levels) == 1:
            raise Unfittable(
                f"{label} has only the level '{levels[0]}' in the rows used. Leave it out."
            )
        if len(levels) > MAX_WIDTH:
            raise InputError(_too_wide(len(levels)))
        factor = Expression(Levels(levels, levels, column.ordered), expression)
        full = tuple((level, Expression(Indicator(j), factor)) for j, level in enumerate(levels))
        # As in R, stored contrasts are dropped along with any level that no row has.
        if column.contrasts and levels == column.levels:
            contrasts = tuple((end, Expression(Contrast(s), factor)) for end, s in column.contrasts)
        elif column.ordered:
            contrasts = _polynomial_contrasts(label, factor, len(levels))
        else:
            contrasts = full[1:]
        return Variable(label, factor, levels, full, contrasts)

    def term(self, formula: Formula, term: Term, in_full: Term) -> Coding:
        """Return a term's names and columns, with the factors in `in_full` coded by indicators."""
        key = tuple((label, label in in_full) for label in formula.parts(term))
        if key not in self._terms:
            variables = [self.variable(label, formula.variables[label]) for label, _ in key]
            require_computable(prod(v.largest for v in variables), formula.label(term))
            self._terms[key] = _crossed(variables, in_full)
        return self._terms[key]

    def _offset(self, node: Node) -> Expression:
        variable = self.variable(deparse(node), node)
        require_computable(variable.largest, variable.label)
        return variable.expression

    def _grouping(self, group: Formula) -> Grouping:
        if group.terms[0] not in self._groupings:
            self._groupings[group.terms[0]] = grouping(group, self.compiler)
        return self._groupings[group.terms[0]]

    def _random(self, term: RandomTerm) -> RandomEffects:
        effects = self.design(term.effects)
        return RandomEffects(self._grouping(term.group), effects.columns, effects.names)

    def design(
        self, formula: Formula, in_full: list[Term] | None = None, widest: int = MAX_WIDTH
    ) -> Design:
        variables = {v: self.variable(v, formula.variables[v]) for v in formula.used}
        if in_full is None:
            in_full = _coded_in_full(formula, variables)
        coded = list(zip(formula.terms, in_full, strict=True))
        width = sum(
            prod(len(variables[v].full if v in full else variables[v].contrasts) for v in term)
            for term, full in coded
        )
        if width > widest:
            raise InputError(_too_wide(width, widest))
        columns = [(INTERCEPT, ONE, -1)] if formula.intercept else []
        for position, (term, full) in enumerate(coded):
            columns += [(*column, position) for column in self.term(formula, term, full)]
        offsets = [self._offset(node) for node in formula.offsets]
        return Design(
            formula=formula,
            variables=variables,
            columns=tuple(column for _, column, _ in columns),
            names=tuple(name for name, _, _ in columns),
            assign=tuple(position for _, _, position in columns),
            offset=reduce(lambda a, b: apply("+", a, b), offsets) if offsets else None,
            random=tuple(map(self._random, formula.random)),
            absorbed=tuple(map(self._grouping, formula.absorbed)),
            zero=self.design(formula.zero) if formula.zero else None,
        )


def with_sum_contrasts(design: Design) -> Design:
    """Return the same model with each factor's contrasts summing to zero, as R's contr.sum."""
    variables = dict(design.variables)
    for label, variable in design.variables.items():
        # Stored contrasts that are too few leave out some differences, and must stay.
        if len(variable.contrasts) == len(variable.levels) - 1:
            rows = np.eye(len(variable.levels))[:-1] - np.eye(len(variable.levels))[-1]
            sums = (Expression(Contrast(tuple(row)), variable.expression) for row in rows.tolist())
            variables[label] = replace(variable, contrasts=tuple(("", column) for column in sums))
    formula, columns = design.formula, [ONE] if design.formula.intercept else []
    for term, in_full in zip(formula.terms, _coded_in_full(formula, variables), strict=True):
        coded = _crossed([variables[label] for label in formula.parts(term)], in_full)
        columns += [column for _, column in coded]
    return replace(design, columns=tuple(columns))


def _crossed(variables: Sequence[Variable], in_full: Term) -> Coding:
    codings = [
        [(v.label, *column) for column in (v.full if v.label in in_full else v.contrasts)]
        for v in variables
    ]
    # R varies the first variable fastest.
    cells = (cell[::-1] for cell in product(*reversed(codings)))
    return tuple((":".join(label + end for label, end, _ in c), _product(c)) for c in cells)


def _coded_in_full(formula: Formula, variables: Mapping[str, Variable]) -> list[Term]:
    """Return, for each term, the factors that get one indicator per level instead of contrasts.

    By R's rule, a factor gets contrasts when the rest of its term lies in an earlier term.
    """
    in_full, needs_constant = [], not formula.intercept
    for position, term in enumerate(formula.terms):
        full = set()
        for label in formula.parts(term):
            if variables[label].levels:
                rest = term - {label}
                if rest and not any(rest <= earlier for earlier in formula.terms[:position]):
                    full.add(label)
                if needs_constant:  # The first factor stands in for a missing intercept.
                    full.add(label)
                    needs_constant = False
        in_full.append(frozenset(full))
    return in_full


def _product(cell: tuple[tuple[str, str, Expression], ...]) -> Expression:
    # Sorted, so that a:b and b:a are one column of the shared factorisation.
    factors = [column for _, _, column in sorted(cell, key=lambda part: part[0])]
    return reduce(lambda a, b: apply("*", a, b), factors)


def _polynomial_contrasts(label: str, factor: Expression, count: int) -> Coding:
    if count > 40:
        raise Unfittable(f"{label} has too many ordered levels. Use factor(x, ordered = FALSE).")
    scores = np.arange(count, dtype=float)
    matrix = Orthogonal.of(scores, count - 1).matrix(scores)
    return tuple(
        (end, Expression(Contrast(tuple(column)), factor))
        for end, column in zip(polynomial_names(count), matrix.T.tolist(), strict=True)
    )


def _too_wide(width: int, widest: int = MAX_WIDTH) -> str:
    return (
        f"the model would have {width:,} columns; the limit is {widest:,}. "
        "Drop interactions, or merge the levels of its factors."
    )
