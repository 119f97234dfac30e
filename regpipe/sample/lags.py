"""Values from earlier periods. Each becomes a column, so expressions stay functions of one row."""

from collections.abc import Collection, Iterable
from dataclasses import field, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regpipe.errors import InputError
from regpipe.formula import Expression, Scope, numbered, read
from regpipe.formula.groups import ranks
from regpipe.formula.syntax import quote
from regpipe.formula.time_series import MAX_LAG
from regpipe.frozen import frozen
from regpipe.sample.periods import Calendar
from regpipe.table import Array, Column, Frame, Indices, Mask


@frozen
class Window:
    """The mean of `of` from `nearest` to `farthest` periods back. If those are equal, a lag."""

    of: Expression
    nearest: int
    farthest: int


@frozen(eq=False)
class Lags:
    columns: dict[str, Column]  # The table's own, to which each window's column is added.
    time: Expression
    group: Expression | None
    usable: Mask  # The rows that belong to a series.
    given: Calendar | None = None  # With None, it is found from the times.
    windows: dict[str, Window] = field(default_factory=dict)  # Each follows those that it reads.

    @property
    def keys(self) -> list[str]:
        """List the file's columns that place a row in its series."""
        return list(
            dict.fromkeys([*self.time.columns, *(self.group.columns if self.group else ())])
        )

    @property
    def sources(self) -> list[str]:
        """List the file's columns that the windows need, with the `keys`."""
        read_by = (name for window in self.windows.values() for name in window.of.columns)
        return [name for name in dict.fromkeys([*self.keys, *read_by]) if name not in self.windows]

    def places(self, scope: Scope) -> Array:
        """Return each row's group and time."""
        group = scope.values(self.group) if self.group else np.zeros(scope.rows)
        return np.column_stack([group, scope.values(self.time)])

    @cached_property
    def order(self) -> Indices:
        """The usable rows, by group and then by time."""
        places = self.places(self._scope())
        rows = np.flatnonzero(self.usable & np.isfinite(places).all(axis=1))
        return np.asarray(rows[np.lexsort(places[rows].T[::-1])])

    @cached_property
    def ordered_places(self) -> Array:
        return np.asarray(self.places(self._scope())[self.order])

    @cached_property
    def calendar(self) -> Calendar:
        group, time = self.ordered_places.T
        return self.given or Calendar.of(
            replace(self._scope().column(self.time), values=time), group
        )

    @cached_property
    def periods(self) -> tuple[Array, Mask]:
        """For the rows in `order`: their periods, and which are off the grid."""
        group, time = self.ordered_places.T
        return self.calendar.periods(time, group)

    def column(self, window: Window, label: str | None) -> Expression:
        """Return the column for a window, and make it if it is new. A lag names itself."""
        if label is None:
            [name], back = window.of.columns, window.nearest
            label = f"lag({name if name in self.windows else quote(name)}, {back})"
            if inner := self.windows.get(name):
                window = Window(inner.of, inner.nearest + back, inner.farthest + back)
                if window.farthest > MAX_LAG:
                    raise InputError(f"lags may reach back {MAX_LAG:,} periods in all.")
                if inner.nearest == inner.farthest and not inner.of.arguments:
                    return self.column(window, None)
        while label in self.columns and self.windows.get(label) != window:
            label += "′"
        if label not in self.columns:
            self.columns[label], self.windows[label] = self.evaluate(window), window
        return read(label)

    def nearest(self, names: Collection[str], parts: Iterable[Expression]) -> int:
        """Return the fewest periods back at which `parts` read any of these columns, or else 0."""
        back = dict.fromkeys(names, 0)
        for label, window in self.windows.items():
            if seen := [back[name] for name in window.of.columns if name in back]:
                back[label] = window.nearest + min(seen)
        return min((back[n] for part in parts for n in part.columns if back.get(n)), default=0)

    def for_new_rows(self, new: Frame, rows: int, given: Collection[str]) -> dict[str, Column]:
        """Return the windows' columns for other rows, which have the `sources`, levels and all.

        A value comes from those rows or, where they have none or disagree, from the data.
        In a column that was not `given`, their blanks are unknown values, and not gaps.
        """
        both = {
            name: replace(
                new[name], values=np.r_[self.columns[name].values[self.order], new[name].values]
            )
            for name in self.sources
        }
        places = self.places(Scope(both, len(self.order) + rows))
        distinct, codes = numbered(np.where(np.isfinite(places), places, np.inf))
        old, own = codes[: len(self.order)], codes[len(self.order) :]
        merged, unknown = {}, {}
        for name, column in both.items():
            low, high, values = np.full((3, len(distinct)), np.nan)
            np.fmin.at(low, own, new[name].values)
            np.fmax.at(high, own, new[name].values)
            values[old] = column.values[: len(old)]
            # Columns that differ can still give one time, and any one row's will do.
            agree = ~np.isnan(low) if name in self.keys else low == high
            values[agree] = low[agree]
            merged[name] = replace(column, values=values)
            unknown[name] = np.isnan(values) & ((low < high) | (name not in given))
            unknown[name][old] = False
        usable = np.asarray(np.isfinite(distinct).all(axis=1))
        if levels := self._scope().column(self.time).levels:  # A new one has no place in the order.
            usable &= distinct[:, 1] < len(levels)
        joined = Lags(merged, self.time, self.group, usable, self.calendar)
        for label, window in self.windows.items():
            blanks = [unknown[name] for name in window.of.columns if name in unknown]
            merged[label] = joined.evaluate(window, np.any(blanks, axis=0))
        return {label: merged[label][own] for label in self.windows}

    def tail(self) -> "Lags":
        """Keep only what later periods need: each group's last rows, of the `sources`."""
        reach: dict[str, int] = {}
        for label, window in self.windows.items():
            reach[label] = window.farthest + max(reach.get(n, 0) for n in window.of.columns)
        group, period = ranks(self.ordered_places[:, 0]), self.periods[0]
        # Rows for the future may be in the file already, with gaps where values are still to come.
        known = np.all(
            [~np.isnan(self.columns[n].values[self.order]) for n in self.sources], axis=0
        )
        last = np.full(len(period), -np.inf)
        np.maximum.at(last, group[known], period[known])
        rows = self.order[period >= last[group] - max(reach.values(), default=0)]
        columns = {name: self.columns[name][rows] for name in self.sources}
        return replace(self, columns=columns, usable=np.ones(len(rows), bool), given=self.calendar)

    def evaluate(self, window: Window, unknown: Mask | np.bool_ = np.False_) -> Column:
        """Return a window's value in every row. It has none where it reaches an `unknown` row."""
        column, period = self._scope().column(window.of), self.periods[0]
        found, width = np.full(len(self.usable), np.nan), window.farthest - window.nearest + 1
        if len(period) > width:
            values = np.where(unknown, np.nan, column.values)[self.order]
            means = sliding_window_view(values, width).mean(axis=1)
            first = np.searchsorted(period, period - window.farthest).clip(max=len(means) - 1)
            is_whole = period[first] == period - window.farthest
            is_whole &= period[first + width - 1] == period - window.nearest
            found[self.order] = np.where(is_whole, means[first], np.nan)
        return replace(column, values=found) if width == 1 else Column(found)

    def _scope(self) -> Scope:
        return Scope(self.columns, len(self.usable))
