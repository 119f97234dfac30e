"""The `report` key."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from regpipe.study.mapping import Section, Several
from regpipe.study.table_keys import Tables, TablesKey

SectionKey: TypeAlias = Literal[
    "answer", "changes", "introduction", "data", "ranking", "search", "model", "questions",
    "meaning", "checks", "test", "extras", "predictions", "discussion", "candidates", "methods",
    "provenance", "tables",
]  # fmt: skip
Extra: TypeAlias = Literal[
    "anova_type2", "anova_type3", "correlations", "scatterplots", "partial_residuals",
    "added_variables",
]  # fmt: skip
Paper: TypeAlias = Annotated[Literal["a4", "letter"], BeforeValidator(lambda v: str(v).lower())]


class Texts(Section):
    """Your own words: Markdown, or the path of a .md file."""

    introduction: str | None = None
    discussion: str | None = None


class ReportSpec(Section):
    brief: bool = False
    """One or two pages for a reader who knows no statistics."""
    detail: Annotated[int, Field(ge=0)] | Literal["all"] = 12
    """How many of the best candidates get diagnostics. The chosen one always does."""
    paper: Paper = "a4"
    logo: str | None = None
    """An image for the top of the first page."""
    template: str | None = None
    """A folder with your own report.html.j2."""
    text: Texts = Field(default_factory=Texts)
    tables: TablesKey = Field(default_factory=Tables)
    extras: Several[Extra] = ()
    """Tables and plots to add, which the report does not show by default."""
    groups: Several[str] | None = None
    """With `by`: the groups that get reports of their own, or `all`. Default: all, up to 20."""
    sections: Several[SectionKey] | None = None
    """The sections to show, in order. Default: all."""
