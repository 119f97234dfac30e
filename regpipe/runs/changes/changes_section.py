"""The report's "Since the last run": the one section that depends on history or the clock."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from regpipe.charts.spec import Axis, Chart, Intervals, Layer, Line, Panel, Points
from regpipe.formula import INTERCEPT
from regpipe.report.content import Column, Data, Figure, Table
from regpipe.runs.changes.compare import Changes
from regpipe.runs.changes.drift import rewritten
from regpipe.runs.changes.new_row_errors import Score
from regpipe.runs.store.history import Damaged, History
from regpipe.runs.store.snapshot import Snapshot, read_snapshot
from regpipe.runs.store.stored_model import from_data

MOST_RUNS = 26  # In the plots, so that a long history costs no more than a short one.
MOST_PANELS = 6
MOST_ROWS = 30


def section(
    changes: Changes | None,
    failed: Mapping[str, str],
    damage: Sequence[str],
    history: History,
    run: int,
    snapshot: Snapshot,
) -> Data | None:
    found: Data = {
        "failed": [(key, reason[0].upper() + reason[1:]) for key, reason in failed.items()],
        "damage": list(damage),
    }
    if changes is None:
        return found | {"since": None, "flags": []} if failed or damage else None
    calm: dict[str, list[str]] = {}
    for finding in changes.findings:
        if not finding.flagged:
            calm.setdefault(finding.topic, []).append(finding.text)
    since = changes.since
    runs = [*reversed(list(_earlier(history, since.run))), (run, snapshot)]
    return found | {
        "since": {"run": since.run, "time": f"{since.time:%Y-%m-%d %H:%M}"},
        "flags": [{"topic": flag.topic, "text": flag.text} for flag in changes.flags],
        "calm": calm,
        "moves": _moves(changes),
        "coefficients": _coefficients(changes, runs),
        "fit": _fit(runs),
    }


def _earlier(history: History, start: int) -> Iterator[tuple[int, Snapshot]]:
    """Go back from baseline to baseline, which passes over runs that only redrew a report."""
    number: int | None = start
    with suppress(Damaged):
        for _ in range(MOST_RUNS - 1):
            if number is None:
                return
            run = history.run(number)
            yield number, read_snapshot(run)
            number = run.record.baseline


def _moves(changes: Changes) -> Table | None:
    largest = sorted(changes.moves, key=lambda move: -abs(move.shift))[:MOST_ROWS]
    moves = [move for move in changes.moves if move in largest]
    if not moves or all(abs(move.shift) < 1e-6 for move in moves):
        return None
    then, now = f"Run {changes.since.run}", "This run"
    columns = [
        Column("Term", [move.term for move in moves], "code"),
        Column("Estimate", [move.before for move in moves], "each", group=then),
        Column("SE", [move.before_se for move in moves], "each", group=then),
        Column("Estimate", [move.after for move in moves], "each", group=now),
        Column("SE", [move.after_se for move in moves], "each", group=now),
        Column("Move, in SEs", [move.shift for move in moves], decimals=1),
        Column("Flagged", [move.flagged for move in moves], "mark"),
    ]
    return Table("coefficient-changes", columns, {"cut": len(changes.moves) > MOST_ROWS})


def _coefficients(changes: Changes, runs: Sequence[tuple[int, Snapshot]]) -> Figure | None:
    key, latest = changes.model, runs[-1][1]
    if key is None or not changes.moves or len(runs) < 3:
        return None
    model = from_data(latest.models[key])
    estimates = {
        number: rewritten(from_data(snapshot.models[key]), model, latest.columns)
        for number, snapshot in runs
        if key in snapshot.models
    }
    order = sorted(changes.moves, key=lambda m: (not m.flagged, m.term == INTERCEPT, -abs(m.shift)))
    panels = []
    for term in (move.term for move in changes.moves if move in order[:MOST_PANELS]):
        at = [number for number, found in estimates.items() if term in found]
        value, se = np.array([estimates[number][term] for number in at]).T
        layer = Intervals(value, value - 2 * se, value + 2 * se, at=at)
        panels.append(Panel([layer], Axis("Run", "count"), Axis(), title=term))
    return Figure("coefficients-by-run", Chart(panels), {"name": model.name})


def _fit(runs: Sequence[tuple[int, Snapshot]]) -> Figure | None:
    if len(runs) < 3:
        return None
    at, axis = [number for number, _ in runs], Axis("Run", "count")
    scores = [s.score if isinstance(s.score, Score) else None for _, s in runs]
    r2 = np.array([snapshot.adj_r2 for _, snapshot in runs], dtype=float)
    latest = next(filter(None, reversed(scores)), None)
    if latest and latest.quantile:
        own = [score and score.quantile for score in scores]
        loss, pairs = "check loss", [(q.check_loss, q.expected) if q else (None, None) for q in own]
    else:
        loss, pairs = "RMSE", [(s.rmse, s.expected) if s else (None, None) for s in scores]
    errors, expected = np.array(pairs, dtype=float).T
    panels = []
    if np.isfinite(r2).any():
        layers: list[Layer] = [Line(at, r2, colour=0), Points(at, r2)]
        panels.append(Panel(layers, axis, Axis(), title="Adjusted R²"))
    if np.isfinite(errors).any():
        usual = Line(at, expected, "Expected error", "grey", dashed=True)
        layers = [usual, Points(at, errors, "Error on the new rows", 1)]
        panels.append(Panel(layers, axis, Axis(limits=(0, None)), title=f"Previous model's {loss}"))
    return Figure("fit-by-run", Chart(panels, aspect=0.6)) if panels else None
