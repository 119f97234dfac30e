"""Keep totals, averages and footnotes out of the data."""

import re
from collections.abc import Sequence
from math import comb, prod

import numpy as np

from regpipe.data.scan import ROW_NAMES, quoted
from regpipe.errors import InputError, listing
from regpipe.table import Array, Frame, Indices

_MOST_ROWS = 1_100_000  # About what a spreadsheet holds, and totals come from spreadsheets.
_MOST_LEVELS = 50_000
_TOTAL = re.compile(
    r"(.* )?(sub-?)?tota(ls?|le|al|ux)( .*|:.*)?|sums?|summe|somme|suma|(ins)?gesamt\w*"
    r"|合計|合计|итого",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"(grand |overall |sub-?)?(tota(ls?|le|al|ux)( général| general| \(.*\))?|sums?|means?"
    r"|averages?|avg|median)|overall|(std?|standard)\.? ?dev(iation)?|variance|summe|somme|suma"
    r"|(ins)?gesamt(summe|ergebnis)?|mittelwert|moyenne|promedio|合計|合计|итого",
    re.IGNORECASE,
)
# These are also names and codes, so they count only beside another row of summaries.
_MAYBE_SUMMARY = re.compile(r"min(imum)?|max(imum)?|count|n|s\.?d|s\.?e|range", re.IGNORECASE)
_AVERAGE = re.compile(r"\b(averages?|avg|means?|median|overall|all)\b", re.IGNORECASE)


def is_note(cells: Sequence[str]) -> bool:
    """Return whether a row holds only one cell, of prose or of a ruled line."""
    filled = [cell for cell in cells if cell]
    return len(filled) == 1 and bool(
        re.search(r"[^\W\d]{2}.* |^[#*`~=_\x1a]|^---|^\(\d+ r", filled[0])
    )


def footer_start(rows: Sequence[Sequence[str]], width: int) -> int:
    """Return where the data ends among the last rows of a table, blank rows included."""

    def label(row: int, pattern: re.Pattern[str]) -> bool:
        column, text = next((i, cell) for i, cell in enumerate(rows[row]) if cell)
        if not pattern.fullmatch(text.rstrip(":. ")):
            return False
        # "Average" is a level like any other if it also stands further up.
        return not any(above[column : column + 1] == [text] for above in rows[:row])

    def has_numbers(cells: Sequence[str]) -> bool:
        return any(re.match(r"\W*\d", cell) for cell in cells)

    def is_sparse(cells: Sequence[str]) -> bool:
        return 2 * sum(map(bool, cells)) < width or (numeric and not has_numbers(cells))

    numeric = any(map(has_numbers, rows))
    end = len(rows)
    unsure = 0
    for row in range(len(rows) - 1, 0, -1):
        cells = rows[row]
        if not any(cells):
            # Notes, or someone's working, stand apart from rows that themselves stand together.
            if all(map(any, rows[max(row - 2, 0) : row])) and all(map(is_sparse, rows[row:end])):
                end, unsure = row, 0
        elif label(row, _SUMMARY) or (width > 1 and not unsure and is_note(cells)):
            end, unsure = row, 0
        elif label(row, _MAYBE_SUMMARY):
            if unsure or (any(map(any, rows[end:])) and not rows[row][0].istitle()):
                end = row
            unsure += 1
        elif is_sparse(cells):
            unsure += 1
        else:
            break
    return end


