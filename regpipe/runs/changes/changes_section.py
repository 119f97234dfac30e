"""The report's "Since the last run": the one section that depends on history or the clock."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from regpipe.charts.spec import Axis, Chart, Intervals, Layer, Line, Panel, Points
from regpipe.errors import listing
from regpipe.formula.design import INTERCEPT
from regpipe.report.content import (
    Block,
    Callout,
    Column,
    Facts,
    Figure,
    Paragraph,
    Section,
    Subsection,
    Table,
    Verdict,
)
from regpipe.runs.changes.compare import Changes
from regpipe.runs.changes.drift import rewritten
from regpipe.runs.changes.new_row_errors import Score
from regpipe.runs.store.history import Damaged, History
from regpipe.runs.store.snapshot import Snapshot, read_snapshot
from regpipe.runs.store.stored_model import from_data
from regpipe.text import code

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
) -> Section | None:
    blocks: list[Block] = [
        Verdict("problem", ("Check ", code(key), " failed"), reason[0].upper() + reason[1:])
        for key, reason in failed.items()
    ]
    if changes is None:
        blocks += [Callout("note", damage)] if damage else []
        return Section("changes", "Checks on this run", blocks) if blocks else None
    flags, since = changes.flags, changes.since
    topics = listing(dict.fromkeys(flag.topic.lower() for flag in flags))
    headline = f"there are changes to look at: {topics}" if flags else "no change stands out"
    opening = f"Since run {since.run}, of {since.time:%Y-%m-%d %H:%M} UTC, {headline}."
    blocks.insert(0, Paragraph(opening, "lead"))
    blocks += [Verdict("look", flag.topic, flag.text) for flag in flags]
    blocks += [Callout("note", damage)] if damage else []
    calm: dict[str, list[str]] = {}
    for finding in changes.findings:
        if not finding.flagged:
            calm.setdefault(finding.topic, []).append(finding.text)
    blocks.append(Facts([(topic, " ".join(texts)) for topic, texts in calm.items()]))
    runs = [*reversed(list(_earlier(history, since.run))), (run, snapshot)]
    details: list[Block] = [*_moves(changes), *_coefficients(changes, runs), *_fit(runs)]
    if details:
        blocks.append(Subsection("Run by run", details, folded=not flags))
    return Section("changes", "Since the last run", blocks)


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


def _moves(changes: Changes) -> Iterator[Table]:
    largest = sorted(changes.moves, key=lambda move: -abs(move.shift))[:MOST_ROWS]
    moves = [move for move in changes.moves if move in largest]
    if not moves or all(abs(move.shift) < 1e-6 for move in moves):
        return
    then, now = f"Run {changes.since.run}", "This run"
    yield Table(
        "coefficient-changes",
        "Coefficients in the two runs"
        + ": those that moved most" * (len(changes.moves) > MOST_ROWS),
        [
            Column("Term", [move.term for move in moves], "code"),
            Column("Estimate", [move.before for move in moves], "each", group=then),
            Column("SE", [move.before_se for move in moves], "each", group=then),
            Column("Estimate", [move.after for move in moves], "each", group=now),
            Column("SE", [move.after_se for move in moves], "each", group=now),
            Column("Move, in SEs", [move.shift for move in moves], decimals=1),
            Column("Flagged", [move.flagged for move in moves], "mark"),
        ],
        footnote="Earlier estimates are rewritten for this run's centres, scales and baselines. "
        "A move is measured in the earlier standard errors. Runs that share rows should differ "
        "little, and the flag allows for that.",
    )


def _coefficients(changes: Changes, runs: Sequence[tuple[int, Snapshot]]) -> Iterator[Figure]:
    key, latest = changes.model, runs[-1][1]
    if key is None or not changes.moves or len(runs) < 3:
        return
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
    yield Figure(
        "coefficients-by-run",
        f"Coefficients of “{model.name}” in each run, give or take two standard errors.",
        "One panel for each coefficient, with its estimate and interval against the run's number.",
        Chart(panels),
    )


def _fit(runs: Sequence[tuple[int, Snapshot]]) -> Iterator[Figure]:
    if len(runs) < 3:
        return
    at, axis = [number for number, _ in runs], Axis("Run", "count")
    scores = [s.score if isinstance(s.score, Score) else None for _, s in runs]
    r2 = np.array([snapshot.adj_r2 for _, snapshot in runs], dtype=float)
    rmse = np.array([score and score.rmse for score in scores], dtype=float)
    expected = np.array([score and score.expected for score in scores], dtype=float)
    panels = []
    if np.isfinite(r2).any():
        layers: list[Layer] = [Line(at, r2, colour=0), Points(at, r2)]
        panels.append(Panel(layers, axis, Axis(), title="Adjusted R²"))
    if np.isfinite(rmse).any():
        usual = Line(at, expected, "Expected error", "grey", dashed=True)
        layers = [usual, Points(at, rmse, "Error on the new rows", 1)]
        panels.append(Panel(layers, axis, Axis(limits=(0, None)), title="Previous model's RMSE"))
    if panels:
        yield Figure(
            "fit-by-run",
            "The fit of each run's model, and how well the one before predicted its new rows.",
            "Adjusted R², and the error on new rows, against the run's number.",
            Chart(panels, aspect=0.6),
        )
