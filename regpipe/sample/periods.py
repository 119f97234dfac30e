"""Numbering evenly spaced times, so that neighbours differ by 1 and a missing period shows."""

import numpy as np

from regpipe.formula.time_series import MAX_LAG
from regpipe.frozen import frozen
from regpipe.table import Array, Column, Mask

BREAK = MAX_LAG + 1  # Between groups, or times that are off the grid. No lag reaches across it.
SLACK = 0.25  # In periods. Months, quarters and rounded years are only nearly even.
WEEKS_SEEN = 3  # Without a weekend, before weekends are taken to be no periods.


@frozen
class Calendar:
    step: float  # One period, in the units of the times.
    weekdays: bool = False  # Whether Monday follows Friday.

    @staticmethod
    def of(time: Column, group: Array) -> "Calendar":
        """Take the shortest common gap for a period. The rows must be in order in their groups."""
        gaps = np.diff(time.values)[np.diff(group) == 0]
        if time.kind == "factor" or not (gaps := gaps[gaps > 0]).size:
            return Calendar(1.0)
        sizes = np.sort(gaps)
        near = np.searchsorted(sizes, sizes * 1.15, "right") - np.searchsorted(sizes, sizes / 1.15)
        usual = sizes[np.argmax(near >= min(len(sizes) / 5, near.max()))]
        step = float(np.mean(gaps[np.abs(gaps / usual - 1) < SLACK]))
        is_daily = time.kind == "date" and step == 1 and np.ptp(time.values) > 7 * WEEKS_SEEN
        return Calendar(step, bool(is_daily and ((np.floor(time.values) + 3) % 7 < 5).all()))

    def periods(self, time: Array, group: Array) -> tuple[Array, Mask]:
        """Number rows that are in order, and mark each that is off the grid of the one before."""
        if self.weekdays:
            weeks, days = np.divmod(time + 3, 7)
            time = 5 * weeks + np.minimum(days, 4.5)
        gaps, same = np.diff(time) / self.step, np.diff(group) == 0
        whole = np.rint(gaps)
        uneven = same & ((whole == 0) | (np.abs(gaps - whole) > SLACK + gaps / 200))
        steps = np.where(same & ~uneven, np.minimum(whole, BREAK), BREAK)
        return np.r_[0, steps.cumsum()][: len(time)], np.r_[False, uneven][: len(time)]
