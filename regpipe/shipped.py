"""The folders that come with regpipe."""

from pathlib import Path
from typing import Literal


def shipped(name: Literal["templates", "studies"]) -> Path:
    """Return a folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
