"""Numbers and tests as results.json holds them."""

import math
from typing import Any

import numpy as np

from regpipe.inference.nested import Test


def strict(value: Any) -> Any:
    """Turn NumPy's values into Python's, and NaN and infinities into None."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    return [strict(item) for item in value] if isinstance(value, (list, tuple)) else value


def fields_of_test(test: Test | None) -> dict[str, Any]:
    if test is None:
        return dict.fromkeys(("df", "ss", "f", "p", "test", "statistic"))
    return {
        "df": test.df,
        "ss": test.ss,
        "f": test.f,
        "p": test.p,
        "test": test.kind,
        "statistic": test.statistic,
    }
