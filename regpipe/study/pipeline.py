"""A pipeline file: several studies, one output folder and shared defaults."""

import glob
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, cast, get_args
from urllib.parse import quote

from pydantic import BeforeValidator, Field

from regpipe.errors import Faults, InputError, RegpipeError, located, require_known
from regpipe.frozen import frozen
from regpipe.study.author_files import MARKDOWN, check_files, named_files
from regpipe.study.data_keys import DataSource
from regpipe.study.document_file import DocumentFile, read_document_file
from regpipe.study.mapping import Section, Several
from regpipe.study.project import Project, project_of
from regpipe.study.study import Study, load_study, local, study_of, with_data
from regpipe.study.yaml.document import Document, read_document
from regpipe.study.yaml.validation import validate

Format: TypeAlias = Literal[
    "html", "pdf", "docx", "json", "csv", "md", "tex", "xlsx", "figures", "r"
]

DEFAULT_FORMATS: tuple[Format, ...] = ("html", "pdf")
DEFAULT_OUT = "reports"


def formats_of(formats: Iterable[str]) -> tuple[Format, ...]:
    """Check the names of formats. One name counts as a list of one."""
    names = (formats,) if isinstance(formats, str) else tuple(formats)
    for name in names:
        require_known(name, get_args(Format), "format")
    return cast(tuple[Format, ...], names)


class Listed(Section):
    study: str
    """A study file, a Markdown document, or a pattern such as studies/*.yaml."""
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


@frozen
class Job:
    """One study or document to run, not yet loaded, so that a broken one stops no other."""

    path: Path
    data: Path | None = None  # Replaces the study's data.
    part: str | None = None  # For one of many data files: the name of its folder in the study's.
    defaults: Document | None = None
    content: Mapping[str, Any] | None = None  # Stands in for the file, and `path` only names it.
    pattern: Path | None = None  # Not a file: it identifies the entry whose pattern matched.
    fault: str | None = None  # Why the entry matched no file.
    allowed: tuple[Path, ...] = ()  # Folders besides its project that it may read.
    listed_in: Project | None = None  # The project of the pipeline that lists it.

    @property
    def name(self) -> str:
        return self.path.stem if self.content is None else self.path.name

    @property
    def label(self) -> str:
        return str(self.path) + (f" on {self.data}" if self.part else "")

    @property
    def is_document(self) -> bool:
        return self.content is None and self.path.suffix.lower() in MARKDOWN

    def on(self, data: Path) -> "Job":
        """Return the job with this data file in place of its own."""
        fault = None if self.path.exists() else self.fault
        return replace(self, data=data, part=None, pattern=None, fault=fault)

    def load(self) -> Study:
        if self.fault:
            raise InputError(self.fault)
        if self.is_document:
            raise InputError(
                f"{self.path} is a document, and this needs a study. Name one of its studies or, "
                "to write the document, use `regpipe run` or regpipe.run_pipeline()."
            )
        if self.content is None:
            study = check_files(replace(self._read(), allowed=self.allowed))
        else:
            study = study_of(self.content, self.name, self.path.parent)
        return study if self.data is None else with_data(study, self.data)

    def load_document(self) -> DocumentFile:
        """Read a document. A pipeline must not copy a Markdown file from outside its project."""
        if self.fault:
            raise InputError(self.fault)
        if self.listed_in:
            with located(str(self.path)):
                self.listed_in.confine(self.path)
        return read_document_file(self.path, project_of(self.path.parent, self.allowed))

    def studies_of(self, document: DocumentFile) -> dict[str, "Job"]:
        """Return a job for each study of this job's document, by the name that it has there."""
        if self.data and len(document.studies) != 1:
            raise InputError(
                f"{self.path}: other data can be given only to a document that has one study."
            )
        return {name: replace(self, path=file) for name, file in document.studies.items()}

    def _read(self) -> Study:
        """Read the file. A pipeline must not reach private files through a study elsewhere."""
        if self.listed_in is None or self.listed_in.holds(self.path) or not self.path.exists():
            return load_study(self.path, self.defaults)
        try:
            study = load_study(self.path, self.defaults)
        except InputError:  # Its faults quote the file, and go into the index.
            raise InputError(
                f"{self.path}: is not a valid study. It lies outside the pipeline's project, so "
                f"its faults are not shown here. To see them: regpipe check {self.path}"
            ) from None
        faults = Faults()
        for place, file in named_files(study).items():
            if not (where := study.where(*place)).startswith(f"{study.document.label}:"):
                with faults.at(where):
                    self.listed_in.confine(file)
        faults.raise_any()
        return study


