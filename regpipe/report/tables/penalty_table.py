"""A penalised fit's coefficients, with how often each is kept in place of errors and tests."""

import numpy as np

from regpipe.models import Penalised
from regpipe.report.content import Column, Table
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import ModelResult

MOST_ROWS = 60


def penalty_table(phrasing: Phrasing, model: ModelResult, fit: Penalised) -> Table:
    """Only the chosen model's has the columns that need the folds."""
    result, estimates, slopes = phrasing.result, fit.all_estimates, fit.is_penalised
    chosen, sizes = model is result.chosen, estimates * fit.spreads
    rows = np.sort(np.lexsort((-np.abs(sizes), slopes))[:MOST_ROWS])
    if len(estimates) > MOST_ROWS:
        rows = rows[(estimates[rows] != 0) | (rows == 0)]
    columns = [
        Column("Term", [fit.model.design.names[j] for j in rows], "code"),
        Column("Estimate", estimates[rows], "each", 4),
        Column("× SD", [sizes[j] if slopes[j] else "" for j in rows], "each"),
    ]
    path = fit.path(result.qr) if chosen else None
    if chosen and phrasing.ratio:
        with np.errstate(over="ignore"):
            columns.append(Column("exp(Estimate)", np.exp(estimates[rows]), "each"))
    if path:
        columns.append(Column("At the 1-SE λ", path.one_se[rows], "each", 4))
    if path and fit.alpha:
        shares = path.kept.mean(axis=0)
        columns.append(
            Column("Folds kept", [shares[j] if slopes[j] else "" for j in rows], "percent")
        )
    about = {"penalised": True, "folds": bool(path), "unlisted": len(estimates) - len(rows)}
    return Table("coefficients" if chosen else f"coefficients-{model.name}", columns, about)
