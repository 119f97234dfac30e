"""A result as the next run of a study: what it leaves for later ones, and its new rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regpipe.errors import listing
from regpipe.result import StudyResult
from regpipe.runs.changes.arrivals import arrivals
from regpipe.runs.changes.compare import RunState
from regpipe.runs.changes.new_row_errors import Score, score
from regpipe.runs.changes.order import Order, order_of
from regpipe.runs.changes.row_matching import Match
from regpipe.runs.store.record import Inputs
from regpipe.runs.store.snapshot import Snapshot, identify, take
from regpipe.runs.store.stored_model import from_data
from regpipe.sample.blocks import Sample


def state_after(
    result: StudyResult, inputs: Inputs, results: Mapping[str, Any], before: RunState | None
) -> RunState:
    """`results` is what results.json holds."""
    order = order_of(result)
    snapshot = take(result, order, before.snapshot.chosen if before else None)
    return RunState(inputs, results, snapshot, identify(result, order, snapshot))


def with_new_rows(
    after: RunState, result: StudyResult, then: Snapshot, matched: Match | str
) -> RunState:
    """Add what needs the data: the new rows' values, and the earlier model's errors on them."""
    now = after.snapshot
    if isinstance(matched, str):
        return replace(after, snapshot=replace(now, score=matched))
    table, order, found = Sample(result.dataset.table), order_of(result), {}
    if len(matched.added):
        found = arrivals(table, matched.added, now.columns, order)
    scored = _score(result, order, then, now, matched)
    return replace(after, snapshot=replace(now, score=scored, arrivals=found))


def _score(
    result: StudyResult, order: Order, then: Snapshot, now: Snapshot, matched: Match
) -> Score | str | None:
    sample = result.dataset.complete
    new = sample.where(np.isin(sample.table_rows(np.arange(sample.rows)), matched.added))
    if not new.rows:
        return None
    if then.chosen is None or then.usual is None:
        return "that run chose no model, or one with too many coefficients or groups to store."
    model = from_data(then.models[then.chosen])
    if retyped := [n for n in model.inputs if now.columns[n].kind != then.columns[n].kind]:
        return f"the type of {listing(retyped)} has changed."
    return score(model, then.usual, new, order)
