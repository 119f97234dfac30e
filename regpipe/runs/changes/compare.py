"""What changed between two runs, and which of it matters."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.errors import listing
from regpipe.formatting import counted, fixed, number, percent, signed
from regpipe.models import estimator_for, family
from regpipe.runs.changes import row_matching
from regpipe.runs.changes.column_shifts import shifts
from regpipe.runs.changes.drift import Move, moves
from regpipe.runs.changes.new_row_errors import WORSE, Score
from regpipe.runs.changes.significance import Change, Overlap
from regpipe.runs.store.history import Run
from regpipe.runs.store.record import Inputs, Record
from regpipe.runs.store.snapshot import Snapshot, read_row_hashes, read_snapshot
from regpipe.runs.store.stored_model import from_data

SHRUNK = 0.2  # The share of its rows that the data must lose, on balance, to be flagged.


@dataclass(frozen=True, eq=False)
class RunState:
    """What a comparison needs of one run."""

    inputs: Inputs
    results: Mapping[str, Any]
    snapshot: Snapshot
    identities: row_matching.RowHashes | None


@dataclass(frozen=True, slots=True)
class Winner:
    changed: bool
    close: bool  # The earlier winner is still about as good as the best.
    text: str


@dataclass(frozen=True, eq=False)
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
        return f"rows are followed only in data of up to {row_matching.MAX_ROWS:,} rows."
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
    overlap = Overlap(old.rows, new.rows, 0 if isinstance(matched, str) else matched.unchanged)
    winner = _winner(before.results, after.results)
    model = next((s for s in (new.chosen, old.chosen) if s in old.models and s in new.models), None)
    moved = tuple[Move, ...]()
    if model:
        pair = from_data(old.models[model]), from_data(new.models[model])
        moved = tuple(moves(*pair, new.columns, overlap))
    findings = (
        Change("Inputs", _inputs(before.inputs, after.inputs)),
        *_rows(matched, old, new),
        *shifts(old.columns, new.columns, overlap),
        Change("Winner", winner.text, winner.changed and not winner.close),
        *_coefficients(new.models[model] if model else None, moved),
        *_new_rows(new.score),
        *_warnings(before.results, after.results),
        *_assumptions(before.results, after.results),
    )
    return Changes(since, findings, winner, model, moved, new.score)


def _inputs(old: Inputs, new: Inputs) -> str:
    keys = [k for k in new.settings | old.settings if old.settings.get(k) != new.settings.get(k)]
    software = [
        f"{name} {old.versions.get(name, 'absent')} to {version}"
        for name, version in new.versions.items()
        if old.versions.get(name) != version
    ]
    if not software and old.program != new.program:
        software = ["regpipe's code or templates"]
    changed = {
        "the data": old.data != new.data,
        f"the study ({listing(keys)})" if keys else "the study": bool(keys),
        f"the software ({listing(software)})" if software else "the software": bool(software),
    }
    same = [name for name, differs in changed.items() if not differs]
    different = [name for name in changed if name not in same]
    if old.predict != new.predict:
        different.append("the rows to predict")
    groups = {"Changed": different, "Unchanged": same}
    return " ".join(f"{word}: {listing(names)}." for word, names in groups.items() if names)


def _rows(matched: row_matching.Match | str, old: Snapshot, new: Snapshot) -> Iterator[Change]:
    total = f"{counted(new.rows, 'row')} read and {new.rows_used:,} used"
    if (old.rows, old.rows_used) != (new.rows, new.rows_used):
        total += f", against {old.rows:,} and {old.rows_used:,}"
    if isinstance(matched, str):
        yield Change("Rows", f"{total}. Which are new is not known: {matched}")
    else:
        counts = f"{len(matched.added):,} added, {matched.removed:,} removed"
        yield Change(
            "Rows", f"{counts}, {matched.edited:,} edited: {total}. {matched.method}".strip()
        )
    if not isinstance(matched, str) and matched.cut_short:
        lost = counted(old.rows - new.rows, "row")
        text = f"The data is the earlier data less its last {lost}. It may have been truncated."
        yield Change("Rows", text, True)
    elif new.rows < (1 - SHRUNK) * old.rows:
        yield Change("Rows", f"The data has {percent(1 - new.rows / old.rows)} fewer rows.", True)


def _winner(before: Mapping[str, Any], after: Mapping[str, Any]) -> Winner:
    """Return whether the best model changed, and its margin within the later run."""
    # AIC means nothing across data sets, so no margin is between runs.
    was, now = (next((m for m in r["models"] if m["rank"] == 1), None) for r in (before, after))
    if was is None or now is None:
        text = f"“{now['name']}” is best, and none was." if now else "No candidate is ranked."
        return Winner(was is not now, False, text)
    # A search keeps its name when its terms change, and Box-Cox when its power does.
    matches = [m for m in after["models"] if _structure(m) == _structure(was) and m["rank"]]
    matches = [m for m in matches if m["name"] == was["name"] or _response(m) == _response(was)]
    label = CRITERIA[after["criteria"][0]].label
    if now in matches:
        rival = next((m for m in after["models"][1:] if m["rank"] and not m["same_as"]), None)
        lead = f", {number(rival['delta'])} ahead of “{rival['name']}” by {label}" if rival else ""
        return Winner(False, True, f"“{now['name']}” is still best{lead}.")
    names = [f"“{model['name']}”" for model in (was, now)]
    if names[0] == names[1]:
        names = [f"{name} ({m['formula']})" for name, m in zip(names, (was, now), strict=True)]
    text = f"The winner changed from {names[0]} to {names[1]}."
    if not matches:
        return Winner(True, False, f"{text} The earlier one is not among those ranked now.")
    close = matches[0]["about_as_good"] or matches[0]["same_as"] == now["name"]
    margin = f"The earlier one is now {number(matches[0]['delta'])} behind by {label}"
    return Winner(True, close, f"{text} {margin}{', which is about as good' if close else ''}.")


def _response(model: Mapping[str, Any]) -> object:
    return model["formula"].split("~")[0]


def _structure(model: Mapping[str, Any]) -> object:
    constant = any(row["term"] == "(Intercept)" for row in model.get("coefficients", ()))
    return set(model["terms"]), constant, model["family"], model["link"], _method(model)


def _method(model: Mapping[str, Any]) -> object:
    """Older runs name no method, and had only the one that goes with the family."""
    return estimator_for(model.get("method"), family(model["family"], model["link"])).name


def _coefficients(model: Mapping[str, Any] | None, moved: Sequence[Move]) -> Iterator[Change]:
    if model is None:
        text = "They are not compared: no chosen model was kept, with the same terms, by both runs."
        yield Change("Coefficients", text)
        return
    name, flagged = f"“{model['name']}”", [move for move in moved if move.flagged]
    if flagged:
        parts = [
            f"{m.term} from {number(m.before)} to {number(m.after)} "
            f"({fixed(abs(m.shift), 1)} standard errors)"
            for m in sorted(flagged, key=lambda move: -abs(move.shift))
        ]
        text = f"In {name}, these moved by more than chance: {listing(parts, most=4)}."
        yield Change("Coefficients", text, True)
    elif moved:
        yield Change("Coefficients", f"In {name}, none moved by more than chance.")
    if alone := [term for term in model["terms"] if term not in {move.term for move in moved}]:
        text = f"The earlier fit has no counterpart of {listing(alone)}."
        yield Change("Coefficients", text)


def _new_rows(score: Score | str | None) -> Iterator[Change]:
    if isinstance(score, str):
        yield Change("New rows", f"The earlier model is not scored on them: {score}")
    if not isinstance(score, Score):
        return
    offered = counted(score.offered, "new row")
    some = f"{score.rows:,} of {offered}" if score.rows < score.offered else offered
    expected = f", against {number(score.expected)} expected" if score.expected else ""
    parts = [
        f"On {some}, the earlier “{score.model}” has an RMSE of {number(score.rmse)}{expected}",
        f"observed less predicted averages {signed(score.bias)}",
    ]
    if score.coverage is not None:
        parts.append(f"its 95% prediction intervals cover {percent(score.coverage)}")
    tests = {"less accurate": score.worse, "biased": score.biased}
    faults = [word for word, failed in tests.items() if failed]
    verdict = f" It is {listing(faults)} on them." if faults else ""
    if not faults and score.expected and score.rmse > WORSE * score.expected:
        verdict = " The rows are too few, or too far from the old ones, to rule out chance."
    yield Change("New rows", f"{'; '.join(parts)}.{verdict}", bool(faults))
    if score.unpredictable:
        text = (
            f"It cannot predict {counted(score.unpredictable, 'new row')}, for a level that it has "
            "not seen or a value that it cannot transform."
        )
        yield Change("New rows", text, True)


def _warnings(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[Change]:
    old, new = (
        {(w["kind"], w["subject"]): w for w in results["warnings"] if w["kind"] != "assumption"}
        for results in (before, after)
    )
    leading = {r[role] for r in (before, after) for role in ("best", "chosen")}
    others = {model["name"] for model in after["models"]} - leading
    appeared = [warning for key, warning in new.items() if key not in old]
    appeared.sort(key=lambda warning: warning["subject"] in others)
    cleared = [warning for key, warning in old.items() if key not in new]
    for word, group in (("New", appeared), ("Cleared", cleared)):
        for warning in group[:5]:
            flagged = group is appeared and warning["subject"] not in others
            yield Change("Warnings", f"{word}: {warning['text']}", flagged)
        if len(group) > 5:
            yield Change("Warnings", f"{word}: {len(group) - 5:,} more, listed in results.json.")


def _assumptions(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[Change]:
    old = {check["name"]: check["level"] for check in before["assumptions"]}
    for check in after["assumptions"]:
        was, name = old.get(check["name"], check["level"]), check["name"].replace("_", " ")
        if check["level"] == "problem" != was:
            # From "look" to "problem" is a small step, which chance often takes.
            yield Change("Warnings", f"New problem with {name}: {check['reason']}", was != "look")
        elif was == "problem" and check["level"] in ("fine", "look"):
            yield Change("Warnings", f"Cleared: the problem with {name}.")
