"""Running a document into its output folder. A run that is skipped imports nothing slow."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.data.hashing import file_state, hash_bytes, hash_file
from regpipe.errors import InputError, RegpipeError, listing
from regpipe.planning.faults import checked
from regpipe.runs.execute import CHECK_FAILED, Outcome, check_problems, explained
from regpipe.runs.groups.running import exit_code_of, lines
from regpipe.runs.rerun_checks import COMPARING, failures, too_old
from regpipe.runs.store.disk import as_written, write_whole
from regpipe.runs.store.folder import claimed, locate, owns
from regpipe.runs.store.history import HISTORY
from regpipe.runs.store.inputs import inputs_now, program, sources, wording_files
from regpipe.runs.store.publish import is_published, publish
from regpipe.runs.store.record import FORMAT, FileName, Inputs, Stored
from regpipe.runs.tasks import gravest
from regpipe.study.document_file import DocumentFile
from regpipe.study.pipeline import Format, Job
from regpipe.study.study import Study
from regpipe.versions import versions

if TYPE_CHECKING:
    from regpipe.report.content import Report
    from regpipe.report.document.offers import Offers
    from regpipe.table import Table

RECORD = f"{HISTORY}/document.json"
QUICK: tuple[Format, ...] = ("html", "json")


class Verdict(Stored):
    """How one study did in those of its checks that need no earlier run."""

    failed: dict[str, str]  # Why, by key. `max_age` is left out, since it depends on the clock.
    newest: datetime | None

    def failures(self, study: Study) -> dict[str, str]:
        return self.failed | too_old(study.spec.checks, self.newest)


class DocumentRecord(Stored):
    """What a document's outputs were made from. Only the last run's is kept."""

    inputs: Inputs | None  # None while some outputs are from an earlier save.
    files: list[str]  # Those that it read besides its studies', from its own folder.
    formats: list[str]
    outputs: dict[FileName, str]
    verdicts: dict[str, Verdict]  # By study.


class Fitted:
    """A study as it was when loaded. It is run when its results are first needed."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.table: Table | None = None
        files = (*sources(study), *wording_files(study))
        self.state = study.spec, study.document.text, [(f, file_state(f)) for f in files]

    @cached_property
    def inputs(self) -> Inputs:
        inputs = inputs_now(self.study)
        if not self.study.spec.data.remote:
            return inputs
        from regpipe.planning.groups import split
        from regpipe.planning.loading import load

        # Only fetching it tells whether it has changed.
        self.table = split(self.study).source if self.study.spec.by else load(self.study)[0].table
        return inputs.model_copy(update={"data": self.table.sha256})

    @cached_property
    def offers(self) -> "Offers":
        from regpipe.report.document.offers import Offers
        from regpipe.runner import run

        if self.study.spec.by:
            from regpipe.planning.groups import split
            from regpipe.runs.groups.offers import GroupOffers

            return GroupOffers(split(self.study, self.table))
        return Offers(run(self.study, self.table))

    @cached_property
    def verdict(self) -> Verdict:
        from regpipe.runs.recording import newest_date

        by, failed, dates = self.study.spec.by, defaultdict[str, list[str]](list), []
        for value, own in (self.offers.groups or {"": self.offers}).items():
            dates.append(newest_date(own.result))
            for key, why in failures(self.study.spec.checks, json.loads(own.results), None).items():
                failed[key].append(f"{by} = {value}: {why}" if by else why)
        reasons = {key: " ".join(each) for key, each in failed.items()}
        return Verdict(failed=reasons, newest=min(filter(None, dates), default=None))


@dataclass
class Memory:
    """What one document keeps from save to save, while it is watched."""

    studies: dict[str, Fitted] = field(default_factory=dict)
    states: dict[Path, tuple[int, ...]] = field(default_factory=dict)  # Of its own files, as read.
    hashes: dict[Path, str | None] = field(default_factory=dict)

    def reading(self, file: Path) -> None:
        """Note a file before it is read, so that a save during the run is not missed."""
        if file not in self.states:
            self.states[file] = file_state(file)
            self.hashes[file] = hash_file(file) if file.is_file() else None

    def changes(self) -> dict[Path, tuple[int, ...]]:
        return {f: now for f, then in self.states.items() if (now := file_state(f)) != then}


def load(job: Job, memory: Memory) -> DocumentFile:
    """Read a document and its studies into `memory`, which keeps those that have not changed."""
    memory.states, memory.hashes = {}, {}
    memory.reading(job.path)
    document, faults, loaded = job.load_document(), list[str](), dict[str, Fitted]()
    for name, own in job.studies_of(document).items():
        try:
            fresh = Fitted(checked(own))
        except InputError as error:
            faults += error.faults
        else:
            kept = (old for old in memory.studies.values() if old.study.name == fresh.study.name)
            loaded[name] = next((old for old in kept if old.state == fresh.state), fresh)
    if faults:
        raise InputError(*faults)
    memory.studies = loaded
    return document


def assembled(document: DocumentFile, memory: Memory) -> "Report":
    from regpipe.report.document.assembling import assemble
    from regpipe.report.document.names import group_name

    offers = {name: fitted.offers for name, fitted in memory.studies.items()}
    for name, own in list(offers.items()):
        offers |= {group_name(name, value): one for value, one in own.groups.items()}
    return assemble(document, offers, memory.reading)


