"""Clock times and durations, as seconds: the unit of R's hms."""

from datetime import timedelta

import numpy as np
import pyarrow.compute as pc

from regpipe.data.arrow import Cells, among, floats, groups, matches
from regpipe.frozen import frozen
from regpipe.table import Array, Mask

_TIME = (
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-?)(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r"[ \x{a0}\x{202f}]?(?:(?P<half>[AaPp])\.?[Mm]\.?)?"
)


@frozen
class Times:
    seconds: Array  # NaN where a word is no time.
    shapes: dict[str, Mask]


def times(words: Cells) -> Times:
    """Read 8:30:00, 8:30 PM, 2 days 01:00:00, 8:30 (hours first) and 8:30.5 (minutes first)."""
    if not matches(words, r".*\d:\d\d.*").any():
        return Times(np.full(len(words), np.nan), {})
    parts = groups(words, _TIME)
    parts["fraction"] = pc.replace_substring(parts["fraction"], ",", ".")
    days, first, second, third, fraction = (
        floats(pc.ascii_lpad(parts[name], 1, "0"))
        for name in ("days", "first", "second", "third", "fraction")
    )
    am, pm = among(parts["half"], ["a", "A"]), among(parts["half"], ["p", "P"])
    first = np.select([am, pm], [first % 12, first % 12 + 12], first)
    step = np.where(among(parts["third"], [""]) & ~among(parts["fraction"], [""]), 1, 60)
    clock = (first * 60 + second) * step + third + fraction
    shapes = {
        "time": ~np.isnan(clock),
        "short time": matches(words, r"-?\d+:[0-5]\d"),
        "padded time": matches(words, r"0\d:[0-5]\d"),
        "short time past 24": matches(words, r"-?\d+:[0-5]\d") & (first > 24),
    }
    return Times(days * 86400 + np.where(among(parts["sign"], ["-"]), -clock, clock), shapes)


def duration_text(duration: timedelta) -> str:
    """Write a duration as hours, minutes and seconds."""
    minutes, seconds = divmod(abs(duration).total_seconds(), 60)
    sign = "-" if duration < timedelta() else ""
    return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
