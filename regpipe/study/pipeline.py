"""A pipeline file: several studies, one output folder and shared defaults."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from regpipe.errors import Faults, InputError
from regpipe.study.base import Section, Several
from regpipe.study.document import Document, read_document
from regpipe.study.study import Study, load_study, with_data
from regpipe.study.validation import validate

Format: TypeAlias = Literal["html", "pdf", "json", "csv", "md", "tex", "figures", "r"]

DEFAULT_FORMATS: tuple[Format, ...] = ("html", "pdf")
DEFAULT_OUT = "reports"


class Listed(Section):
    study: str
    """A study file, or a pattern such as studies/*.yaml."""
    data: str | None = None
    """A pattern of data files. The study runs once on each."""


class PipelineSpec(Section):
    """A regpipe pipeline: the studies that `regpipe run` runs."""

    studies: Annotated[
        Several[
            Annotated[
                Listed,
                BeforeValidator(
                    lambda value: {"study": value} if isinstance(value, str) else value,
                    json_schema_input_type=str | Listed,
                ),
            ]
        ],
        Field(min_length=1),
    ]
    out: str = DEFAULT_OUT
    """The output folder, relative to this file."""
    formats: Several[Format] = DEFAULT_FORMATS
    defaults: dict[str, Any] = Field(default_factory=dict)
    """Study keys for every study that does not set them."""


@dataclass(frozen=True)
class Job:
    """One study to run, not yet loaded, so that a broken one does not stop the others."""

    path: Path
    data: Path | None = None  # Replaces the study's data.
    one_of_many: bool = False  # Its reports then go in a folder named after the data file.
    defaults: Document | None = None

    def load(self) -> Study:
        study = load_study(self.path, self.defaults)
        return study if self.data is None else with_data(study, self.data)


@dataclass(frozen=True)
class Pipeline:
    jobs: tuple[Job, ...]
    out: Path = Path(DEFAULT_OUT)
    formats: tuple[Format, ...] = DEFAULT_FORMATS


def load_pipeline(path: Path) -> Pipeline:
    """Read a pipeline file. A study file counts as a pipeline of one."""
    try:
        document = read_document(path)
    except InputError:
        return Pipeline((Job(path),))  # The fault is reported when the job runs.
    if "models" in document.content or not PipelineSpec.model_fields.keys() & document.content:
        return Pipeline((Job(path),))
    spec, faults, jobs = validate(PipelineSpec, document), Faults(), list[Job]()
    places = {p[1:]: line for p, line in document.places.items() if p[:1] == ("defaults",)}
    defaults = Document(document.label, spec.defaults, places=places)
    for position, listed in enumerate(spec.studies):
        with faults.at(document.where("studies", position)):
            files: list[Path | None] = (
                [*_matches(listed.data, path.parent)] if listed.data else [None]
            )
            for study in _matches(listed.study, path.parent):
                if not (study.exists() and study.samefile(path)):
                    jobs += [Job(study, file, file is not None, defaults) for file in files]
    faults.raise_any()
    unique = {(job.path.resolve(), job.data): job for job in jobs}
    return Pipeline(tuple(unique.values()), path.parent / spec.out, spec.formats)


def _matches(pattern: str, folder: Path) -> list[Path]:
    if (folder / pattern).exists() or glob.escape(pattern) == pattern:
        return [folder / pattern]
    found = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    if not found:
        raise InputError(
            f"no file matches '{pattern}'. Patterns are relative to the pipeline file."
        )
    return [folder / name for name in found]
