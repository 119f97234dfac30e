"""Parse the columns of one batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from regpipe.data.parsing.cells import Chunk, convert
from regpipe.data.parsing.type_inference import Notation, Rules
from regpipe.data.scan import Batch, Jobs, Scan
from regpipe.frozen import frozen

Parsed: TypeAlias = tuple[
    int, Batch, list[Chunk]
]  # The file's number, and a chunk for each column.


@frozen
class Parser:
    """Each column has an entry for each file. With no `notations`, each batch guesses its own."""

    rules: Mapping[str, Sequence[Rules]]
    notations: Mapping[str, Sequence[Notation]]

    @property
    def columns(self) -> list[str]:
        return list(self.rules)

    def jobs(self, scan: Scan, file: int) -> Jobs:
        """A column that is read a second time, or is declared to be no number, needs its text."""
        if self.notations or not scan.float_jobs:
            return scan.jobs(self.columns)
        numbers = [name for name, own in self.rules.items() if own[file].kind in (None, "number")]
        return scan.float_jobs(self.columns, numbers)

    def parse(self, file: int, job: Callable[[], Batch]) -> Parsed:
        batch, known = job(), self.notations
        chunks = [
            convert(batch.cells[column], rules[file], known[column][file] if known else None)
            for column, rules in self.rules.items()
        ]
        return file, batch, chunks