@frozen
class Pipeline:
    jobs: tuple[Job, ...]
    out: Path = Path(DEFAULT_OUT)
    formats: tuple[Format, ...] = DEFAULT_FORMATS

    @cached_property
    def with_groups(self) -> frozenset[int]:
        """The positions of the jobs whose studies have `by`."""

        @cache
        def has_key(path: Path) -> bool:
            with suppress(InputError):  # The fault is reported when the job runs.
                return "by" in read_document(path).content
            return False

        return frozenset(
            position
            for position, job in enumerate(self.jobs)
            if not (job.is_document or job.fault or job.content)
            and ((job.defaults and "by" in job.defaults.content) or has_key(job.path))
        )

    def study_jobs(self) -> list[Job]:
        """List the jobs, with its studies in place of each document that can be read."""
        found = [job for job in self.jobs if not job.is_document]
        for job in (job for job in self.jobs if job.is_document):
            with suppress(InputError):
                found += job.studies_of(job.load_document()).values()
        return found

    def sources(self) -> list[DataSource]:
        """List the sources of every study that can be loaded."""
        found = list[DataSource]()
        for job in self.study_jobs():
            with suppress(RegpipeError):  # The run reports it.
                found += job.load().spec.sources
        return found

    def distinct(self) -> "Pipeline":
        """Return the pipeline with each repeated job listed once."""
        unique = {(job.path.resolve(), job.data): job for job in self.jobs}
        return Pipeline(tuple(unique.values()), self.out, self.formats)

    def overridden(self, formats: tuple[Format, ...] | None, data: Path | None) -> "Pipeline":
        """Return the pipeline with these formats, and this data in every job, where given."""
        jobs = tuple(j.on(local(data)) if data else j for j in self.jobs)
        return Pipeline(jobs, self.out, self.formats if formats is None else formats).distinct()

    def absolute(self) -> "Pipeline":
        """Return the pipeline with absolute paths, for workers that started in another folder."""
        jobs = (
            replace(j, path=j.path.absolute(), data=j.data and j.data.absolute()) for j in self.jobs
        )
        return Pipeline(tuple(jobs), self.out.absolute(), self.formats)


def load_pipeline(path: Path, out: Path | None = None, allow: Iterable[Path] = ()) -> Pipeline:
    """Read a pipeline file. A study file or a document counts as a pipeline of one.

    `out` replaces the output folder, and `allow` widens the project. Both come from the person
    who runs it, so they may lie anywhere.
    """
    allowed = tuple(folder.absolute() for folder in allow)
    project = project_of(path.parent, allowed)
    alone = Pipeline((Job(path, allowed=allowed),), out or Path(DEFAULT_OUT))
    if alone.jobs[0].is_document:
        return alone
    try:
        document = read_document(path)
    except InputError:
        return alone  # The fault is reported when the job runs.
    if "models" in document.content or not PipelineSpec.model_fields.keys() & document.content:
        return alone
    spec, jobs = validate(PipelineSpec, document), list[Job]()
    places = {p[1:]: line for p, line in document.places.items() if p[:1] == ("defaults",)}
    defaults = Document(document.label, spec.defaults, places=places)
    for position, listed in enumerate(spec.studies):
        pattern = None
        if listed.data or glob.escape(listed.study) != listed.study:
            pattern = path.with_name(quote(f"{listed.study} {listed.data}", safe=""))
        job = Job(path, defaults=defaults, pattern=pattern, allowed=allowed, listed_in=project)
        try:
            parts = _parts(listed.data, path.parent) if listed.data else [(None, None)]
            for study in _matches(listed.study, path.parent):
                if not (study.exists() and study.samefile(path)):
                    jobs += [replace(job, path=study, data=file, part=part) for file, part in parts]
        except InputError as error:  # As a job, it is in the index and stops no other.
            fault = f"{document.where('studies', position)}: {error}"
            data = path.parent / listed.data if listed.data else None
            jobs.append(Job(path.parent / listed.study, data, pattern=pattern, fault=fault))
    with located(document.where("out")):
        out = out or project.confine(path.parent / spec.out)
    return Pipeline(tuple(jobs), out, spec.formats).distinct()


def _parts(pattern: str, folder: Path) -> list[tuple[Path, str]]:
    """Return each data file and its name: its path from the first wildcard on, which is stable."""
    steps = Path(pattern).parts
    fixed = next((i for i, step in enumerate(steps) if re.search(r"[*?\[]", step)), len(steps) - 1)
    root = folder.joinpath(*steps[:fixed])
    # Excel leaves ~$book.xlsx beside a workbook that is open.
    files = [file for file in _matches(pattern, folder) if not file.name.startswith("~$")]
    return [(file, "-".join((*file.parent.relative_to(root).parts, file.stem))) for file in files]


def _matches(pattern: str, folder: Path) -> list[Path]:
    if (folder / pattern).exists() or glob.escape(pattern) == pattern:
        return [folder / pattern]
    found = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    if not found:
        raise InputError(
            f"no file matches '{pattern}'. Patterns are relative to the pipeline file."
        )
    return [folder / name for name in found]
