"""A fitted model with all that it needs to score rows, and no study or data."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.predictions import PredictionRule, known_groups
from regpipe.models import GroupEffects
from regpipe.planning.new_rows import in_notation, require, require_within, with_lags
from regpipe.planning.subject import Subject
from regpipe.sample.bounds import Bound
from regpipe.sample.lags import Lags
from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.table import Array, Table
from regpipe.workers import one_blas_thread

Columns: TypeAlias = dict[str, Array | Sequence[str | None]]


@frozen(eq=False)
class Reading:
    """How new rows are read."""

    specs: Mapping[str, ColumnSpec] = field(default_factory=dict)
    notation: Mapping[str, str] = field(default_factory=dict)
    everything: bool = False  # Whether a large file's other columns are wanted too.

    def read(self, source: DataSource) -> Table:
        from regpipe.data.reader import read

        wanted = None if self.everything else self.specs
        return read(in_notation(self.notation, source), Path(), self.specs, wanted)

    def agrees(self, other: "Reading") -> bool:
        specs = (self.specs.get(name, spec) == spec for name, spec in other.specs.items())
        return not self.specs or (self.notation == other.notation and all(specs))

    def __or__(self, other: "Reading") -> "Reading":
        return Reading({**self.specs, **other.specs}, other.notation, self.everything)


@frozen(eq=False)
class ScoringModel:
    name: str
    formula: str
    rule: PredictionRule
    specs: Mapping[str, ColumnSpec]  # How new rows' columns are read.
    notation: Mapping[str, str]  # The `decimal` and `dates` that the study states.
    lags: Lags | None
    bounds: Sequence[Bound]  # Of the columns that it reads, and of those derived from them.
    subject: Subject

    @property
    def reading(self) -> Reading:
        return Reading(self.specs, self.notation, bool(self.subject.neighbours))

    def score(self, new: Table) -> Columns:
        """Give one value per row under each heading. A row that has no prediction has a reason."""
        with one_blas_thread():
            return self.columns(new)

    def columns(self, new: Table) -> Columns:
        """Return what `score` does, for a caller that has already limited the BLAS threads."""
        fit, domain = self.rule.fit, self.rule.domain
        new = with_lags(new, self.lags, domain.columns, domain.lags)
        needed = [name for part in domain.inputs for name in part.columns]
        needed += fit.model.response.inputs
        require(new, dict.fromkeys(needed), domain.columns, domain.groups)
        require_within(self.bounds, new, domain.columns)
        found = self.rule.predict(new)
        columns: Columns = {"fit": found.fit, "fit_is": [fit.model.statistic] * new.rows}
        columns |= found.columns()
        columns |= {f"p_{level}": values for level, values in found.probabilities.items()}
        if isinstance(fit, GroupEffects):
            columns["new_group"] = self._new_groups(fit, new)
        notes, reasons = list(found.extrapolations), list(found.reasons)
        for name, rows, text in self.subject.others(new):
            if name == self.subject.by:  # Its own group has a model, or none fits it.
                for values in (own for own in columns.values() if isinstance(own, np.ndarray)):
                    values[rows] = np.nan
                for row in rows.tolist():
                    notes[row], reasons[row] = None, text
            elif name not in domain.columns:
                for row in rows.tolist():
                    notes[row] = None if reasons[row] else text
        return columns | {"extrapolation": notes, "reason": reasons}

    def _new_groups(self, fit: GroupEffects, new: Table) -> list[str | None]:
        """Name, for each row, the groupings in which it has no fitted group."""
        labels = np.array([table.grouping.label for table in fit.tables])
        is_new = ~np.array(known_groups(fit, new, self.rule.domain.columns)).T
        patterns, which = np.unique(is_new, axis=0, return_inverse=True)
        texts = [", ".join(labels[pattern]) or None for pattern in patterns]
        return [texts[j] for j in which.ravel().tolist()]
