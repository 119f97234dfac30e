"""What a study file may say."""

import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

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


_DATA_FILE = re.compile(
    r"\.(csv|tsv|txt|dat|xls[xmb]?|ods|parquet|rd[as]|rdata|dta|sav|por|sas7bdat|xpt|gz|zip)$", re.I
)


class Folds(Section):
    """How rows are split for cross-validation."""

    folds: Annotated[int, Field(ge=2, le=100)] = 10
    repeats: Annotated[int, Field(ge=1, le=100)] = 3
    group: str | None = None
    """A column whose rows stay together in one fold, and in one draw of the bootstrap."""
    time: str | None = None
    """A column that orders the rows. Each fold is then predicted from earlier rows only."""


class HeldBack(Section):
    """Which rows are kept out of every fit, to test the candidates on."""

    where: str | None = None
    """An R condition that the test rows meet."""
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """A share of the rows or groups, at random, or of the times, at their end."""
    last: Annotated[int, Field(ge=1)] | None = None
    """So many values of `time`, at their end."""
    file: Source | None = None
    """A data file with the same columns."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give one of `where`, `share`, `last` and `file`")
        if self.file and self.file.remote:
            raise ValueError("the test rows must be in a file. Download them first")
        return self


def _held_back(value: object) -> object:
    if isinstance(value, int | float) or re.fullmatch(r"[-+.\d]+", str(value)):
        return {"share": value}
    if isinstance(value, str):
        return {"file" if _DATA_FILE.search(value) else "where": value}
    return {"file": value} if isinstance(value, dict) and "path" in value else value


class Clustered(Section):
    """Errors clustered by one column, or by several at once."""

    cluster: Annotated[Several[str], Field(min_length=1, max_length=3)]


class NeweyWest(Section):
    """Newey-West errors over this many lags of `time`."""

    hac: Annotated[int, Field(ge=0)]


ErrorsName: TypeAlias = Literal["auto", "classical", "hc0", "hc1", "hc2", "hc3", "cluster", "hac"]


class Multiple(Section):
    """Multiple imputation, with this many completed data sets."""

    multiple: Annotated[int, Field(ge=2, le=500)]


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
    group: str | None = None
    """A column whose rows with one value are not independent, such as a person or a school."""
    time: str | None = None
    """A column that orders the rows, within `group`."""
    by: str | None = None
    """A column. The whole study runs once for each of its values, with a summary across them."""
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
    impute: Literal["simple", "multiple"] | Multiple | None = None
    """How to fill the predictors' gaps. Default: leave out the rows that have any."""
    lump: Annotated[int, Field(ge=0)] = 0
    """Merge each factor's levels that have fewer rows than this."""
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
    standard_errors: ErrorsName | Clustered | NeweyWest = "auto"
    """With `auto`, tables are R's and findings use errors that hold. Any other sets both."""
    level: Annotated[float, Field(ge=0.5, le=0.9999)] = 0.95
    """The confidence level of every interval, which also decides what is a clear finding."""
    focus: Several[str] = ()
    """The predictors that the study is about. They lead the report, and searches keep them."""
    hypotheses: dict[str, Annotated[Several[str], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    """Equations in the chosen model's coefficients. Those of one name are tested together."""
    predict: tuple[dict[str, str], ...] | Source | None = None
    """Rows to predict, in the data file's own units, or a file of them."""
    test: (
        Annotated[
            HeldBack, BeforeValidator(_held_back, json_schema_input_type=str | float | HeldBack)
        ]
        | None
    ) = None
    """Rows held back to test on: a condition, a share, a data file, or {last: 13} with `time`."""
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

    @property
    def folds(self) -> Folds:
        """`cv`, with the study's `group` and `time` where it names none."""
        own = self.cv or Folds()
        return own.model_copy(
            update={"group": own.group or self.group, "time": own.time or self.time}
        )

    @property
    def analysis(self) -> str:
        """All the settings, in order, but for those that only word or dress the report."""
        wording: dict[str, Any] = dict.fromkeys(("title", "author", "course", "date"), True)
        wording |= {"question": True, "report": True, "models": {"__all__": {"note"}}}
        dress = {"brief", "paper", "logo", "template", "text", "sections"}
        own = self.model_dump(exclude=wording, exclude_unset=True)
        return repr((own, self.report.model_dump(exclude=dress)))

    @property
    def sources(self) -> list[DataSource]:
        """The data, and any other file of rows."""
        named = (self.data, self.predict, self.test and self.test.file)
        return [source for source in named if isinstance(source, DataSource)]

    @property
    def imputations(self) -> int:
        """The number of completed data sets that `impute` asks for. 0 unless it is multiple."""
        if isinstance(self.impute, Multiple):
            return self.impute.multiple
        return 20 if self.impute == "multiple" else 0

    @property
    def structure(self) -> dict[tuple[str, ...], str]:
        """The columns that group or order the rows, by the place that names each."""
        errors, own = self.standard_errors, self.cv or Folds()
        clusters = errors.cluster if isinstance(errors, Clustered) else ()
        named: dict[tuple[str, ...], str | None] = {
            ("group",): self.group,
            ("time",): self.time,
            ("cv", "group"): own.group,
            ("cv", "time"): own.time,
            **{("standard_errors", name): name for name in clusters},
        }
        return {place: name for place, name in named.items() if name}
