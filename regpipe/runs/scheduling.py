"""Text for the user's own scheduler. Nothing is installed."""

import json
import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from regpipe.errors import InputError, suggestion
from regpipe.study.data_keys import DataSource
from regpipe.study.pipeline import load_pipeline
from regpipe.version import __version__

Scheduler: TypeAlias = Literal["cron", "systemd", "github"]

_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")


def schedule(
    file: Path,
    scheduler: Scheduler = "cron",
    every: str = "week",
    at: str = "06:00",
    out: Path | None = None,
    allow: Sequence[Path] = (),
) -> str:
    """Return a scheduler's text that runs a study or pipeline from the current folder.

    `every` is hour, day, week (on Monday), month or the name of a day.
    """
    from regpipe.templating import text_file  # Every command imports this module.

    if not file.is_file():
        raise InputError(f"there is no {file}. Name the study or the pipeline to schedule.")
    pipeline, (cron, calendar) = load_pipeline(file, out, allow), _when(every, at)
    arguments = ["run", str(file), *(["--out", str(out)] if out else []), "--quiet"]
    arguments += [word for folder in allow for word in ("--allow", str(folder))]
    if re.search(r"[\x00-\x1f]", "".join([os.getcwd(), *arguments])):
        raise InputError("a path has a line break or a control code, which no scheduler takes.")
    sources = pipeline.sources()
    name = "regpipe-" + re.sub(r"[^\w-]", "-", file.stem, flags=re.A)
    render = partial(text_file, f"runs/{scheduler}.txt.j2", name=name, secrets=_variables(sources))
    if scheduler == "github":
        study, reports, *allowed = map(_in_repository, (file, pipeline.out, *allow))
        return render(
            cron=cron,
            command=["regpipe", "run", study, "--out", reports, *(f"--allow={p}" for p in allowed)],
            reports=reports,
            python=f"{sys.version_info.major}.{sys.version_info.minor}",
            version=__version__,
            origin=_origin(),
            sql=any(source.query for source in sources),
        )
    # Without -P, a random.py in the current folder would be imported in place of Python's.
    command = [sys.executable, "-P", "-m", "regpipe", *arguments]
    if scheduler == "systemd":
        command = [json.dumps(word, ensure_ascii=False) for word in command]
    return render(cron=cron, calendar=calendar, folder=os.getcwd(), command=command)


def _when(every: str, at: str) -> tuple[str, str]:
    """Return cron's five fields, and systemd's calendar event."""
    time = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at)
    if time is None:
        raise InputError(f"--at: '{at}' is not a time of day. Write one such as 06:30.")
    hour, minute = int(time[1]), int(time[2])
    clock = f"{hour:02}:{minute:02}:00"
    days = {
        day: (f"{minute} {hour} * * {position}", f"{day[:3].title()} *-*-* {clock}")
        for position, day in enumerate(_DAYS)
    }
    known = {
        "hour": (f"{minute} * * * *", f"*-*-* *:{minute:02}:00"),
        "day": (f"{minute} {hour} * * *", f"*-*-* {clock}"),
        "week": days["monday"],
        "month": (f"{minute} {hour} 1 * *", f"*-*-01 {clock}"),
    } | days
    if every.lower() not in known:
        raise InputError(f"--every: '{every}' is not a period. {suggestion(every, known)}")
    return known[every.lower()]


def _variables(sources: list[DataSource]) -> list[str]:
    """List the environment variables that the sources need. Their values are never read."""
    names = dict.fromkeys(source.url_env for source in sources)
    return [name for name in names if name and name.isidentifier()]


def _origin() -> str | None:
    """Return pip's address for this very commit of regpipe, if it was installed from one."""
    origin = json.loads(distribution("regpipe").read_text("direct_url.json") or "{}")
    url, source = urlsplit(origin.get("url", "")), origin.get("vcs_info", {})
    if source.get("vcs") != "git" or url.scheme != "https":
        return None
    host = url.netloc.rpartition("@")[2]  # Without a token.
    inner = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"git+https://{host}{url.path}@{source['commit_id']}{inner}"


def _in_repository(path: Path) -> str:
    relative = Path(os.path.relpath(path)).as_posix()
    if relative.startswith("../") or "${{" in relative:
        raise InputError(
            "a workflow can reach only plain paths in its repository. Run this from the "
            "repository's top folder, with the study and --out inside it."
        )
    return relative
