"""Recognise numbers that probably stand for a missing value, such as -999."""

from collections.abc import Collection, Mapping

import numpy as np

from regpipe.data.parsing.column_warnings import key
from regpipe.data.scan import quoted
from regpipe.data.spill import blocks
from regpipe.table import Array

_RUNS = [10.0**digits - 1 for digits in range(2, 10)]
_NINES = {-9.0, 99.9, 999.9, 9999.9, -99.9, -999.9, -9999.9, -99.99, -999.99, -999.25}
_NINES |= {*_RUNS, *(-run for run in _RUNS)}
# Surveys tell reasons apart with 97, 98, 888 and the like. Alone and once, these are just numbers.
_NEIGHBOURS = {-7.0, -8.0} | {
    sign * code for run in _RUNS for code in (run - 1, run - 2, run / 9 * 8, run / 9 * 7)
    for sign in (1, -1)
}  # fmt: skip
_CODES = _NINES | _NEIGHBOURS


def missing_codes(
    name: str, values: Array, labelled: Mapping[float, str], valid: Collection[float]
) -> dict[float, str]:
    """Return each likely code among the values, with a message that asks which it is."""
    reasons = _far_codes(values) | {
        code: f"labelled {quoted(label)}" for code, label in labelled.items() if code in values
    }
    codes = sorted(code for code in reasons if code not in valid)
    listed = ", ".join(f"{code:.15g}" for code in codes)
    return {
        code: (
            f"column {quoted(name)} has the value {code:.15g}, {reasons[code]}. If that is a code "
            f"for a missing value, set {key(name, f'missing: [{listed}]')}. If it is a real value, "
            f"set {key(name, f'valid: [{listed}]')}."
        )
        for code in codes
    }


def _far_codes(values: Array) -> dict[float, str]:
    """Find the usual codes that lie far from all the values that are not codes."""
    ends = (end for b in blocks(values) for end in (np.fmin.reduce(b), np.fmax.reduce(b)))
    if _CODES.isdisjoint(ends):
        return {}
    low, high, found = np.inf, -np.inf, []
    for block in blocks(values):
        coded = np.isin(block, list(_CODES))
        low = np.fmin.reduce(block[~coded], initial=low)
        high = np.fmax.reduce(block[~coded], initial=high)
        found.append(block[coded])
    codes, counts = np.unique(np.concatenate(found), return_counts=True)
    far = {
        code: count
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True)
        if low <= high
        and (code < 0 <= low or max(low - code, code - high) > max(high - low, abs(code) / 4))
    }
    if _NINES.isdisjoint(far) and max(far.values(), default=0) < 2:
        return {}
    return dict.fromkeys(far, f"while its other values lie between {low:.6g} and {high:.6g}")
