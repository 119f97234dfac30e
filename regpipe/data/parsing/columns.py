"""Gather one column's pieces, and finish it: levels in order, and what is wrong with it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from regpipe.data.parsing import column_warnings
from regpipe.data.parsing.cells import Piece, Stray, find_level, number
from regpipe.data.parsing.type_inference import Notation, Rules, Tally, decide
from regpipe.data.scan import Batch, quoted
from regpipe.data.spill import Store
from regpipe.errors import suggestion
from regpipe.table import Array, Column, dictionary_order

MOST_LEVELS = 3_000_000
_MOST_STUDIED = 50_000  # More levels than this are labels, and not worth sorting or comparing.


@dataclass(frozen=True, slots=True)
class Finished:
    column: Column
    fault: str | None
    warning: str | None
    notes: tuple[str, ...]  # Phrases that are true of this column.


class Gatherer:
    """One column, as its pieces arrive in order. `rules` has an entry for each file."""

    def __init__(self, name: str, rules: list[Rules], store: Store) -> None:
        self.name, self.rules, self.store = name, rules, store
        self.tallies: list[Tally] = [Counter() for _ in rules]
        self.guesses: list[tuple[int, Tally, Notation]] = []
        self.levels: dict[str, int] = {}
        self.ordered = rules[0].ordered
        self.first_stray: tuple[str, Stray, Notation] | None = None
        self.strays = 0

    def add(self, piece: Piece, file: int, name: str, batch: Batch, rows_before: int) -> None:
        self.tallies[file] += piece.tally
        self.guesses.append((file, piece.tally, piece.notation))
        self.ordered |= piece.ordered
        if stray := piece.stray:
            line = f":{batch.lines[stray.row]}" if batch.lines else ""
            where = f"{name}{line} (row {rows_before + stray.row + 1})"
            self.first_stray = self.first_stray or (where, stray, piece.notation)
            self.strays += stray.count
        values = piece.values
        if len(self.levels) > MOST_LEVELS:
            values = np.full(len(values), np.nan)
        elif piece.levels:
            codes = [self.levels.setdefault(level, len(self.levels)) for level in piece.levels]
            values = np.array([*codes, np.nan])[np.nan_to_num(values, nan=-1).astype(np.intp)]
        self.store.append(values)

    def notations(self) -> list[Notation]:
        total = sum(self.tallies, Counter[str]())
        pairs = zip(self.tallies, self.rules, strict=True)
        return [decide(tally, total, rules) for tally, rules in pairs]

    def guessed_right(self) -> bool:
        """Was each batch, judged alone, read as the whole column is to be read?"""
        right = self.notations()
        return all(
            guess.needed_for(tally) == right[file].needed_for(tally)
            for file, tally, guess in self.guesses
        )

    def finish(self, notations: list[Notation]) -> Finished:
        name, rules, kind = self.name, self.rules[0], notations[0].kind
        tally = sum(self.tallies, Counter[str]())
        fault = self.first_stray and column_warnings.stray(
            name, *self.first_stray, self.strays, rules
        )
        if kind == "factor":
            declared = rules.kind or rules.text or rules.row_names or tally["level"]
            if tally["long"] and not (declared or tally["word"]):
                fault = fault or column_warnings.long_numbers(name)
            return self._factor(fault, stored=bool(tally["level"]))
        column = Column(self.store.finish(), kind)
        if kind == "number" and not rules.kind:
            fault = (
                fault
                or column_warnings.mixed_units(name, tally)
                or column_warnings.unclear_times(name, tally)
            )
        pairs = zip(notations, self.tallies, strict=True)
        notes = (phrase for pair in pairs for phrase in column_warnings.notation_notes(*pair))
        return Finished(column, fault, None, tuple(dict.fromkeys(notes)))

    def _factor(self, fault: str | None, stored: bool) -> Finished:
        name, rules, seen = self.name, self.rules[0], list(self.levels)
        if len(seen) > MOST_LEVELS:
            fault = (
                f"column {quoted(name)} has more than {MOST_LEVELS:,} different values, which is "
                "the limit for text. Leave it out of the study."
            )
            seen, levels = [""] * len(seen), [""]
        elif rules.spec.levels or stored or len(seen) > _MOST_STUDIED:
            levels = seen or list(rules.spec.levels or ())
        else:
            seen, levels = _sorted_levels(seen, rules)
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
        codes = {level: code for code, level in enumerate(levels)}
        recode: Array = np.array([codes.get(level, np.nan) for level in seen], np.float64)
        ordered = self.ordered and reference is None
        column = Column(self.store.finish(recode), "factor", tuple(levels), ordered)
        warning = (
            column_warnings.odd_levels(name, levels[:_MOST_STUDIED], column.values)
            if as_typed
            else None
        )
        return Finished(column, fault, warning, ())


def _sorted_levels(seen: list[str], rules: Rules) -> tuple[list[str], list[str]]:
    """Give each level's name, and the names in order. Numbers are named and sorted as R does."""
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
