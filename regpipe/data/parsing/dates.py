"""Dates as people write them, as days since 1970-01-01."""

import numpy as np
import pyarrow.compute as pc

from regpipe.data.arrow import Cells, among, floats, groups, matches, only, texts
from regpipe.frozen import frozen
from regpipe.table import Array, Mask

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])?"
    r" ?(?:Z|UTC|GMT|(?P<zone>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAME = r"(?P<name>[A-Za-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)"
# Day and month may be the other way round in these two.
_SLASHED = rf"{_DAY}[-/](?P<month>\d\d?)[-/]{_YEAR}"
_DOTTED = rf"{_DAY}\. ?(?P<month>\d\d?)\. ?{_YEAR}"
FORMS = (
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.]{_DAY}",
    rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th|\.)?[- /]?{_NAME}[- /]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME}[- /]{_DAY}(?:st|nd|rd|th)?,?[- /]{_YEAR}",
    _SLASHED,
    _DOTTED,
)
# Too like numbers and codes to be taken for dates, unless the study says that they are.
_DECLARED_FORMS = (
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<year>\d{4})[-/](?P<month>\d\d?)",
    rf"{_NAME}[- ](?P<year>\d{{4}})",
)
# 1.2.10 is a version and 10-12-14 a code more often than a date.
_CODES = r"\d\.\d+\.\d\d|\d+\.\d\.\d\d|\d+-\d+-\d\d"


@frozen
class Dates:
    """Words read both ways, with NaN where a word is no date that way."""

    day_first: Array
    month_first: Array
    dotted: Mask

    @property
    def shapes(self) -> dict[str, Mask]:
        day, month = ~np.isnan(self.day_first), ~np.isnan(self.month_first)
        either = day & month & (self.day_first != self.month_first)
        return {
            "date": self.day_first == self.month_first,
            "dmy": day & ~month,
            "mdy": month & ~day,
            "either date": either & ~self.dotted,
            "dotted date": either & self.dotted,
        }

    def values(self, order: str) -> Array:
        """Return days since 1970. With no order, only for dates that read the same both ways."""
        if order:
            return self.day_first if order == "dmy" else self.month_first
        return np.where(self.shapes["date"], self.day_first, np.nan)


def dates(words: Cells, declared: bool) -> Dates:
    day_first, month_first = np.full((2, len(words)), np.nan)
    dotted = np.zeros(len(words), np.bool_)
    left = matches(words, r".*\d\d.*" if declared else r".*\d\D+\d\d.*")
    if not declared and left.any():
        left = left & ~(matches(words, _CODES) & ~matches(words, r"\d{4}.*"))
    for form in FORMS + (_DECLARED_FORMS if declared else ()):
        if not left.any():
            break
        parts = groups(only(words, left), form + _TIME)
        year = floats(parts["year"])
        here = ~np.isnan(year)
        if not here.any():
            continue
        year = year + np.select([year < 69, year < 100], [2000, 1900])  # As R's %y.
        month = _month(parts["name"]) if "name" in parts else floats(parts["month"])
        day = floats(parts["day"]) if "day" in parts else np.ones(len(words))
        time = _time(parts)
        day_first[here] = month_first[here] = (_days(year, month, day) + time)[here]
        if form in (_SLASHED, _DOTTED):
            month_first[here] = (_days(year, day, month) + time)[here]
            dotted[here] = form == _DOTTED
        left = left & ~here
    return Dates(day_first, month_first, dotted)


def _month(names: Cells) -> Array:
    spellings = [*_MONTHS, *(month[:3] for month in _MONTHS)]
    lower = pc.replace_substring_regex(pc.ascii_lower(names), "^sept$", "sep")
    return floats(pc.index_in(lower, texts(spellings))) % 12 + 1


def _time(parts: dict[str, Cells]) -> Array:
    """Return the time of day in UTC, as a fraction of a day."""
    hour, minute, second, zone_hour, zone_minute = (
        floats(pc.ascii_lpad(parts[name], 1, "0"))
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pc.ascii_lower(parts["half"])
    hour = np.select([among(half, ["am"]), among(half, ["pm"])], [hour % 12, hour % 12 + 12], hour)
    ahead = np.where(among(parts["zone"], ["-"]), -1, 1) * (zone_hour * 60 + zone_minute)
    fraction: Array = ((hour * 60 + minute - ahead) * 60 + second) / 86400
    return fraction


def _days(year: Array, month: Array, day: Array) -> Array:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64)
    first, following = (
        (months + step).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for step in (0, 1)
    )
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, first + day - 1, np.nan)
