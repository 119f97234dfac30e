"""Which family and which kinds of model a table calls for."""

from typing import Literal, TypeAlias

import numpy as np

from regpipe.api.scaffold.columns import FEW_VALUES, distinct
from regpipe.api.scaffold.roles import Roles
from regpipe.api.scaffold.scales import is_rating
from regpipe.frozen import frozen
from regpipe.table import Array, Table

Family: TypeAlias = Literal["gaussian", "binomial", "ordinal", "negative_binomial"]

MANY_COLUMNS = 30
FEWEST_FOR_LASSO = 8  # Columns.
FEWEST_ROWS = 20  # To judge the zeros or the outliers, or to tune a penalty.
SURPLUS_OF_ZEROS = 0.1  # Over a Poisson count's, as a share of the rows.
GROSS = 6  # In robust standard deviations.
MOST_OUTLIERS = 0.1  # More are a long tail.
MOST_CELLS = 2_000_000  # Of the design, to look for outliers or to impute many times over.


@frozen
class Kinds:
    family: Family  # The negative binomial is for counts with too many zeros.
    lasso: bool
    robust: bool
    impute: Literal["simple", "multiple"] | None


def widths(table: Table, roles: Roles) -> list[int]:
    """Count each predictor's columns in the design."""
    columns = [table.columns[name] for name in roles.predictors]
    return [distinct(column) - 1 if column.levels else 1 for column in columns]


def kinds_for(table: Table, roles: Roles) -> Kinds:
    family, width, rows = _family(table, roles), sum(widths(table, roles)), int(roles.rows.sum())
    is_plain = roles.group is None and rows >= FEWEST_ROWS
    is_wide = len(roles.predictors) >= FEWEST_FOR_LASSO and (
        len(roles.predictors) >= MANY_COLUMNS or 2 * width > rows
    )
    lasso = is_plain and is_wide and family in ("gaussian", "binomial")
    is_small = rows * width <= MOST_CELLS
    may_be_robust = is_plain and family == "gaussian" and not is_wide and is_small
    impute: Literal["simple", "multiple"] = "multiple" if is_small and not is_wide else "simple"
    return Kinds(
        family,
        lasso,
        may_be_robust and _has_gross_outliers(table, roles),
        impute if roles.incomplete else None,
    )


def _family(table: Table, roles: Roles) -> Family:
    column = table.columns[roles.response]
    y = column.values[roles.rows]
    if distinct(column) == 2:
        return "binomial" if is_plainly_binary(table, roles) or len(y) > FEW_VALUES else "gaussian"
    if roles.group:  # Neither of the next two takes random terms.
        return "gaussian"
    if is_rating(roles.response, column):
        return "ordinal"
    is_count = y.min() == 0 and not (y % 1).any() and (y == 1).any() and len(y) >= FEWEST_ROWS
    if is_count and np.mean(y == 0) > np.exp(-y.mean()) + SURPLUS_OF_ZEROS:
        return "negative_binomial"
    return "gaussian"


def is_plainly_binary(table: Table, roles: Roles) -> bool:
    """Tell whether a response of two values is read as yes or no without being declared."""
    column = table.columns[roles.response]
    return column.kind != "number" or bool(np.isin(column.values[roles.rows], (0, 1)).all())


def _has_gross_outliers(table: Table, roles: Roles) -> bool:
    """Tell whether a few rows lie far from a rough fit, on the log scale too if there is one."""
    columns = [table.columns[name] for name in (roles.response, *roles.predictors)]
    rows = np.all([np.isfinite(column.values) for column in columns], axis=0)
    y, parts = columns[0].values[rows], [np.ones((rows.sum(), 1))]
    if len(y) < max(FEWEST_ROWS, 3 * sum(widths(table, roles))) or len(np.unique(y)) <= FEW_VALUES:
        return False
    for values, levels in ((column.values[rows, None], column.levels) for column in columns[1:]):
        centred = (values - values.mean()) / (np.ptp(values) or 1)
        parts.append(values == np.unique(values)[1:] if levels else centred)
    scales = [y, np.log(y)] if y.min() > 0 else [y]
    return all(0 < _share_far(np.hstack(parts), left) <= MOST_OUTLIERS for left in scales)


def _share_far(design: Array, y: Array) -> float:
    """Return the share of gross residuals, after a few steps towards Huber's fit."""
    root = np.ones(len(y))
    for _ in range(4):
        sizes = np.abs(y - design @ np.linalg.lstsq(design * root[:, None], y * root)[0])
        if (scale := np.median(sizes) / 0.6745) <= 1e-9 * np.ptp(y):
            return 0.0
        root = np.sqrt(1.345 / np.maximum(sizes / scale, 1.345))
    return float(np.mean(sizes > GROSS * scale))
