"""How each search went."""

from collections.abc import Sequence

import numpy as np

from regpipe.charts.spec import Axis, Chart, Layer, Line, Panel, Points
from regpipe.criteria import CRITERIA
from regpipe.models import MinimisesSquares
from regpipe.report.content import Column, Data, Figure, Table
from regpipe.result import StudyResult
from regpipe.selection.candidates import Search
from regpipe.selection.search.stepwise import Step, Walk
from regpipe.selection.search.subsets import Best
from regpipe.study.model_keys import Stepwise
from regpipe.text import code

MOST_STEPS = 40
MOST_ADDITIONS = 10


def section(result: StudyResult) -> Data | None:
    searches = [
        _scope(s.search)
        | (_walk(s.search, s.trace) if isinstance(s.trace, Walk) else _best(s.search, s.trace))
        for s in result.searches
    ]
    return {"searches": searches} if searches else None


def _scope(search: Search) -> Data:
    scope = search.scope
    labels, boxcox = scope.formula.labels, scope.scale == "boxcox"
    left, model = scope.text.partition(" ~ ")[0], scope.model
    quick = model and isinstance(model.estimator, MinimisesSquares)
    return {
        "name": scope.name,
        "criterion": CRITERIA[search.by].label,
        "transformed": bool(
            search.by == "adj_r2" and quick and model and not model.response.is_plain
        ),
        "terms": len(labels),
        "formula": f"{left.replace('log(', 'boxcox(', 1) if boxcox else left} ~ {scope.right}",
        "kept": [labels[term] for term in sorted(search.space.keep)],
        "max_terms": search.space.max_terms,
        "boxcox": boxcox,
    }


def _walk(search: Search, walk: Walk) -> Data:
    assert isinstance(search.spec, Stepwise)
    steps = walk.steps
    shown = steps if len(steps) <= MOST_STEPS else (steps[0], *steps[1 - MOST_STEPS :])
    numbered = Column("Step", [0, *range(len(steps) - len(shown) + 1, len(steps))], "count")
    columns, about = [numbered, *_moves(search, shown)], {"left_out": len(steps) - len(shown)}
    return {
        "stepwise": True,
        "direction": search.spec.direction,
        "steps": len(steps) - 1,
        "start": len(search.start),
        "end": len(walk.terms),
        "path": Table(f"path-{search.scope.name}", columns, about),
        "neighbours": _neighbours(search, walk),
    }


def _neighbours(search: Search, walk: Walk) -> Table | None:
    by_score = sorted(walk.neighbours, key=lambda step: step.score)
    drops, additions = ([step for step in by_score if step.added == way] for way in (False, True))
    near, criterion = drops[:MOST_STEPS] + additions[:MOST_ADDITIONS], CRITERIA[search.by]
    if not near:
        return None
    change = _finite([criterion.sign * (step.score - walk.steps[-1].score) for step in near])
    columns = [*_moves(search, near), Column("Change", change, decimals=criterion.decimals)]
    about = {"left_out": len(by_score) - len(near)}
    return Table(f"neighbours-{search.scope.name}", columns, about)


def _finite(values: Sequence[float]) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values]


def _moves(search: Search, steps: Sequence[Step]) -> list[Column]:
    labels, criterion = search.scope.formula.labels, CRITERIA[search.by]
    moves = [
        "start"
        if step.term is None
        else ("add " if step.added else "drop ", code(labels[step.term]))
        for step in steps
    ]
    columns = [
        Column("Move", moves, "text"),
        Column("df", [step.df or "" for step in steps], "count"),
    ]
    if steps[0].rss is not None:
        columns.append(Column("Residual SS", [step.rss for step in steps], digits=4))
    values = _finite([criterion.sign * step.score for step in steps])
    return [*columns, Column(criterion.label, values, digits=4, decimals=criterion.decimals)]


def _best(search: Search, best: Best) -> Data:
    criterion, name = CRITERIA[search.by], search.scope.name
    sizes = np.array([size.terms for size in best.by_size])
    values = np.array([criterion.sign * size.score for size in best.by_size])
    exact = np.array([size.exact for size in best.by_size], dtype=bool)
    layers: list[Layer] = [Line(sizes, values, colour="grey"), Points(sizes[exact], values[exact])]
    if not exact.all():
        layers.append(Points(sizes[~exact], values[~exact], "Best seen; not proved best", "grey"))
    panel = Panel(layers, Axis("Terms", "count"), Axis(criterion.label))
    figure = Figure(f"sizes-{name}", Chart([panel], width=0.6, aspect=0.4), {"exact": exact.all()})
    return {"stepwise": False, "subsets": len(best.models), "sizes": figure}
