"""Whether the rows are a series, and in what order."""

from collections.abc import Sequence

import numpy as np

from regpipe.formula import Expression, read
from regpipe.frozen import frozen
from regpipe.result import StudyResult
from regpipe.runs.changes.stretches import FEWEST, SAMPLED
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Column


@frozen
class Order:
    """Without a time, rows keep the order of the file."""

    time: Expression | None  # The study's, or else dates that have one row for each period.
    group: Expression | None
    columns: Sequence[str] = ()  # Those of the study's own `time` and `group`, which name a row.
    may_be_time: bool = False  # The file has dates or a counter, so its order may be that of time.

    def of(self, sample: Sample) -> Sample:
        if self.time is None:
            return sample
        keys = [sample.evaluate(key).values for key in (self.group, self.time) if key]
        return sample.take(np.lexsort(keys))

    def is_serial(self, values: Array) -> bool:
        """Tell whether these are a series: by its time, or by neighbours that are plainly alike.

        They are alike in a file that is merely sorted too, so that alone is not enough.
        """
        if self.time or not self.may_be_time:
            return bool(self.time)
        clipped = values.clip(*np.quantile(values, [0.05, 0.95]))  # An outlier would hide it.
        centred = clipped - clipped.mean()
        return bool(centred[1:] @ centred[:-1] * np.sqrt(len(values)) > 3 * (centred @ centred))


def order_of(result: StudyResult) -> Order:
    spec, names, table = result.study.spec, result.dataset.observed, result.dataset.table
    time, group = names.get(spec.folds.time or ""), names.get(spec.folds.group or "")
    if time:
        return Order(time, group, [name for key in (time, group) if key for name in key.columns])
    start, may_be_time = Sample(table).take(np.arange(min(table.rows, SAMPLED))).whole, False
    for name, column in table.columns.items():
        if column.kind == "date" and _is_one_a_period(start.frame[name].values):
            return Order(read(name), group)
        if not may_be_time:
            may_be_time = column.kind == "date" or (name != spec.id and _counts(start.frame[name]))
    return Order(None, group, may_be_time=may_be_time)


def _is_one_a_period(days: Array) -> bool:
    """Allow for months of unequal length, for weekends and for a few missing periods."""
    steps = np.diff(np.sort(days))
    return len(steps) >= FEWEST and steps.min() > 0 and np.mean(steps < 1.2 * steps.min()) > 0.7


def _counts(column: Column) -> bool:
    """Tell whether numbers go up in ones, as weeks do. They may start again now and then."""
    steps = np.diff(column.values)
    rises, stays = int((steps == 1).sum()), int((steps == 0).sum())
    return column.kind == "number" and rises >= max(FEWEST, 0.7 * (len(steps) - stays))
