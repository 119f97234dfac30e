"""One factorisation of a sample, shared by every model that can be cut out of it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from regpipe.formula import Expression
from regpipe.models.linear_algebra import merge, triangle_of_rows
from regpipe.sample.blocks import SMALL, Block, Sample
from regpipe.table import Array
from regpipe.workers import in_order

Columns: TypeAlias = Sequence[Expression]

WORTH_THREADS = 10_000  # Of work.
NARROW = 256  # Up to this many columns are always factorised together.


class SharedQR:
    """Gives, for any columns, a short matrix with the same weighted cross-product as the rows.

    Least squares on that matrix equals least squares on the rows, whatever their number.
    """

    def __init__(self, sample: Sample, parts: Sequence["SharedQR"] = ()) -> None:
        self.sample = sample
        self.parts = parts  # If given, they split the sample, and their factors are merged.
        self.work = 0.0  # Roughly microseconds, but counted and not timed.
        self.known: dict[Any, Any] = {}  # What an estimator found that serves its other fits here.
        self._groups: list[tuple[dict[Expression, int], Array]] = []
        self._sums: dict[Expression, float] = {}

    def expect(self, models: Iterable[Columns]) -> None:
        """Factorise all that these models need, in as few passes as pays."""
        waiting = [columns for columns in models if not self._find(columns)]
        widest = max(NARROW, 2 * max(map(len, waiting), default=0))
        group: dict[Expression, None] = {}
        for columns in waiting:
            joined = group | dict.fromkeys(columns)
            if len(joined) > widest:  # The cost grows with the square of the width.
                self._factorise(list(group))
                joined = dict.fromkeys(columns)
            group = joined
        if group:
            self._factorise(list(group))

    def of(self, columns: Columns) -> Array:
        found = self._find(columns)
        if found is None:
            self._factorise(list(dict.fromkeys(columns)))
            return self.of(columns)
        factor, wanted = found
        return factor[: max(wanted, default=0) + 1, wanted]

    def beside(self, columns: Columns) -> list[Expression]:
        """Return these columns, among all that were factorised with them."""
        self.of(columns)
        return next(list(own) for own, _ in self._groups if all(c in own for c in columns))

    def sum(self, expression: Expression) -> float:
        """Add up an expression over the rows, without the study's weights."""
        if expression not in self._sums:
            if self.parts:
                total = sum(part.sum(expression) for part in self.parts)
            else:
                total = sum(self.sample.map(lambda b: float(b.counts.dot(b.values(expression)))))
            self._sums[expression] = total
        return self._sums[expression]

    def saturation(self, rank: int) -> str | None:
        """Say so, if this many coefficients would fit these rows whatever they held."""
        if rank < self.sample.rows:
            return None
        rows = self.sample.n
        return f"it is saturated: {rank:,} coefficients for {rows:,} rows fit any data. Drop terms."

    def _find(self, columns: Columns) -> tuple[Array, list[int]] | None:
        """Return a factor that holds all these columns, and their places in it."""
        for positions, factor in self._groups:
            try:
                return factor, [positions[column] for column in columns]
            except KeyError:
                continue
        return None

    def _factorise(self, columns: Columns) -> None:
        width = len(columns)
        if self.parts:
            # A part that is one block would leave the other cores idle.
            new = [p for p in self.parts if p.sample.rows <= SMALL and not p._find(columns)]
            if sum(pass_work(part.sample.rows, width) for part in new) > WORTH_THREADS:
                list(in_order(lambda part: part.of(columns), new))
            factor = merge(part.of(columns) for part in self.parts)
            rows = len(self.parts) * width
        else:
            factor = self.sample.reduce(_reducer(columns), merge, width, uses=columns)
            rows = self.sample.rows
        self.work += pass_work(rows, width)
        self._groups.append(({column: j for j, column in enumerate(columns)}, factor))


def pass_work(rows: int, width: int) -> float:
    """Estimate the microseconds that one core takes to build and factorise a matrix."""
    return 12 * width + rows * width * (0.006 + 0.00006 * width)


def _reducer(columns: Columns) -> Callable[[Block], Array]:
    def reduce(block: Block) -> Array:
        matrix = block.matrix(list(columns))
        if block.weighted:
            matrix *= np.sqrt(block.weights)[:, None]
        return triangle_of_rows(matrix)

    return reduce
