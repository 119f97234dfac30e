"""The software that a run's numbers and reports depend on."""

import platform
from functools import cache
from importlib.metadata import version

from regpipe.version import __version__

LIBRARIES = (
    "numpy", "scipy", "pandas", "pyarrow", "statsmodels", "matplotlib", "jinja2", "weasyprint",
)  # fmt: skip


@cache
def versions() -> dict[str, str]:
    found = {name: version(name) for name in LIBRARIES}
    return {"regpipe": __version__, "python": platform.python_version(), **found}
