"""A fitted model with all that it needs to score rows, and no study or data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from regpipe.data.reader import read
from regpipe.formatting import percentile
from regpipe.inference.predictions import PredictionRule, known_groups
from regpipe.models import GroupEffects
from regpipe.planning.new_rows import in_notation, require, require_within, with_lags
from regpipe.sample.bounds import Bound
from regpipe.sample.lags import Lags
from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.table import Array, Table

Columns: TypeAlias = dict[str, Array | Sequence[str | None]]


@dataclass(frozen=True, eq=False)
class ScoringModel:
    name: str
    formula: str
    rule: PredictionRule
    specs: Mapping[str, ColumnSpec]  # How new rows' columns are read.
    notation: Mapping[str, str]  # The `decimal` and `dates` that the study states.
    lags: Lags | None
    bounds: Sequence[Bound]  # Of the columns that it reads, and of those derived from them.

    def read(self, source: DataSource) -> Table:
        return read(in_notation(self.notation, source), Path(), self.specs, self.specs)

    def score(self, new: Table) -> Columns:
        """Give one value per row under each heading. A row that has no prediction has a reason."""
        fit, domain = self.rule.fit, self.rule.domain
        new = with_lags(new, self.lags, domain.columns, domain.lags)
        needed = [name for part in domain.inputs for name in part.columns]
        require(
            new, dict.fromkeys([*needed, *fit.model.response.inputs]), domain.columns, domain.groups
        )
        require_within(self.bounds, new, domain.columns)
        with threadpool_limits(1, "blas"):
            found = self.rule.predict(new)
        tau, is_linear = fit.model.estimator.quantile, fit.model.response.shape == "linear"
        statistic = "mean" if is_linear and not tau else percentile(tau or 0.5)
        columns: Columns = {"fit": found.fit, "fit_is": [statistic] * new.rows}
        columns |= found.columns()
        columns |= {f"p_{level}": values for level, values in found.probabilities.items()}
        if isinstance(fit, GroupEffects):
            columns["new_group"] = self._new_groups(fit, new)
        return columns | {"extrapolation": found.extrapolations, "reason": found.reasons}

    def _new_groups(self, fit: GroupEffects, new: Table) -> list[str | None]:
        """Name, for each row, the groupings in which it has no fitted group."""
        labels = np.array([table.grouping.label for table in fit.tables])
        is_new = ~np.array(known_groups(fit, new, self.rule.domain.columns)).T
        patterns, which = np.unique(is_new, axis=0, return_inverse=True)
        texts = [", ".join(labels[pattern]) or None for pattern in patterns]
        return [texts[j] for j in which.ravel().tolist()]