def refuse_totals(name: str, columns: Frame) -> None:
    """Refuse rows that sum up the others: subtotals, or a total or average by any name."""
    numbers = [c.values for key, c in columns.items() if c.kind == "number" and key != ROW_NAMES]
    if not numbers or not 3 < len(numbers[0]) <= _MOST_ROWS:
        return
    sums = [np.nansum(values) for values in numbers]
    suspects = [np.array([0]), np.array([len(numbers[0]) - 1])]
    for column in columns.values():
        if codes := [i for i, v in enumerate(column.levels[:_MOST_LEVELS]) if _TOTAL.fullmatch(v)]:
            suspects.append(np.flatnonzero(np.isin(column.values, codes)))

    def adds_up(rows: Indices) -> bool:
        filled = matched = 0
        for values, whole in zip(numbers, sums, strict=True):
            filled += not np.isnan(values[rows]).all()
            claimed = np.nansum(values[rows])
            rest = whole - claimed
            # Subtotals and a grand total together count every row twice.
            if any(abs(claimed - rest * times) < 1e-4 * abs(rest) for times in (1, 2)[: len(rows)]):
                matched += bool(np.count_nonzero(np.nan_to_num(np.delete(values, rows))) >= 3)
        return matched >= 2 or 0 < filled == matched

    for rows in filter(adds_up, suspects):
        found = f"rows {listing(rows + 1)} add" if len(rows) > 1 else f"row {rows[0] + 1} adds"
        raise InputError(
            f"{name}: data {found} up the other rows, and totals must not be fitted. Delete them "
            "or, under `data`, set `footer: 1` to leave out the last row. If they are real "
            "observations, set `footer: 0`."
        )
    _refuse_averages(name, columns, numbers)


def _refuse_averages(name: str, columns: Frame, numbers: list[Array]) -> None:
    """Refuse a row at either end that is closer to the others' averages than chance allows."""
    last = len(numbers[0]) - 1
    for row in (last - 2, last - 1, last, 0):
        others = slice(row) if row else slice(1, None)
        filled = [values for values in numbers if not np.isnan(values[row])]
        central = [values for values in filled if _is_central(values[row], values[others])]
        if 2 * len(central) <= len(filled):
            continue
        chances = [_chance(float(values[row]), values[others]) for values in central]
        close = [chance for chance in chances if chance is not None]
        if 2 * len(close) <= len(filled):
            continue
        # Its labels are the texts, blanks included, that no other row has.
        own = [c for c in columns.values() if c.levels and c.values[row] not in c.values[others]]
        label = " ".join(c.text(row) for c in own if c.values[row] >= 0)
        # The less a row looks like a summary, the stronger the evidence that its numbers must give.
        if _AVERAGE.search(label):
            most = 0.3
        elif row == last and len(close) == len(filled):
            most = 1e-2 if own else 1e-3
        else:
            most = 1e-4
        if comb(len(filled), len(close)) * prod(close) < most:
            shown = f" ({quoted(label)})" if label else ""
            fix = (
                f"set `footer: {last + 1 - row}` under `data`"
                if row
                else "set `header: 2` under `data`"
            )
            raise InputError(
                f"{name}: data row {row + 1}{shown} holds the averages of the other rows, which "
                f"must not be fitted. Delete it, or {fix} to leave it out. If it is a real "
                "observation, set `footer: 0`."
            )


def _some_of(values: Array) -> Array:
    few = values[:: len(values) // 2000 + 1]
    return few[~np.isnan(few)]


def _is_central(value: float, others: Array) -> bool:
    """Rule out, from a sample of a long column, nearly every value that is not its average."""
    few = _some_of(others)
    return len(few) > 2 and (len(others) <= 2000 or abs(value - few.mean()) <= few.std() / 4)


def _chance(value: float, others: Array) -> float | None:
    """Return about how often a real value would be this close to the mean, median or sum.

    Return None if it is none of those, rounded.
    """
    few, others = _some_of(others), others[~np.isnan(others)]
    mean, spread = others.mean(), others.std()
    error = min(abs(value - summary) for summary in (mean, np.median(others), others.sum()))
    own = _half_unit(value)
    slack = 1e-9 * (abs(value) + spread)
    if error > own + slack:
        return None
    # A column that is symmetric, as in a designed experiment, has real rows at its centre.
    if abs(others.min() + others.max() - 2 * mean) <= slack and error <= slack:
        return 1.0
    finest = min(own, *map(_half_unit, few[:20].tolist()))  # 6.0 may be written as 6.
    chance = max((finest if error <= finest + slack else own) / spread, np.mean(others == value))
    return float(chance) if chance < 0.25 else 1.0


def _half_unit(value: float) -> float:
    """Return half a unit in the last decimal place that the value needs."""
    return 0.5 * 10.0 ** -len(np.format_float_positional(value).partition(".")[2])
