"""Operations that fill a column's gaps, and that merge its rare levels."""

from dataclasses import replace

import numpy as np

from regpipe.formula.expression import Expression
from regpipe.formula.operations import recode
from regpipe.frozen import frozen
from regpipe.table import Column, Contrasts


@frozen
class Fill:
    """Put one value in every gap."""

    value: float

    def __call__(self, column: Column) -> Column:
        return replace(column, values=np.where(np.isnan(column.values), self.value, column.values))


@frozen
class Merge:
    """Match a factor to fixed levels, and name the level that any other value, or a gap, joins."""

    levels: tuple[str, ...]
    other: str | None
    gap: str | None
    ordered: bool = False
    contrasts: Contrasts = ()

    def __call__(self, column: Column) -> Column:
        other, gap = (
            np.nan if level is None else self.levels.index(level)
            for level in (self.other, self.gap)
        )
        codes = recode(column, self.levels)
        codes = np.where(np.isnan(column.values), gap, np.where(np.isnan(codes), other, codes))
        return Column(codes, "factor", self.levels, self.ordered, self.contrasts)


def unfilled(expression: Expression) -> Expression:
    """Return the expression as it would be with no gap filled and no level merged."""
    if isinstance(expression.operation, Fill | Merge):
        return expression.arguments[0]
    return Expression(expression.operation, *map(unfilled, expression.arguments))


def with_gaps(expression: Expression) -> Expression:
    """Return the expression as it would be with no gap filled. Rare levels are still merged."""
    operation, arguments = expression.operation, expression.arguments
    if isinstance(operation, Fill):
        return arguments[0]
    if isinstance(operation, Merge):
        return Expression(replace(operation, gap=None), *arguments)
    return Expression(operation, *map(with_gaps, arguments))


def fills_in(expression: Expression) -> list[Expression]:
    """List the parts of an expression that fill gaps."""
    return [
        part
        for part in expression.walk()
        if isinstance(op := part.operation, Fill) or (isinstance(op, Merge) and op.gap is not None)
    ]
