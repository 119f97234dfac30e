"""Descriptive statistics of a variable, in the rows used."""

from dataclasses import field

import numpy as np

from regpipe.formula import Expression
from regpipe.frozen import frozen
from regpipe.sample.blocks import Sample
from regpipe.table import Column


@frozen(eq=False)
class Summary:
    """A factor's `counts`, or a numeric variable's statistics."""

    name: str
    kind: Column  # No rows, but the kind and the levels.
    counts: dict[str, int] = field(default_factory=dict)
    mean: float = np.nan
    sd: float = np.nan
    least: float = np.nan
    median: float = np.nan
    most: float = np.nan


def describe(name: str, expression: Expression, sample: Sample) -> Summary:
    kind, values = sample.probe(expression), sample.evaluate(expression).values
    if len(values) and not np.isfinite([values.min(), values.max()]).all():
        values = values[np.isfinite(values)]
    if kind.kind in ("factor", "logical"):
        codes, rows = np.unique(values, return_counts=True)
        return Summary(
            name, kind, {kind.describe(c): int(n) for c, n in zip(codes, rows, strict=True)}
        )
    if len(values) < 2:
        return Summary(name, kind)
    with np.errstate(all="ignore"):
        mean, sd, least, most = values.mean(), values.std(ddof=1), values.min(), values.max()
    median = np.median(values, overwrite_input=True)
    mean = 0 if abs(mean) < 1e-12 * sd else mean
    return Summary(name, kind, {}, *map(float, (mean, sd, least, median, most)))
