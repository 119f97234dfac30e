"""Running a document into its output folder. A run that is skipped imports nothing slow."""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.data.hashing import hash_bytes
from regpipe.errors import RegpipeError, listing
from regpipe.runs.execute import CHECK_FAILED, QUICK, Outcome, check_problems, explained
from regpipe.runs.groups.running import exit_code_of, lines
from regpipe.runs.memory import Memory, Verdict
from regpipe.runs.rerun_checks import COMPARING
from regpipe.runs.store.disk import write_whole
from regpipe.runs.store.folder import claimed, locate, owns
from regpipe.runs.store.history import HISTORY
from regpipe.runs.store.inputs import program
from regpipe.runs.store.publish import is_published, older_files, publish
from regpipe.runs.store.record import FORMAT, FileName, Inputs, Stored
from regpipe.runs.tasks import gravest
from regpipe.study.document_file import DocumentFile
from regpipe.study.pipeline import Format, Job
from regpipe.versions import versions

if TYPE_CHECKING:
    from regpipe.report.content import Report

RECORD = f"{HISTORY}/document.json"


class DocumentRecord(Stored):
    """What a document's outputs were made from. Only the last run's is kept."""

    inputs: Inputs | None  # None while some outputs are from an earlier save.
    files: list[str]  # Those that it read besides its studies', from its own folder.
    formats: list[str]
    outputs: dict[FileName, str]
    verdicts: dict[str, Verdict]  # By study.


def load(job: Job, memory: Memory) -> DocumentFile:
    """Read a document and its studies into `memory`, which keeps those that have not changed."""
    memory.start(job.path)
    memory.reading(job.path)
    document = job.load_document()
    memory.load(job.studies_of(document))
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
                if is_watched and not all(own.is_ready for own in memory.studies.values()):
                    _files(document, memory, QUICK)  # So that the first save finds them ready.
                return _outcome(place, last, memory, skipped=True)
            memory.hashes = {job.path: memory.hashes[job.path]}  # It may no longer read the rest.
        made = QUICK if quick else formats
        files, failure = _files(document, memory, made)
        inputs = _inputs(studies, memory)
        with claimed(folder, job.path, inputs) as place:
            older = older_files(place, files) if quick else {}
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
    outcome = replace(outcome, files=tuple(files), notes=(*notes, *outcome.notes), pending=quick)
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
