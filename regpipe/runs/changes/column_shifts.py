"""A few facts about each column, and what it means when they change."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.errors import listing
from regpipe.formatting import brief, number, percent
from regpipe.runs.changes.significance import Change, Overlap
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Column, Kind, Table

MAX_LEVELS = 500
MAX_VALUES = 30
SAMPLED = 4_000

FAR = 3.0  # Widths of the old range. A maximum creeps up as rows arrive, but not like this.
SHIFTED = 0.5  # Standard deviations, in the mean of the rows that differ.
MORE_GAPS = 0.05  # Likewise, in their share of gaps.


@dataclass(frozen=True, slots=True)
class Profile:
    """Of all the rows read. `sd` and what follows it come from evenly spread rows."""

    kind: Kind
    gaps: int
    levels: Sequence[str] | None = None  # Of a factor, unless they are too many.
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    sd: float = 0.0
    values: Sequence[float] | None = None  # The distinct values, if they are few.
    whole: bool = False
    ordered: bool = False  # A factor that is, or numbers that only rise or fall, such as a week's.


def profiles(table: Table, names: Sequence[str]) -> dict[str, Profile]:
    def summarise(block: Block) -> list[tuple[float, ...]]:
        return [_summary(block.frame[name].values) for name in names]

    sample = Sample(table)
    parts, few = np.array(list(sample.map(summarise, 16))), sample.thinned(SAMPLED).whole.frame
    return {name: _profile(few[name], parts[:, j]) for j, name in enumerate(names)}


def _summary(values: Array) -> tuple[float, ...]:
    with np.errstate(all="ignore"):
        total, gaps = values.sum(), 0
        if not np.isfinite(total):
            gaps, values = int(np.isnan(values).sum()), values[np.isfinite(values)]
            total = values.sum()
    return gaps, len(values), total, values.min(initial=np.inf), values.max(initial=-np.inf)


def _profile(few: Column, parts: Array) -> Profile:
    gaps, count, total = parts[:, :3].sum(axis=0).tolist()
    if few.kind == "factor":
        levels = few.levels if len(few.levels) <= MAX_LEVELS else None
        return Profile("factor", int(gaps), levels, ordered=few.ordered)
    values, low, high = few.values[np.isfinite(few.values)], parts[:, 3].min(), parts[:, 4].max()
    if not len(values) or max(-low, high) > 1e150:
        return Profile(few.kind, int(gaps))
    distinct, steps = np.unique(values), np.diff(values)
    return Profile(
        few.kind,
        int(gaps),
        low=float(low),
        high=float(high),
        mean=total / count,
        sd=float(values.std()),
        values=distinct.tolist() if len(distinct) <= MAX_VALUES else None,
        whole=bool((distinct % 1 == 0).all()),
        ordered=bool((steps >= 0).all() or (steps <= 0).all()),
    )


def shifts(
    before: Mapping[str, Profile], after: Mapping[str, Profile], rows: Overlap
) -> Iterator[Change]:
    shared = [name for name in after if name in before]
    for name in shared:
        old, new = before[name], after[name]
        if old.kind != new.kind:
            yield Change("Columns", f"{name} was a {old.kind} and is now a {new.kind}.", True)
            continue
        yield from _levels(name, old, new)
        yield from _gaps(name, old, new, rows, len(shared))
        if new.kind == "number":
            yield from _values(name, old, new, rows, len(shared))


def _levels(name: str, old: Profile, new: Profile) -> Iterator[Change]:
    if old.levels is None or new.levels is None:
        return
    if fresh := [f"“{level}”" for level in new.levels if level not in old.levels]:
        what = "a new level" if len(fresh) == 1 else "new levels"
        yield Change("Columns", f"{name} has {what}: {listing(fresh)}.", True)
    if gone := [f"“{level}”" for level in old.levels if level not in new.levels]:
        yield Change("Columns", f"{name} no longer has {listing(gone)}.")


def _gaps(name: str, old: Profile, new: Profile, rows: Overlap, tests: int) -> Iterator[Change]:
    was, now = old.gaps / rows.before, new.gaps / rows.after
    spread = math.sqrt(max(was * (1 - was), now * (1 - now)))
    se = spread / math.sqrt(rows.before), spread / math.sqrt(rows.after)
    few = abs(new.gaps - old.gaps) < 4  # Too few for the normal curve.
    if few or abs(now - was) <= MORE_GAPS * rows.turnover:
        return
    if rows.is_surprising(now - was, se, math.inf, tests):
        text = f"{name} is missing in {percent(now, 1)} of the rows, and was in {percent(was, 1)}."
        yield Change("Columns", text, now > was)


def _values(name: str, old: Profile, new: Profile, rows: Overlap, tests: int) -> Iterator[Change]:
    counts = rows.before - old.gaps, rows.after - new.gaps
    if not (old.sd and min(counts)) or (old.ordered and new.ordered):
        return
    ranges = [f"{brief(profile.low, 4)} to {brief(profile.high, 4)}" for profile in (new, old)]
    beyond = max(old.low - new.low, new.high - old.high) / (old.high - old.low)
    change, spread = new.mean - old.mean, max(old.sd, new.sd)
    se = spread / math.sqrt(counts[0]), spread / math.sqrt(counts[1])
    text = f"The range of {name} is {ranges[0]}, and was {ranges[1]}."
    large = abs(change) > SHIFTED * old.sd * rows.turnover + 1e-9 * abs(old.mean)
    if large and rows.is_surprising(change, se, counts[0] - 1, tests):
        moved = f"The mean of {name} moved from {number(old.mean, 4)} to {number(new.mean, 4)}."
        yield Change("Columns", f"{moved} {text}" if ranges[0] != ranges[1] else moved, True)
    elif beyond > 0.5:
        yield Change("Columns", text, beyond > FAR)
