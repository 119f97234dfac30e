"""Reading the data and loading the writers on another core, while this one loads the statistics."""

import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.data.hashing import SMALL_BYTES, files, hashed_ahead
from regpipe.errors import Faults, RegpipeError, located
from regpipe.forks import Fork, is_allowed
from regpipe.report import writers
from regpipe.runs.store.inputs import program
from regpipe.study.pipeline import Format
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.table import Table

SWITCH_SECONDS = 1e-4  # By default, the readers would wait 5 ms for the importer at every step.


def hashing(study: Study) -> AbstractContextManager[None]:
    """Return a block in which large data is hashed only once, on another core."""
    sizes = _sizes(study)
    return hashed_ahead(next(iter(sizes))) if sum(sizes.values()) > SMALL_BYTES else nullcontext()


@contextmanager
def head_start(study: Study, formats: Collection[Format]) -> "Iterator[Table | None]":
    """Yield the study's data if it was read meanwhile."""
    with _switching_often():  # A large file is being hashed.
        _import_numpy()
    if 0 < (size := sum(_sizes(study).values())) <= SMALL_BYTES:
        with Fork(partial(_read_if_ordinary, study)) as reading, writers.loaded_ahead(formats):
            load_ahead(())
            yield reading.result() if reading.is_running else None
    else:  # A large table would take too long to pass from one process to another.
        with writers.loaded_ahead(formats):
            yield _read_while_loading(study) if size else None


def load_ahead(formats: Collection[Format]) -> None:
    """Import what a run into these formats needs."""
    _import_numpy()
    import_module("regpipe.runner")
    import_module("regpipe.runs.recording")
    import_module("filelock")
    program()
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


def _sizes(study: Study) -> dict[Path, int]:
    """Return the bytes in each of the study's data files, if they may be read ahead."""
    if is_allowed():
        with suppress(OSError):
            return {file: file.stat().st_size for file in files(study.spec.data, study.folder)}
    return {}


def _read_if_ordinary(study: Study) -> "Table | None":
    """Leave to the run any source that is odd or faulty: it needs the study's formulas."""
    from regpipe.data.reader import FEW_COLUMNS, read

    with suppress(RegpipeError, OSError):
        table = read(study.spec.data, study.folder, study.spec.columns)
        has_numbers = any(column.kind != "factor" for column in table.columns.values())
        return table if has_numbers and len(table.columns) <= FEW_COLUMNS else None
    return None


def _read_while_loading(study: Study) -> "Table | None":
    """Return None for a study with faults, which the run reports together with the data's."""
    with _switching_often():
        from regpipe.planning.parsed import parse_study
        from regpipe.planning.reading import read_data

        written = parse_study(study, faults := Faults())
        if faults.found:
            return None
        import_module("regpipe.data.reader")
        with ThreadPoolExecutor(1) as pool, located(study.where("data")):
            pool.submit(load_ahead, ())
            return read_data(study, written, study.spec.columns)


@contextmanager
def _switching_often() -> Iterator[None]:
    interval = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
