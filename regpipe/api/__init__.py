"""What `import regpipe` offers. The commands use this package too, so it imports nothing slow."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

AnyPath: TypeAlias = str | os.PathLike[str]


def paths(given: Sequence[AnyPath] | AnyPath) -> tuple[Path, ...]:
    """Return absolute paths. One path counts as a list of one, and not as its letters."""
    several = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(Path(path).absolute() for path in several)
