"""Keep a column's values in memory while they fit, and in a temporary file after that."""

import mmap
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from regpipe.errors import RegpipeError
from regpipe.table import Array, lookup

MEMORY_BYTES = 400_000_000  # For all the columns of one table.
BLOCK_ROWS = 1 << 20


class _Spilled(mmap.mmap):
    """Marks the maps made here. Releasing someone else's private map would lose its changes."""


class ColumnBuffer:
    """A column that grows at its end, one of `columns` that share the memory."""

    def __init__(self, columns: int) -> None:
        # Pages cost nothing until they are written, and reserving them saves a copy at the end.
        self.memory = np.empty(MEMORY_BYTES // 8 // columns)
        self.file: IO[bytes] | None = None
        self.rows = 0

    def append(self, values: Array, shift: float = 0) -> None:
        """Add the values plus `shift`, which is for positions in a later `recode`."""
        values = values + shift if shift else values
        end = self.rows + len(values)
        if end <= len(self.memory):
            self.memory[self.rows : end] = values
        else:
            self._write(values)
        self.rows = end

    def expect(self, rows: float) -> None:
        """Spill at once if the column will clearly outgrow its memory."""
        if self.file is None and self.rows and rows > 1.25 * len(self.memory):
            self._write(np.empty(0))

    def _write(self, values: Array) -> None:
        try:
            if self.file is None:
                self.file = tempfile.TemporaryFile()  # noqa: SIM115
                self.file.write(self.memory[: self.rows].data)
                self.memory = np.empty(0)
            self.file.write(np.ascontiguousarray(values).data)
            self.file.flush()
        except OSError as error:
            raise no_room(error) from None

    def finish(self, recode: Array | None = None) -> Array:
        """Return the values, read-only. With `recode`, each value is a position in that array."""
        if self.file is None:
            self.memory.resize(self.rows, refcheck=False)
            values = self.memory
        else:
            try:
                values = np.frombuffer(_Spilled(self.file.fileno(), 0))
            except OSError as error:
                raise no_room(error) from None
            self.close()
        if recode is not None:
            for block in blocks(values):
                block[:] = lookup(block, recode)
        values.flags.writeable = False
        return values

    def close(self) -> None:
        if self.file:
            self.file.raw.close()  # type: ignore[attr-defined]  # A full disk fails any flush.


def no_room(error: OSError) -> RegpipeError:
    return RegpipeError(
        f"could not keep the data in a temporary file: {error.strerror}. "
        "Set TMPDIR to a folder with more room, or use fewer columns."
    )


def blocks(values: Array) -> Iterator[Array]:
    for start in range(0, len(values), BLOCK_ROWS):
        yield values[start : start + BLOCK_ROWS]
        release(values)


def release(values: Array) -> None:
    """Free the memory pages of a spilled column, or of a view of one. Its values stay readable."""
    owner: object = values
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, _Spilled) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
