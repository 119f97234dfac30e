"""The tables and figures that `report.extras` adds."""

from regpipe.report.content import Data
from regpipe.report.on_request import FIGURES, TABLES
from regpipe.result import StudyResult


def section(result: StudyResult) -> Data | None:
    names = dict.fromkeys(result.study.spec.report.extras)
    shown = [
        {"name": name, "is_table": name in TABLES, "item": (TABLES | FIGURES)[name](result)}
        for name in names
    ]
    return {"shown": shown} if shown else None