def execute_document(
    job: Job,
    folder: Path,
    formats: Collection[Format],
    force: bool = False,
    memory: Memory | None = None,
    quick: bool = False,
) -> Outcome:
    """Write a document's files, unless they are up to date.

    With `quick`, renew only the page, and leave the other files as they are until the next run.
    """
    is_watched, memory = memory is not None, memory or Memory()
    with explained(folder):
        document, place = load(job, memory), locate(folder, job.path)
        last = _last_record(place) if owns(job.path, place) else None
        studies = {name: fitted.inputs.model_dump() for name, fitted in memory.studies.items()}
        if last and not (force or quick) and {*formats} <= {*last.formats}:
            for file in filter(document.project.holds, (job.path.parent / f for f in last.files)):
                memory.reading(file)
            if last.inputs == _inputs(studies, memory) and is_published(place, last.outputs):
                if is_watched:  # So that the first save finds the results ready.
                    _files(document, memory, QUICK)
                return _outcome(place, last, memory, skipped=True)
            memory.hashes = {job.path: memory.hashes[job.path]}  # It may no longer read the rest.
            memory.states = {job.path: memory.states[job.path]}
        made = QUICK if quick else formats
        files, failure = _files(document, memory, made)
        inputs = _inputs(studies, memory)
        with claimed(folder, job.path, inputs) as place:
            older = _older_files(place, files) if quick else {}
            notes = publish(place, files | older)
            record = DocumentRecord(
                inputs=None if older or failure else inputs,
                files=[os.path.relpath(file, job.path.parent) for file in memory.hashes],
                formats=sorted({"json", *made}),
                outputs={name: hash_bytes(content) for name, content in (files | older).items()},
                verdicts={name: fitted.verdict for name, fitted in memory.studies.items()},
            )
            write_whole(place / RECORD, record.model_dump_json(indent=1).encode())
            outcome = _outcome(place, record, memory, skipped=False)
    outcome = replace(outcome, files=tuple(files), notes=(*notes, *outcome.notes))
    if failure:
        return replace(outcome, exit_code=1, problems=(str(failure), *outcome.problems))
    return outcome


def _files(
    document: DocumentFile, memory: Memory, formats: Collection[Format]
) -> tuple[dict[str, bytes], RegpipeError | None]:
    from regpipe.report.writers import render_report

    report = assembled(document, memory)
    report.front["failed"] = [
        {"study": own.study.name, "key": key, "reason": reason}
        for own in memory.studies.values()
        for key, reason in own.verdict.failures(own.study).items()
    ]
    files, failure = render_report(report, formats)
    results = {
        "format": FORMAT,
        "document": document.path.stem,
        "title": report.front["title"],
        "studies": {name: json.loads(own.offers.results) for name, own in memory.studies.items()},
    }
    files["results.json"] = f"{json.dumps(results, ensure_ascii=False)}\n".encode()
    if "r" in formats:
        from regpipe.report.export.r.script import r_files

        for name, own in memory.studies.items():
            script = {} if own.study.spec.by else r_files(own.offers.result)
            files |= {f"r-{name}/{file}": text for file, text in script.items()}
    return files, failure


def _inputs(studies: Mapping[str, object], memory: Memory) -> Inputs:
    return Inputs(
        data=hash_bytes(json.dumps(studies).encode()),
        predict="",
        settings={},
        wording=hash_bytes(json.dumps(list(memory.hashes.values())).encode()),
        versions=versions(),
        program=program(),
    )


def _last_record(folder: Path) -> DocumentRecord | None:
    with suppress(OSError, ValueError):
        return DocumentRecord.model_validate_json((folder / RECORD).read_bytes())
    return None


def _older_files(folder: Path, renewed: Collection[str]) -> dict[str, bytes]:
    outputs = last.outputs if (last := _last_record(folder)) else {}
    found = {n: as_written(folder / n, sha) for n, sha in outputs.items() if n not in renewed}
    return {name: content for name, content in found.items() if content is not None}


def _outcome(folder: Path, record: DocumentRecord, memory: Memory, skipped: bool) -> Outcome:
    problems, notes = list[str](), list[str]()
    for name, fitted in memory.studies.items():
        study = fitted.study
        problems += check_problems(study, record.verdicts[name].failures(study))
        if keys := [key for key in COMPARING if getattr(study.spec.checks, key) is not None]:
            notes.append(
                f"{study.where('checks')}: a document keeps no history, so it cannot judge "
                f"{listing(keys)}. Run the study too."
            )
    results, codes = (
        json.loads((folder / "results.json").read_bytes()),
        [CHECK_FAILED if problems else 0],
    )
    for summary in (own for own in results["studies"].values() if "groups" in own):
        problems += lines(summary, "problems")
        codes.append(exit_code_of(summary))
    return Outcome(
        folder=folder,
        files=tuple(record.outputs),
        results=results,
        exit_code=gravest(codes),
        problems=tuple(problems),
        skipped=skipped,
        notes=tuple(notes),
    )
