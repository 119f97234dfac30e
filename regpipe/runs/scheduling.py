"""Text for the user's own scheduler. Nothing is installed."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from regpipe.errors import InputError, RegpipeError, suggestion
from regpipe.study.data_keys import DataSource
from regpipe.study.pipeline import Pipeline, load_pipeline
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
    if not file.is_file():
        raise InputError(f"there is no {file}. Name the study or the pipeline to schedule.")
    pipeline, (cron, calendar) = load_pipeline(file, out, allow), _when(every, at)
    arguments = ["run", str(file), *(["--out", str(out)] if out else []), "--quiet"]
    arguments += [word for folder in allow for word in ("--allow", str(folder))]
    if re.search(r"[\x00-\x1f]", "".join([os.getcwd(), *arguments])):
        raise InputError("a path has a line break or a control code, which no scheduler takes.")
    sources = _sources(pipeline)
    secrets, name = _variables(sources), "regpipe-" + re.sub(r"[^\w-]", "-", file.stem, flags=re.A)
    if scheduler == "github":
        extras = "[sql]" if any(source.query for source in sources) else ""
        return _github(name, cron, file, pipeline.out, allow, secrets, extras)
    # Without -P, a random.py in the current folder would be imported in place of Python's.
    command = [sys.executable, "-P", "-m", "regpipe", *arguments]
    if scheduler == "systemd":
        return _systemd(name, calendar, command, secrets)
    line = f"cd {shlex.quote(os.getcwd())} && {shlex.join(command)}".replace("%", r"\%")
    notes = ["Add this with `crontab -e`. Cron mails what a run prints: nothing, if all is well."]
    notes += [f"Cron does not read your profile, so set {secret} above it." for secret in secrets]
    return "".join(f"# {note}\n" for note in notes) + f"{cron} {line}\n"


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


def _sources(pipeline: Pipeline) -> list[DataSource]:
    found = list[DataSource]()
    for job in pipeline.jobs:
        with suppress(RegpipeError):  # The run reports it.
            spec = job.load().spec
            found += [s for s in (spec.data, spec.predict) if isinstance(s, DataSource)]
    return found


def _variables(sources: list[DataSource]) -> list[str]:
    """List the environment variables that the sources need. Their values are never read."""
    names = dict.fromkeys(source.url_env for source in sources)
    return [name for name in names if name and name.isidentifier()]


def _systemd(name: str, calendar: str, command: list[str], secrets: list[str]) -> str:
    words = [json.dumps(word, ensure_ascii=False) for word in command]
    start = " ".join([words[0], *(word.replace("$", "$$") for word in words[1:])])
    environment = (
        f"# Set {', '.join(secrets)} in this file, as NAME=value lines.\n"
        f"EnvironmentFile=%h/.config/{name}.env\n"
    )
    return f"""\
# ~/.config/systemd/user/{name}.service
[Unit]
Description={name}

[Service]
Type=oneshot
WorkingDirectory={os.getcwd().replace("%", "%%")}
{environment if secrets else ""}ExecStart={start.replace("%", "%%")}

# ~/.config/systemd/user/{name}.timer
# Start it with: systemctl --user enable --now {name}.timer
# So that it runs while you are logged out: loginctl enable-linger
[Timer]
OnCalendar={calendar}
Persistent=true

[Install]
WantedBy=timers.target
"""


def _requirement(extras: str) -> tuple[str, str]:
    """Return what pip must install to get this very regpipe, and a line on it for the user."""
    origin = json.loads(distribution("regpipe").read_text("direct_url.json") or "{}")
    url, source = urlsplit(origin.get("url", "")), origin.get("vcs_info", {})
    if source.get("vcs") == "git" and url.scheme == "https":
        host = url.netloc.rpartition("@")[2]  # Without a token.
        inner = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        pinned = f"regpipe{extras} @ git+https://{host}{url.path}@{source['commit_id']}{inner}"
        return pinned, "regpipe is pinned to the commit that printed this."
    return (
        f"./vendor/regpipe-{__version__}-py3-none-any.whl{extras}",
        "First commit the wheel that this makes: pip wheel --no-deps -w vendor ./PATH/TO/regpipe",
    )


def _github(
    name: str,
    cron: str,
    file: Path,
    out: Path,
    allow: Sequence[Path],
    secrets: list[str],
    extras: str,
) -> str:
    study, reports, *allowed = (Path(os.path.relpath(p)).as_posix() for p in (file, out, *allow))
    if any(path.startswith("../") or "${{" in path for path in (study, reports, *allowed)):
        raise InputError(
            "a workflow can reach only plain paths in its repository. Run this from the "
            "repository's top folder, with the study and --out inside it."
        )
    run = shlex.join(
        ["regpipe", "run", study, "--out", reports, *(f"--allow={p}" for p in allowed)]
    )
    if secrets:
        given = (f"\n          {secret}: ${{{{ secrets.{secret} }}}}" for secret in secrets)
        run += "\n        env:" + "".join(given)
    requirement, advice = _requirement(extras)
    return f"""\
# .github/workflows/{name}.yml
# {advice}
# Never install regpipe by its bare name: on the public index, that is not this project.
# The time is in UTC.
# The reports and their history are committed, so all who can read the repository can read them.
name: {name}
on:
  schedule:
    - cron: "{cron}"
  workflow_dispatch:
permissions:
  contents: write
concurrency: {name}
jobs:
  run:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "{sys.version_info.major}.{sys.version_info.minor}"
      - run: sudo apt-get update && sudo apt-get install -y libpango-1.0-0 libpangoft2-1.0-0
      - run: |
          pip install {shlex.quote(requirement)}
      - run: |
          {run}
      - if: always()
        run: |
          git config user.name github-actions
          git config user.email github-actions@users.noreply.github.com
          git add --force -- {shlex.quote(reports)}
          git diff --cached --quiet || (git commit -m "Update the reports" && git push)
"""
