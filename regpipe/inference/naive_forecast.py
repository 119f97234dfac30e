"""The forecast that needs no model: the series stays where it was."""

import numpy as np

from regpipe.formula import numbered
from regpipe.models import Fit
from regpipe.sample.dataset import Dataset
from regpipe.sample.lags import Window
from regpipe.selection.candidates import Splitting
from regpipe.table import Array


def naive_forecast(fit: Fit, dataset: Dataset, splitting: Splitting) -> tuple[int, Array] | None:
    """Return a lag and a forecast for each test row, or None unless they continue their series.

    It is the latest value that the fit sees too: its shortest lag of the response or, with a lag
    of 0 returned, the last value of the series that was fitted.
    """
    if splitting.time is None or dataset.test is None:
        return None
    y, rows, test = fit.model.response.target.expression, dataset.sample, dataset.test
    parts = [*fit.model.design.inputs, fit.model.response.expression]
    if rows.lags and (back := rows.lags.nearest(y.columns, parts)):
        earlier = rows.lags.evaluate(Window(y, back, back)).values
        values = earlier[test.table_rows(np.arange(test.rows))]
        return (back, values) if np.isfinite(values).all() else None
    time, later = (part.evaluate(splitting.time).values for part in (rows, test))
    keys = [
        part.evaluate(splitting.group).values if splitting.group else np.zeros(part.rows)
        for part in (rows, test)
    ]
    distinct, group = numbered(np.concatenate(keys)[:, None])
    last = np.full(len(distinct), -np.inf)
    np.maximum.at(last, group[: rows.rows], time)
    is_last, theirs = time == last[group[: rows.rows]], group[rows.rows :]
    counts = np.bincount(group[: rows.rows][is_last], minlength=len(distinct))
    if not ((counts[theirs] == 1) & (later > last[theirs])).all():
        return None
    values = np.zeros(len(distinct))
    values[group[: rows.rows][is_last]] = rows.evaluate(y).values[is_last]
    return 0, values[theirs]
