"""A finished study that has `by`."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

import pandas as pd

from regpipe.api import AnyPath, group_summary
from regpipe.api.group_predicting import member_of, reading_of
from regpipe.api.sources import NewRows, RowsToPredict, frame_of
from regpipe.api.study_result import Result
from regpipe.errors import InputError, RegpipeError, suggestion
from regpipe.planning.groups import Split
from regpipe.planning.routing import Router
from regpipe.runs.groups.fitting import fit_groups
from regpipe.runs.groups.running import lines
from regpipe.runs.groups.summary import summarise_fits
from regpipe.study.pipeline import DEFAULT_FORMATS, Format, formats_of
from regpipe.study.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regpipe.charts.axes_backend import UserAxes
    from regpipe.runs.execute import Outcome


class GroupResults(Mapping[str, Result]):
    """The `Result` of each group that could be fitted, by its value as text."""

    def __init__(self, split: Split, index: "pd.Index[Any] | None" = None) -> None:
        self._split, self._fits = split, fit_groups(split)
        self._results = {
            value: Result(own, None if index is None else index.take(split.rows[value]))
            for value, own in self._fits.items()
            if not isinstance(own, RegpipeError)
        }
        self.study: Study = split.study
        self.failed: dict[str, RegpipeError] = {
            value: own for value, own in self._fits.items() if isinstance(own, RegpipeError)
        }
        """Why each other group has no result."""
        if not self._results:
            raise InputError(*lines(self._data, "problems"))
        if self.failed:  # Or a loop over the results would pass them by unnoticed.
            warn("\n".join(lines(self._data, "problems")), stacklevel=3)

    @property
    def warnings(self) -> list[str]:
        """The groups that failed, and the rows that are in none."""
        own = (warning["text"] for warning in self._data["warnings"])
        return [*lines(self._data, "problems"), *own]

    @property
    def groups(self) -> pd.DataFrame:
        """One row for each group, with its status and its chosen model."""
        columns = ["name", "status", "rows_read", "rows_used", "chosen", "formula", "firm"]
        return frame_of(self._data["groups"], "name", columns).rename_axis(self._split.column)

    @property
    def winners(self) -> pd.DataFrame:
        """How many groups chose each model."""
        return frame_of(self._data["winners"], "name")

    @property
    def coefficients(self) -> pd.DataFrame:
        """The commonest choice's coefficients in every group. `p` allows for their number."""
        return frame_of([row for t in self._terms for row in t["groups"]], ["group", "term"])

    @property
    def differences(self) -> pd.DataFrame:
        """Whether the groups differ in each of those coefficients."""
        return frame_of(self._terms, "term", ["term", "compared", "p", "differ"])

    def predict(
        self, new: NewRows, model: str | None = None, average: bool = False
    ) -> pd.DataFrame:
        """Predict each row from its own group's model. See `Result.predict`."""
        members = {value: member_of(own, model, average) for value, own in self._fits.items()}
        if not any(member.model for member in members.values()):
            raise InputError(str(members[next(iter(self))].error))
        rows = RowsToPredict(new)
        routed = Router(members, self._split.column, reading_of(self._split)).score(rows.read)
        return pd.DataFrame(routed.columns, rows.index)

    def plot(self, *, ax: "UserAxes | None" = None) -> "Figure":
        """Draw the forest plot, on a new Figure or on one of `ax` for each coefficient."""
        from regpipe.charts.axes_backend import draw
        from regpipe.runs.groups.page import summary_report

        if not (figures := summary_report(self.study, self._data).figures):
            raise InputError("the groups have no coefficients in common to draw.")
        return draw(figures["coefficients"].chart, ax)

    def write(self, folder: AnyPath, formats: Sequence[Format] = DEFAULT_FORMATS) -> "Outcome":
        """Write the summary into `folder`, and each group's run into a folder within it."""
        from regpipe.runs.execute import explained
        from regpipe.runs.groups.publishing import publish_groups

        with explained(Path(folder)):
            outcome = publish_groups(
                self._split, Path(folder), formats_of(formats), fits=self._fits
            )
        if outcome.exit_code == RegpipeError.exit_code:  # As when the PDF could not be made.
            raise RegpipeError("\n".join(outcome.problems))
        return outcome

    def to_dict(self) -> dict[str, Any]:
        """Give what the summary's results.json holds, but for folders and checks."""
        return deepcopy(self._data)

    def __getitem__(self, value: object) -> Result:
        if (name := str(value)) in self._results:
            return self._results[name]
        why = self.failed.get(name) or suggestion(name, self._results)
        raise KeyError(f"there is no result for the group '{name}'. {why}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        data = self._data
        rows = group_summary.table(data)
        table = [pd.DataFrame(rows[1:], columns=rows[0]).to_string(index=False)] if rows else []
        warnings = (f"warning: {text}" for text in self.warnings)
        return "\n".join(
            [group_summary.heading(data), *table, *group_summary.verdict(data), *warnings]
        )

    @property
    def _terms(self) -> list[dict[str, Any]]:
        return list(across["coefficients"]) if (across := self._data["across"]) else []

    @cached_property
    def _data(self) -> dict[str, Any]:
        return summarise_fits(self._split, self._fits)
