"""Quick measures of a table's columns."""

import numpy as np

from regpipe.table import Column, Table

FEW_VALUES = 10  # A number with no more values than this is likelier a code than a measurement.


def distinct(column: Column) -> int:
    return len(np.unique(column.values[~np.isnan(column.values)]))


def rough_fit(table: Table, name: str, usable: list[str]) -> tuple[float, dict[str, float], int]:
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
