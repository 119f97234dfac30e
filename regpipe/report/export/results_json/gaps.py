"""What results.json says of the rows left out, and of the gaps that were filled."""

from dataclasses import asdict
from typing import Any

from regpipe.models.pooling import information_lost
from regpipe.result import StudyResult


def gaps_json(result: StudyResult) -> dict[str, Any]:
    return {
        "dropped_against_kept": [asdict(contrast) for contrast in result.dropped],
        "filled": [
            {"column": name, "rows": one.rows, "value": one.value, "lumped": one.lumped}
            for name, one in result.dataset.filled.items()
        ],
    }


def imputation_json(result: StudyResult) -> dict[str, Any] | None:
    if (made := result.plan.imputations) is None:
        return None
    return {
        "imputations": len(made.samples),
        "columns": [asdict(column) for column in made.columns],
        "information_lost": information_lost(result.chosen.covariance if result.chosen else None),
        "rows_complete": result.dataset.complete_cases.rows,
        "complete_cases": [asdict(row) for row in result.complete_cases],
    }
