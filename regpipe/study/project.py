"""The folder within which a study may read its texts and templates, and a pipeline may write."""

import os
from pathlib import Path

from regpipe.errors import InputError
from regpipe.frozen import frozen

PIPELINE = "pipeline.yaml"


@frozen
class Project:
    """Both fields are absolute, with links resolved."""

    root: Path
    allowed: tuple[Path, ...] = ()  # Further places, named by the person who runs the study.

    def holds(self, path: Path) -> bool:
        return self._why_refused(path) is None

    def confine(self, path: Path) -> Path:
        """Return `path`, or raise an `InputError` if it is hidden or leads out of the project."""
        if reason := self._why_refused(path):
            raise InputError(reason)
        return path

    def _why_refused(self, path: Path) -> str | None:
        if "\0" in str(path):
            return "a path cannot hold a null character."
        real = _resolved(path)
        places = (self.root, *self.allowed)
        routes = [real.relative_to(place) for place in places if real.is_relative_to(place)]
        if not routes:
            return (
                f"'{path.name}' lies outside the project, which is the nearest folder with a "
                f"{PIPELINE} or else the study's own. Move it inside or, if you trust this study "
                "with the folder where it really lies, name that folder with --allow."
            )
        if all(any(step.startswith(".") for step in route.parts) for route in routes):
            return (
                f"'{path.name}' is a hidden file, or lies in a hidden folder, and those often hold "
                "secrets. Give it a path in which no name starts with a dot."
            )
        return None


def project_of(folder: Path, allowed: tuple[Path, ...] = ()) -> Project:
    """Return the nearest folder at or above `folder` with a pipeline.yaml, or else `folder`."""
    start = _resolved(folder)
    root = next((up for up in (start, *start.parents) if os.path.isfile(up / PIPELINE)), start)
    return Project(root, tuple(map(_resolved, allowed)))


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve() raises on a loop of links.
