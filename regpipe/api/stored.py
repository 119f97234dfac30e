"""A model that was stored by a run, or saved to a file."""

from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from regpipe.api import AnyPath
from regpipe.api.sources import NewRows, new_table
from regpipe.planning.scoring import ScoringModel
from regpipe.runs import scoring_run
from regpipe.runs.execute import explained
from regpipe.runs.store import model_file
from regpipe.runs.store.disk import write_whole


class StoredModel:
    """It predicts, and needs neither the study nor its data."""

    def __init__(self, loaded: scoring_run.Loaded) -> None:
        self._model, run = loaded.model, loaded.run
        self.name: str = loaded.model.name
        self.formula: str = loaded.model.formula
        self.run: int | None = run.record.run if run else None
        """Its number in the history. None if it was loaded from a file."""
        self.time: datetime | None = run.record.time if run else None
        self.notes: list[str] = list(loaded.notes)
        """What is amiss with this run, or with later ones."""

    def predict(self, new: NewRows) -> pd.DataFrame:
        """Predict new rows in the response's own units. See `Result.predict`."""
        table, index = new_table(self._model, new)
        return pd.DataFrame(self._model.score(table), index)

    def save(self, file: AnyPath) -> None:
        """Write it as JSON, for `load_model` and `regpipe predict`."""
        save(self._model, Path(file))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model as the JSON of `save`, since the fit itself may hold its rows."""
        return {**vars(self), "_model": model_file.to_bytes(self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _model=model_file.from_bytes(state["_model"], "this pickle"))

    def __repr__(self) -> str:
        return f"<{self.name}{f' of run {self.run}' if self.run else ''}: {self.formula}>"


def load_model(source: AnyPath, run: int | None = None) -> StoredModel:
    """Load a saved file or, from a study's output folder, the latest run that passed its checks."""
    return StoredModel(scoring_run.load(Path(source), run))


def save(model: ScoringModel, file: Path) -> None:
    with explained(file):
        write_whole(file, model_file.to_bytes(model))
