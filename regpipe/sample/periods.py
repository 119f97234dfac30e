"""Numbering evenly spaced times, so that neighbours differ by 1 and a missing period shows."""

import numpy as np

from regpipe.formula.time_series import MAX_LAG
from regpipe.frozen import frozen
from regpipe.table import Array, Column, Mask

BREAK = MAX_LAG + 1  # Between groups, or times that are off the grid. No lag reaches across it.
SLACK = 0.25  # In periods. Months, quarters and rounded years are only nearly even.
WEEKS_SEEN = 3  # Without a weekend, before weekends are taken to be no periods.

# Whole numbers that spell a year and a part of it: the digits of that part, and its values.
CODES = {
    "quarter": (1, range(1, 5)),  # 20244
    "month": (2, range(1, 13)),  # 202412
    "week": (2, range(1, 54)),  # 202452
    "day": (4, [100 * month + day for month in range(1, 13) for day in range(1, 32)]),  # 20241231
}


@frozen
class Calendar:
    step: float  # One period, in the units of the times.
    weekdays: bool = False  # Whether Monday follows Friday.
    code: str | None = None  # Which of `CODES` the times are. A step then counts those parts.

    @staticmethod
    def of(time: Column, group: Array) -> "Calendar":
        """Take the shortest common gap for a period. The rows must be in order in their groups."""
        code = _code_of(time.values) if time.kind == "number" else None
        values = _decoded(time.values, code)
        gaps = np.diff(values)[np.diff(group) == 0]
        if time.kind == "factor" or not (gaps := gaps[gaps > 0]).size:
            return Calendar(1.0)
        sizes = np.sort(gaps)
        near = np.searchsorted(sizes, sizes * 1.15, "right") - np.searchsorted(sizes, sizes / 1.15)
        usual = sizes[np.argmax(near >= min(len(sizes) / 5, near.max()))]
        step = float(np.mean(gaps[np.abs(gaps / usual - 1) < SLACK]))
        is_date = time.kind == "date" or code == "day"
        is_daily = is_date and step == 1 and np.ptp(values) > 7 * WEEKS_SEEN
        return Calendar(step, bool(is_daily and ((np.floor(values) + 3) % 7 < 5).all()), code)

    def periods(self, time: Array, group: Array) -> tuple[Array, Mask]:
        """Number rows that are in order, and mark each that is off the grid of the one before."""
        time = _decoded(time, self.code)
        if self.weekdays:
            weeks, days = np.divmod(time + 3, 7)
            time = 5 * weeks + np.minimum(days, 4.5)
        gaps, same = np.diff(time) / self.step, np.diff(group) == 0
        whole = np.rint(gaps)
        uneven = same & ((whole == 0) | (np.abs(gaps - whole) > SLACK + gaps / 200))
        steps = np.where(same & ~uneven, np.minimum(whole, BREAK), BREAK)
        return np.r_[0, steps.cumsum()][: len(time)], np.r_[False, uneven][: len(time)]


def _code_of(times: Array) -> str | None:
    for code, (digits, parts) in CODES.items():
        year, part = np.divmod(times, 10**digits)
        if ((year >= 1800) & (year < 2200)).all() and np.isin(part, parts).all():
            return code
    return None


def _decoded(times: Array, code: str | None) -> Array:
    """Return coded times as quarters, months, ISO weeks or days since 1970."""
    if code is None:
        return times
    year, part = np.divmod(times, 10 ** CODES[code][0])
    if code in ("quarter", "month"):
        return np.asarray((year - 1970) * len(CODES[code][1]) + part - 1)
    month, day = (1, 4) if code == "week" else np.divmod(part, 100)  # Week 1 holds 4 January.
    months = ((year.clip(0, 9999) - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(float) + day - 1
    return np.asarray((days + 3) // 7 + part - 1 if code == "week" else days)
