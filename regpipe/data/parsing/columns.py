"""Build one column from its parsed chunks, with its levels in order and any fault or warning."""

import re
from collections import Counter
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from regpipe.data.arrow import Cells, positions, texts
from regpipe.data.parsing import column_warnings
from regpipe.data.parsing.cells import BadCells, Chunk, find_level, number
from regpipe.data.parsing.type_inference import Notation, Rules, ShapeCounts, decide, numbers_in
from regpipe.data.scan import Batch, quoted
from regpipe.errors import suggestion
from regpipe.frozen import frozen
from regpipe.table import Array, Column, Indices, Range, dictionary_order

MOST_LEVELS = 3_000_000
_MOST_SORTED = 50_000  # More levels than this are labels, and not worth sorting or comparing.


@frozen
class ParsedColumn:
    column: Column
    fault: str | None
    warning: str | None
    notes: tuple[str, ...]  # Phrases that are true of this column.
    bad_rows: Indices | None = None  # Those that cannot be read, if they are its only fault.


class Store(Protocol):
    """Where a column's values go. See `ColumnBuffer`."""

    rows: int

    def append(self, values: Array, shift: float = 0) -> None: ...

    def expect(self, rows: float) -> None: ...

    def finish(self, recode: Array | None = None) -> Array: ...


class LevelIndex:
    """Every chunk's levels in a row. They are matched in Arrow, and seldom, as ids can be many."""

    def __init__(self) -> None:
        self.distinct, self.count = texts([]), 0
        self._waiting: list[Cells] = []
        self._places = [np.zeros(0, np.int32)]

    def add(self, levels: Cells) -> int:
        """Return the position in the row at which these levels start."""
        start, self.count = self.count, self.count + len(levels)
        self._waiting.append(levels)
        if sum(map(len, self._waiting)) > 3 * len(self.distinct):
            self._match()
        return start

    def finish(self) -> tuple[list[str], Indices]:
        """Return the distinct levels as first seen, and each position's place among them."""
        self._match()
        return self.distinct.to_pylist(), np.concatenate(self._places)

    def _match(self) -> None:
        matched = pa.concat_arrays([self.distinct, *self._waiting]).dictionary_encode()
        self._places.append(positions(matched.indices[len(self.distinct) :]).astype(np.int32))
        self.distinct, self._waiting = matched.dictionary, []


