"""Telling numbers that measure nothing: identifiers, and the codes of categories."""

import re
from dataclasses import replace

import numpy as np

from regpipe.api.scaffold.repeats import is_time, words
from regpipe.table import Array, Column, Table

MOST_CATEGORIES = 12
FEWEST_ROWS = 20  # With fewer, a measurement can look like a numbering by chance.
LONG_CODE = 1e8

_ID_WORDS = {
    "id", "ids", "uid", "uuid", "pid", "seqn", "serial", "rownames", "zip", "zipcode", "postcode",
    "postal", "plz", "phone", "telephone", "tel", "fax", "fips", "isbn", "ssn", "sku", "code",
}  # fmt: skip
# These also name counts and measurements, so the values must look like labels too.
_LABEL_WORDS = {
    "no", "nr", "num", "number", "index", "row", "obs", "case", "subject", "unnamed", "order",
    "key", "record", "account", "ticket", "mobile",
}  # fmt: skip
_JOINED_ID = re.compile(
    r"(case|hh|fam|pat|patient|person|user|cust|customer|row|sub|subj|school|store|firm|study)"
    r"(id|no|num)"
)
_CATEGORY_WORDS = {
    "diet", "group", "grp", "treatment", "treat", "trt", "arm", "condition", "type", "kind",
    "category", "race", "ethnicity", "religion", "marital", "occupation", "industry", "sector",
    "region", "district", "site", "location", "centre", "center", "origin", "block", "batch",
    "variety", "species", "breed", "method", "brand", "colour", "color", "season", "operator",
    "machine", "supplier", "lab", "code",
}  # fmt: skip


def is_identifier(table: Table, name: str) -> bool:
    """Tell whether a column of numbers only names its rows, or things that they belong to."""
    column, own = table.columns[name], words(name)
    values = _known(column)
    if column.kind != "number" or not values.size or (values % 1).any():
        return False
    count, ends = len(np.unique(values)), {*own[:1], *own[-1:]}
    is_named = _ID_WORDS & ends or _JOINED_ID.fullmatch("".join(own))
    if "id" in ends or (is_named and count > MOST_CATEGORIES):
        return True
    if count < 0.95 * len(values) or values.min() < 0 or is_time(name) or own in (["t"], ["trend"]):
        return False
    is_rising, is_first = (np.diff(values) > 0).all(), name == next(iter(table.columns))
    is_dense, is_even = np.ptp(values) < 1.5 * count, values.max() < 10 * values.min()
    is_code = is_even and values.min() >= 1e4
    if _LABEL_WORDS & ends and (is_rising or is_dense or is_code):
        return True
    if is_code and len(own) == 1 and own[0] in _CATEGORY_WORDS:
        return True
    counts_rows = values.min() <= 1 and is_dense
    if len(values) < FEWEST_ROWS:
        return bool(is_first and counts_rows and (np.diff(values) == 1).all())
    is_long = is_even and values.min() >= LONG_CODE and (values % 10).any()
    return bool(counts_rows or is_long)


def categories(table: Table, response: str | None) -> list[str]:
    """Name the columns of a few small whole numbers whose names say that they are categories."""

    def is_coded(name: str) -> bool:
        column, own = table.columns[name], words(name)
        values = np.unique(_known(column))
        if column.kind != "number" or name in table.faults or (values % 1).any():
            return False
        is_few = 3 <= len(values) <= min(MOST_CATEGORIES, table.rows / 3)
        is_small = is_few and values[0] >= 0 and (values[-1] <= 2 * len(values) or "code" in own)
        # The order of an age group or an income category means something.
        is_graded = len(own) > 1 and bool({"age", "income", "size", "n", "num"} & {*own})
        return bool(is_small and _CATEGORY_WORDS.intersection(own[-1:]) and not is_graded)

    return [name for name in table.columns if name != response and is_coded(name)]


def as_factors(table: Table, names: list[str]) -> Table:
    """Return the table as a study reads it, given `type: factor` for these columns."""

    def factor(column: Column) -> Column:
        levels = np.unique(_known(column))
        codes = np.where(np.isnan(column.values), np.nan, np.searchsorted(levels, column.values))
        return Column(codes, "factor", tuple(map(column.describe, levels.tolist())))

    made = {name: factor(table.columns[name]) for name in names}
    return replace(table, columns={**table.columns, **made})


def _known(column: Column) -> Array:
    return column.values[np.isfinite(column.values)]
