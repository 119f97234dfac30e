"""Guessing what each column of a table is for: the response, a predictor, or neither."""

from dataclasses import dataclass

import numpy as np

from regpipe.api.scaffold.repeats import repeated_id, values_per_group, words
from regpipe.errors import InputError, listing
from regpipe.formula import no_column
from regpipe.table import Array, Column, Mask, Table

MOST_LEVELS = 20
FEW_VALUES = 10  # A number with no more values than this is likelier a code than a measurement.
CLEARLY_BETTER = 0.1  # In R².

# Words in a column's name, the surest first.
_RESPONSE_WORDS = (
    {"y", "response", "outcome", "target"},
    {"survived", "died", "death", "default", "churn", "admit", "admitted", "diagnosis"},
    {"sales", "revenue", "yield", "score", "salary", "wage", "charges"},
    {"price", "value"},
)
_BACKGROUND_WORDS = {"age", "sex", "gender", "year", "month", "week", "day", "date", "group", "x"}
_LABEL_WORDS = {"id", "no", "nr", "index", "row", "obs", "case", "subject", "unnamed", "rownames"}


@dataclass(frozen=True, slots=True)
class Roles:
    response: str
    predictors: tuple[str, ...]
    left_out: dict[str, str]  # With the reason.
    id: str | None
    group: str | None  # An id that repeats, within which the response varies.
    rows: Mask  # Those complete in the response and the predictors.


def assign_roles(table: Table, response: str | None) -> Roles:
    unusable = {name: why for name in table.columns if (why := _why_unusable(table, name))}
    group = repeated_id(table, (name for name in table.columns if name != response))
    if response is None:
        usable = [name for name in table.columns if name not in unusable]
        response = _guess_response(table, [name for name in usable if name != group] or usable)
    _check_response(table, response)
    if group and values_per_group(table.columns[response].values, table.columns[group].values) <= 1:
        group = None
    if group:
        unusable[group] = "it is an id that repeats, so it groups the rows in a mixed model."
    y, others = table.columns[response].values, [n for n in table.columns if n != response]
    left_out = {name: unusable[name] for name in others if name in unusable}
    unsuitable = {
        name: why
        for name in others
        if name not in left_out and (why := _why_unsuitable(table, name, y))
    }
    if len(left_out) + len(unsuitable) < len(others):  # A poor predictor is better than none.
        left_out |= unsuitable
    predictors = [name for name in others if name not in left_out]
    if len(parts := _components(table, response, predictors)) < len(predictors):
        left_out |= dict.fromkeys(parts, f"{listing(parts)} give the response exactly.")
        predictors = [name for name in predictors if name not in parts]
    known = {name: ~np.isnan(table.columns[name].values) for name in (response, *predictors)}
    while 2 * (rows := np.all(list(known.values()), axis=0)).sum() < known[response].sum():
        worst = min(predictors, key=lambda name: (known[name] & known[response]).sum())
        predictors.remove(worst)
        del known[worst]
        left_out[worst] = "with the others' gaps, its own would cost over half of the rows."
    for name in [n for n in predictors if np.ptp(table.columns[n].values[rows]) == 0]:
        predictors.remove(name)
        left_out[name] = "it has one value in the complete rows."
    labels = (name for name in others if name in left_out and _labels_rows(table, name))
    return Roles(response, tuple(predictors), left_out, next(labels, None), group, rows)


def distinct(column: Column) -> int:
    return len(np.unique(column.values[~np.isnan(column.values)]))


def _labels_rows(table: Table, name: str) -> bool:
    column, own = table.columns[name], words(name)
    if name in table.faults or distinct(column) < table.rows:
        return False
    if column.kind != "number":
        return True
    is_first = name == next(iter(table.columns))
    counts = column.values[0] in (0, 1) and (np.diff(column.values) == 1).all()
    is_named = bool(_LABEL_WORDS.intersection(own[:1] + own[-1:]))
    return bool((counts and is_first) or (is_named and (column.values % 1 == 0).all()))


def _is_identifier(table: Table, name: str) -> bool:
    return words(name)[-1:] == ["id"] or _labels_rows(table, name)


def _why_unusable(table: Table, name: str) -> str | None:
    column = table.columns[name]
    gaps, values = int(np.isnan(column.values).sum()), distinct(column)
    if name in table.faults:
        return table.faults[name]
    if 2 * gaps > table.rows:
        return f"it is empty in {gaps:,} of {table.rows:,} rows."
    if values < 2:
        return "it has only one value."
    if np.isinf(column.values).any():
        return "it holds an infinite value."
    most = min(max(MOST_LEVELS, table.rows / 50), 100)  # Many rows can support many levels.
    if column.kind == "factor" and values > max(2, min(most, (table.rows - gaps) / 2)):
        return f"it has {values:,} different values, so it looks like a label."
    return None


