"""Workers parse their own parts of the files. They keep the values, and report only the rest."""

from collections.abc import Generator, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import accumulate
from typing import Any, cast

import numpy as np

from regpipe.data.parsing.cells import Chunk
from regpipe.data.parsing.parser import Parsed, Parser
from regpipe.data.remote import cache
from regpipe.data.remote.array import RemoteArray, joined, keys
from regpipe.data.scan import Batch, Part, Scan
from regpipe.frozen import frozen
from regpipe.table import Array, lookup
from regpipe.workers import Cluster


@frozen(eq=False)
class Reading:
    """Some columns of every part. Reading a part again gives the same values."""

    parts: Sequence[tuple[int, Part]]  # Each with the number of its file.
    parser: Parser
    key: int = field(default_factory=keys.__next__)

    def read(self, part: int) -> list[tuple[Batch, list[Chunk]]]:
        """Put a part's values in the cache, and return its batches and chunks without them."""
        (file, own), found = self.parts[part], []
        for number, job in enumerate(own.jobs(self.parser.columns)):
            _, batch, chunks = self.parser.parse(file, job)
            for column, chunk in enumerate(chunks):
                cache.current.get().add((self.key, part, number, column), chunk.values)
            bare = [replace(chunk, values=cast(Array, None)) for chunk in chunks]
            found.append((replace(batch, cells={}), bare))
        return found


@frozen
class _Values:
    """Stands in for the values of one chunk."""

    reading: Reading
    place: tuple[int, int, int]  # The part, the batch in it, and the column.
    rows: int

    def load(self) -> Array:
        key, kept = (self.reading.key, *self.place), cache.current.get()
        if key not in kept:
            self.reading.read(self.place[0])
        return kept[key]


def parsed_by(
    cluster: Cluster, scans: Sequence[Scan], parser: Parser
) -> Generator[Parsed, None, None]:
    """Yield every batch in order, with chunks that only a `RemoteBuffer` can take."""
    parts = [(file, part) for file, scan in enumerate(scans) if scan.parts for part in scan.parts()]
    reading, sizes = Reading(parts, parser), np.array([part.rows for _, part in parts])
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    found = cluster.spread(lambda own: [*map(reading.read, own)], range(len(parts)), middles)
    for part, batches in enumerate(joined(found)):
        for number, (batch, chunks) in enumerate(batches):
            for column, chunk in enumerate(chunks):
                values = _Values(reading, (part, number, column), batch.rows)
                chunks[column] = replace(chunk, values=cast(Array, values))
            yield parts[part][0], batch, chunks


class RemoteBuffer:
    """As a `ColumnBuffer`, but it notes only where the values are."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.rows = cluster, 0
        self._chunks: list[tuple[_Values, float]] = []

    def append(self, values: Any, shift: float = 0) -> None:
        self._chunks.append((values, shift))
        self.rows += values.rows

    def expect(self, rows: float) -> None:
        """The workers' files grow as they must."""

    def finish(self, recode: Array | None = None) -> Array:
        bounds = [0, *accumulate(values.rows for values, _ in self._chunks)]
        array = RemoteArray(self.cluster, partial(_piece, self._chunks, recode), bounds)
        array.is_shared = True
        return cast(Array, array if recode is None else array.kept())

    def close(self) -> None:
        """It holds no file."""


def _piece(chunks: list[tuple[_Values, float]], recode: Array | None, number: int) -> Array:
    values, shift = chunks[number]
    return values.load() if recode is None else lookup(values.load() + shift, recode)
