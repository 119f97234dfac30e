"""What stands after a formula's bar: columns whose equal values put rows in one group."""

from collections.abc import Mapping
from dataclasses import field
from functools import reduce
from typing import TypeVar

import numpy as np

from regpipe.errors import InputError, Unfittable
from regpipe.formula.compiler import Compiler
from regpipe.formula.expression import Expression, Scope
from regpipe.formula.factors import Levels, present
from regpipe.formula.operations import apply
from regpipe.formula.terms import Formula
from regpipe.frozen import frozen
from regpipe.table import Array, Indices

K = TypeVar("K")


@frozen
class Grouping:
    """A group's key has a value for each of `parts`. In new data, an unseen level is NaN."""

    label: str
    parts: tuple[Expression, ...]
    count: int = field(default=1, compare=False)  # Of groups. For several parts, the most.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.columns))

    @property
    def expression(self) -> Expression:
        """One number for each group. Whole numbers times powers of π do not coincide."""
        numbers = (apply("as.numeric", part) for part in self.parts)
        return reduce(lambda a, b: apply("+", apply("*", a, np.pi), b), numbers)

    def find(self, keys: Array, scope: Scope) -> Indices:
        """Return each row's place among the `keys`, or -1 if it is of another group, or of none."""
        if not all(name in scope.frame for name in self.columns):
            return np.full(scope.rows, -1)
        if len(self.parts) == 1 and (known := _as_codes(keys[:, 0])) is not None:
            table = np.full(known[-1] + 2, -1)
            table[known] = np.arange(len(keys))
            values = scope.values(self.parts[0])
            is_code = (values >= 0) & (values < len(table)) & (values == np.floor(values))
            return table[np.where(is_code, values, -1).astype(np.intp)]
        codes = numbered(np.vstack([keys, scope.matrix(self.parts)]))[1]
        places = np.full(codes.max() + 1, -1)
        places[codes[: len(keys)]] = np.arange(len(keys))
        return places[codes[len(keys) :]]


@frozen
class RandomEffects:
    """Columns whose coefficients vary between groups, and may be correlated."""

    grouping: Grouping
    columns: tuple[Expression, ...]
    names: tuple[str, ...]


def grouping(formula: Formula, compiler: Compiler) -> Grouping:
    """Compile a formula of one term."""
    rows, parts, most = compiler.rows, [], 1
    for label in formula.used:
        expression = compiler.compile(formula.variables[label])
        rows.finite(expression, label)
        kind = rows.probe(expression)
        if kind.values.ndim > 1 or not expression.columns:
            raise InputError(f"{label} cannot group the rows. Put a column after the |.")
        if kind.kind == "factor":
            levels = present(rows, expression)
            expression, count = Expression(Levels(levels, levels), expression), len(levels)
        else:
            values = rows.distinct(expression)
            if (count := len(values)) and kind.kind == "number" and (values % 1).any():
                raise InputError(
                    f"{label} is a measurement, so it cannot group the rows. The grouping goes "
                    f"after the |, as in ({label} | subject). If it is one, write factor({label})."
                )
        if count < 2 and len(formula.used) == 1:
            raise Unfittable(f"{label} has only one group in the rows used. Leave its term out.")
        parts.append(expression)
        most *= count
    return Grouping(formula.right, tuple(parts), most)


def ranks(values: Array | Indices) -> Indices:
    """Number the distinct values from 0, in order. Gaps are one value."""
    if not isinstance(values, np.ndarray) or (codes := _as_codes(values)) is None:
        return np.unique(values, return_inverse=True)[1]
    occurs = np.zeros(codes.max() + 1, bool)
    occurs[codes] = True
    return codes if occurs.all() else np.asarray((np.cumsum(occurs) - 1).take(codes))


def crossed(one: Indices, other: Indices) -> Indices:
    """Number the distinct pairs of two codes from 0, in order."""
    return ranks(one * (other.max() + 1) + other)


def _as_codes(values: Array | Indices) -> Indices | None:
    """Return the values as integers, if they can index a small table, which saves a sort."""
    if not (len(values) and values.min() >= 0 and values.max() < 4 * len(values) + 4096):
        return None
    codes = values.astype(np.intp)
    return codes if (codes == values).all() else None


def lies_within(inner: Indices, outer: Indices) -> bool:
    """Tell whether each group of `inner` has a single group of `outer`."""
    own = np.zeros(inner.max() + 1, dtype=outer.dtype)
    own[inner] = outer
    return bool((own[inner] == outer).all())


def numbered(keys: Array) -> tuple[Array, Indices]:
    """Return the distinct rows of `keys` in order, and each row's place among them."""
    codes = ranks(keys[:, 0])
    for column in keys.T[1:]:
        own = ranks(column)
        codes = ranks(codes * (own.max() + 1) + own)
    distinct = np.empty((codes.max() + 1, keys.shape[1]))
    distinct[codes] = keys
    return distinct, codes


def outermost(values: Mapping[K, Array]) -> dict[K, int]:
    """Return the columns whose groups do not lie within another's, with their numbers of groups."""
    codes = {key: ranks(column) for key, column in values.items()}
    sizes = {key: size for key, own in codes.items() if (size := int(own.max()) + 1) > 1}
    return {
        a: n
        for a, n in sizes.items()
        if not any(sizes[b] < n and lies_within(codes[a], codes[b]) for b in sizes)
    }
