"""Running one study into its output folder."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regpipe.study.pipeline import Format
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.result import StudyResult


@dataclass(frozen=True)
class Outcome:
    folder: Path
    files: tuple[str, ...]
    results: dict[str, Any]  # What results.json holds.
    exit_code: int = 0
    problems: tuple[str, ...] = ()  # Why the exit code is not 0.


def execute(
    study: Study, folder: Path, formats: Collection[Format], force: bool = False
) -> Outcome:
    from regpipe.runner import run

    return save(run(study), folder, formats)


def save(result: "StudyResult", folder: Path, formats: Collection[Format]) -> Outcome:
    from regpipe.report.files import render

    files, failure = render(result, formats)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    problems = (str(failure),) if failure else ()
    return Outcome(folder, tuple(files), json.loads(files["results.json"]), len(problems), problems)
