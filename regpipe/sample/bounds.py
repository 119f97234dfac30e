"""The `min` and `max` of columns, and the refusal of rows that lie beyond them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from regpipe.errors import Faults, InputError, listing
from regpipe.formula import Expression
from regpipe.frozen import frozen
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Mask

SHOWN = 5  # Rows named in a message.
ROUNDING = 1e-12  # A derived value that is at its limit may miss it in the last digits.


@frozen
class Bound:
    column: str
    key: str  # min or max.
    text: str  # The limit, as the study writes it.
    limit: float
    expression: Expression

    def faults(self, sample: Sample) -> Iterator[str]:
        """Yield a message that names the rows beyond the limit, if there are any. A gap is not."""

        def beyond(block: Block) -> Mask:
            excess = (block.values(self.expression) - self.limit) * (1 if self.key == "max" else -1)
            return np.asarray(excess > ROUNDING * abs(self.limit))

        if (rows := np.flatnonzero(sample.mask(beyond))).size:
            first = sample.take(rows[:SHOWN])
            values = first.evaluate(self.expression)
            named = [f"{values.text(i)} in row {first.label(i)}" for i in range(first.rows)]
            more = [f"in {len(rows) - SHOWN:,} more"] if len(rows) > SHOWN else []
            yield (
                f"{self.column} must be at {'most' if self.key == 'max' else 'least'} {self.text}, "
                f"but is {listing([*named, *more])}. Mend the data, or change `{self.key}`."
            )


def checked_bounds(study: Study, variables: Variables, passed: Sample) -> tuple[Bound, ...]:
    """Return the study's bounds, once the rows that `passed` its filter are within them."""
    faults, bounds, lags = Faults(), [], variables.sample.lags
    for name, spec in study.spec.columns.items():
        for key, limit in spec.limits.items():
            with faults.at(study.where("columns", name, key)):
                bounds.append(bound := _bound(variables, name, key, limit))
                rows = passed
                if lags and {*bound.expression.columns} <= {*lags.sources} - {*lags.keys}:
                    rows = variables.sample.where(lags.usable)  # Lags reach past the filter.
                if found := [*bound.faults(rows)]:
                    raise InputError(*found)
    faults.raise_any()
    return tuple(bounds)


def _bound(variables: Variables, name: str, key: str, limit: float | datetime) -> Bound:
    expression, table = variables.names[name], variables.sample.table
    column = variables.sample.probe(expression)
    wanted = "date" if isinstance(limit, datetime) else "number"
    if column.kind != wanted:
        found = table.faults.get(name, f"'{name}' is a {column.kind}.")
        raise InputError(f"this `{key}` is a {wanted}, but {found}")
    if not isinstance(limit, datetime):
        return Bound(name, key, column.describe(limit), limit, expression)
    days = (limit - datetime(1970, 1, 1)) / timedelta(days=1)
    rest_of_day = 86_399.999 / 86_400 if key == "max" and days.is_integer() else 0
    return Bound(name, key, column.describe(days), days + rest_of_day, expression)
