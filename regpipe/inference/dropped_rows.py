"""Whether the rows that gaps cost differ from the rows that were kept."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, ndtr, stdtr

from regpipe.errors import StudyWarning
from regpipe.formula import Expression
from regpipe.formula.groups import ranks
from regpipe.frozen import frozen
from regpipe.models import Target
from regpipe.sample.blocks import Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Selection
from regpipe.table import Array, Column, Indices, Mask
from regpipe.templating import warning

ALPHA = 0.01  # For the response, and again for all the other columns together.
LEAST_SHARE = 0.01  # Of the rows. Fewer cannot move the results far, however they differ.
LEAST_SIZE = 0.1  # In standard deviations.
MOST_ROWS = 20_000  # Of each of the two sets.
MOST_LEVELS = 30


@frozen
class Contrast:
    """One column in the two sets of rows: its means, or the shares of one level."""

    column: str
    is_response: bool
    level: str | None  # The level that differs most clearly.
    rows: int  # The dropped rows that have a value.
    dropped: float
    kept: float
    size: float  # The difference of the mean ranks or shares, in standard deviations.
    p: float  # With Bonferroni's allowance for the levels.
    differs: bool = False


def compare_dropped(dataset: Dataset, target: Target, selection: Selection) -> tuple[Contrast, ...]:
    """Compare each column that the models use, the response first and then the clearest."""
    if dataset.dropped is None:
        return ()
    parts = [part.thinned(MOST_ROWS) for part in (dataset.dropped, dataset.sample)]
    index = np.concatenate([part.table_rows(np.arange(part.rows)) for part in parts])
    rows, is_dropped = Sample(dataset.table, index), np.arange(len(index)) < parts[0].rows
    splitting, designs = selection.splitting, [model.design for model in selection.models]
    groupings = list(dict.fromkeys(g for design in designs for g in design.groupings))
    clusters = [ranks(rows.evaluate(grouping.expression).values) for grouping in groupings]
    clusters += [cv.clusters(rows, splitting)] if splitting.group or splitting.time else []
    labels = {name for grouping in groupings for name in grouping.columns}
    labels.update(splitting.group.columns if splitting.group else ())
    columns = {name: e for name, e in dataset.needs.items() if labels.isdisjoint(e.columns)}
    if target.trials:
        others = {n: e for n, e in columns.items() if e not in target.expression}
        columns = {target.label: target.expression, **others}

    def contrast(name: str, expression: Expression) -> Contrast | None:
        column = rows.evaluate(expression)
        known, is_response = np.isfinite(column.values), expression in target.expression
        own = [cluster[known] for cluster in clusters]
        return _contrast(name, is_response, column[known], is_dropped[known], own)

    rows.whole.fetch(columns.values())
    found = [one for pair in columns.items() if (one := contrast(*pair))]
    share = dataset.dropped.rows / (dataset.dropped.rows + dataset.sample.rows)
    judged = []
    for one in found:
        peers = sum(other.is_response == one.is_response for other in found)
        is_large = share >= LEAST_SHARE and one.size >= LEAST_SIZE
        judged.append(replace(one, differs=is_large and one.p * peers < ALPHA))
    return tuple(sorted(judged, key=lambda one: (not one.is_response, one.p, one.column)))


def warnings(contrasts: tuple[Contrast, ...], dataset: Dataset) -> list[StudyWarning]:
    differing = [one for one in contrasts if one.differs]
    if not differing:
        return []
    first, *others = differing
    column = dataset.needs.get(first.column)
    return [
        warning(
            "dropped rows differ",
            rows=dataset.incomplete,
            first=first,
            is_date=column is not None and dataset.sample.probe(column).kind == "date",
            others=[one.column for one in others],
            can_impute=dataset.imputable > 0,
        )
    ]


def _contrast(
    name: str, is_response: bool, column: Column, is_dropped: Mask, clusters: list[Indices]
) -> Contrast | None:
    values = column.values
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < 2 or is_dropped.all() or not is_dropped.any():
        return None
    level = None
    if column.kind == "factor" or len(distinct) == 2:
        if len(distinct) > MOST_LEVELS:
            return None
        tried = distinct[1:] if len(distinct) == 2 else distinct
        tests = [_level_test(values == one, is_dropped, clusters) for one in tried]
        (p, size), value = min(zip(tests, tried.tolist(), strict=True))
        p, level, values = min(p * len(tried), 1), column.describe(value), 1.0 * (values == value)
    else:
        p, size = _score_test((np.cumsum(counts) - counts / 2)[codes], is_dropped, clusters)
    means = float(values[is_dropped].mean()), float(values[~is_dropped].mean())
    return Contrast(name, is_response, level, int(is_dropped.sum()), *means, size, p)


def _score_test(scores: Array, is_dropped: Mask, clusters: list[Indices]) -> tuple[float, float]:
    """Return the p-value and the size of a difference in mean score. For ranks, it is Wilcoxon's.

    With clusters, the difference must also stand out from how it varies between them.
    """
    scores = (scores - scores.mean()) / scores.std()
    pulls = (is_dropped - is_dropped.mean()) * scores
    total, spread = abs(pulls.sum()), len(scores) * is_dropped.var()
    p = 2 * ndtr(-total / np.sqrt(spread))
    for cluster in clusters:
        sums = np.bincount(ranks(cluster), pulls)
        if len(sums) > 1 and sums.any():
            p = max(p, 2 * stdtr(len(sums) - 1, -total / np.linalg.norm(sums)))
    return float(p), float(total / spread)


def _level_test(has: Mask, is_dropped: Mask, clusters: list[Indices]) -> tuple[float, float]:
    """Test a share. The normal curve is too bold for small counts, so Fisher's test must agree."""
    p, size = _score_test(has.astype(float), is_dropped, clusters)
    rows, having, drawn = len(has), int(has.sum()), int(is_dropped.sum())
    counts = np.arange(max(0, having + drawn - rows), min(having, drawn) + 1)
    cells = (counts, having - counts, drawn - counts, rows - having - drawn + counts)
    logs = -np.sum([gammaln(cell + 1) for cell in cells], axis=0)
    chances, found = np.exp(logs - logs.max()), (has & is_dropped).sum()
    tail = min(chances[counts <= found].sum(), chances[counts >= found].sum()) / chances.sum()
    return max(p, float(min(2 * tail, 1))), size
