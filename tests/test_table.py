"""The range of a column, found block by block."""

import numpy as np
import pytest

from regpipe.table import Range


@pytest.mark.parametrize("seed", range(20))
def test_the_blocks_ranges_join_to_that_of_the_whole(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=12)
    odd = rng.random(12) < rng.choice([0, 0.2, 1])
    values[odd] = rng.choice([np.nan, np.nan, np.inf, -np.inf], odd.sum())
    blocks = np.split(values, np.sort(rng.integers(0, 13, 5)))
    expected = (np.nanmin(values), np.nanmax(values), np.isnan(values).any())
    assert Range.joined(map(Range.of, blocks)) == expected


def test_gaps_alone_have_no_range():
    assert Range.of(np.full(3, np.nan)) == (np.inf, -np.inf, True)
