"""A finished study, as DataFrames, figures and files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from regpipe.api import AnyPath, display, predicting
from regpipe.api.candidate import Model
from regpipe.api.sources import NewRows, coefficient_frame, frame_of
from regpipe.criteria import CRITERIA
from regpipe.errors import RegpipeError, require_known
from regpipe.report.export.results_json import as_data
from regpipe.result import StudyResult
from regpipe.study.pipeline import DEFAULT_FORMATS, Format, formats_of
from regpipe.study.study import Study
from regpipe.workers import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regpipe.api.tables import PaperTable
    from regpipe.charts.axes_backend import UserAxes
    from regpipe.report import content
    from regpipe.runs.execute import Outcome


class Result:
    """What a study found. `result[name]` is one candidate, and iterating gives all, best first."""

    def __init__(self, found: StudyResult, index: "pd.Index[Any] | None" = None) -> None:
        self._found = found
        self._models = {model.name: Model(found, model, index) for model in found.models}
        self.study: Study = found.study
        self.warnings: list[str] = [warning.text for warning in found.warnings]

    @property
    def best(self) -> Model:
        """The top-ranked candidate."""
        best = self._found.best
        return self._find(best.name if best else None)

    @property
    def chosen(self) -> Model:
        """The study's `choose`, or else the best."""
        return self._find(None)

    @property
    def ranking(self) -> pd.DataFrame:
        """One row per candidate, best first, with columns named as in results.json."""
        listed = [CRITERIA[name].key for name in self._found.plan.selection.criteria]
        columns = [
            "name", "rank", "formula", "k", listed[0], "delta", "weight", *listed,
            "aic", "aicc", "bic", "adj_r2_original", "aic_as_fitted", "bic_as_fitted", "r2",
            "adj_r2", "family", "link", "n", "reason",
        ]  # fmt: skip
        frame = frame_of(self._data["models"], "name", list(dict.fromkeys(columns)))
        return frame.astype({"rank": "Int64", "k": "Int64", "n": "Int64", "reason": object})

    @property
    def coefficients(self) -> pd.DataFrame:
        """Every fitted candidate's coefficients, indexed by model and term."""
        models = self._data["models"]
        rows = [{"model": m["name"], **row} for m in models for row in m.get("coefficients", ())]
        return coefficient_frame(rows, ["model", "term"])

    @property
    def term_weights(self) -> "pd.Series[float]":
        """The Akaike weight of all the candidates and subsets that have each term."""
        return pd.Series(self._found.term_weights, name="weight", dtype=float).rename_axis("term")

    @property
    def averaged_coefficients(self) -> pd.DataFrame:
        """The coefficients averaged by Akaike weight, among models of the best one's scale."""
        return frame_of(self._data["averaged_coefficients"], "name")

    @property
    def findings(self) -> pd.DataFrame:
        """The comparisons that the report makes for the chosen model, in words and numbers."""
        return self.chosen.findings

    @property
    def focus(self) -> pd.DataFrame:
        """Each comparison for the study's `focus`, adjusted and crude."""
        return frame_of(self._data["focus"], "predictor")

    @property
    def marginal_means(self) -> pd.DataFrame:
        """The mean at each level of a factor in `focus`, as `emmeans`."""
        return frame_of(self._data["marginal_means"], ["predictor", "name"])

    @property
    def pairwise(self) -> pd.DataFrame:
        """The differences between those means, with Tukey's intervals and p-values."""
        return frame_of(self._data["pairwise"], ["predictor", "name"])

    @property
    def hypotheses(self) -> pd.DataFrame:
        """The tests of the study's `hypotheses`, as `car::linearHypothesis`."""
        return frame_of(self._data["hypotheses"], "name")

    @property
    def correlations(self) -> pd.DataFrame:
        """Pearson's correlations of the study's numeric variables, on the rows used."""
        from regpipe.report.tables.correlation_table import correlation_matrix

        names, matrix = correlation_matrix(self._found)
        return pd.DataFrame(matrix, names, names)

    @property
    def nested_tests(self) -> pd.DataFrame:
        """The tests that the study's `nested_tests` asks for."""
        return frame_of(self._data["nested_tests"], "name")

    def predict(
        self, new: NewRows, model: str | None = None, average: bool = False
    ) -> pd.DataFrame:
        """Predict new rows from the chosen model, or from `model`, in the response's own units.

        `fit_is` says whether `fit` is a median or a mean. `average` adds `averaged_mean`: the
        candidates' means, averaged by Akaike weight. A row with no prediction has a `reason`.
        """
        return self._find(model).predict(new, average)

    @property
    def figure_names(self) -> list[str]:
        """The names of the report's figures, and of those that it can add."""
        return list(self._figures)

    def figure(self, name: str, *, ax: "UserAxes | None" = None) -> "Figure":
        """Draw one of the report's figures, on a new Figure or on one of `ax` for each panel."""
        from regpipe.charts.axes_backend import draw

        require_known(name, self._figures, "figure")
        return draw(self._figures[name].chart, ax)

    @one_blas_thread()
    def table(self, name: str, **options: Any) -> "PaperTable":
        """Build "table1", "models" or "aicc", with options as under `report.tables`."""
        from regpipe.api.tables import PaperTable

        return PaperTable(self._found, name, options)

    def write(self, folder: AnyPath, formats: Sequence[Format] = DEFAULT_FORMATS) -> "Outcome":
        """Write the report and results.json into `folder`, and add the run to its history."""
        from regpipe.runs.execute import save

        outcome = save(self._found, Path(folder), formats_of(formats))
        if outcome.exit_code == RegpipeError.exit_code:  # As when the PDF could not be made.
            raise RegpipeError("\n".join(outcome.problems))
        return outcome

    def to_dict(self) -> dict[str, Any]:
        """Give what results.json holds."""
        return as_data(self._found)

    def __getitem__(self, name: str) -> Model:
        return self._find(name)

    def __contains__(self, name: object) -> bool:
        return name in self._models

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models.values())

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return display.result_text(self._data)

    def _repr_html_(self) -> str:
        return display.result_html(self._data)

    def _find(self, name: str | None) -> Model:
        return self._models[predicting.find(self._found, name).name]

    @cached_property
    def _data(self) -> Mapping[str, Any]:
        return as_data(self._found)

    @cached_property
    @one_blas_thread()
    def _figures(self) -> "dict[str, content.Figure]":
        from regpipe.report.on_request import FIGURES
        from regpipe.report.outline import report

        shown = report(self._found).figures
        more = (build(self._found) for name, build in FIGURES.items() if name not in shown)
        return shown | {figure.key: figure for figure in more if figure}
