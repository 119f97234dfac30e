"""Reading the data and loading the writers on another core, while this one loads the statistics."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import TYPE_CHECKING

from regpipe.data.hashing import files
from regpipe.errors import RegpipeError
from regpipe.forks import Fork
from regpipe.report import writers
from regpipe.study.pipeline import Format
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.table import Table


@contextmanager
def head_start(study: Study, formats: Collection[Format]) -> "Iterator[Table | None]":
    """Yield the study's data if it was read meanwhile."""
    _import_numpy()
    with Fork(partial(_read_if_ordinary, study)) as reading, writers.loaded_ahead(formats):
        load_ahead(())
        yield reading.result() if reading.is_running else None


def load_ahead(formats: Collection[Format]) -> None:
    """Import what a run into these formats needs."""
    _import_numpy()
    import_module("regpipe.runner")
    import_module("regpipe.runs.recording")
    if writers.has_pages(formats):
        writers.load(formats)


def _import_numpy() -> None:
    """SciPy touches every part of NumPy as it loads, and never uses these two slow ones."""
    if "numpy" in sys.modules:
        return
    numpy = import_module("numpy")
    for name in ("f2py", "testing"):
        if (spec := find_spec(f"numpy.{name}")) and spec.loader and spec.name not in sys.modules:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


def _read_if_ordinary(study: Study) -> "Table | None":
    """Leave to the run any source that is large, odd or faulty: it needs the study's formulas."""
    from regpipe.data.reader import FEW_COLUMNS, SMALL_BYTES, read

    source = study.spec.data
    with suppress(RegpipeError, OSError):
        if (
            source.remote
            or sum(f.stat().st_size for f in files(source, study.folder)) > SMALL_BYTES
        ):
            return None
        table = read(source, study.folder, study.spec.columns)
        has_numbers = any(column.kind != "factor" for column in table.columns.values())
        return table if has_numbers and len(table.columns) <= FEW_COLUMNS else None
    return None
