"""One candidate of a finished study."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regpipe.api import AnyPath, display, mixed_frames, predicting
from regpipe.api.sources import NewRows, coefficient_frame, frame_of, new_table, row_index
from regpipe.errors import InputError
from regpipe.inference.downweighted import downweighted
from regpipe.inference.residuals import diagnose
from regpipe.models import Downweighting, Exportable, Fit, Penalised
from regpipe.report.export.results_json.model import anova_rows, model_data
from regpipe.report.export.results_json.study import findings
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.blocks import Block
from regpipe.workers import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regpipe.charts.axes_backend import UserAxes


class Model:
    """A candidate. What the run left out for all but the leaders is worked out when asked for."""

    def __init__(self, result: StudyResult, model: ModelResult, index: "pd.Index[Any] | None"):
        self._result, self._model, self._index = result, model, index
        self.name: str = model.name
        self.formula: str = model.standing.candidate.text
        self.rank: int | None = model.standing.rank
        self.reason: str | None = model.standing.reason
        """Why it is unranked."""

    @property
    def coefficients(self) -> pd.DataFrame:
        """One row per term, with R's names. An aliased term is NaN throughout."""
        self._require_fit()
        rows = [asdict(row) for row in self._model.coefficients]
        return coefficient_frame(rows, "term")

    @property
    def random_effects(self) -> pd.DataFrame:
        """Standard deviations and correlations, as lme4's `VarCorr`. Empty if there are none."""
        return mixed_frames.random_effects(self._require_fit())

    @property
    def group_effects(self) -> pd.DataFrame:
        """Each group's effects and their conditional standard deviations, as lme4's `ranef`."""
        no_rows = Block(self._result.dataset.sample, 0, 0)
        return mixed_frames.group_effects(self._require_fit(), no_rows)

    @property
    def statistics(self) -> "pd.Series[float]":
        """The criteria, R², the F test and the tests of assumptions, named as in results.json."""
        found = self._data | self._data["diagnostics"]
        del found["max_cooks_row"]
        numbers = {k: v for k, v in found.items() if type(v) in (int, float)}
        return pd.Series(numbers, dtype=float, name=self.name)

    @property
    def test(self) -> "pd.Series[float]":
        """Its errors on the rows that `test` holds back. Empty if there are none."""
        return pd.Series(self._model.test or {}, dtype=float, name=self.name)

    @property
    def anova(self) -> pd.DataFrame:
        """The sequential table, as R's `anova(fit)`."""
        return frame_of(self._data["anova"], "term")

    @property
    def anova_type2(self) -> pd.DataFrame:
        """The marginal table, as `car::Anova`. Empty where it would need too many refits."""
        return frame_of(anova_rows(self._as_chosen.marginal_anova), "term")

    @property
    def anova_type3(self) -> pd.DataFrame:
        """The table of `car::Anova(type = 3)` under sum contrasts. Empty if columns are aliased."""
        result = self._as_chosen
        return frame_of(anova_rows(result.anova_by_type(self._detailed)[1]), "term")

    @property
    def findings(self) -> pd.DataFrame:
        """The comparisons that a report on this model makes, in words and numbers."""
        return frame_of(findings(self._as_chosen), "predictor")

    @property
    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation, as `car::vif`."""
        return frame_of(self._data["diagnostics"]["vif"], "term")

    @property
    @one_blas_thread()
    def diagnostics(self) -> pd.DataFrame:
        """One row for each row that was fitted, on the data's index and the left side's scale."""
        fit, sample = self._detailed.fit, self._result.dataset.sample
        assert fit is not None
        rows = diagnose(fit, sample, self._result.study.spec.seed, most=sample.rows).rows
        observed = sample.evaluate(fit.model.response.expression).values
        columns = {
            "observed": observed,
            "fitted": rows.fitted,
            "residual": observed - rows.fitted,
            "pearson": rows.residual,
            "standardized": rows.standardized,
            "studentized": rows.studentized,
            "leverage": rows.leverage,
            "cooks_distance": rows.cooks,
        }
        return pd.DataFrame(columns, self._rows_used)

    @property
    def downweighted(self) -> pd.DataFrame:
        """The rows that a robust fit gives less than full weight, the lightest first."""
        if not isinstance(fit := self._require_fit(), Downweighting):
            raise InputError(f"'{self.name}' downweights no rows. `method: robust` does.")
        found = downweighted(fit, self._result.dataset.sample)
        return pd.DataFrame(found.columns(), self._rows_used.take(found.positions))

    def predict(self, new: NewRows, average: bool = False) -> pd.DataFrame:
        """Predict new rows in the response's own units. See `Result.predict`."""
        model = predicting.scoring_model(self._result, self._detailed, average)
        table, index = new_table(model, new)
        columns = model.score(table)
        if average:
            columns = predicting.with_average(self._result, columns, table)
        return pd.DataFrame(columns, index)

    def save(self, file: AnyPath) -> None:
        """Write it as JSON that `regpipe.load_model` can predict from, without the data."""
        from regpipe.api.stored import save

        save(predicting.scoring_model(self._result, self._detailed, False), Path(file))

    def plot(
        self, panels: str | Sequence[str] | None = None, *, ax: "UserAxes | None" = None
    ) -> "Figure":
        """Draw the diagnostic plots, or those named, on a new Figure or on one of `ax` each.

        The names are "fitted", "qq", "scale_location", "leverage", "order" and "histogram". A
        quantile has "fitted", "share_below" and "order". A penalised model has "path" and
        "validation" too, which are drawn only if named.
        """
        from regpipe.charts.axes_backend import draw, select
        from regpipe.report.figures.penalty_plots import penalty_figure
        from regpipe.report.figures.residual_plots import diagnostic_figure

        chart = diagnostic_figure(self._result, self._detailed).chart
        fit = self._require_fit()
        if panels and isinstance(fit, Penalised) and (path := fit.path(self._result.qr)):
            chart = replace(chart, panels=[*chart.panels, *penalty_figure(fit, path).chart.panels])
        return draw(chart if panels is None else select(chart, panels), ax)

    def to_statsmodels(self) -> Any:
        """Give the same fit as statsmodels' results, less any aliased columns."""
        fit, covariance = self._detailed.fit, self._detailed.covariance
        if not (isinstance(fit, Exportable) and covariance):
            label = self._model.standing.candidate.fitted_by
            raise InputError(
                f"'{self.name}' ({label}) cannot be given to statsmodels, which has no class that "
                "holds the same fit. Use its tables and `predict` here, or the format `r`."
            )
        if fit.completions:
            raise InputError(
                f"'{self.name}' is pooled over imputations, and statsmodels' results hold a single "
                "data set. Use its tables and `predict` here."
            )
        if not fit.rank:
            raise InputError(
                f"'{self.name}' has no coefficients, which statsmodels does not allow."
            )
        sample, names = self._result.dataset.sample, fit.model.design.names
        block = Block(sample, 0, sample.rows)
        exog = pd.DataFrame(
            block.matrix(fit.columns), self._rows_used, [names[j] for j in fit.kept]
        )
        return fit.to_statsmodels(covariance, block, exog)

    def _require_fit(self) -> Fit:
        if self._model.fit is None:
            raise InputError(f"'{self.name}' could not be fitted: {self.reason}")
        return self._model.fit

    @cached_property
    def _detailed(self) -> ModelResult:
        return predicting.in_detail(self._result, self._model)

    @cached_property
    def _data(self) -> dict[str, Any]:
        return model_data(self._detailed, self._result)

    @cached_property
    def _as_chosen(self) -> StudyResult:
        own = self._model is self._result.chosen
        return self._result if own else replace(self._result, chosen=self._detailed)

    @property
    def _rows_used(self) -> "pd.Index[Any]":
        sample = self._result.dataset.sample
        index = row_index(sample.labels, sample.table.rows) if self._index is None else self._index
        return index.take(sample.table_rows(np.arange(sample.rows)))

    def __repr__(self) -> str:
        place = f"rank {self.rank}" if self.rank else "unranked"
        return f"<Model {self.name!r}: {self.formula}, {place}>"

    def _repr_html_(self) -> str:
        return display.model_html(self._model)
