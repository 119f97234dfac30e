"""Each column's values in the rows that are new. Unlike a profile, this needs the data."""

from collections.abc import Mapping

import numpy as np

from regpipe.frozen import frozen
from regpipe.runs.changes.order import Order
from regpipe.runs.changes.profiles import Profile
from regpipe.runs.changes.significance import FALSE_ALARMS
from regpipe.runs.changes.stretches import FEWEST, moving_means
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices, Mask

SAMPLED = 20_000
FEWEST_BEFORE = 20  # Rows that show how often a value repeats.


@frozen
class Arrival:
    rows: int  # With a value.
    mean: float
    repeats: int = 0  # If the column has just frozen, how many of the last rows repeat a value.
    longest: int = 0  # The most in succession that did so before.
    previous: float | None = None  # The mean of as many rows before them, if they are the latest.
    step: float | None = None  # The largest earlier change from one such mean to the next.


def arrivals(
    sample: Sample, added: Indices, columns: Mapping[str, Profile], order: Order
) -> dict[str, Arrival]:
    """Summarise the numeric columns. `sample` has all the table's rows."""
    ordered, found = order.of(sample), {}
    last = ordered.take(np.arange(max(sample.rows - SAMPLED, 0), sample.rows))
    new, recent = sample.take(added).thinned(SAMPLED).whole, last.whole
    are_latest = np.isin(last.table_rows(np.arange(last.rows)[-len(added) :]), added).all()
    # A stale value repeats the row before it, or that of the period before in its own group.
    earlier = [np.arange(last.rows) - 1]
    if order.time and order.group:
        earlier.append(_previous_in_group(np.unique(recent.values(order.group), False, True)[1]))
    for name, profile in columns.items():
        if profile.kind != "number" or profile.is_lag:
            continue
        values, series = new.frame[name].values, recent.frame[name].values
        if len(values := values[np.isfinite(values)]):
            past = series[: max(len(series) - len(added), 0)]
            has_ties = len(np.unique(past)) < len(past)
            marks = ((series == series[before])[before >= 0] for before in earlier)
            stuck = max(_frozen(repeats, len(added), has_ties) for repeats in marks)
            count = round(len(values) * len(added) / new.rows)
            steps = _steps(past, len(added)) if profile.serial and are_latest else (None, None)
            found[name] = Arrival(count, float(values.mean()), *stuck, *steps)
    return found


def _steps(past: Array, size: int) -> tuple[float | None, float | None]:
    """Return the mean of the last `size` values, and the largest step between such means."""
    past = past[np.isfinite(past)]
    if len(past) < max(FEWEST * size, FEWEST_BEFORE):
        return None, None
    means = moving_means(past, size)
    return float(means[-1]), float(np.abs(means[size:] - means[:-size]).max())


def _previous_in_group(groups: Indices) -> Indices:
    """Return the place of the row before each in its group, or −1."""
    by_group, previous = np.argsort(groups, kind="stable"), np.full(len(groups), -1)
    same = np.diff(groups[by_group]) == 0
    previous[by_group[1:][same]] = by_group[:-1][same]
    return previous


def _frozen(repeats: Mask, new: int, has_ties: bool) -> tuple[int, int]:
    """Return the last run of repeats and the longest before, if the `new` rows made it too long."""
    *runs, last = (np.diff(np.flatnonzero(np.r_[True, ~repeats, True])) - 1).tolist()
    before, longest = repeats[: len(repeats) - last], max(runs, default=0)
    if len(before) < FEWEST_BEFORE or before.mean() > 0.5:
        return 0, 0
    # Where no two values were ever equal, even one repeat is telling.
    chance = (before.sum() + (1 if has_ties else 0.05)) / len(before)
    limit = max(3 * longest, np.log(FALSE_ALARMS) / np.log(chance))
    return (last, longest) if last - new <= limit < last else (0, 0)
