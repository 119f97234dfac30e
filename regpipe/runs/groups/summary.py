"""The summary across groups, as its results.json holds it. It needs only the groups' own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from regpipe.errors import InputError, RegpipeError
from regpipe.frozen import frozen
from regpipe.planning.groups import Split
from regpipe.report.export.results_json import FORMAT, as_data
from regpipe.runs.groups.coefficients import compare_coefficients
from regpipe.runs.groups.fitting import Fits
from regpipe.runs.status import doubts_about, status_of, without_folders
from regpipe.runs.store.vanished import Vanished
from regpipe.templating import warning
from regpipe.versions import versions


@frozen
class Group:
    value: str
    results: Mapping[str, Any] | None
    exit_code: int = 0
    problems: Sequence[str] = ()
    flags: Sequence[str] = ()
    folder: str | None = None  # These two are paths from the summary.
    page: str | None = None
    missing: bool = False

    @classmethod
    def failed(cls, value: str, error: RegpipeError, folder: str | None = None) -> Self:
        faults = error.faults if isinstance(error, InputError) else [str(error)]
        is_gone = isinstance(error, Vanished)
        return cls(value, None, error.exit_code, faults, folder=folder, missing=is_gone)


def summarise_fits(split: Split, fits: Fits) -> dict[str, Any]:
    """Return the summary of groups that have no folders, and so no checks."""
    groups = [
        Group.failed(value, own) if isinstance(own, RegpipeError) else Group(value, as_data(own))
        for value, own in fits.items()
    ]
    return summarise(split, groups)


def summarise(split: Split, groups: Sequence[Group]) -> dict[str, Any]:
    study, table = split.study, split.table
    rows = [_row(split, group) for group in groups]
    fitted = {group.value: group.results for group in groups if group.results}
    votes = Counter((row["chosen"], row["formula"]) for row in rows if row["chosen"])
    warnings = []
    if split.without_value:
        warnings.append(warning("no group", split.column, rows=split.without_value))
    if absent := [v for v in study.spec.report.groups or () if v not in {*split.rows, "all"}]:
        warnings.append(warning("unknown groups", split.column, names=absent))
    return {
        "format": FORMAT,
        "study": study.name,
        "title": study.spec.title,
        "by": split.column,
        "response": next((own["response"] for own in fitted.values()), None),
        "level": study.spec.level,
        "data": {
            "source": table.name,
            "sha256": table.sha256,
            "rows_read": table.rows,
            "rows_used": sum(row["rows_used"] or 0 for row in rows),
            "rows_without_group": split.without_value,
            "groups_filtered_out": list(split.filtered_out),
        },
        "warnings": [asdict(own) for own in warnings],
        "groups": rows,
        "winners": [
            {"name": name, "formula": formula, "groups": count}
            for (name, formula), count in sorted(votes.items(), key=lambda v: (-v[1], v[0]))
        ],
        "across": compare_coefficients(
            {value: own["by"]["models"] for value, own in fitted.items()}, study.spec.level
        ),
        "versions": versions(),
    }


def _row(split: Split, group: Group) -> dict[str, Any]:
    found, study = group.results, split.study
    chosen = next(m for m in found["models"] if m["name"] == found["chosen"]) if found else {}
    doubts = doubts_about(found) if found else []
    failure = "Missing" if group.missing else "Failed"
    return {
        "name": group.value,
        "folder": group.folder,
        "page": group.page,
        "status": status_of(group.exit_code, group.flags, doubts) if found else failure,
        "exit_code": group.exit_code,
        "problems": list(without_folders([Path(study.document.label)], group.problems)),
        "flags": list(group.flags),
        "doubts": doubts,
        "rows_read": len(split.rows.get(group.value, ())),
        "rows_used": found and found["data"]["rows_used"],
        "chosen": chosen.get("name"),
        "formula": chosen.get("formula"),
        "firm": found and found["stability"]["firm"],
    }
