"""A model's predictors, which can vary one at a time, and rows built from their values.

x, I(x^2) and a derived `x > 5` are one predictor, x, since none can change without the others.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from regpipe.formula import Compiler, Expression, Formula, Levels, Read, Scope, Term, read
from regpipe.formula.calculus import rough_part
from regpipe.formula.syntax import Call, Name, Node, deparse, is_call
from regpipe.frozen import frozen
from regpipe.models import Model
from regpipe.sample.blocks import Block
from regpipe.sample.dataset import Dataset
from regpipe.table import Array, Column, Range

ROWS = 5_000  # Typical values, spreads and plotted points come from at most this many rows.
_GROUPING = ("factor", "as.factor", "ordered", "as.ordered", "as.character", "relevel", "cut")


@frozen(eq=False)
class Predictor:
    """A quantity in its own units, before any centring."""

    name: str  # A column's name, or else an expression as written.
    expression: Expression
    column: Column  # On the rows looked at.
    marks: tuple[float, ...]  # Its levels, baseline first; or a low, a middle and a high value.
    typical: float  # The commonest level, or the median.
    is_categorical: bool
    in_terms: bool  # False where only an offset or the left side uses it.
    # Columns of the file that change with it, each with the expression that computes it.
    followers: Mapping[Expression, Expression] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        """List the file's columns that change when it does."""
        return [name for part in (self.expression, *self.followers) for name in part.columns]

    @property
    def values(self) -> Array:
        return self.column.values

    @property
    def ends(self) -> tuple[float, float]:
        if self.is_categorical:
            return min(self.marks), max(self.marks)
        return float(np.nanmin(self.values)), float(np.nanmax(self.values))

    @property
    def positions(self) -> Array:
        """Return each row's place among a categorical predictor's levels."""
        return np.searchsorted(self.marks, self.values).astype(float)

    def column_in(self, columns: Collection[str]) -> str:
        """Return the one column of the file that it comes from, or else its own name."""
        behind = self.expression.columns
        return behind[0] if len(behind) == 1 and self.name not in columns else self.name

    def nearest(self, value: float) -> float:
        """Return the closest value that a row has."""
        return float(self.values[np.nanargmin(np.abs(self.values - value))])

    def rounded(self, value: float) -> float:
        return _rounded([value], self.column)[0]


class Setting(Scope):
    """Rows built from chosen values of predictors. A single value serves every row."""

    def __init__(
        self,
        known: Mapping[Expression, Column],
        rows: int,
        followers: Mapping[Expression, Expression] | None = None,
    ) -> None:
        super().__init__({}, rows, known)
        self.followers = followers or {}

    def _evaluate(self, expression: Expression) -> Column:
        return super()._evaluate(self.followers.get(expression, expression))

    def assume(self, expression: Expression, values: Array) -> "Setting":
        return Setting({**self._given, expression: Column(values)}, self.rows, self.followers)

    def at(self, changes: Mapping[Predictor, Array | float]) -> "Setting":
        columns = {
            p.expression: replace(p.column, values=np.atleast_1d(np.asarray(values, dtype=float)))
            for p, values in changes.items()
        }
        rows = max([self.rows, *(len(column.values) for column in columns.values())])
        return Setting({**self._given, **columns}, rows, self.followers)


def typical_row(predictors: Sequence[Predictor]) -> Setting:
    followers = {column: rule for p in predictors for column, rule in p.followers.items()}
    return Setting({}, 1, followers).at({predictor: predictor.typical for predictor in predictors})


def written_out(expression: Expression, followers: Mapping[Expression, Expression]) -> Expression:
    """Return the expression with each follower replaced by what computes it."""
    if expression in followers or not (followers and expression.arguments):
        return followers.get(expression, expression)
    parts = (written_out(part, followers) for part in expression.arguments)
    return Expression(expression.operation, *parts)


def at_a_real_row(predictors: Sequence[Predictor]) -> list[Predictor]:
    """Return the predictors with typical values from the data row nearest to the typical row."""
    distances = sum(
        p.values != p.typical
        if p.is_categorical
        else np.abs(p.values - p.typical) / np.std(p.values)
        for p in predictors
    )
    row = np.argmin(np.nan_to_num(distances, nan=np.inf))
    return [replace(p, typical=float(p.values[row])) for p in predictors]


def leaves(expression: Expression, stops: Collection[Expression]) -> Iterator[Expression]:
    """Yield the `stops` and the file's columns that an expression is built from."""
    pending = [expression]
    while pending:
        part = pending.pop()
        if part in stops or isinstance(part.operation, Read):
            yield part
        else:
            pending.extend(reversed(part.arguments))


def terms_of(predictor: Expression, formula: Formula, compiler: Compiler) -> list[Term]:
    """List the terms that are functions of this predictor alone, such as x and I(x^2)."""
    mains = {label: term for term in formula.terms if len(term) == 1 for label in term}
    return [
        term
        for label, term in mains.items()
        if {*leaves(compiler.compile(formula.variables[label]), [predictor])} == {predictor}
    ]


