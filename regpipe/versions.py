"""The software that a run's numbers and reports depend on."""

import platform
import re
from functools import cache
from importlib.metadata import distribution

from regpipe.version import __version__

LIBRARIES = (
    "numpy", "scipy", "pandas", "pyarrow", "statsmodels", "matplotlib", "jinja2", "weasyprint",
)  # fmt: skip


@cache
def versions() -> dict[str, str]:
    found = {name: _version(name) for name in LIBRARIES}
    return {"regpipe": __version__, "python": platform.python_version(), **found}


def _version(name: str) -> str:
    """Return a package's version. `importlib.metadata.version` is slow: it parses the licence."""
    package = distribution(name)
    line = re.search(r"^Version: *(\S+)", package.read_text("METADATA") or "", re.MULTILINE)
    return line[1] if line else package.version