def _why_unsuitable(table: Table, name: str, y: Array) -> str | None:
    column = table.columns[name]
    if column.kind == "date":
        return "it is a date. Add it to fit a trend."
    if column.kind == "number" and _is_identifier(table, name):
        return "it looks like an identifier."
    both = ~np.isnan(column.values + y)
    with np.errstate(all="ignore"):
        for shape in (np.positive, np.log, np.log1p, np.sqrt):
            for a, b in (
                (shape(y[both]), column.values[both]),
                (y[both], shape(column.values[both])),
            ):
                if len(a) > 3 and abs(np.corrcoef(a, b)[0, 1]) > 1 - 1e-9:
                    return "it is the response in another form."
    return None


def _guess_response(table: Table, usable: list[str]) -> str:
    """Return a column named like a response, or else the first or last, whichever fits better."""
    columns = table.columns
    possible = [
        name
        for name in usable
        if columns[name].kind != "date"
        and (not columns[name].levels or distinct(columns[name]) == 2)
    ]
    if not possible:
        reasons = "".join(f"\n{fault}" for fault in table.faults.values())
        raise InputError(
            f"no column of {table.name} can be a response: that needs numbers, or two levels. "
            f"The columns are {listing(columns)}.{reasons}"
        )
    possible = [name for name in possible if not _is_identifier(table, name)] or possible
    for usual in _RESPONSE_WORDS:
        whole = [name for name in possible if name.lower() in usual]
        if named := whole or [n for n in possible if usual.intersection(words(n)[-1:]) - {"y"}]:
            return named[-1]
    answers = [name for name in possible if _is_yes_or_no(columns[name])]
    if answers == usable[-1:]:  # One such column, at the end, is how outcomes are usually filed.
        return answers[0]
    possible = [n for n in possible if not _BACKGROUND_WORDS & {*words(n)}] or possible
    measured = [name for name in possible if distinct(columns[name]) > FEW_VALUES]
    in_order = [name for name in usable if not _is_identifier(table, name)] or usable
    ends = [name for name in (in_order[-1], in_order[0]) if name in possible]
    choices = (
        [name for name in ends if name in measured]
        or [name for name in ends if distinct(columns[name]) == 2]
        or [(measured or possible)[-1], (measured or possible)[0]]
    )
    last, first = choices[0], choices[-1]
    if len(in_order) == 2:  # x, then y.
        return last
    gain = _rough_fit(table, last, in_order)[0] - _rough_fit(table, first, in_order)[0]
    return last if gain > CLEARLY_BETTER else first


def _is_yes_or_no(column: Column) -> bool:
    return column.kind == "logical" or {level.lower() for level in column.levels} == {"yes", "no"}


def _components(table: Table, name: str, usable: list[str]) -> list[str]:
    """Return columns that add up to the response, as casual and registered riders do to all."""
    r2, slopes, spare_rows = _rough_fit(table, name, usable)
    is_exact = r2 > 1 - 1e-12 and spare_rows >= 5
    return [other for other, slope in slopes.items() if is_exact and abs(slope) > 1e-6]


def _rough_fit(table: Table, name: str, usable: list[str]) -> tuple[float, dict[str, float], int]:
    """Return R², slopes scaled by range and residual df, regressing a column on the others."""
    others = [n for n in usable if n != name and not table.columns[n].levels][:50]
    step = max(1, table.rows // 2000)
    matrix = np.column_stack([table.columns[n].values[::step] for n in (name, *others)])
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    if len(matrix) < 2 or not np.ptp(matrix[:, 0]):
        return 0.0, {}, 0
    matrix = (matrix - matrix.mean(axis=0)) / np.maximum(np.ptp(matrix, axis=0), 1e-300)
    y, x = matrix[:, 0], matrix[:, 1:]
    slopes = np.linalg.lstsq(x, y)[0]
    r2 = float(np.square(x @ slopes).sum() / (y @ y))
    return r2, dict(zip(others, slopes, strict=True)), len(y) - len(others) - 1


def _check_response(table: Table, name: str) -> None:
    if name not in table.columns:
        raise InputError(no_column(name, list(table.columns)))
    if name in table.faults:
        raise InputError(table.faults[name])
    column = table.columns[name]
    if distinct(column) < 2:
        raise InputError(f"'{name}' does not vary, so there is nothing to explain.")
    if column.levels and distinct(column) > 2:
        raise InputError(
            f"'{name}' is text ({listing(column.levels, most=4)}). "
            "A response needs numbers, or two levels."
        )
