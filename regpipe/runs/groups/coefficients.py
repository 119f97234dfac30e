"""One model's coefficients in every group, and what can be said of them given their number."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.special import stdtrit

from regpipe.formula import INTERCEPT
from regpipe.inference.across_groups import holm, homogeneity, moderated, two_sided
from regpipe.table import Array

Row: TypeAlias = dict[str, Any]


def compare_coefficients(groups: Mapping[str, Sequence[Row]], level: float) -> Row | None:
    """`groups` holds each one's `by.models`. Return None if no model was chosen among them."""
    every = [model for models in groups.values() for model in models]
    votes = Counter(model["name"] for model in every if model["chosen"])
    if not votes:
        return None
    sizes = {model["name"]: len(model["coefficients"]) for model in every}
    name = min(votes, key=lambda name: (-votes[name], -sizes[name], name))
    fits = {value: m for value, models in groups.items() for m in models if m["name"] == name}
    by_term = defaultdict[str, list[Row]](list)
    for value, model in fits.items():
        for row in model["coefficients"]:
            if row["estimate"] is not None:
                by_term[row["term"]].append({"group": value, "rows": model["rows"], **row})
    terms = [_term(term, rows, level) for term, rows in by_term.items()]
    tested = [term for term in terms if term["p"] is not None]
    for term, p in zip(tested, holm(np.array([t["p"] for t in tested])).tolist(), strict=True):
        term |= {"p": p, "differ": p < 1 - level}
    slopes = [r for t in terms if is_slope(t["term"]) for r in t["groups"] if r["se"] is not None]
    for row, p in zip(slopes, holm(two_sided(*_arrays(slopes))).tolist(), strict=True):
        row |= {"p": p, "clear": p < 1 - level}
    formula = Counter(model["formula"] for model in fits.values()).most_common(1)[0][0]
    return {
        "model": name,
        "formula": formula,
        "searched": any(model["searched"] for model in fits.values()),
        "chosen_in": votes[name],
        "fitted_in": len(fits),
        "coefficients": terms,
    }


def is_slope(term: str) -> bool:
    """Tell a coefficient for which zero means no effect from an intercept or a threshold."""
    return INTERCEPT not in term and "|" not in term


def _term(term: str, rows: list[Row], level: float) -> Row:
    """Test for a difference among the groups in which the coefficient means the same."""
    known = [row for row in rows if row["se"] is not None]
    codings = Counter(row["coding"] for row in known)
    usual = min(codings, key=lambda coding: (-codings[coding], coding), default=None)
    alike = [row for row in known if row["coding"] == usual and codings[usual] > 1]
    estimates, se, df = _arrays(alike)
    sizes = np.array([row["rows"] for row in alike])
    p = homogeneity(estimates, moderated(se, sizes), df) if alike else None
    for row in rows:
        is_compared = row.pop("coding") == usual and row["se"] is not None and bool(alike)
        row |= {"ci_low": None, "ci_high": None, "p": None, "clear": False, "compared": is_compared}
    estimates, se, df = _arrays(known)
    margins = stdtrit(df, (1 + level) / 2) * se
    for row, estimate, margin in zip(known, estimates.tolist(), margins.tolist(), strict=True):
        row |= {"ci_low": estimate - margin, "ci_high": estimate + margin}
    return {"term": term, "compared": len(alike), "p": p, "differ": False, "groups": rows}


def _arrays(rows: Sequence[Row]) -> tuple[Array, Array, Array]:
    """Return the estimates, errors and degrees of freedom. JSON has null for infinitely many."""
    found = np.array([(r["estimate"], r["se"], r["df"] or np.inf) for r in rows]).reshape(-1, 3)
    return found[:, 0], found[:, 1], found[:, 2]
