"""How a run stands, in the words of a pipeline's index and of a summary of groups."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from regpipe.errors import GRAVE
from regpipe.runs.execute import CHECK_FAILED


def status_of(exit_code: int, flags: Sequence[str], doubts: Sequence[str]) -> str:
    """Return the status of a run that has results."""
    if exit_code:
        return "Check failed" if exit_code == CHECK_FAILED else "Incomplete"
    status = "Changed" if flags else "Done"
    return f"{status}, with doubts" if doubts else status


def doubts_about(results: Mapping[str, Any]) -> list[str]:
    """List the warnings that put the study's answer in doubt, and its failed assumptions."""
    failed = [check["reason"] for check in results["assumptions"] if check["level"] == "problem"]
    grave = [warning["text"] for warning in results["warnings"] if warning["kind"] in GRAVE]
    return [*grave, *failed] if results["chosen"] else ["No candidate could be ranked."]


def without_folders(files: Iterable[Path | None], messages: Sequence[str]) -> Iterator[str]:
    """Yield the messages without the folders of these files or any other: pages get passed on."""
    folders = {str(path.parent) for p in files if p for path in (p, p.absolute())}
    for message in messages:
        for folder in sorted(folders - {".", os.sep}, key=len, reverse=True):
            message = message.replace(folder + os.sep, "")
        yield re.sub(r"(?<!\S)(?:[A-Za-z]:\\|/)\S*[\\/]", "", message)
