"""A few facts about each column, and what it means when they change."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.formula.groups import Grouping
from regpipe.runs.changes.dependence import design_effect, group_codes
from regpipe.runs.changes.significance import Overlap
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Column, Kind, Table

MAX_LEVELS = 500
MAX_VALUES = 30
SAMPLED = 4_000
SAMPLED_IN_GROUPS = 20_000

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
    is_grouping: bool = False  # Its values name groups, so new ones are no surprise.
    design_effect: float = 1.0  # How many times more its mean varies, for the rows' sharing groups.
    groups: int | None = None  # How many there are, of the grouping that does most to that.


def profiles(
    table: Table, names: Sequence[str], groupings: Sequence[Grouping]
) -> dict[str, Profile]:
    def summarise(block: Block) -> list[tuple[float, ...]]:
        return [_summary(block.frame[name].values) for name in names]

    sample = Sample(table)
    parts, few = np.array(list(sample.map(summarise, 16))), sample.thinned(SAMPLED).whole.frame
    found = {name: _profile(few[name], parts[:, j]) for j, name in enumerate(names)}
    return _within_groups(found, sample, groupings) if groupings else found


def _within_groups(
    columns: Mapping[str, Profile], sample: Sample, groupings: Sequence[Grouping]
) -> dict[str, Profile]:
    # Drawn at random, since evenly spread rows may never meet in a group.
    count, found = min(sample.rows, SAMPLED_IN_GROUPS), dict(columns)
    block = sample.take(np.sort(np.random.default_rng(0).choice(sample.rows, count, False))).whole
    for grouping in groupings:
        codes = group_codes(grouping, block)
        for name, profile in found.items():
            effect = 1 + (design_effect(block.frame[name].values, codes) - 1) * sample.rows / count
            if name in grouping.columns:
                found[name] = replace(profile, is_grouping=True)
            elif effect > profile.design_effect:
                found[name] = replace(profile, design_effect=effect, groups=int(codes.max()) + 1)
    return found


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
) -> Iterator[tuple[str, str, bool]]:
    """Yield a column's name, what changed in it, and whether that is flagged."""
    shared = [name for name in after if name in before]
    for name in shared:
        old, new = before[name], after[name]
        if old.kind != new.kind:
            yield name, "kind", True
            continue
        if old.levels is not None and new.levels is not None:
            if {*new.levels} - {*old.levels}:
                yield name, "new levels", not new.is_grouping
            if {*old.levels} - {*new.levels}:
                yield name, "lost levels", False
        if change := _change_in_gaps(old, new, rows, len(shared)):
            yield name, "gaps", change > 0
        if new.kind == "number" and (found := _change_in_values(old, new, rows, len(shared))):
            yield name, *found


def _change_in_gaps(old: Profile, new: Profile, rows: Overlap, tests: int) -> float:
    """Return the change in the share of gaps, or 0 if it is small or could be chance."""
    was, now = old.gaps / rows.before, new.gaps / rows.after
    spread = math.sqrt(max(was * (1 - was), now * (1 - now)))
    se = spread / math.sqrt(rows.before), spread / math.sqrt(rows.after)
    few = abs(new.gaps - old.gaps) < 4  # Too few for the normal curve.
    if few or abs(now - was) <= MORE_GAPS * rows.turnover:
        return 0
    return now - was if rows.is_surprising(now - was, se, math.inf, tests) else 0


def _change_in_values(
    old: Profile, new: Profile, rows: Overlap, tests: int
) -> tuple[str, bool] | None:
    counts = rows.before - old.gaps, rows.after - new.gaps
    if not (old.sd and min(counts)) or (old.ordered and new.ordered) or new.is_grouping:
        return None
    beyond = max(old.low - new.low, new.high - old.high) / (old.high - old.low)
    change, spread = new.mean - old.mean, max(old.sd, new.sd)
    spread *= math.sqrt(max(old.design_effect, new.design_effect))
    se = spread / math.sqrt(counts[0]), spread / math.sqrt(counts[1])
    large = abs(change) > SHIFTED * old.sd * rows.turnover + 1e-9 * abs(old.mean)
    if large and rows.is_surprising(change, se, (old.groups or counts[0]) - 1, tests):
        return "mean", True
    return ("range", beyond > FAR) if beyond > 0.5 else None
