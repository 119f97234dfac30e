"""The `models` key: single formulas, and the generators and searches that stand for many."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag

from regpipe.criteria import CriterionName
from regpipe.study.mapping import Section, Several
from regpipe.study.method_keys import METHODS

Scale: TypeAlias = Literal["identity", "log", "log1p", "sqrt", "inverse", "boxcox"]
LinkName: TypeAlias = Literal["identity", "log", "inverse", "sqrt", "logit", "probit", "cloglog"]
FamilyName: TypeAlias = Literal[
    "gaussian", "gamma", "poisson", "negative_binomial", "binomial", "quasipoisson",
    "quasibinomial", "ordinal",
]  # fmt: skip
if TYPE_CHECKING:
    MethodName: TypeAlias = str
else:
    MethodName = Literal[tuple(METHODS)]


def _spelling(value: object) -> object:
    """Accept R's Gamma and negative.binomial, and "negative binomial"."""
    if not isinstance(value, str):
        return value
    return value.lower().replace(" ", "_").replace(".", "_").replace("-", "_")


Family: TypeAlias = Annotated[FamilyName, BeforeValidator(_spelling)]
Criterion: TypeAlias = Annotated[CriterionName, BeforeValidator(_spelling)]


class Entry(Section):
    family: Family | None = None
    """The response's distribution, as in R's glm. Default: the study's."""
    link: LinkName | None = None
    """Default: R's link for the family."""
    method: Annotated[MethodName, BeforeValidator(_spelling)] | None = None
    """How it is fitted. Default: by least squares or, for another family or link, as a GLM."""
    lambda_: Annotated[float | None, Field(alias="lambda", ge=0, allow_inf_nan=False)] = None
    """The size of a penalty, as in glmnet. Default: chosen by cross-validation."""
    alpha: Annotated[float, Field(ge=0, le=1)] | None = None
    """The lasso's share of the elastic net's penalty, as in glmnet."""
    tau: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The quantile that `method: quantile` fits. Default: the median."""
    zero_inflation: str | None = None
    """For counts, the terms of the chance that a row is always zero, as in "~ x" or "~ 1"."""
    note: str | None = None
    """Your own words on this model, in Markdown."""

    @property
    def options(self) -> dict[str, float]:
        """The keys that were written for the estimator, by the names of its fields."""
        return self.model_dump(include={"lambda_", "alpha", "tau"}, exclude_none=True)


class Single(Entry):
    """One model."""

    formula: str


class Ladder(Entry):
    """Every standard step from the null model to this one."""

    ladder: str


class Polynomial(Entry):
    """Polynomials in the first predictor."""

    polynomial: str
    degrees: Annotated[Several[Annotated[int, Field(ge=1, le=50)]], Field(min_length=1)] = (1, 2, 3)


class Transform(Entry):
    """Transformations of the first predictor."""

    transform: str
    tried: Annotated[Several[str], Field(alias="try", min_length=1)] = (
        "identity", "sqrt", "log", "inverse", "square",
    )  # fmt: skip
    """Any of identity, sqrt, log, inverse and square, or expressions."""


class Searching(Entry):
    keep: Several[str] = ()
    """Terms that stay in every model of the search."""
    by: Criterion | None = None
    """Default: the study's first criterion."""


class Stepwise(Searching):
    """A stepwise search, as MASS::stepAIC, within this largest model."""

    stepwise: str
    start: str | None = None
    """Default: the largest model or, going forward, the smallest."""
    direction: Literal["both", "backward", "forward"] = "both"


class Subsets(Searching):
    """The best subsets of this model's terms."""

    subsets: str
    top: Annotated[int, Field(ge=1, le=100)] = 3
    """How many models to keep."""
    max_terms: Annotated[int, Field(ge=0)] | None = None


AnyEntry: TypeAlias = Single | Ladder | Polynomial | Transform | Stepwise | Subsets
KINDS = ("formula", "ladder", "polynomial", "transform", "stepwise", "subsets")
ENTRIES: dict[str, type[Entry]] = dict(zip(KINDS, get_args(AnyEntry), strict=True))


def kind_of(entry: Any) -> str:
    """Name an entry's kind, which is also the key that holds its formula."""
    keys = type(entry).model_fields if isinstance(entry, Entry) else entry
    return next((kind for kind in KINDS if isinstance(keys, dict) and kind in keys), "formula")


def _longhand(value: object) -> object:
    return {"formula": value} if isinstance(value, str) else value


Model: TypeAlias = Annotated[
    Annotated[Single, Tag("formula")]
    | Annotated[Ladder, Tag("ladder")]
    | Annotated[Polynomial, Tag("polynomial")]
    | Annotated[Transform, Tag("transform")]
    | Annotated[Stepwise, Tag("stepwise")]
    | Annotated[Subsets, Tag("subsets")],
    Discriminator(kind_of),
    BeforeValidator(_longhand, json_schema_input_type=str | AnyEntry),
]
