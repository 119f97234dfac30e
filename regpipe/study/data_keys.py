"""The `data` and `columns` keys: where the data is and how to read it."""

import codecs
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from regpipe.study.mapping import Section, Several

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
Count = Annotated[int, Field(ge=0)]


class Format(Section):
    """How to read a file. These keys are needed only where it is ambiguous."""

    has_nulls: ClassVar[bool] = False  # If so, the text NA is not how a gap is written.

    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1. Default: the first with data."""
    range: str | None = None
    """The cells of a sheet that hold the table and its header, such as B3:H52."""
    object: str | None = None
    """The data frame to take from an R workspace."""
    separator: str | None = None
    """comma, semicolon, tab, pipe, space (any run of spaces and tabs), or one character."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other mark may then separate thousands."""
    dates: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first in a date such as 01/02/2024."""
    encoding: str | None = None
    """Needed for text that is not UTF-8, UTF-16 or Windows-1252."""
    skip: Count | None = None
    """The number of lines above the header."""
    header: Count | None = None
    """The number of header rows. The first holds the names; with 0, they are V1, V2 and so on."""
    footer: Annotated[int, Field(ge=0, le=100)] | None = None
    """The number of rows to leave out at the end. With 0, no row is taken for a total."""
    missing: Several[str] = ()
    """More values that mean a gap, in every column."""
    fill: bool = False
    """Accept lines with too few fields, and leave their last columns missing."""
    unwrap: bool = False
    """Take off the quotes around each whole line."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = value and _SEPARATORS.get(value.lower(), value)
        if value is not None and not re.fullmatch(r"[\t !#-~]", value):
            raise ValueError("use comma, semicolon, tab, pipe, space, or one ASCII character")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            return value and "".encode(value).decode(value) + codecs.lookup(value).name
        except LookupError:
            raise ValueError("use the name of an encoding, such as cp1250 or shift_jis") from None

    @field_validator("range")
    @classmethod
    def _two_corners(cls, value: str | None) -> str | None:
        value = value and value.upper().replace("$", "")
        corner = r"[A-Z]{1,3}([1-9]\d*)?"
        if value is not None and not re.fullmatch(f"{corner}:{corner}", value):
            raise ValueError("use two corners, such as B3:H52, or two columns, such as B:H")
        return value


class DataSource(Format):
    """Where the data is. Keys other than `path` are needed only where a file is ambiguous."""

    path: str = Field(default="", repr=False)
    """A file, a glob or a Parquet folder, relative to the study file, or an http(s) URL."""
    url_env: str | None = None
    """The environment variable that holds the URL of the database, or of the file."""
    query: str | None = None
    """One SQL SELECT, run read-only on the database that `url_env` gives."""
    timeout: Annotated[float, Field(gt=0, le=86400)] | None = None
    """Seconds to wait for a web server (default: 30) or for a query (default: 600)."""
    max_megabytes: Annotated[float, Field(gt=0)] = 2000
    """The largest download to accept."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.query is not None and (self.path or not self.url_env):
            raise ValueError(
                "a `query` needs `url_env`, the environment variable that holds the database's "
                "URL, and no `path`"
            )
        if bool(self.path) == bool(self.url_env):
            raise ValueError("give either `path` or `url_env`")
        return self

    @property
    def remote(self) -> bool:
        """Is the content unknown until it is fetched? If so, `path` may hold a secret."""
        return bool(self.url_env or re.match(r"[A-Za-z][\w+.-]+://", self.path))


def _number_or_date(text: str) -> float | datetime:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"write a number, or a date such as 2024-03-01; found '{text}'") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _limit(value: object) -> str | None:
    if value is None:
        return None
    _number_or_date(str(value))
    return str(value)


Limit = Annotated[str | None, BeforeValidator(_limit)]


class ColumnSpec(Section):
    """What the study says about one column."""

    label: str | None = None
    """The name to show in the report."""
    unit: str | None = None
    """The unit to show in the report."""
    type: Literal["number", "factor", "date", "logical"] | None = None
    """Overrides the type that the values suggest."""
    levels: Several[str] | None = None
    """A factor's levels, in order. The first is the baseline."""
    reference: str | None = None
    """A factor's baseline level."""
    missing: Several[str] = ()
    """More values that mean a gap in this column, such as -9999."""
    valid: Several[float] = ()
    """Values that look like codes for missing, such as 999, and are real."""
    recode: dict[str, str] = Field(default_factory=dict)
    """New names for a factor's levels. Levels given the same name are merged."""
    lump: Count | None = None
    """Merge the levels that have fewer rows than this. Default: the study's `lump`."""
    min: Limit = None
    """The lowest possible number, or the earliest date. A lower one stops a run or a prediction."""
    max: Limit = None
    """The highest possible number, or the latest date."""

    @model_validator(mode="after")
    def _fits_a_factor(self) -> Self:
        if self.type not in (None, "factor") and self.describes_levels:
            raise ValueError(f"`levels`, `reference` and `recode` are not for a {self.type}")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("`levels` names a level twice")
        return self

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        limits = list(self.limits.values())
        if len({type(limit) for limit in limits}) > 1 or limits != sorted(limits):
            raise ValueError("`min` and `max` must be two numbers or two dates, the lower as `min`")
        return self

    @property
    def limits(self) -> dict[str, float | datetime]:
        given = {"min": self.min, "max": self.max}
        return {key: _number_or_date(text) for key, text in given.items() if text is not None}

    @property
    def has_level_na(self) -> bool:
        """Whether the text NA is one of its levels, and no gap."""
        return "NA" in (*(self.levels or ()), self.reference, self.recode.get("NA"))

    @property
    def describes_levels(self) -> bool:
        return bool(self.levels or self.recode or self.reference is not None)
