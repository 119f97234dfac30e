"""A few facts about each column, which later runs are compared with."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regpipe.formula.groups import Grouping
from regpipe.frozen import frozen
from regpipe.runs.changes.dependence import design_effect, group_codes
from regpipe.runs.changes.order import Order
from regpipe.runs.changes.stretches import FEWEST, SAMPLED, Stretches, stretches
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Column, Kind, Table

MAX_LEVELS = 500
MAX_VALUES = 30
SAMPLED_IN_GROUPS = 20_000


@frozen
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
    is_lag: bool = False  # Its changes are those of the column that it comes from.
    serial: bool = False  # Neighbouring rows may be alike.
    stretches: Stretches = ()  # If so, and there are enough periods.


def profiles(
    table: Table,
    names: Sequence[str],
    groupings: Sequence[Grouping],
    order: Order,
    lags: Collection[str],
) -> dict[str, Profile]:
    def summarise(block: Block) -> list[tuple[float, ...]]:
        return [_summary(block.frame[name].values) for name in names]

    sample = Sample(table)
    parts, few = np.array(list(sample.map(summarise, 16))), order.of(sample).thinned(SAMPLED).whole
    is_long = order.time is None or len(np.unique(few.values(order.time))) >= FEWEST
    found = {}
    for j, name in enumerate(names):
        own = _profile(few.frame[name], parts[:, j])
        values = few.frame[name].values[np.isfinite(few.frame[name].values)]
        if name in lags:
            own = replace(own, is_lag=True)
        elif own.sd and order.is_serial(values):
            known = stretches(values, table.rows - own.gaps) if is_long else ()
            own = replace(own, serial=True, stretches=known)
        is_group = order.group is not None and name in order.group.columns
        found[name] = replace(own, is_grouping=is_group)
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
