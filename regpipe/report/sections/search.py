"""How each search went."""

from collections.abc import Sequence

import numpy as np

from regpipe import formatting
from regpipe.charts.spec import Axis, Chart, Layer, Line, Panel, Points
from regpipe.criteria import CRITERIA
from regpipe.errors import listing
from regpipe.models.capabilities import MinimisesSquares
from regpipe.report.content import Block, Column, Figure, Paragraph, Section, Subsection, Table
from regpipe.report.naming import named
from regpipe.result import StudyResult
from regpipe.selection.candidates import Search
from regpipe.selection.search.stepwise import Step, Walk
from regpipe.selection.search.subsets import Best
from regpipe.study.model_keys import Stepwise
from regpipe.text import Text, code, see

MOST_STEPS = 40
MOST_ADDITIONS = 10

_DIRECTIONS = {"both": "in both directions", "forward": "forward", "backward": "backward"}


def section(result: StudyResult) -> Section | None:
    if not result.searches:
        return None
    blocks: list[Block] = [
        Paragraph(
            "A search tries many models on the same rows and keeps the luckiest as well as the "
            "best. So the winner's fit, p-values and intervals are all optimistic."
        )
    ]
    for searched in result.searches:
        search, trace = searched.search, searched.trace
        body = _walk(search, trace) if isinstance(trace, Walk) else _best(search, trace)
        kind = "Stepwise" if isinstance(trace, Walk) else "Best subsets"
        blocks.append(Subsection(f"{kind}: {named(search.scope.name)}", body))
    return Section("search", "The searches" if len(result.searches) > 1 else "The search", blocks)


def _criterion(search: Search) -> str:
    scope = search.scope.model
    bent = (
        search.by == "adj_r2"
        and scope
        and isinstance(scope.estimator, MinimisesSquares)
        and not scope.response.is_plain
    )
    return CRITERIA[search.by].label + " on the transformed scale" * bool(bent)


def _scope(search: Search) -> Text:
    labels, space = search.scope.formula.labels, search.space
    kept = (
        f", always keeping {listing(labels[t] for t in sorted(space.keep))}" if space.keep else ""
    )
    limit = "" if space.max_terms is None else f", at most {space.max_terms} at a time"
    power = " The Box-Cox power was held fixed during the search." * (
        search.scope.scale == "boxcox"
    )
    left = search.scope.text.partition(" ~ ")[0].replace("log(", "boxcox(", bool(power))
    within = (
        f" by {_criterion(search)}, among the {formatting.counted(len(labels), 'term')} on offer ("
    )
    return (within, code(f"{left} ~ {search.scope.right}"), f"){kept}{limit}.{power}")


def _walk(search: Search, walk: Walk) -> list[Block]:
    assert isinstance(search.spec, Stepwise)
    name, steps = search.scope.name, walk.steps
    opening = (
        f"A stepwise search went {_DIRECTIONS[search.spec.direction]},",
        _scope(search),
        f" In {formatting.counted(len(steps) - 1, 'step')} it went from {len(search.start):,} to "
        f"{formatting.counted(len(walk.terms), 'term')}",
        (see(f"path-{name}"), "."),
    )
    shown = steps if len(steps) <= MOST_STEPS else (steps[0], *steps[1 - MOST_STEPS :])
    numbered = Column("Step", [0, *range(len(steps) - len(shown) + 1, len(steps))], "count")
    cut = "results.json has the steps left out here." * (len(shown) < len(steps))
    path = Table(
        f"path-{name}",
        ("The path to ", named(name), "."),
        [numbered, *_moves(search, shown)],
        footnote=cut,
    )
    blocks: list[Block] = [Paragraph(opening), path]
    by_score = sorted(walk.neighbours, key=lambda step: step.score)
    drops, additions = ([step for step in by_score if step.added == way] for way in (False, True))
    if near := drops[:MOST_STEPS] + additions[:MOST_ADDITIONS]:
        change = [CRITERIA[search.by].sign * (step.score - steps[-1].score) for step in near]
        columns = [
            *_moves(search, near),
            Column("Change", _finite(change), decimals=_decimals(search)),
        ]
        note = "As R's dropterm and addterm. A term cannot go while an interaction needs it."
        if len(near) < len(by_score):
            note += f" results.json has {len(by_score) - len(near):,} worse moves."
        caption = ("Single deletions from ", named(name), ", and additions to it.")
        table = Table(f"neighbours-{name}", caption, columns, footnote=note)
        blocks.append(table)
    return blocks


def _decimals(search: Search) -> int | None:
    return CRITERIA[search.by].decimals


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
    return [*columns, Column(criterion.label, values, digits=4, decimals=_decimals(search))]


def _best(search: Search, best: Best) -> list[Block]:
    criterion, name = CRITERIA[search.by], search.scope.name
    opening = (
        f"An exact search kept the best {formatting.counted(len(best.models), 'subset')}",
        _scope(search),
    )
    sizes = np.array([size.terms for size in best.by_size])
    values = np.array([criterion.sign * size.score for size in best.by_size])
    exact = np.array([size.exact for size in best.by_size], dtype=bool)
    layers: list[Layer] = [Line(sizes, values, colour="grey"), Points(sizes[exact], values[exact])]
    caption: Text = (f"The best {criterion.label} for each number of terms, in ", named(name), ".")
    if not exact.all():
        layers.append(Points(sizes[~exact], values[~exact], "Best seen; not proved best", "grey"))
        caption = (caption, " The search proved that no model of a grey size is among the leaders.")
    panel = Panel(layers, Axis("Terms", "count"), Axis(criterion.label))
    alt = f"{criterion.label} against the number of terms."
    return [
        Paragraph(opening),
        Figure(f"sizes-{name}", caption, alt, Chart([panel], width=0.6, aspect=0.4)),
    ]
