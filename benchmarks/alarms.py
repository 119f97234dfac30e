"""How often "Since the last run" flags clean data, and how often it catches a fault.

    python -m benchmarks.alarms [--faults] [--verbose] juice seatbelts=FILE bike-days=FILE ...

Real series are replayed period by period, in memory. Each run is compared with the one before, as
if every alarm had been accepted. `SERIES` says which R data set each file must hold, as CSV.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from regpipe.data.formats.dataframe import from_frame
from regpipe.errors import RegpipeError
from regpipe.report.export.results_json import as_json
from regpipe.runner import run
from regpipe.runs.changes.compare import compare, match_rows
from regpipe.runs.changes.following import state_after, with_new_rows
from regpipe.runs.store.inputs import inputs_of
from regpipe.study.study import study_of

JUICE = Path(__file__).parents[1] / "studies/data/juice.csv"
FAULTS_AT = 3  # Evenly spread periods of each replay.


@dataclass
class Series:
    data: pd.DataFrame  # With a column of dates, `t`.
    y: str
    x: str  # The predictor that faults spoil.
    other: str  # The column that it is swapped with.
    plain: str  # The right side, before any seasons or lags.
    seasons: str
    first: int  # Periods in the first run, and in a rolling window.
    step: int = 1  # Times in a period.
    group: str | None = None
    break_at: str | None = None  # The first time after a known break, where the replay ends.

    def studies(self):
        plain = f"log({self.y}) ~ {self.plain}"
        seasons = f"{plain} + {self.seasons}"
        lags = f"{seasons} + lag(log({self.y}))"
        keys = {"time": "t", "group": self.group}
        return {
            "no time": {"models": {"plain": plain}},
            "plain": {"models": {"plain": plain}, **keys},
            "seasons": {"models": {"seasons": seasons}, **keys},
            "backtest": {
                "models": {"plain": plain, "seasons": seasons, "lags": lags},
                "test": {"last": 13},
                **keys,
            },
        }

    @property
    def period(self):
        return (self.data.t.rank(method="dense") - 1) // self.step


def seatbelts(data):
    """datasets::Seatbelts, with the first day of each `month`."""
    data = data.assign(t=pd.to_datetime(data.month)).sort_values("t")
    terms = "log(kms) + PetrolPrice", "factor(month(t))"
    return Series(data, "drivers", "kms", "PetrolPrice", *terms, 72, break_at="1983-02-01")


def bike_days(data, first=210, step=1):
    """ISLR2::Bikeshare, added up by day."""
    means = dict.fromkeys(["temp", "hum", "windspeed", "workingday"], "mean")
    data = data.groupby("day").agg({"bikers": "sum", **means}).reset_index()
    data["t"] = pd.Timestamp("2010-12-31") + pd.to_timedelta(data.day, "D")
    terms = "temp + I(temp^2) + hum + windspeed + workingday", "fourier(t, 1)"
    return Series(data, "bikers", "temp", "hum", *terms, first, step)


def bike_weeks(data):
    """The same days, which arrive seven at a time."""
    return bike_days(data.query("day < 365"), 16, 7)


def juice(data):
    data = data.assign(t=pd.to_datetime(data.week), store=data.store.map("s{}".format))
    terms = "store + log(price) + feature", "fourier(t, 2)"
    return Series(data, "cartons", "price", "feature", *terms, 65, group="store")


def electricity(data):
    """fpp2::elecdaily, a week at a time."""
    data = data.head(364).assign(t=pd.date_range("2014-01-01", periods=364))
    terms = "Temperature + I(Temperature^2) + WorkDay", "fourier(t, 1)"
    return Series(data, "Demand", "Temperature", "WorkDay", *terms, 16, 7)


def avocados(data):
    """causaldata::avocado."""
    data = data.assign(t=pd.to_datetime(data.Date)).sort_values("t")
    terms = "log(AveragePrice)", "fourier(t, 2)"
    return Series(data, "TotalVolume", "AveragePrice", "TotalVolume", *terms, 78)


SERIES = {
    load.__name__.replace("_", "-"): load
    for load in (seatbelts, bike_days, bike_weeks, juice, electricity, avocados)
}


def faults(series, data, is_new):
    """Spoil the new rows, or a whole column, in each of several ways."""
    x, y, other = (data[name] for name in (series.x, series.y, series.other))
    by = data[series.group] if series.group else np.zeros(len(data))
    changed = {
        "x times 100, new rows": {series.x: x.mask(is_new, x * 100)},
        "x over 100, new rows": {series.x: x.mask(is_new, x / 100)},
        "x times 1.6, new rows": {series.x: x.mask(is_new, x * 1.6)},
        "x times 1.6, all rows": {series.x: x * 1.6},
        "swapped": {series.x: x.mask(is_new, other), series.other: other.mask(is_new, x)},
        "frozen": {series.x: x.mask(is_new).groupby(by).ffill()},
        "y halved": {series.y: y.mask(is_new, y / 2)},
    }
    return {name: data.assign(**columns) for name, columns in changed.items()}


def rerun(study, data, before):
    """Return a run's state, and its flags."""
    result = run(study, from_frame(data, {}))
    after = state_after(result, inputs_of(result), json.loads(as_json(result)), before)
    if before is None:
        return after, []
    matched = match_rows(before, after)
    after = with_new_rows(after, result, before.snapshot, matched)
    return after, compare(None, before, after, matched).flags


