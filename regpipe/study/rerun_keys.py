"""The `checks` and `history` keys, for studies that rerun with nobody watching."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from regpipe.study.assumptions import AssumptionName
from regpipe.study.mapping import Section, Several

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _rows_or_share(value: object) -> str:
    text = str(value).replace(" ", "")
    amount = text.removesuffix("%")
    if not (amount.replace(".", "", 1) if text.endswith("%") else amount).isdecimal():
        raise ValueError(f"write a number of rows, such as 20, or a share, as 5%; found '{value}'")
    return text


def _sign(value: object) -> object:
    return {"+": "positive", "-": "negative"}.get(str(value), value)


class MaxAge(Section):
    column: str
    """A column of dates."""
    days: Positive
    """How old its newest date may be."""


class Checks(Section):
    """Conditions on a run. If one fails, the report is still written and the exit code is 3."""

    min_rows: Annotated[int, Field(ge=0)] | None = None
    """The fewest rows that the models may be fitted on."""
    max_rows_dropped: Annotated[
        str | None, BeforeValidator(_rows_or_share, json_schema_input_type=int | str)
    ] = None
    """The most rows that gaps may cost: a number, or a share such as 5%."""
    min_adj_r2: Annotated[float, Field(le=1, allow_inf_nan=False)] | None = None
    """The lowest adjusted R² of the chosen model, in the response's original units."""
    winner: Literal["unchanged", "about_as_good"] | None = None
    """What the last run's winner must be now."""
    signs: dict[str, Annotated[Literal["positive", "negative"], BeforeValidator(_sign)]] = Field(
        default_factory=dict
    )
    """The signs that coefficients of the chosen model must have, by name."""
    assumptions: Several[AssumptionName] = ()
    """Checks on the chosen model that must not find a problem."""
    max_new_rmse: Positive | None = None
    """The largest error of the last run's model on the new rows, in the response's units."""
    max_new_error_ratio: Positive | None = None
    """The same, as a multiple of that model's leave-one-out error."""
    max_age: MaxAge | None = None
    """How old the data may be. Judged even when nothing has changed."""
    changes: Literal["none"] | None = None
    """Fail whenever "Since the last run" flags something."""


class History(Section):
    keep: Annotated[int, Field(ge=1)] | None = None
    """How many runs to keep. Default: all."""