class ColumnBuilder:
    """One column, as its chunks arrive in order. `rules` has an entry for each file."""

    def __init__(self, name: str, rules: list[Rules], store: Store) -> None:
        self.name, self.rules, self.store = name, rules, store
        self.file_counts: list[ShapeCounts] = [Counter() for _ in rules]
        self.guesses: list[tuple[int, ShapeCounts, Notation]] = []
        self.levels = LevelIndex()
        self.ordered = rules[0].ordered
        self.first_bad: tuple[str, BadCells, Notation] | None = None
        self.bad_rows: list[Indices] = []
        self.ranges: list[Range] = []

    def add(self, chunk: Chunk, file: int, name: str, batch: Batch, rows_before: int) -> None:
        self.file_counts[file] += chunk.counts
        self.guesses.append((file, chunk.counts, chunk.notation))
        self.ordered |= chunk.ordered
        self.ranges += [chunk.range] if chunk.range else []
        if bad := chunk.bad:
            self.bad_rows.append(rows_before + bad.rows)
            line = f":{batch.lines[int(bad.rows[0])]}" if batch.lines else ""
            where = f"{name}{line} (row {rows_before + bad.rows[0] + 1})"
            self.first_bad = self.first_bad or (where, bad, chunk.notation)
        if len(self.levels.distinct) > MOST_LEVELS:
            self.store.append(chunk.values, np.nan)
        elif len(chunk.levels):
            self.store.append(chunk.values, self.levels.add(chunk.levels))
        else:
            self.store.append(chunk.values)

    def notations(self) -> list[Notation]:
        total = sum(self.file_counts, Counter[str]())
        pairs = zip(self.file_counts, self.rules, strict=True)
        return [decide(counts, total, rules) for counts, rules in pairs]

    def is_consistent(self) -> bool:
        """Return whether each chunk was read in the notation that the whole column calls for."""
        right = self.notations()
        return all(
            guess == right[file] or guess.needed_for(counts) == right[file].needed_for(counts)
            for file, counts, guess in self.guesses
        )

    def finish(self, notations: list[Notation]) -> ParsedColumn:
        done = self._finish(notations)
        if not self.first_bad:
            return done
        rows = np.concatenate(self.bad_rows)
        fault = column_warnings.bad_cell(self.name, *self.first_bad, len(rows), self.rules[0])
        return replace(done, fault=fault, bad_rows=None if done.fault else rows)

    def _finish(self, notations: list[Notation]) -> ParsedColumn:
        name, rules, kind = self.name, self.rules[0], notations[0].kind
        counts, fault = sum(self.file_counts, Counter[str]()), None
        if kind == "factor":
            declared = rules.kind or rules.text or rules.row_names or counts["level"]
            if counts["long"] and not (declared or counts["word"]):
                fault = column_warnings.long_numbers(name)
            return self._factor(fault, stored=bool(counts["level"]))
        column = Column(self.store.finish(), kind)
        if kind == "number":
            column = column.with_range(Range.joined(self.ranges))
        if kind == "number" and not rules.kind:
            fault = column_warnings.mixed_units(name, counts) or column_warnings.unclear_times(
                name, counts
            )
        pairs = zip(notations, self.file_counts, strict=True)
        notes = (phrase for pair in pairs for phrase in column_warnings.notation_notes(*pair))
        return ParsedColumn(column, fault, None, tuple(dict.fromkeys(notes)))

    def _factor(self, fault: str | None, stored: bool) -> ParsedColumn:
        name, rules, (seen, places) = self.name, self.rules[0], self.levels.finish()
        if len(seen) > MOST_LEVELS:
            fault = (
                f"column {quoted(name)} has more than {MOST_LEVELS:,} different values, which is "
                "the limit for text. Leave it out of the study."
            )
            seen, levels = [""] * len(seen), [""]
        elif rules.spec.levels or stored or len(seen) > _MOST_SORTED:
            levels = seen or list(rules.spec.levels or ())
        else:
            seen, levels = _sorted_levels(seen, rules)
        named = rules.spec.recode.values()
        fault = fault or column_warnings.labels_beside_codes(name, self.file_counts, levels, named)
        files = zip(self.file_counts, self.rules, strict=True)
        has_numbers = any(numbers_in(c) and not (c["level"] or r.text_here) for c, r in files)
        if has_numbers and (rules.text or stored) and not (rules.spec.type or rules.spec.levels):
            fault = fault or column_warnings.one_number_twice(name, levels[:_MOST_SORTED])
        as_typed = not (rules.spec.levels or stored or rules.row_names)
        if as_typed and not rules.kind:
            fault = fault or column_warnings.numbers_as_text(name, levels[:1000], self.store.rows)
        if (reference := rules.spec.reference) is not None:
            position = find_level(reference, levels)
            if position is not None:
                levels = [levels[position], *levels[:position], *levels[position + 1 :]]
            elif not fault:
                fault = (
                    f"column {quoted(name)} has no level {quoted(reference)} to be the "
                    f"reference. {suggestion(reference, levels[:1000]) if levels else ''}"
                )
        recode: Array = np.arange(len(seen), dtype=np.float64)
        if levels is not seen:
            codes = {level: code for code, level in enumerate(levels)}
            recode[:] = [codes.get(level, np.nan) for level in seen]
        ordered = self.ordered and reference is None
        column = Column(self.store.finish(recode[places]), "factor", tuple(levels), ordered)
        warning = None
        if as_typed:
            warning = column_warnings.odd_levels(name, levels[:_MOST_SORTED], column.values)
        return ParsedColumn(column, fault, warning, ())


def _sorted_levels(seen: list[str], rules: Rules) -> tuple[list[str], list[str]]:
    """Return each level's name, and the names in order. Numbers are named and sorted as in R."""
    values = {level: value for level in seen if (value := number(level)) is not None}
    if len(values) < len(seen):
        return seen, list(dictionary_order(seen))
    # 02134 is a code, a float would round a long serial number, and 1,000 may be a thousand.
    as_written = any(re.match(r"0\d|[-+]?\d{16}|[1-9]\d*,\d{3}$", level) for level in seen)
    as_written |= rules.text and len(set(values.values())) < len(seen)  # Versions 1.1 and 1.10.
    names = seen if as_written else [f"{values[level] + 0.0:.15g}" for level in seen]
    codes = set(map(number, rules.missing))
    order = sorted(zip(values.values(), names, strict=True))
    return names, list(dict.fromkeys(name for value, name in order if value not in codes))
