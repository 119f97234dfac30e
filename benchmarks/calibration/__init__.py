"""How often the report's conclusions are right, on made-up data whose truth is known.

Each other module here has a list `SCENARIOS`. A scenario draws data, runs a study with default
settings but for its `keys`, and scores results.json by each of its `rates`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.random import Generator


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Callable[[Generator], pd.DataFrame]
    models: Any
    rates: Mapping[str, Callable[[dict[str, Any]], float | None]]  # None where one does not apply.
    keys: Mapping[str, Any] = field(default_factory=dict)
