"""What a run leaves for later ones to compare with: snapshot.json and rows.bin."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from regpipe.data.remote.array import cluster_of
from regpipe.formula.groups import Grouping
from regpipe.frozen import frozen
from regpipe.models import Storable
from regpipe.result import StudyResult
from regpipe.runs.changes import row_matching
from regpipe.runs.changes.arrivals import Arrival
from regpipe.runs.changes.new_row_errors import (
    QuantileScore,
    ResidualMoments,
    Score,
    residual_moments,
)
from regpipe.runs.changes.order import Order
from regpipe.runs.changes.profiles import Profile, profiles
from regpipe.runs.rerun_checks import COMPARING
from regpipe.runs.store.history import Run
from regpipe.runs.store.plain_data import plain, restored
from regpipe.runs.store.stored_model import can_store, signature, to_data

SNAPSHOT = "snapshot.json"
ROWS = "rows.bin"


@frozen(eq=False)
class Snapshot:
    rows: int
    rows_used: int
    id: str | None  # What identifies a row: the study's `id`, or its `time` and `group`.
    columns: Mapping[str, Profile]  # The file's columns that the models use.
    models: Mapping[str, Mapping[str, Any]]  # By signature: the chosen, and the last run's.
    chosen: str | None  # Its signature, if it is among `models`.
    usual: ResidualMoments | None
    adj_r2: float | None
    score: Score | str | None = None  # Of the baseline's model on this run's new rows.
    arrivals: Mapping[str, Arrival] | None = None  # Those rows' values, if they are known.

    def to_bytes(self) -> bytes:
        score = asdict(self.score) if isinstance(self.score, Score) else self.score
        data = vars(self) | {
            "columns": [[name, plain(asdict(profile))] for name, profile in self.columns.items()],
            "models": list(self.models.values()),
            "usual": self.usual and plain(asdict(self.usual)),
            "score": plain(score),
            "arrivals": None
            if self.arrivals is None
            else [[name, plain(asdict(own))] for name, own in self.arrivals.items()],
        }
        return json.dumps(data, separators=(",", ":"), allow_nan=False).encode()


def read_snapshot(run: Run) -> Snapshot:
    data = json.loads(run.read(SNAPSHOT))
    score, arrived = restored(data["score"]), restored(data.get("arrivals"))
    if isinstance(score, dict) and score.get("quantile"):
        score["quantile"] = QuantileScore(**score["quantile"])
    return Snapshot(
        rows=data["rows"],
        rows_used=data["rows_used"],
        id=data["id"],
        columns={name: Profile(**restored(profile)) for name, profile in data["columns"]},
        models={model["signature"]: model for model in data["models"]},
        chosen=data["chosen"],
        usual=data["usual"] and ResidualMoments(**restored(data["usual"])),
        adj_r2=data["adj_r2"],
        score=Score(**score) if isinstance(score, dict) else score,
        arrivals=None if arrived is None else {name: Arrival(**own) for name, own in arrived},
    )


def read_row_hashes(run: Run, snapshot: Snapshot) -> row_matching.RowHashes | None:
    if ROWS not in run.record.state:
        return None
    return row_matching.RowHashes.from_bytes(run.read(ROWS), snapshot.rows)


def take(result: StudyResult, order: Order, also: str | None) -> Snapshot:
    """`also` is the signature of another model to keep, if it is among the candidates."""
    sample, chosen = result.dataset.sample, result.chosen
    lags = sample.lags.windows if sample.lags else ()
    models: dict[str, Mapping[str, Any]] = {}
    for model in [*filter(None, [chosen]), *(result.models if also else ())]:
        if can_store(model) and (model is chosen or signature(model) == also):
            models.setdefault(signature(model), to_data(model, sample.weights))
    own = None
    if chosen and isinstance(chosen.fit, Storable) and chosen.detail and can_store(chosen):
        held_out = chosen.detail.diagnostics.loocv_rmse
        held_out = held_out if held_out > 0 else chosen.standing.values.get("cv", held_out)
        own = residual_moments(chosen.fit, sample, held_out, result.dataset.complete, order)
    r2 = chosen.standing.values["adj_r2"] if chosen else None
    return Snapshot(
        rows=sample.table.rows,
        rows_used=sample.rows,
        id=result.study.spec.id or ", ".join(order.columns) or None,
        columns=profiles(sample.table, _used(result), _groupings(result), order, lags),
        models=models,
        chosen=signature(chosen) if chosen and own else None,
        usual=own,
        adj_r2=float(r2) if r2 is not None and abs(r2) < float("inf") else None,
    )


def identify(
    result: StudyResult, order: Order, snapshot: Snapshot
) -> row_matching.RowHashes | None:
    sample = result.dataset.sample
    if sample.table.rows > row_matching.MAX_ROWS:
        return None
    checks = result.study.spec.checks
    if cluster_of(sample.table.columns) and all(getattr(checks, k) is None for k in COMPARING):
        return None  # A hash of each row would be most of what crosses the network.
    key = sample.labels if result.study.spec.id else None
    # A revised or late row changes the lags of others, which are still the same rows.
    own = snapshot.columns.keys() - (sample.lags.windows if sample.lags else ())
    return row_matching.identities(sample.table, sorted(own), key, order.columns)


def _groupings(result: StudyResult) -> list[Grouping]:
    models = filter(None, (model.standing.candidate.model for model in result.models))
    return list(dict.fromkeys(each for model in models for each in model.design.groupings))


def _used(result: StudyResult) -> list[str]:
    """Other columns are ignored, or a time stamp on each export would make every row new."""
    dataset = result.dataset
    parts = [dataset.originals.get(name) for name in dataset.needed]
    for model in result.models:
        if made := model.standing.candidate.model:
            parts += [*made.design.inputs, made.response.expression]
    parts += [part for grouping in _groupings(result) for part in grouping.parts]
    parts.append(dataset.sample.weights)
    used = {name for part in set(parts) if part for name in part.columns}
    used |= {*dataset.sample.lags.sources} if dataset.sample.lags else set()
    return [name for name in dataset.table.columns if name in used]
