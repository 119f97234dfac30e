"""A pipeline's index page, and the summary of one study across many data files."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, TypeAlias

from regpipe.data.hashing import hash_bytes
from regpipe.errors import RegpipeError, listing
from regpipe.runs.execute import Outcome
from regpipe.runs.index.row import IndexRow
from regpipe.runs.status import doubts_about, status_of, without_folders
from regpipe.runs.store.disk import write_whole
from regpipe.runs.store.inputs import program
from regpipe.runs.store.vanished import Vanished
from regpipe.study.pipeline import Job, Pipeline

INDEX = "index.html"
_SIGNATURE = re.compile(rb"(.*)<!-- regpipe index (\w+) -->\n", re.DOTALL)

JobResults: TypeAlias = Sequence[tuple[Job, Path, Outcome | RegpipeError]]


def front_page(pipeline: Pipeline) -> Path | None:
    """Return the page that leads to all the pipeline's reports, if it has one."""
    return None if len(pipeline.jobs) < 2 else pipeline.out / INDEX


def write_indexes(pipeline: Pipeline, done: JobResults) -> None:
    if len(done) < 2 and not any(job.pattern for job in pipeline.jobs):
        return
    # A pattern that is down to one file needs no new page, but an old one must not mislead.
    wanted, lines = "html" in pipeline.formats and len(done) > 1, list[IndexRow]()
    for path in dict.fromkeys(job.path for job, _, _ in done):
        own = [entry for entry in done if entry[0].path == path]
        lines += [_line(job, f, result, pipeline.out) for job, f, result in own if not job.part]
        if many := [entry for entry in own if entry[0].part]:
            folder = many[0][1].parent
            parts = [_line(*entry, folder) for entry in many]
            page = folder / INDEX
            if any(line.link == f"{folder.name}/{INDEX}" for line in lines):  # A namesake's.
                page = folder / f"index-{len(lines) + 1}.html"
            _write(page, path.stem, parts, wanted)
            lines.append(_group(folder.name, f"{folder.name}/{page.name}", parts))
    _write(pipeline.out / INDEX, None, lines, wanted)


def _line(job: Job, asked: Path, result: Outcome | RegpipeError, home: Path) -> IndexRow:
    if isinstance(result, RegpipeError):
        first, *rest = str(result).splitlines()
        faults = [first, f"(And {len(rest):,} more.)"] if rest else [first]
        state = "Missing" if isinstance(result, Vanished) else "Failed"
        return IndexRow(
            asked.name, None, state, tuple(without_folders((job.path, job.data), faults))
        )
    found = result.results
    if result.is_document:
        return _document_line(job, result, home)
    if result.has_groups:
        return _groups_line(result, home)
    chosen: dict[str, Any] = next((m for m in found["models"] if m["name"] == found["chosen"]), {})
    doubts, pdf = doubts_about(found), result.folder / "report.pdf"
    return IndexRow(
        name=result.folder.name,
        link=result.page.relative_to(home).as_posix(),
        status=status_of(result.exit_code, result.flags, doubts),
        problems=tuple(without_folders((job.path, job.data), result.problems)),
        flags=result.flags,
        doubts=tuple(doubts),
        title=found["title"],
        time=f"{result.time:%Y-%m-%d %H:%M}" if result.time else "",
        pdf=pdf.relative_to(home).as_posix() if pdf.name in result.files else None,
        rows=found["data"]["rows_used"],
        model=chosen.get("name"),
        formula=chosen.get("formula"),
        adj_r2=None if chosen.get("searched") else chosen.get("adj_r2_original"),
        estimates=tuple(
            (
                model["formula"],
                {
                    c["term"]: [c["estimate"], c["ci_low"], c["ci_high"]]
                    for c in model["coefficients"]
                },
            )
            for model in (found["models"] if job.part else ())
            if model["rank"]
        ),
    )


def _document_line(job: Job, result: Outcome, home: Path) -> IndexRow:
    return IndexRow(
        name=result.folder.name,
        link=result.page.relative_to(home).as_posix(),
        status=status_of(result.exit_code, (), ()),
        problems=tuple(without_folders((job.path, job.data), result.problems)),
        title=result.results["title"],
    )


def _groups_line(result: Outcome, home: Path) -> IndexRow:
    found = result.results
    parts = [
        IndexRow(g["name"], None, g["status"], g["problems"], g["flags"], g["doubts"])
        for g in found["groups"]
    ]
    return replace(
        _group(result.folder.name, result.page.relative_to(home).as_posix(), parts),
        title=found["title"],
        time=f"{result.time:%Y-%m-%d %H:%M}" if result.time else "",
        rows=found["data"]["rows_used"],
    )


def _group(name: str, link: str, parts: Sequence[IndexRow]) -> IndexRow:
    counts = Counter(line.status for line in parts)
    # Commas part the counts, so "done, with doubts" loses its own.
    status = ", ".join(f"{n:,} {status.lower().replace(',', '')}" for status, n in counts.items())
    title = next((line.title for line in parts if line.title), None)
    troubled = [line.name for line in parts if line.problems]
    changed = [line.name for line in parts if line.flags]
    problems = (f"There are problems with {listing(troubled)}.",) if troubled else ()
    flags = (f"There are changes in {listing(changed)}.",) if changed else ()
    doubted = [line.name for line in parts if line.doubts]
    doubts = (f"There are doubts about {listing(doubted)}.",) if doubted else ()
    return IndexRow(
        name, link, status, problems, flags, doubts, title, max(line.time for line in parts)
    )


def _write(page: Path, study: str | None, lines: Sequence[IndexRow], wanted: bool) -> None:
    """Write an index page unless it is up to date. One that is not ours is never replaced."""
    facts = json.dumps([program(), study, [*map(astuple, lines)]]).encode()
    if page.exists():
        content = page.read_bytes().replace(b"\r\n", b"\n")  # Git may have changed them.
        signed = _SIGNATURE.fullmatch(content)
        if signed and signed[2].decode() == hash_bytes(facts + signed[1]):
            return
        if content and not signed:
            if not wanted:
                return
            raise RegpipeError(
                f"{page} was not written by regpipe, so it is left as it is and there is no index. "
                "Move it, or choose another --out."
            )
    elif not wanted:
        return
    from regpipe.runs.index.index_pages import across_data, across_studies

    body = (across_studies(lines) if study is None else across_data(study, lines)).encode()
    page.parent.mkdir(parents=True, exist_ok=True)
    write_whole(page, body + f"<!-- regpipe index {hash_bytes(facts + body)} -->\n".encode())