def is_caught(study, data, before):
    try:
        return bool(rerun(study, data, before)[1])
    except RegpipeError:  # Such as the log of zero, which stops the run.
        return True


def replay(series, keys, is_rolling, with_faults):
    """Yield what was tried, and whether it was flagged or, for clean data, the flags."""
    study = study_of({"data": "replay.csv", "stability": "off", **keys})
    period, times = series.period, series.data.t
    end = int(period[times == series.break_at].iloc[0] if series.break_at else period.max() + 1)

    def up_to(last):
        is_in = (period <= last) & (period > (last - series.first if is_rolling else -1))
        return series.data[is_in].reset_index(drop=True), (period[is_in] == last).to_numpy()

    if with_faults:
        for last in np.linspace(series.first, end, FAULTS_AT + 2)[1:-1].round():
            before = rerun(study, up_to(last - 1)[0], None)[0]
            for name, data in faults(series, *up_to(last)).items():
                yield name, is_caught(study, data, before)
        return
    state = rerun(study, up_to(series.first - 1)[0], None)[0]
    for last in range(series.first, end):
        data = up_to(last)[0]
        state, flags = rerun(study, data, state)
        yield "clean", [f"{data.t.max():%Y-%m-%d} {flag.text}" for flag in flags]
    if series.break_at:
        yield "real break", is_caught(study, up_to(end)[0], state)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="+", help=f"NAME=FILE, for {', '.join(SERIES)}")
    parser.add_argument("--faults", action="store_true", help="spoil the data")
    parser.add_argument("--verbose", action="store_true", help="print each false alarm")
    options = parser.parse_args()
    for name, _, file in (given.partition("=") for given in options.series):
        series = SERIES[name](pd.read_csv(file or JUICE))
        tried, flagged = Counter(), Counter()
        for label, keys in series.studies().items():
            for is_rolling in (False, True):
                for what, found in replay(series, keys, is_rolling, options.faults):
                    for key in [what, f"clean, {label}"] if what == "clean" else [what]:
                        tried[key] += 1
                        flagged[key] += bool(found)
                    if options.verbose and what == "clean" and found:
                        print(f"  {label}, {'rolling' if is_rolling else 'growing'}:", *found)
        print(name, *(f"{key}: {flagged[key]} of {tried[key]}" for key in tried), sep="; ")


if __name__ == "__main__":
    main()
