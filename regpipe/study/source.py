"""The `data` and `columns` keys: where the data is and how to read it."""

from typing import Literal

from regpipe.study.base import Section, Several


class DataSource(Section):
    """Where the data is. Keys other than `path` are needed only where a file is ambiguous."""

    path: str
    """A file, relative to the study file."""


class ColumnSpec(Section):
    """What the study says about one column."""

    label: str | None = None
    """The name to show in the report."""
    unit: str | None = None
    """The unit to show in the report."""
    type: Literal["number", "factor", "date"] | None = None
    """Overrides the type that the values suggest."""
    levels: Several[str] | None = None
    """A factor's levels, in order. The first is the baseline."""
    reference: str | None = None
    """A factor's baseline level."""
