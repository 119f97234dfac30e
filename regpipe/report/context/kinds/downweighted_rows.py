"""The rows that count for less in the chosen model, or else in the best-placed robust one."""

from regpipe.charts.spec import Axis, Chart, Labels, Layer, Panel, Points, Rule
from regpipe.inference.downweighted import HEAVILY, downweighted
from regpipe.models import Downweighting
from regpipe.report.content import Column, Data, Figure, Table
from regpipe.result import StudyResult

MOST_ROWS = 10


def subsection(result: StudyResult) -> Data | None:
    for model in filter(None, [result.chosen, *result.models]):
        if isinstance(model.fit, Downweighting):
            return _described(result, model.name, model.fit)
    return None


def _described(result: StudyResult, name: str, fit: Downweighting) -> Data:
    sample = result.dataset.sample
    found = downweighted(fit, sample)
    about = {
        "name": name,
        "rows": sample.rows,
        "count": len(found.positions),
        "heavily": found.heavily,
        "named_rows": sample.name_rows(found.positions[: found.heavily]) if found.heavily else None,
        "left": fit.model.response.label,
    }
    if not found.positions.size:
        return about
    top = slice(MOST_ROWS)
    names = [str(sample.label(position)) for position in found.positions[top].tolist()]
    columns = [
        Column("Row", names, "text"),
        Column("Observed", found.observed[top], "brief", 4),
        Column("Fitted", found.fitted[top], "each", 4),
        Column("Weight", found.weight[top], "each", 2),
    ]
    row, named = sample.table_rows(found.positions) + 1.0, min(found.heavily, MOST_ROWS)
    layers: list[Layer] = [
        Rule(y=HEAVILY),
        Points(row, found.weight),
        Labels(row[:named], found.weight[:named], names[:named]),
    ]
    panel = Panel(layers, Axis("Row of the data", "count"), Axis("Weight", limits=(0, 1.05)))
    return about | {
        "table": Table("downweighted", columns, {"shown": len(names)}),
        "figure": Figure("robustness-weights", Chart([panel], width=0.7, aspect=0.45)),
    }
