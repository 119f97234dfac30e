"""Numbering evenly spaced times, so that neighbours differ by 1 and a missing period shows."""

from collections.abc import Sequence

import numpy as np

from regpipe.formula.time_series import MAX_LAG
from regpipe.frozen import frozen
from regpipe.table import Array, Column, Mask

BREAK = MAX_LAG + 1  # Between groups, or times that are off the grid. No lag reaches across it.
SLACK = 0.25  # In periods. Months, quarters and rounded years are only nearly even.
WEEKS_SEEN = 3  # Without a weekend, before weekends are taken to be no periods.

# Whole numbers that spell a year and a part of it: what the year is multiplied by, and the parts.
# Weeks are left out, since calendars disagree on which years have 53.
CODES = {
    "quarter": (10, range(1, 5)),  # 20244
    "month": (100, range(1, 13)),  # 202412
    "day": (10_000, [100 * m + day for m in range(1, 13) for day in range(1, 32)]),  # 20241231
}


@frozen
class Calendar:
    step: float  # One period, in the units of the times.
    weekdays: bool = False  # Whether Monday follows Friday.
    code: str | None = None  # Which of `CODES` the times are. A step then counts those parts.

    @staticmethod
    def of(time: Column, group: Array) -> "Calendar":
        """Take the shortest common gap for a period. The rows must be in order in their groups."""
        if time.kind == "factor":
            return Calendar(1.0)
        for code, (scale, parts) in CODES.items() if time.kind == "number" else ():
            if _are_codes(time.values, scale, parts):
                decoded = _decoded(time.values, code)
                calendar = Calendar(*_spacing(decoded, group, code == "day"), code)
                # Trimesters look like quarters, but lack one, and never run on into the next year.
                has_all = code == "day" or len(np.unique(time.values % scale)) == len(parts)
                if has_all or not calendar.jumps(time.values, group, scale).any():
                    return calendar
        return Calendar(*_spacing(time.values, group, time.kind == "date"))

    def periods(self, time: Array, group: Array) -> tuple[Array, Mask]:
        """Number rows that are in order, and mark each that is off the grid of the one before."""
        if self.code:
            time = _decoded(time, self.code)
        if self.weekdays:
            weeks, days = np.divmod(time + 3, 7)
            time = 5 * weeks + np.minimum(days, 4.5)
        gaps, same = np.diff(time) / self.step, np.diff(group) == 0
        whole = np.rint(gaps)
        uneven = same & ~((whole != 0) & (np.abs(gaps - whole) <= SLACK + gaps / 200))
        steps = np.where(same & ~uneven, np.minimum(whole, BREAK), BREAK)
        return np.r_[0, steps.cumsum()][: len(time)], np.r_[False, uneven][: len(time)]

    def jumps(self, time: Array, group: Array, scale: int) -> Mask:
        """Mark the rows that start a year of `scale` units, unless any such row has a lag."""
        starts = np.r_[False, (np.diff(time // scale) > 0) & (np.diff(group) == 0)][: len(time)]
        follows = np.diff(self.periods(time, group)[0], prepend=0) == 1
        return np.asarray(starts & ~(starts & follows).any())

    def unknown_code(self, time: Column, group: Array) -> Mask:
        """Mark where a code that is not among `CODES`, as for weeks or terms, jumps a year."""
        for scale, most in ((10, 9), (100, 53)) if time.kind == "number" and not self.code else ():
            if _are_codes(time.values, scale, range(1, most + 1)):
                return self.jumps(time.values, group, scale)
        return np.zeros(len(group), bool)


def _is_code(times: Array, scale: int, parts: Sequence[int]) -> Mask:
    year, part = np.divmod(times, scale)
    return np.asarray((year >= 1800) & (year < 2200) & np.isin(part, parts))


def _are_codes(times: Array, scale: int, parts: Sequence[int]) -> bool:
    # The first time nearly always settles this, without a pass over a long column.
    return all(_is_code(some, scale, parts).all() for some in (times[:1], times))


def _spacing(times: Array, group: Array, are_days: bool) -> tuple[float, bool]:
    """Return the length of a period, and whether the periods are working days."""
    gaps = np.diff(times)[np.diff(group) == 0]
    if not (gaps := gaps[gaps > 0]).size:
        return 1.0, False
    sizes = np.sort(gaps)
    near = np.searchsorted(sizes, sizes * 1.15, "right") - np.searchsorted(sizes, sizes / 1.15)
    usual = sizes[np.argmax(near >= min(len(sizes) / 5, near.max()))]
    step = float(np.mean(gaps[np.abs(gaps / usual - 1) < SLACK]))
    is_daily = are_days and step == 1 and np.ptp(times) > 7 * WEEKS_SEEN
    return step, bool(is_daily and ((np.floor(times) + 3) % 7 < 5).all())


def _decoded(times: Array, code: str) -> Array:
    """Return quarters, months or days since 1970. NaN for a time that is no such code."""
    scale, parts = CODES[code]
    year, part = np.divmod(times, scale)
    is_code = _is_code(times, scale, parts)
    if code != "day":
        return np.where(is_code, (year - 1970) * len(parts) + part - 1, np.nan)
    months = np.where(is_code, (year - 1970) * 12 + part // 100 - 1, 0).astype("datetime64[M]")
    return np.where(is_code, months.astype("datetime64[D]").astype(float) + part % 100 - 1, np.nan)
