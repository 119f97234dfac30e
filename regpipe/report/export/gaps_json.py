"""What results.json says, under `data`, of the rows left out and the gaps filled."""

from dataclasses import asdict
from typing import Any

from regpipe.result import StudyResult


def gaps_json(result: StudyResult) -> dict[str, Any]:
    return {
        "dropped_against_kept": [asdict(contrast) for contrast in result.dropped],
        "filled": [
            {"column": name, "rows": one.rows, "value": one.value, "lumped": one.lumped}
            for name, one in result.dataset.filled.items()
        ],
    }
