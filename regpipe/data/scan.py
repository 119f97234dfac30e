"""What every reader returns: column names, and batches of cells that have no type yet."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from functools import partial
from typing import Literal, TypeAlias

import pyarrow as pa

from regpipe.data.arrow import Cells
from regpipe.errors import InputError, RegpipeError
from regpipe.frozen import frozen
from regpipe.table import Contrasts

ROW_NAMES = ""  # The name under which a format passes its row labels.
PANDAS_INDEX = "__index_level_0__"  # What pandas calls an index that has no name, in Arrow.
BATCH_CELLS = 1_000_000

# "unknown" leaves "1,812" open; "doubtful" leaves "1.812" open too.
Decimal: TypeAlias = Literal[".", ",", "unknown", "doubtful"]


@frozen
class Batch:
    rows: int
    cells: Mapping[str, Cells]
    lines: Sequence[int] = ()  # The line of the file that each row is on, where there are lines.
    share: float = 0.0  # Of the file, for the progress bar.
    notes: tuple[str, ...] = ()


# Batches come as jobs, so that several threads can parse at once.
Jobs: TypeAlias = Iterator[Callable[[], Batch]]


@frozen
class Part:
    """Consecutive rows of a file, which another machine can read without the rest."""

    rows: int
    jobs: Callable[[Sequence[str]], Jobs]


@frozen
class Scan:
    """One file, opened. `jobs` takes the names to read, and starts afresh on every call."""

    name: str
    names: tuple[str, ...]
    jobs: Callable[[Sequence[str]], Jobs]
    notes: tuple[str, ...] = ()
    decimal: Decimal = "unknown"
    text: frozenset[str] = frozenset()  # Columns that the format itself declares to be text.
    has_nulls: bool = False  # Even outside `text`, a gap is never written as NA.
    # Columns that are factors though their cells are numbers, and whether each is ordered.
    factors: Mapping[str, bool] = field(default_factory=dict)
    contrasts: Mapping[str, tuple[tuple[str, ...], Contrasts]] = field(default_factory=dict)
    # Values with a label such as "Refused".
    non_answers: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    warnings: Mapping[str, str] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)
    may_hold_totals: bool = False
    names_guessed: bool = False  # The row labels rest on the header being one name short.
    parts: Callable[[], Iterable[Part]] | None = None  # Of a format that can be cut up.
    # As `jobs`, but sooner: of the second names, those with fractions may come as floats.
    float_jobs: Callable[[Sequence[str], Collection[str]], Jobs] | None = None


def batch_rows(names: Sequence[str]) -> int:
    return max(1, BATCH_CELLS // max(1, len(names)))


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", re.sub("[\0\ufeff\u200b]", "", text)).split())


def name_columns(header: Iterable[object]) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return unique names, made as in R (V3, x.1), and a warning for each repeated heading."""
    headings = [tidy(str(cell)) or f"V{number}" for number, cell in enumerate(header, 1)]
    taken = set(headings)
    names: dict[str, None] = {}
    warnings = {}
    copies: dict[str, int] = {}
    for heading in headings:
        name, copy = heading, copies.get(heading, 0)
        while name in names or (copy and name in taken):
            copy += 1
            name = f"{heading}.{copy}"
        if copy:
            warnings[heading] = warnings[name] = (
                f"More than one column is headed {quoted(heading)}. The first keeps that name, "
                f"and a later one is called {quoted(name)}."
            )
        names[name], copies[heading] = None, copy
    return tuple(names), warnings


def quoted(text: str) -> str:
    """Return text from the data for a message: quoted, cut short, control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@contextmanager
def load_whole(name: str, form: str, size: int, most_megabytes: int) -> Iterator[None]:
    """Refuse a file too large to load whole, and explain errors as `parsing` does."""
    if size > most_megabytes * 1e6:
        raise InputError(
            f"{name} holds {size / 1e6:,.0f} MB, and {form} must be loaded whole, for which the "
            f"limit is {most_megabytes:,} MB. Export it as CSV or Parquet, which have no limit."
        )
    with parsing(name, form):
        yield


@contextmanager
def parsing(name: str, form: str) -> Iterator[None]:
    """Turn any error of a library's parser into an `InputError` about the file."""
    try:
        yield
    except (RegpipeError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise InputError(
            f"{name} holds text that is not UTF-8. Under `data`, name its encoding, as in "
            "`encoding: cp1252`."
        ) from None
    except Exception as error:
        raise InputError(
            f"{name} cannot be read as {form}: {quoted(str(error) or type(error).__name__)}. "
            "It may be cut short, have a password, or use a feature that regpipe does not read. "
            "Save just the table again, or export it as CSV."
        ) from None


def typed_scan(
    name: str,
    form: str,
    columns: Sequence[tuple[object, Cells]],
    row_names: Cells | None = None,
) -> Scan:
    """Return a scan of columns that are in memory, and whose types their format records."""
    names, warnings = name_columns(heading for heading, _ in columns)
    if not names:
        raise InputError(f"{name} has no columns.")
    cells = dict(zip(names, (values for _, values in columns), strict=True))
    text = frozenset(column for column in names if is_text(cells[column].type))
    rows = len(cells[names[0]])
    if row_names is not None:
        cells[ROW_NAMES] = row_names

    def jobs(names: Sequence[str]) -> Jobs:
        step = batch_rows(names)
        for start in range(0, rows, step):
            size = min(step, rows - start)
            part = {name: cells[name].slice(start, size) for name in names}
            yield partial(Batch, size, part, share=size / rows)

    notes = (f"Read as {form}.",) if form else ()
    return Scan(name, tuple(cells), jobs, notes, text=text, warnings=warnings)


def is_text(form: object) -> bool:
    return form in (pa.string(), pa.large_string(), pa.string_view())
