"""A compiled expression: a pure function of one row of the file's columns.

Whatever an R function learns from the data (a mean, levels, knots) is already fixed inside it.
So the same expression serves any block of rows, a resample, a worker and new data alike.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Protocol, TypeAlias

import numpy as np

from regpipe.errors import InputError, Unfittable
from regpipe.frozen import frozen
from regpipe.table import Array, Column, Frame, Kind

MAX_SIZE = 20_000
MAX_DEPTH = 300
MOST_CACHED = 1 << 22  # Values that one scope keeps for reuse, at 8 bytes each.
_ALWAYS_CACHED = 32  # Results, however large, so that a basis lasts while its columns are picked.

Operation: TypeAlias = Callable[..., Column]  # Hashable, and equal when it computes the same.


@frozen
class Read:
    """One of the file's columns."""

    name: str


@frozen
class Constant:
    """A value that is the same in every row, or a vector such as c(1, 2) given to a function."""

    values: tuple[float, ...]
    kind: Kind = "number"
    levels: tuple[str, ...] = ()

    def __call__(self) -> Column:
        return Column(np.array(self.values, dtype=float), self.kind, self.levels)


class Expression:
    """An operation on arguments. Equal expressions are evaluated, and factorised, only once."""

    __slots__ = ("_hash", "arguments", "cost", "depth", "operation", "size")

    def __init__(self, operation: Operation | Read, *arguments: "Expression") -> None:
        self.operation = operation
        self.arguments = arguments
        self.size: int = 1 + sum(argument.size for argument in arguments)
        self.cost: int = _cost(operation) + sum(argument.cost for argument in arguments)
        self.depth: int = 1 + max((argument.depth for argument in arguments), default=0)
        self._hash = hash((operation, arguments))
        if self.size > MAX_SIZE or self.depth > MAX_DEPTH:
            raise InputError(
                f"with its derived columns written out, this has over {MAX_SIZE:,} operations, "
                f"or over {MAX_DEPTH} inside one another. Store the column in the data file."
            )

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Expression)
            and self._hash == other._hash
            and (self.operation, self.arguments) == (other.operation, other.arguments)
        )

    def __reduce__(self) -> tuple[object, ...]:
        # Another process hashes strings differently, so the stored hash must not travel.
        return Expression, (self.operation, *self.arguments)

    def __contains__(self, part: "Expression") -> bool:
        return any(part == inner for inner in self.walk())

    def walk(self) -> Iterator["Expression"]:
        pending = [self]
        while pending:
            yield (expression := pending.pop())
            pending.extend(reversed(expression.arguments))

    @property
    def columns(self) -> list[str]:
        """List the file's columns behind this, from left to right."""
        operations = (part.operation for part in self.walk())
        return list(dict.fromkeys(op.name for op in operations if isinstance(op, Read)))

    @property
    def is_constant(self) -> bool:
        return isinstance(self.operation, Constant)


def _cost(operation: Operation | Read) -> int:
    """Return 1, plus 1 for each value, level or break that the operation holds.

    Long levels count once more for every 50 characters.
    """
    held = (
        [getattr(operation, f.name) for f in fields(operation)] if is_dataclass(operation) else []
    )
    tuples = [part for part in held if isinstance(part, tuple) and part]
    characters = sum(sum(map(len, part)) for part in tuples if isinstance(part[0], str))
    return 1 + sum(map(len, tuples)) + characters // 50


def read(name: str) -> Expression:
    return Expression(Read(name))


def constant(value: float | Column) -> Expression:
    column = value if isinstance(value, Column) else Column(np.array([value], dtype=float))
    return Expression(Constant(tuple(column.values.tolist()), column.kind, column.levels))


ONE = constant(1)


def require_computable(largest: float, label: str) -> None:
    """Refuse a column whose sum of squares would overflow, or vanish."""
    if largest and not 1e-140 <= largest <= 1e150:
        size = "large" if largest > 1 else "small"
        raise Unfittable(f"{label} is too {size} to compute. Rescale it.")


class Scope:
    """Some rows, and what was last evaluated on them. `given` overrides some expressions."""

    def __init__(
        self, frame: Frame, rows: int, given: Mapping[Expression, Column] | None = None
    ) -> None:
        self.frame = frame
        self.rows = rows
        self._given = given or {}
        self._known = OrderedDict[Expression, Column]()
        self._cached = 0

    def assume(self, expression: Expression, values: Array) -> "Scope":
        """Return the same rows with `expression` taking other values."""
        return Scope(self.frame, self.rows, {**self._given, expression: Column(values)})

    def _evaluate(self, expression: Expression) -> Column:
        if self._given and expression in self._given:
            return self._given[expression]
        column = self._known.pop(expression, None)
        if column is None:
            operation = expression.operation
            if isinstance(operation, Read):
                column = self.frame[operation.name]
            else:
                column = operation(*[self._evaluate(part) for part in expression.arguments])
            self._cached += column.values.size
            while self._cached > MOST_CACHED and len(self._known) > _ALWAYS_CACHED:
                self._cached -= self._known.popitem(last=False)[1].values.size
        self._known[expression] = column
        return column

    def column(self, expression: Expression) -> Column:
        """Evaluate an expression. Where it is undefined it is NaN or infinite, as in R."""
        with np.errstate(all="ignore"):
            column = self._evaluate(expression)
        if len(column.values) != self.rows:
            return column[np.zeros(self.rows, dtype=np.intp)]
        return column

    def values(self, expression: Expression) -> Array:
        return self.column(expression).values

    def matrix(self, expressions: "tuple[Expression, ...] | list[Expression]") -> Array:
        """Evaluate expressions side by side, in the memory order that LAPACK wants."""
        matrix = np.empty((self.rows, len(expressions)), order="F")
        with np.errstate(all="ignore"):
            for j, expression in enumerate(expressions):
                matrix[:, j] = self._evaluate(expression).values
        return matrix


class Rows(Protocol):
    """The rows from which functions such as mean() and poly() learn."""

    def evaluate(self, expression: Expression) -> Column:
        """Evaluate on every row."""

    def probe(self, expression: Expression) -> Column:
        """Return an empty column with the expression's kind and levels."""

    def distinct(self, expression: Expression) -> Array:
        """List the distinct values in order, without gaps."""

    def earlier(self, x: Expression, nearest: int, farthest: int, label: str | None) -> Expression:
        """Return a column that holds the mean of `x` over these numbers of periods back."""

    def finite(self, expression: Expression, label: str) -> float:
        """Return the largest magnitude. Raise `Unfittable`, naming rows, if any is undefined."""
