"""A model that was stored by a run, or saved to a file."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from regpipe.api import AnyPath
from regpipe.api.sources import NewRows, RowsToPredict, new_table
from regpipe.errors import listing
from regpipe.planning.routing import Router
from regpipe.planning.scoring import ScoringModel
from regpipe.runs import scoring_run
from regpipe.runs.execute import explained
from regpipe.runs.groups.stored import load_stored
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


class StoredModels(Mapping[str, StoredModel]):
    """The model of each of a study's groups or data files that has one."""

    def __init__(self, router: Router) -> None:
        self._router, members = router, router.members.items()
        self._usable = {name: own for name, own in members if own.model and not own.error}
        self.notes: list[str] = [
            f"{name}: {note}"
            for name, own in members
            for note in filter(None, (*own.notes, own.error))
        ]
        """What is amiss with any group's runs."""

    def predict(self, new: NewRows) -> pd.DataFrame:
        """Predict each row from its own model, which `model_name` and `model_run` identify."""
        rows = RowsToPredict(new)
        return pd.DataFrame(self._router.score(rows.read).columns, rows.index)

    def __getitem__(self, name: object) -> StoredModel:
        own = self._usable[str(name)]
        assert own.model is not None
        model = StoredModel(scoring_run.Loaded(own.model, notes=tuple(own.notes)))
        model.run = own.run
        return model

    def __iter__(self) -> Iterator[str]:
        return iter(self._usable)

    def __len__(self) -> int:
        return len(self._usable)

    def __repr__(self) -> str:
        return f"<the models of {listing(self)}>"


def load_model(source: AnyPath, run: int | None = None) -> StoredModel | StoredModels:
    """Load a saved file or, from a study's output folder, the latest run that passed its checks.

    The folder of a study with `by`, or with many data files, gives `StoredModels`.
    """
    found = load_stored(Path(source), run)
    return StoredModels(found) if isinstance(found, Router) else StoredModel(found)


def save(model: ScoringModel, file: Path) -> None:
    with explained(file):
        write_whole(file, model_file.to_bytes(model))
