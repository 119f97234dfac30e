"""Pass values between Arrow and NumPy. pyarrow's own conversions import pandas, which is slow."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regpipe.table import Array, Indices, Mask

Cells: TypeAlias = Any  # A `pyarrow.Array`; pyarrow ships no types.


def texts(words: Sequence[str]) -> Cells:
    encoded = [word.encode(errors="replace") for word in words]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(words), buffers).cast(pa.string())


def _view(cells: Cells, dtype: type) -> NDArray[Any]:
    stored: NDArray[Any] = np.frombuffer(
        cells.buffers()[1] or b"", dtype, cells.offset + len(cells)
    )
    return stored[cells.offset :]


def mask(flags: Cells) -> Mask:
    """Convert Booleans. A null is false."""
    values: Mask = _view(flags.cast(pa.uint8()), np.bool_)
    return values & mask(flags.is_valid()) if flags.null_count else values


def floats(cells: Cells) -> Array:
    """Convert whatever Arrow can cast to floats. A null is NaN."""
    is_float = pa.types.is_float64(cells.type)
    values = _view(cells if is_float else cells.cast(pa.float64(), safe=False), np.float64)
    return np.where(mask(cells.is_valid()), values, np.nan) if cells.null_count else values


def is_finite(cells: Cells) -> bool:
    """Tell whether all floats but the nulls are finite. Arrow's own test takes thrice as long."""
    return bool(np.count_nonzero(np.isfinite(floats(cells))) + cells.null_count == len(cells))


def positions(cells: Cells) -> Indices:
    """Convert integers. A null is -1."""
    values = _view(cells.cast(pa.int64()), np.int64)
    return np.where(mask(cells.is_valid()), values, -1) if cells.null_count else values


def matches(words: Cells, pattern: str) -> Mask:
    if words.null_count == len(words):  # Arrow would try the pattern on every null.
        return np.zeros(len(words), np.bool_)
    return mask(pc.match_substring_regex(words, f"^(?:{pattern})$"))


def among(words: Cells, choices: Sequence[str]) -> Mask:
    return mask(pc.is_in(words, options=_lookup(*choices)))


@lru_cache(64)  # Every batch asks about the same words.
def _lookup(*choices: str) -> object:
    return pc.SetLookupOptions(texts(choices))


def only(cells: Cells, keep: Mask) -> Cells:
    """Return the cells, with null wherever `keep` is false."""
    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
    flags = pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits])
    return pc.if_else(flags, cells, pa.nulls(len(keep), cells.type))


def groups(words: Cells, pattern: str) -> dict[str, Cells]:
    """Return each named group of the pattern, null where the whole word does not match."""
    found = pc.extract_regex(words, f"^(?:{pattern})$")
    return {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}
