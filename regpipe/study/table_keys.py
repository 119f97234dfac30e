"""The key `report.tables`: tables in the form that a paper prints them."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from regpipe.study.mapping import Section, Several

Statistic: TypeAlias = Literal[
    "n", "r2", "adj_r2", "r2_within", "r2_marginal", "r2_conditional", "sigma", "log_likelihood",
    "aic", "aicc", "bic", "qaic",
]  # fmt: skip


def _headed(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: name for name in names}
    return value


# Candidates in order, each with its heading. A list of names stands for their own headings.
Headings = Annotated[
    dict[str, str],
    BeforeValidator(_headed, json_schema_input_type=str | list[str] | dict[str, str]),
]


class TableSpec(Section):
    caption: str | None = None


class Table1Spec(TableSpec):
    """The variables, described for each group of rows."""

    by: str | None = None
    """The column whose values are the groups."""
    variables: Several[str] = ()
    """Default: the response and the predictors."""
    median: Several[str] = ()
    """Variables to describe by median and quartiles, in place of mean and SD."""
    categorical: Several[str] = ()
    """Numeric variables whose values are to be counted."""
    compare: Several[Literal["p", "smd"]] = ()
    """Add p-values, standardised mean differences, or both."""
    overall: bool = True
    rows: Literal["used", "all"] = "used"
    """With `all`, rows that were dropped for gaps or held back count too."""


class ModelTableSpec(TableSpec):
    """Models side by side, with their fit below."""

    models: Headings = Field(default_factory=dict)
    """Candidates in order, or a heading for each. Default: as in the study."""
    uncertainty: Literal["ci", "se", "none"] = "ci"
    position: Literal["below", "beside"] = "below"
    ratios: bool = True
    """Show odds or rate ratios where a model has them, unless `uncertainty` is se."""
    stars: bool = False
    p_values: bool = False
    decimals: Annotated[int, Field(ge=0, le=10)] | None = None
    collapse: Several[str] | None = None
    """Columns whose terms get one row that says Yes. Default: factors of over 10 levels."""
    statistics: Several[Statistic] = (
        "n", "r2", "adj_r2", "r2_marginal", "r2_conditional", "aic", "qaic",
    )  # fmt: skip


class AiccTableSpec(TableSpec):
    """Candidates ranked by AICc, with their terms, likelihoods and weights."""

    models: Headings = Field(default_factory=dict)
    """The candidates that share the weight, or a heading for each. Default: all."""
    top: Annotated[int, Field(ge=1)] = 20
    """The most rows to show."""


class Tables(Section):
    """Tables for a paper. Each takes its options, or `true`."""

    table1: Table1Spec | None = None
    models: ModelTableSpec | None = None
    aicc: AiccTableSpec | None = None

    @property
    def columns(self) -> list[tuple[tuple[str, ...], str]]:
        """The columns that the tables name, each with its place in the study."""
        named = {("models", "collapse"): self.models.collapse or ()} if self.models else {}
        if one := self.table1:
            named["table1", "by"] = (one.by,) if one.by else ()
            named |= {
                ("table1", k): getattr(one, k) for k in ("variables", "median", "categorical")
            }
        return [(("report", "tables", *key), n) for key, names in named.items() for n in names]


def _switches(value: object) -> object:
    """Read `[table1, aicc]` and `{aicc: true}` as tables with their default options."""
    words: dict[str, object] = {"true": {}, "on": {}, "false": None, "off": None}
    if isinstance(named := _headed(value), dict):
        return {k: {} if v == k else words.get(str(v).lower(), v) for k, v in named.items()}
    return value


TablesKey = Annotated[
    Tables,
    BeforeValidator(_switches, json_schema_input_type=str | list[str] | Tables | dict[str, Any]),
]