def find_predictors(
    models: Sequence[Model], dataset: Dataset, rows: Block, described: Collection[str]
) -> list[Predictor]:
    """List what these models depend on. `described` are the columns that the study labels."""
    variables = {
        variable.expression: _name(design.formula.variables[label])
        for model in models
        for design in model.design.linear_parts
        for label, variable in design.variables.items()
    }
    roots = [*variables]
    for model in models:
        roots += [design.offset for design in model.design.linear_parts if design.offset]
        roots += map(read, model.response.inputs)
    names = _derived_predictors(variables, roots, dataset, rows, described)
    in_terms = {leaf for variable in variables for leaf in leaves(variable, names)}
    uncentred = {dataset.names[name]: dataset.originals[name] for name in dataset.centring}
    grouped = {
        uncentred.get(part.arguments[0], part.arguments[0])
        for root in roots
        for part in root.walk()
        if isinstance(part.operation, Levels)
    }
    found = []
    for leaf in dict.fromkeys(leaf for root in roots for leaf in leaves(root, names)):
        column = rows.column(leaf)
        marks, typical, categorical = _marks(leaf, column, dataset, leaf in grouped)
        name = names.get(leaf) or leaf.columns[0]
        found.append(Predictor(name, leaf, column, marks, typical, categorical, leaf in in_terms))
    return found


def _name(node: Node) -> str:
    if isinstance(node, Call) and node.arguments:
        inner = node.arguments[0]
        if is_call(node, "I") or (is_call(node, *_GROUPING) and isinstance(inner, Name)):
            node = inner
    return node.name if isinstance(node, Name) else deparse(node)


def _derived_predictors(
    variables: Mapping[Expression, str],
    roots: Sequence[Expression],
    dataset: Dataset,
    rows: Block,
    described: Collection[str],
) -> dict[Expression, str]:
    """Return, with their names, the expressions that count as predictors in their own right.

    Examples are a factor made from codes and a ratio of two columns, if nothing else in the model
    uses those columns, and any expression that fills in a column's missing values.
    """
    users = defaultdict[str, list[Expression]](list)
    for root in roots:
        for name in root.columns:
            users[name].append(root)
    incomplete = {name for name in users if np.isnan(rows.values(read(name))).any()}
    used = {part for root in roots for part in root.walk()}
    derived = {e: name for name, e in dataset.originals.items() if e.arguments and e in used}
    centred = {dataset.names[name] for name in dataset.centring}  # These are in the wrong units.
    single = {
        e: name
        for e, name in variables.items()
        if e.arguments and rows.values(e).ndim == 1 and centred.isdisjoint(e.walk())
    }
    own = {*described, *dataset.table.columns}
    options = [
        *(e for e in single if rows.column(e).kind == "factor"),
        *(e for e in reversed(derived) if derived[e] in own),
        *(e for e in derived if len(e.columns) != 1 or rough_part(e, read(e.columns[0]))),
        *(e for e in single if len(e.columns) > 1 or incomplete.intersection(e.columns)),
        *(
            e
            for e in single
            if _is_binary(rows.values(e)) and not _is_binary(rows.values(read(e.columns[0])))
        ),
    ]
    chosen: dict[Expression, str] = {}
    for option in options:
        behind, stops = set(leaves(option, chosen)), {option, *chosen}
        reached = {
            leaf for name in option.columns for root in users[name] for leaf in leaves(root, stops)
        }
        free = option in reached and behind.isdisjoint(chosen)
        if free and (behind.isdisjoint(reached) or incomplete.intersection(option.columns)):
            chosen[option] = derived.get(option) or single[option]
    return chosen


def _is_binary(values: Array) -> bool:
    """Tell whether there are at most two different values."""
    return not ((values > np.nanmin(values)) & (values < np.nanmax(values))).any()


def _marks(
    expression: Expression, column: Column, dataset: Dataset, grouped: bool
) -> tuple[tuple[float, ...], float, bool]:
    values = column.values[np.isfinite(column.values)]
    if column.kind == "factor" or grouped or not values.size or _is_binary(values):
        levels = dataset.sample.distinct(expression)  # A rare level may not be among the rows.
        if column.kind == "factor" or grouped or len(levels) <= 2:
            levels = levels if len(levels) else np.zeros(1)
            counts = np.bincount(np.searchsorted(levels, values), minlength=len(levels))
            return tuple(levels.tolist()), float(levels[counts.argmax()]), True
    low, middle, high = _rounded(np.quantile(values, [0.1, 0.5, 0.9], method="nearest"), column)
    if low == high:  # Nearly every row has one value.
        low, high = float(values.min()), float(values.max())
    return tuple(dict.fromkeys([low, middle, high])), middle, False


def _rounded(values: Iterable[float], column: Column) -> list[float]:
    """Round to the digits that matter beside the column's spread, staying within its range."""
    spread, (low, high, _) = float(np.nanstd(column.values)), Range.of(column.values)

    def one(value: float) -> float:
        if value == 0 or not spread > 0:
            return value
        decimals = 1 - int(np.floor(np.log10(min(abs(value), 2 * spread))))
        short = round(value, max(decimals, 0) if abs(value) < 1e5 else decimals)
        return short if low <= short <= high else value

    return [one(float(value)) for value in values]
