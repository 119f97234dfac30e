"""Putting a study's rows into series, by `time` within `group`, for its lags."""

from dataclasses import replace

import numpy as np

from regpipe.errors import InputError, located
from regpipe.formula.syntax import Node, names_in
from regpipe.formula.time_series import has_lags
from regpipe.sample.blocks import Sample
from regpipe.sample.lags import Lags
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Indices


def allow_lags(study: Study, variables: Variables, condition: Node | None) -> None:
    """Let the study's expressions look at earlier periods, if it has a `time`.

    They look at rows that the filter drops too, unless it is what tells one series from another.
    """
    folds, sample = study.spec.folds, variables.sample
    if sample.lags or not folds.time:
        return
    with located(study.where("time")):
        for name in filter(None, (folds.time, folds.group)):
            if name not in variables.names:
                raise InputError(f"lags follow '{name}', so derive it before them.")
        time, group = variables.names[folds.time], variables.names.get(folds.group or "")
        if (kind := sample.probe(time)).levels and not kind.ordered:
            raise InputError(f"'{folds.time}' is text, not a date or a number.")
        columns = dict(sample.table.columns)
        lags = Lags(columns, time, group, np.ones(sample.rows, bool))
        is_ready = condition and variables.names.keys() >= set(names_in(condition)) & {
            *study.spec.derive
        }
        if _repeated(lags).size and condition and is_ready and not has_lags(condition):
            lags = replace(lags, usable=sample.evaluate(variables.compile(condition)).values == 1)
        _check(lags, sample, folds.time, folds.group)
    variables.sample = replace(sample, table=replace(sample.table, columns=columns), lags=lags)


def _repeated(lags: Lags) -> Indices:
    """Return the places in order of the rows whose group and time the next row has too."""
    return np.flatnonzero((np.diff(lags.ordered_places, axis=0) == 0).all(axis=1))


def _check(lags: Lags, sample: Sample, time: str, group: str | None) -> None:
    places, describe = lags.ordered_places, sample.probe(lags.time).describe
    if (repeated := _repeated(lags)).size:
        rows = np.sort(lags.order[(places == places[repeated[0]]).all(axis=1)])
        within = f" within one {group}" if group else ""
        fix = "Remove the extra rows" + ("." if group else ", or name the series with `group`.")
        more = f", and {len(repeated) - len(rows) + 1:,} other rows repeat a time"
        raise InputError(
            f"lags need one row for each time{within}, but {time} is "
            f"{describe(places[repeated[0], 1])} in {sample.name_rows(rows)}"
            f"{more if len(repeated) >= len(rows) else ''}. {fix}"
        )
    times = replace(sample.probe(lags.time), values=places[:, 1])
    is_uneven = lags.periods[1] | lags.calendar.unknown_code(times, places[:, 0])
    if (uneven := np.flatnonzero(is_uneven)).size:
        pair = [uneven[0] - 1, uneven[0]]
        first, second = map(describe, places[pair, 1])
        raise InputError(
            f"lags need evenly spaced times. The usual step of {time} is {lags.calendar.step:.3g}, "
            f"but {sample.name_rows(lags.order[pair])} have {first} and {second}. Mend those, or "
            "name a column that numbers the periods as `time`."
        )
