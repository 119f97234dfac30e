"""Running one study into its output folder."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regpipe.study.pipeline import Format
from regpipe.study.study import Study


@dataclass(frozen=True)
class Outcome:
    folder: Path
    files: tuple[str, ...]
    results: dict[str, Any]  # What results.json holds.
    exit_code: int = 0
    problems: tuple[str, ...] = ()  # Why the exit code is not 0.


def execute(study: Study, folder: Path, formats: Collection[Format]) -> Outcome:
    from regpipe.report.files import render
    from regpipe.runner import run

    files, failure = render(run(study), formats)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    problems = (str(failure),) if failure else ()
    return Outcome(folder, tuple(files), json.loads(files["results.json"]), len(problems), problems)
