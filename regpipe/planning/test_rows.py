"""The rows that a study holds back with `test`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.errors import InputError, listing
from regpipe.formula.syntax import Node, deparse
from regpipe.inference.domain import conformed
from regpipe.models import Model
from regpipe.planning.new_rows import in_notation, notation_of, types_of
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.dataset import Dataset
from regpipe.sample.partition import of_group
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Mask, Table


def with_test_file(
    study: Study, table: Table, needed: Sequence[str], response: Sequence[str]
) -> Table:
    """Put the rows of any test file below the data's own, so that they are prepared alike."""
    if not (study.spec.test and (source := study.spec.test.file)):
        return table
    from regpipe.data.reader import read

    needed = [name for name in (*needed, study.spec.by or "") if name in table.columns]
    other = read(
        in_notation(notation_of(study), source), study.folder, types_of(study, table), table.columns
    )
    other = of_group(study, other)
    if faults := [other.faults[name] for name in needed if name in other.faults]:
        raise InputError(*faults)
    if absent := [f"'{name}'" for name in needed if name not in other.columns]:
        raise InputError(
            f"{other.name} has no {listing(absent, last='or')}. Test rows need every column that "
            "the models use, the response too. For rows without it, write `predict`."
        )
    below = conformed(other, table.columns, table.columns).columns
    for name in (name for name in needed if name in response):
        known = table.columns[name].levels
        if new := below[name].levels[len(known) :]:
            raise InputError(
                f"in {other.name}, the response '{name}' has {listing(new, most=3)}, but in "
                f"{table.name} only {listing(known, most=6)}. Spell them alike, or give `recode` "
                "or `levels` for it under `columns`."
            )
    columns = {
        name: replace(below[name], values=np.r_[own.values, below[name].values])
        for name, own in table.columns.items()
    }
    for name, own in table.columns.items():
        if columns[name].levels == own.levels:
            columns[name] = replace(columns[name], contrasts=own.contrasts)
    names = None
    if study.part is not None and (given := table.row_names):  # They keep the file's numbers.
        names = replace(given, values=np.r_[given.values, np.full(other.rows, np.nan)])
    codes = {
        name: {**other.missing_codes.get(name, {}), **table.missing_codes.get(name, {})}
        for name in columns
    }
    return replace(
        table,
        rows=table.rows + other.rows,
        columns=columns,
        row_names=names,
        warnings={**other.warnings, **table.warnings},
        missing_codes=codes,
    )


def test_mask(
    study: Study, variables: Variables, condition: Node | None, own_rows: int, sample: Sample
) -> Mask | None:
    """Mark the rows to hold back. Those of a test file come after `own_rows`."""
    wanted, folds = study.spec.test, study.spec.folds
    if wanted is None:
        return None
    if condition:
        column = sample.evaluate(variables.compile(condition))
        if column.kind != "logical":
            raise InputError(
                f"'{deparse(condition)}' is not a condition. Write one such as year > 2020, a "
                "share such as 0.25, or a data file."
            )
        held = column.values == 1
    elif wanted.file:
        held = sample.table_rows(np.arange(sample.rows)) >= own_rows
    else:
        if wanted.last and not folds.time:
            raise InputError("`last` counts times. Write `time: COLUMN` as well.")
        key = folds.time or folds.group
        unit = sample.codes(variables.names[key]) if key else np.arange(sample.rows)
        count = int(unit.max()) + 1
        if not folds.time:
            unit = np.random.default_rng([study.spec.seed, 1 << 21]).permutation(count)[unit]
        held = unit >= count - (wanted.last or round((wanted.share or 0) * count))
    if held.all() or not held.any():
        raise InputError(
            f"this holds back {'all' if held.any() else 'none'} of the {sample.rows:,} usable rows."
        )
    return np.asarray(held)


def predictable(dataset: Dataset, models: Sequence[Model]) -> Dataset:
    """Keep the test rows that every candidate can predict, so that their errors can be compared."""
    if (test := dataset.test) is None:
        return dataset
    parts = {part for model in models for part in model.design.inputs}
    parts |= {model.response.target.expression for model in models}
    absorbed = {each.expression for model in models for each in model.design.absorbed}
    seen = {levels: dataset.sample.distinct(levels) for levels in absorbed}

    def can_predict(block: Block) -> Mask:
        marks = [np.isfinite(block.values(part).reshape(block.rows, -1)).all(1) for part in parts]
        marks += [np.isin(block.values(levels), own) for levels, own in seen.items()]
        return np.asarray(np.all([np.ones(block.rows, bool), *marks], axis=0))

    if not (kept := test.mask(can_predict)).any():
        raise InputError(
            "no test row can be predicted: each has a level that the other rows lack, or a value "
            "at which a term is undefined. Hold back other rows, or leave that term out."
        )
    return replace(dataset, test=test.where(kept))
