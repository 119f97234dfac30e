"""Recognise numbers that probably stand for a missing value, such as -999."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

import numpy as np

from regpipe.data.parsing.cells import single_precision
from regpipe.data.parsing.column_warnings import key
from regpipe.data.remote.array import RemoteArray
from regpipe.data.scan import quoted
from regpipe.data.spill import blocks
from regpipe.table import Array, Column, Range

T = TypeVar("T")

_RUNS = [10.0**digits - 1 for digits in range(2, 13)]
_NINES = {sign * float(f"{run:.0f}{end}") for run in _RUNS for end in ("", ".9", ".99")
          for sign in (1, -1)}  # fmt: skip
# What loggers, rasters and climate files write for a gap, mostly the ends of a type's range.
_FILLS = {-999.25, -32768, -32767, 32767, 65535, -(2**31), 1 - 2**31, 2**31 - 1}
_FILLS |= {sign * fill for fill in (1e20, 1e30, 9.96921e36, 3.4028235e38) for sign in (1, -1)}
_USUAL = {-9.0, *_NINES, *_FILLS}
_WRITTEN = {single_precision(code): code for code in _USUAL}
_USUAL.update(_WRITTEN)
# Surveys tell reasons apart with 97, 98, 888 and the like. Alone and once, these are just numbers.
_NEIGHBOURS = {-7.0, -8.0, -9.9, -9.99, -666.0, -6666.0} | {
    sign * code for run in _RUNS for code in (run - 1, run - 2, run / 9 * 8, run / 9 * 7)
    for sign in (1, -1)
}  # fmt: skip
_CODES = _USUAL | _NEIGHBOURS


def missing_codes(
    name: str, column: Column, labelled: Mapping[float, str], valid: Collection[float]
) -> dict[float, str]:
    """Return each likely code among the values, with a message that asks which it is."""
    assert column.range is not None
    values = column.values
    reasons = _far_codes(values, column.range) | {
        code: f"labelled {quoted(label)}" for code, label in labelled.items() if code in values
    }
    real = {*valid, *map(single_precision, valid)}
    codes = {code: f"{_WRITTEN.get(code, code):.15g}" for code in sorted(reasons.keys() - real)}
    listed = ", ".join(codes.values())
    return {
        code: (
            f"column {quoted(name)} has the value {shown}, {reasons[code]}. If that is a code "
            f"for a missing value, set {key(name, f'missing: [{listed}]')}. If it is a real value, "
            f"set {key(name, f'valid: [{listed}]')}."
        )
        for code, shown in codes.items()
    }


def _by_block(values: Array | RemoteArray, function: Callable[[Array], T]) -> list[T]:
    if isinstance(values, RemoteArray):
        return values.map(function)
    return [*map(function, blocks(values))]


def _without_codes(block: Array) -> tuple[Range, Counter[float]]:
    """Return the range of the values that are no codes, and how often each code occurs."""
    coded = np.isin(block, list(_CODES))
    codes, counts = np.unique(block[coded], return_counts=True)
    return Range.of(block[~coded]), Counter(dict(zip(codes.tolist(), counts.tolist(), strict=True)))


def _far_codes(values: Array, ends: Range) -> dict[float, str]:
    """Return the usual codes that lie far from all the values that are not codes."""
    if _CODES.isdisjoint((ends.low, ends.high)):
        return {}
    ranges, found = zip(*_by_block(values, _without_codes), strict=True)
    low, high, _ = Range.joined(ranges)
    counts = sum(found, Counter[float]())
    codes = sorted(counts)
    few = values[:: len(values) // 2000 + 1]
    others = np.unique(few[~np.isin(few, codes) & ~np.isnan(few)])
    # Beside prices such as 199 and 24.99, 999 is one more.
    nines = sum(f"{other:.15g}".endswith("9") for other in others)
    are_prices = nines > max(1, len(others) / 2)

    def is_far(code: float, count: int) -> bool:
        if low > high or (code > 0 and are_prices):
            return False
        # -999 is seldom real, nor is a heap of equal values at the thin end of a varied column.
        is_heap = abs(code) >= 99 and count >= 3 and len(others) >= 10
        is_marked = code in _USUAL and (code <= -999 or is_heap)
        distance = max(low - code, code - high)
        return bool(
            code < 0 <= low or distance > max(0 if is_marked else high - low, abs(code) / 4)
        )

    far = {code: counts[code] for code in codes if is_far(code, counts[code])}
    if _USUAL.isdisjoint(far) and max(far.values(), default=0) < 2:
        return {}
    return dict.fromkeys(far, f"while its other values lie between {low:.6g} and {high:.6g}")
