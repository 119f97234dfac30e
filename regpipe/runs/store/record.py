"""run.json: what a run was made from and what it wrote. Every later release must read this."""

from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict

FORMAT = 1

_BESIDE_THE_FIT = {
    "title", "author", "course", "date", "question", "report", "predict", "checks", "history",
}  # fmt: skip


def inside(name: str) -> str:
    """Return a stored name, or refuse it if it would lead out of its folder."""
    if any(part in ("", ".", "..") for part in name.split("/")) or set(name) & set("\\:\0"):
        raise ValueError("not a path inside the folder")
    return name


FileName = Annotated[str, AfterValidator(inside)]


class Stored(BaseModel):
    """Unknown fields are ignored, so that a release can add one without a new format."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Inputs(Stored):
    """All that the outputs depend on, as hashes."""

    data: str | None  # None for a remote source that has not been fetched.
    predict: str | None
    settings: dict[str, str]  # By key of the study, for the keys that it sets.
    wording: str  # The study's text, the data files' names, templates and text files.
    versions: dict[str, str]
    program: str  # Tells apart two states of one version, as in a checkout.

    def same_analysis(self, other: "Inputs") -> bool:
        """Return whether the two fit and rank the same models on the same data."""
        mine, theirs = (
            {key: value for key, value in settings.items() if key not in _BESIDE_THE_FIT}
            for settings in (self.settings, other.settings)
        )
        same = {"wording": other.wording, "predict": other.predict, "settings": other.settings}
        return mine == theirs and self.model_copy(update=same) == other


class Record(Stored):
    format: int = FORMAT
    run: int
    time: AwareDatetime
    baseline: int | None  # The run that this one was compared with.
    inputs: Inputs
    formats: list[str]
    outputs: dict[FileName, str]  # To their SHA-256.
    state: dict[FileName, str]  # The same, for the files that only later runs read.
    rows_used: int
    best: str | None
    newest: AwareDatetime | None  # In the column of `max_age`.
    failed: dict[str, str]  # The reason for each check that failed.
    flags: list[str]
    group: tuple[str, str] | None = None  # Under `by`: the column, and its value.
