"""Parse a source's batches in parallel, and build its table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import accumulate

import numpy as np

from regpipe.data.formats.footers import refuse_totals
from regpipe.data.parsing.columns import ColumnBuilder, ParsedColumn
from regpipe.data.parsing.missing_codes import missing_codes
from regpipe.data.parsing.parser import Parser
from regpipe.data.parsing.type_inference import Notation, Rules
from regpipe.data.remote.reading import RemoteBuffer, parsed_by
from regpipe.data.scan import ROW_NAMES, Scan, quoted, tidy
from regpipe.data.spill import ColumnBuffer
from regpipe.errors import InputError, listing
from regpipe.progress import track
from regpipe.study.data_keys import ColumnSpec, Format
from regpipe.table import Column, Table
from regpipe.workers import CORES, Cluster, each, in_order


def assemble(
    name: str,
    scans: Sequence[Scan],
    names: Sequence[str],
    specs: Mapping[str, ColumnSpec],
    options: Format,
    cluster: Cluster | None = None,
) -> Table:
    """Read the named columns from every scan in turn. The caller fills in the hash.

    With a `cluster`, its workers read the scans' `parts`, and keep the values.
    """
    with ExitStack() as stack:

        def new_builder(column: str) -> ColumnBuilder:
            spec = specs.get(column, ColumnSpec())
            store = RemoteBuffer(cluster) if cluster else ColumnBuffer(len(names))
            stack.callback(store.close)
            return ColumnBuilder(column, _rules(column, spec, scans, options), store)

        builders = {column: new_builder(column) for column in names}
        sizes, notes = _read_batches(name, scans, builders, {}, cluster)
        notations = {column: found.notations() for column, found in builders.items()}
        # Each batch was read as its own cells suggested. Where the whole column shows that to be
        # wrong, as when its first word comes after a million numbers, read that column again.
        wrong = [column for column in names if not builders[column].is_consistent()]
        if wrong:
            builders |= {column: new_builder(column) for column in wrong}
            again = {column: builders[column] for column in wrong}
            _read_batches(name, scans, again, notations, cluster)
        finished = {column: builders[column].finish(notations[column]) for column in names}
    for scan, size, end in zip(scans, sizes, accumulate(sizes), strict=True):
        if not (scan.names_guessed or scan.may_hold_totals):
            continue
        part = {column: result.column[end - size : end] for column, result in finished.items()}
        if scan.names_guessed and ROW_NAMES in part:
            _refuse_repeats(scan.name, part[ROW_NAMES])
        if scan.may_hold_totals:
            refuse_totals(scan.name, part)
    table = _table(name, scans, sum(sizes), finished, notes)

    def codes_in(column: str) -> dict[float, str]:
        said = {c: label for scan in scans for c, label in scan.non_answers.get(column, {}).items()}
        valid = specs.get(column, ColumnSpec()).valid
        return missing_codes(column, table.columns[column], said, valid)

    numbers = [column for column, found in table.columns.items() if found.kind == "number"]
    codes = zip(numbers, each(codes_in, numbers, cluster), strict=True)
    return replace(table, missing_codes={column: found for column, found in codes if found})


def _with_contrasts(name: str, column: Column, scans: Sequence[Scan]) -> Column:
    """Return a factor with the contrasts that all its files store, if it has their levels."""
    stored = {scan.contrasts.get(name, ((), ())) for scan in scans}
    levels, contrasts = stored.pop()
    fits = not stored and levels == tuple(map(tidy, column.levels if levels else ()))
    return replace(column, contrasts=contrasts) if contrasts and fits else column


def _refuse_repeats(name: str, row_names: Column) -> None:
    head = np.sort(row_names.values[:100_000])
    if (head[1:] == head[:-1]).any():
        raise InputError(
            f"{name}: the header is one name short, and the first column has repeats, so it "
            "cannot be row names. Add the missing name to the header."
        )


def _rules(column: str, spec: ColumnSpec, scans: Sequence[Scan], options: Format) -> list[Rules]:
    """Return each file's rules. Those that decide the column's kind are the same in all."""
    factors = [scan.factors[column] for scan in scans if column in scan.factors]
    is_text = any(column in scan.text for scan in scans)
    return [
        Rules(
            spec=spec,
            missing=(*options.missing, *spec.missing),
            decimal=scan.decimal,
            fixed_mark=options.decimal,
            fixed_order=options.dates,
            text=is_text,
            text_here=column in scan.text,
            has_nulls=scan.has_nulls or column in scan.text,
            factor=bool(factors),
            ordered=any(factors),
            row_names=column == ROW_NAMES,
        )
        for scan in scans
    ]


def _read_batches(
    name: str,
    scans: Sequence[Scan],
    builders: Mapping[str, ColumnBuilder],
    notations: Mapping[str, list[Notation]],
    cluster: Cluster | None,
) -> tuple[list[int], list[str]]:
    """Add every batch to the builders. Return the number of rows in each file, and notes."""
    parser = Parser({column: builder.rules for column, builder in builders.items()}, notations)
    jobs = ((file, job) for file, scan in enumerate(scans) for job in parser.jobs(scan, file))
    if cluster:
        results = parsed_by(cluster, scans, parser)
    else:  # Reading further ahead would only cost memory.
        results = in_order(lambda task: parser.parse(*task), jobs, ahead=CORES + 1)
    rows, done, sizes = 0, 0.0, [0] * len(scans)
    notes: list[str] = []
    with closing(results), track(f"Reading {name}", len(scans)) as advance:
        for file, batch, chunks in results:
            for builder, chunk in zip(builders.values(), chunks, strict=True):
                builder.add(chunk, file, scans[file].name, batch, rows)
            rows += batch.rows
            sizes[file] += batch.rows
            notes += batch.notes
            done += batch.share / len(scans)
            for builder in builders.values() if done else ():
                builder.store.expect(rows / done)
            advance(batch.share)
    if not rows:
        raise InputError(f"{name} has column names but no rows of data.")
    return sizes, notes


def _table(
    name: str, scans: Sequence[Scan], rows: int, finished: dict[str, ParsedColumn], notes: list[str]
) -> Table:
    labels = finished.pop(ROW_NAMES, None)
    phrases = defaultdict(list)
    warnings = defaultdict(list)
    for column, result in finished.items():
        for phrase in result.notes:
            phrases[phrase].append(quoted(column))
        found = [*(scan.warnings.get(column) for scan in scans), result.warning]
        warnings[column] = [warning for warning in dict.fromkeys(found) if warning]
    notes = [
        *(sentence for scan in scans for sentence in scan.notes),
        *notes,
        *(f"{phrase} in {listing(columns)}." for phrase, columns in phrases.items()),
    ]
    return Table(
        name=name,
        rows=rows,
        columns={key: _with_contrasts(key, done.column, scans) for key, done in finished.items()},
        sha256="",
        row_names=labels.column if labels and not labels.fault else None,
        labels={column: label for scan in scans for column, label in scan.labels.items()},
        notes=tuple(dict.fromkeys(notes)),
        unread=tuple(c for c in scans[0].names if c not in finished and c != ROW_NAMES),
        faults={column: fault for scan in scans for column, fault in scan.faults.items()}
        | {column: result.fault for column, result in finished.items() if result.fault},
        bad_rows={
            column: result.bad_rows
            for column, result in finished.items()
            if result.bad_rows is not None and not any(column in scan.faults for scan in scans)
        },
        warnings={column: " ".join(found) for column, found in warnings.items() if found},
    )
