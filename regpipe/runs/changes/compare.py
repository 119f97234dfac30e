"""What changed between two runs, and which of it matters."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.frozen import frozen
from regpipe.models import estimator_for, family
from regpipe.runs.changes import row_matching
from regpipe.runs.changes.column_shifts import FAR, REWRITTEN, narrowing, shifts
from regpipe.runs.changes.drift import Move, moves
from regpipe.runs.changes.new_row_errors import WORSE, Score
from regpipe.runs.changes.significance import Overlap
from regpipe.runs.store.history import Run
from regpipe.runs.store.record import Inputs, Record
from regpipe.runs.store.snapshot import Snapshot, read_row_hashes, read_snapshot
from regpipe.runs.store.stored_model import from_data
from regpipe.templating import plain_text, statements

WORDING = "runs/changes.txt.j2"
SHRUNK = 0.2  # The share of its rows that the data must lose, on balance, to be flagged.
ABSURD = 8.0  # Widths of a column's range, beyond the rest of it: a change of units, say.
# Warnings that come and go as a figure passes a threshold, or that repeat what is told elsewhere.
FICKLE = frozenset({
    "aicc", "boxcox", "disagreement", "dropped rows differ", "filled", "gaps", "imputed",
    "not shown better than null", "not unique", "power without base",
})  # fmt: skip


@frozen(eq=False)
class RunState:
    """What a comparison needs of one run."""

    inputs: Inputs
    results: Mapping[str, Any]
    snapshot: Snapshot
    identities: row_matching.RowHashes | None


@frozen
class Change:
    """One sentence of "Since the last run"."""

    topic: str
    text: str
    flagged: bool = False  # Worth a look, and not only for the record.


@frozen
class Winner:
    changed: bool
    close: bool  # The earlier winner is still about as good as the best.
    text: str


@frozen(eq=False)
class Changes:
    since: Record
    findings: tuple[Change, ...]
    winner: Winner
    model: str | None  # The signature of the model whose coefficients are compared.
    moves: tuple[Move, ...]
    score: Score | str | None  # None when there are no new rows, and a reason when it is unknown.

    @property
    def flags(self) -> list[Change]:
        return [finding for finding in self.findings if finding.flagged]


def state_of(run: Run) -> RunState:
    snapshot, results = read_snapshot(run), json.loads(run.read("results.json"))
    return RunState(run.record.inputs, results, snapshot, read_row_hashes(run, snapshot))


def match_rows(before: RunState, after: RunState) -> row_matching.Match | str:
    """Return how the rows of two runs match, or the reason that they cannot be matched."""
    old, new = before.snapshot, after.snapshot
    options = [[run.inputs.settings.get(k) for k in ("data", "columns")] for run in (before, after)]
    same_file = before.inputs.data == after.inputs.data
    if same_file and old.rows == new.rows:
        return row_matching.Match(np.zeros(0, dtype=np.intp), 0, 0, new.rows)
    if before.identities is None or after.identities is None:
        return (
            f"rows are followed only in data of up to {row_matching.MAX_ROWS:,} rows and, where a "
            "cluster holds them, only if one of the study's checks compares runs."
        )
    if old.columns.keys() != new.columns.keys():
        return "the study uses other columns than it did, so its rows cannot be recognised."
    found = row_matching.match(before.identities, after.identities, old.id == new.id)
    if options[0] != options[1] and not isinstance(found, str) and found.removed:
        return "the data is read differently than it was, so its rows cannot be recognised."
    return found


def compare(
    since: Record, before: RunState, after: RunState, matched: row_matching.Match | str
) -> Changes:
    old, new = before.snapshot, after.snapshot
    counts = (0, 0) if isinstance(matched, str) else (matched.unchanged, matched.edited)
    overlap, repaired = Overlap(old.rows, new.rows, *counts), _is_repair(old, new, matched)
    explained = repaired or _is_series_going_on(old, new, overlap)
    winner = _winner(before.results, after.results)
    model = next((s for s in (new.chosen, old.chosen) if s in old.models and s in new.models), None)
    moved = tuple[Move, ...]()
    if model:
        pair = from_data(old.models[model]), from_data(new.models[model])
        moved = tuple(moves(*pair, new.columns, overlap))
        moved = tuple(replace(move, flagged=False) for move in moved) if explained else moved
    found = statements(
        WORDING,
        "findings",
        old=old,
        new=new,
        inputs=_inputs(before.inputs, after.inputs),
        matched=matched,
        shrunk=new.rows < (1 - SHRUNK) * old.rows,
        shifts=shifts(old.columns, new.columns, new.arrivals, overlap),
        repaired=repaired,
        explained=explained,
        winner=winner,
        model=model and new.models[model],
        moves=sorted(moved, key=lambda move: -abs(move.shift)),
        worse=WORSE,
        warnings=_warnings(before.results, after.results),
        assumptions=_assumptions(before.results, after.results),
    )
    return Changes(since, tuple(Change(*each) for each in found), winner, model, moved, new.score)


def _is_repair(old: Snapshot, new: Snapshot, matched: row_matching.Match | str) -> bool:
    """Tell whether the model fits better since a few rows, or absurd ones, were edited or cut."""
    was, now = (snapshot.usual and snapshot.usual.rmse for snapshot in (old, new))
    if isinstance(matched, str) or not (was and now) or matched.cut_short:
        return False
    if not old.rows / 2 <= matched.unchanged < old.rows:
        return False
    # Capping, filling or losing the largest values lowers the error too. So many rows count as
    # repaired only if they lay absurdly far out.
    widths, is_few = (
        narrowing(old.columns, new.columns),
        matched.unchanged >= (1 - REWRITTEN) * old.rows,
    )
    # A window that rolls on removes rows too, so removal needs plainer signs than an edit.
    is_plain = now * WORSE < was or widths > FAR or matched.edited > 0
    return now < was and (widths > ABSURD or (is_few and is_plain))


def _is_series_going_on(old: Snapshot, new: Snapshot, rows: Overlap) -> bool:
    """Tell whether a series gained periods that were scored, and its past is much as it was.

    Its fit then wanders with the seasons by more than tests for independent rows allow, and the
    new rows' errors already tell whether anything is amiss.
    """
    if not (old.usual and old.usual.stretches and new.usual and isinstance(new.score, Score)):
        return False
    is_spoilt = rows.edited and (new.usual.rmse or 0) > WORSE * (old.usual.rmse or 0)
    return not is_spoilt and rows.edited <= REWRITTEN * rows.before


def _inputs(old: Inputs, new: Inputs) -> dict[str, object]:
    """Return what differs, of each kind of input."""
    versions = [
        (f"{name} {old.versions.get(name, 'absent')}", version)
        for name, version in new.versions.items()
        if old.versions.get(name) != version
    ]
    keys = [k for k in new.settings | old.settings if old.settings.get(k) != new.settings.get(k)]
    return {
        "data": old.data != new.data,
        "settings": keys,
        "versions": versions,
        "software": versions or old.program != new.program,
        "predict": old.predict != new.predict,
    }


def _winner(before: Mapping[str, Any], after: Mapping[str, Any]) -> Winner:
    """Return whether the best model changed, and its margin within the later run."""
    # AIC means nothing across data sets, so no margin is between runs.
    was, now = (next((m for m in r["models"] if m["rank"] == 1), None) for r in (before, after))
    again, changed, close = None, was is not now, False
    if was and now:
        again = next((m for m in after["models"] if m["rank"] and _is_same(m, was)), None)
        changed = again is not now
        if again:
            close = not changed or again["about_as_good"] or again["same_as"] == now["name"]
    rival = next((m for m in after["models"][1:] if m["rank"] and not m["same_as"]), None)
    facts = {"was": was, "now": now, "again": again, "rival": rival, "close": close}
    facts |= {"changed": changed, "criterion": CRITERIA[after["criteria"][0]].label}
    return Winner(changed, close, plain_text([WORDING], "winner_text", facts))


def _is_same(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    # A search keeps its name when its terms change, and Box-Cox when its power does.
    responses = {model["formula"].split("~")[0] for model in (one, other)}
    alike = one["name"] == other["name"] or len(responses) == 1
    return alike and _structure(one) == _structure(other)


def _structure(model: Mapping[str, Any]) -> object:
    constant = any(row["term"] == "(Intercept)" for row in model.get("coefficients", ()))
    terms = {*model["terms"], *model.get("group_terms", ())}
    return (
        terms,
        constant,
        model["family"],
        model["link"],
        _method(model),
        model.get("zero_inflation"),
    )


def _method(model: Mapping[str, Any]) -> object:
    """Older runs name no method, and had only the one that goes with the family."""
    return estimator_for(model.get("method"), family(model["family"], model["link"])).name


def _warnings(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, object]:
    """Return the warnings that appeared and that cleared, each with whether it is flagged."""
    old, new = (
        {(w["kind"], w["subject"]): w for w in results["warnings"] if w["kind"] != "assumption"}
        for results in (before, after)
    )
    leading = {r[role] for r in (before, after) for role in ("best", "chosen")}
    others = {model["name"] for model in after["models"]} - leading
    appeared = [
        (w["text"], w["subject"] not in others and w["kind"] not in FICKLE)
        for key, w in new.items()
        if key not in old
    ]
    return {
        "appeared": sorted(appeared, key=lambda warning: not warning[1]),
        "cleared": [(w["text"], False) for key, w in old.items() if key not in new],
    }


def _assumptions(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[tuple[Any, bool]]:
    """Yield each check that became a problem or ceased to be one, and whether it is flagged."""
    old = {check["name"]: check["level"] for check in before["assumptions"]}
    for check in after["assumptions"]:
        was = old.get(check["name"], check["level"])
        if check["level"] == "problem" != was:
            yield check, was != "look"  # From "look" is a small step, which chance often takes.
        elif was == "problem" and check["level"] in ("fine", "look"):
            yield check, False
