"""What a study file may say."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.study.mapping import Section, Several
from regpipe.study.model_keys import Criterion, Family, LinkName, Model, Scale
from regpipe.study.report_keys import ReportSpec
from regpipe.study.rerun_keys import Checks, History

Source = Annotated[
    DataSource,
    BeforeValidator(
        lambda value: {"path": value} if isinstance(value, str) else value,
        json_schema_input_type=str | DataSource,
    ),
]


class Folds(Section):
    """How rows are split for cross-validation."""

    folds: Annotated[int, Field(ge=2, le=100)] = 10
    repeats: Annotated[int, Field(ge=1, le=100)] = 3
    group: str | None = None
    """A column whose rows stay together in one fold, and in one draw of the bootstrap."""
    time: str | None = None
    """A column that orders the rows. Each fold is then predicted from earlier rows only."""


class Stability(Section):
    """How much work goes into repeating the whole selection on resamples."""

    resamples: Annotated[int, Field(ge=0, le=100_000)] = 200
    """The most bootstrap resamples to draw."""
    budget: Annotated[float, Field(ge=0, le=1e6)] = 1
    """A multiple of the default work budget. 0 switches the checks off."""


def _switch(value: object) -> object:
    words: dict[str, object] = {"off": {"budget": 0}, "false": {"budget": 0}, "on": {}, "true": {}}
    return words.get(str(value).lower(), value)


class StudySpec(Section):
    """A regpipe study: the data, the candidate models and how to compare them."""

    title: str | None = None
    author: str | None = None
    course: str | None = None
    date: str | None = None
    question: str | None = None
    """The question that the report answers."""
    data: Source
    """The data file, relative to this one."""
    id: str | None = None
    """A column that labels rows. Default: the row's number."""
    columns: dict[str, ColumnSpec] = Field(default_factory=dict)
    """Labels, units, types and levels."""
    derive: dict[str, str] = Field(default_factory=dict)
    """New columns, as R expressions, in order."""
    filter: str | None = None
    """An R condition that rows must meet."""
    center: Several[str] = ()
    """Columns to centre on their mean."""
    standardize: Several[str] = ()
    """Columns to centre and divide by their standard deviation."""
    weights: str | None = None
    """A column or expression of precision weights, as lm(weights =)."""
    response: str | None = None
    """The column on whose scale models are compared. Default: the first model's."""
    family: Family = "gaussian"
    """The default family of the models."""
    link: LinkName | None = None
    """The link of the default family."""
    models: Annotated[dict[str, Model], Field(min_length=1)]
    """The candidates, by name."""
    responses: Annotated[Several[Scale], Field(min_length=1)] = ("identity",)
    """The scales on which to fit each least-squares model of the bare response."""
    criteria: Annotated[Several[Criterion], Field(min_length=1)] = ("aic", "bic", "adj_r2")
    """What to compare by. The first one ranks."""
    choose: str | None = None
    """Your final model, where it is not the top-ranked one."""
    nested_tests: tuple[tuple[str, str], ...] = ()
    """Pairs of models to test against each other."""
    standard_errors: Literal["classical", "hc0", "hc1", "hc2", "hc3"] = "classical"
    predict: tuple[dict[str, str], ...] | Source | None = None
    """Rows to predict, in the data file's own units, or a file of them."""
    cv: Folds | None = None
    """Options for cross-validation. Giving any adds its error to the ranking."""
    stability: Annotated[
        Stability, BeforeValidator(_switch, json_schema_input_type=bool | str | Stability)
    ] = Field(default_factory=Stability)
    """The checks of how firm the choice is, or `off`."""
    seed: Annotated[int, Field(ge=0)] = 1
    """Fixes folds, resamples and quantile residuals."""
    report: ReportSpec = Field(default_factory=ReportSpec)
    checks: Checks = Field(default_factory=Checks)
    """Conditions for unattended reruns. A failed one gives exit code 3."""
    history: History = Field(default_factory=History)
    """How many past runs to keep."""
