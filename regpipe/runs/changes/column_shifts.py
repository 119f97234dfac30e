"""How each column changed between two runs, and whether that looks like a fault."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import field

from regpipe.frozen import frozen
from regpipe.runs.changes.arrivals import Arrival
from regpipe.runs.changes.profiles import Profile
from regpipe.runs.changes.significance import Overlap
from regpipe.runs.changes.stretches import ends

FAR = 3.0  # Widths of the old range. A maximum creeps up as rows arrive, but not like this.
SHIFTED = 0.5  # Standard deviations, in the mean of the rows that differ.
MORE_GAPS = 0.05  # Likewise, in their share of gaps.
BEYOND = 0.75  # Widths of the range of earlier stretches' means.
SMALLER = 5.0  # A positive mean in larger units lies near zero, which may be few widths away.
JUMP = 2.0  # Times the largest earlier step, in a series,
JUMP_SHARE = 0.3  # and this share of its level: a change of units that a wide range would hide.
MANY = 10  # Independent rows, for their mean to be near enough to the normal curve.
REWRITTEN = 0.1  # The share of rows edited, from which the means of all rows are compared.


@frozen
class Shift:
    column: str
    what: str
    flagged: bool
    figures: Mapping[str, object] = field(default_factory=dict)  # What decided it.


def shifts(
    before: Mapping[str, Profile],
    after: Mapping[str, Profile],
    arrived: Mapping[str, Arrival] | None,
    rows: Overlap,
) -> Iterator[Shift]:
    """`arrived` is None where the new rows' values are not known."""
    shared = [name for name, own in after.items() if name in before and not own.is_lag]
    is_beyond_new_rows = arrived is None or max(rows.edited, rows.before - rows.after) >= MANY
    for name in shared:
        old, new = before[name], after[name]
        if old.kind != new.kind:
            yield Shift(name, "kind", True)
            continue
        yield from _in_levels(name, old, new)
        if change := _change_in_gaps(old, new, rows, len(shared)):
            yield Shift(name, "gaps", change > 0)
        rises = old.ordered and new.ordered
        if new.kind != "number" or not old.sd or rises or new.is_grouping:
            continue
        arrival, found = (arrived or {}).get(name), None
        if arrival and arrival.repeats:
            yield Shift(name, "frozen", True, {"arrival": arrival})
        if rows.edited > REWRITTEN * rows.before or (is_beyond_new_rows and not old.serial):
            found = _in_all_rows(name, old, new, rows, len(shared))
        if arrival and not found:
            found = _in_new_rows(name, old, new, arrival, rows.before - old.gaps, len(shared))
        beyond = max(old.low - new.low, new.high - old.high) / (old.high - old.low)
        if found or beyond > 0.5:
            yield found or Shift(name, "range", beyond > FAR, {"widths": beyond})


def narrowing(before: Mapping[str, Profile], after: Mapping[str, Profile]) -> float:
    """Return the most by which any column's range shrank, in widths of its new range."""
    pairs = ((before[name], new) for name, new in after.items() if name in before and new.sd)
    return max(((old.high - old.low) / (new.high - new.low) - 1 for old, new in pairs), default=0)


def _in_levels(name: str, old: Profile, new: Profile) -> Iterator[Shift]:
    """One more label is harmless. Another spelling of one, or another set of them, is not."""
    if old.levels is None or new.levels is None:
        return
    gained = [level for level in new.levels if level not in old.levels]
    lost = [level for level in old.levels if level not in new.levels]
    if gained:
        spellings = {_letters(level): level for level in old.levels if _letters(level)}
        twins = [(own, spellings[_letters(own)]) for own in gained if _letters(own) in spellings]
        is_other_set = len(gained) > max(2, len(old.levels) / 2) or len(lost) > len(old.levels) / 2
        flagged = bool(twins) or (is_other_set and not new.is_grouping)
        figures = {"levels": gained, "twins": twins, "kept": len(old.levels) - len(lost)}
        yield Shift(name, "new levels", flagged, figures)
    if lost:
        yield Shift(name, "lost levels", False, {"levels": lost})


def _letters(level: str) -> str:
    """Drop case, spaces and the marks that join words. Beside digits, a mark has a meaning."""
    marks = " " if any(map(str.isdigit, level)) else " _.'’"
    return "".join(letter for letter in level.casefold() if letter not in marks)


def _change_in_gaps(old: Profile, new: Profile, rows: Overlap, tests: int) -> float:
    """Return the change in the share of gaps, or 0 if it is small or could be chance."""
    was, now = old.gaps / rows.before, new.gaps / rows.after
    spread = math.sqrt(max(was * (1 - was), now * (1 - now)))
    se = spread / math.sqrt(rows.before), spread / math.sqrt(rows.after)
    few = abs(new.gaps - old.gaps) < 4  # Too few for the normal curve.
    if few or abs(now - was) <= MORE_GAPS * rows.turnover:
        return 0
    return now - was if rows.is_surprising(now - was, se, math.inf, tests) else 0


def _in_all_rows(name: str, old: Profile, new: Profile, rows: Overlap, tests: int) -> Shift | None:
    counts, change = (rows.before - old.gaps, rows.after - new.gaps), new.mean - old.mean
    if not min(counts) or abs(change) <= SHIFTED * old.sd * rows.turnover + 1e-9 * abs(old.mean):
        return None
    if not rows.is_surprising(change, *_errors(old, new, counts), tests):
        return None
    differ = max(rows.before, rows.after) - rows.shared
    return Shift(name, "mean", True, {"rows": differ, "sds": change / rows.turnover / old.sd})


def _in_new_rows(
    name: str, old: Profile, new: Profile, arrival: Arrival, earlier: int, tests: int
) -> Shift | None:
    counts, change = (earlier, arrival.rows), arrival.mean - old.mean
    if arrival.rows >= MANY and not old.serial:
        is_sure = Overlap(*counts, 0).is_surprising(change, *_errors(old, new, counts), tests)
        figures = {"arrival": arrival, "sds": change / old.sd}
        return (
            Shift(name, "new mean", True, figures)
            if is_sure and abs(change) > SHIFTED * old.sd
            else None
        )
    if arrival.previous is not None and arrival.step:
        least = max(JUMP * arrival.step, JUMP_SHARE * abs(arrival.previous))
        if abs(arrival.mean - arrival.previous) > least:
            return Shift(name, "jump", True, {"arrival": arrival})
    low, high, single = old.low, old.high, True
    if old.stretches and 1 < arrival.rows <= earlier / 4:
        (low, high), single = ends(old.stretches, arrival.rows), False
    margin = max(BEYOND * (high - low), SHIFTED * old.sd)
    if low - margin <= arrival.mean <= high + margin and not 0 < arrival.mean < low / SMALLER:
        return None
    return Shift(name, "unlike", True, {"arrival": arrival, "ends": (low, high), "single": single})


def _errors(old: Profile, new: Profile, counts: tuple[int, int]) -> tuple[tuple[float, float], int]:
    """Return the standard errors of means of so many rows, and their degrees of freedom."""
    spread = max(old.sd, new.sd) * math.sqrt(max(old.design_effect, new.design_effect))
    se = spread / math.sqrt(counts[0]), spread / math.sqrt(counts[1])
    return se, (old.groups or counts[0]) - 1
