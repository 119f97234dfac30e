"""A remote array gives NumPy's own results, bit for bit. Its workers here are plain calls."""

from functools import cache
from itertools import pairwise

import numpy as np
import psutil
import pytest

from regpipe.data.remote import array, summaries
from regpipe.data.remote.array import RemoteArray
from regpipe.data.remote.cache import Cache
from regpipe.sample.messages import Catalogue, Forgotten, answer, pack
from regpipe.workers import Cluster, combined, grand_total, subtotals

ROWS = 400_003


class Calls(Cluster):
    """Three workers that get and return real messages, and remember nothing."""

    threads = 3

    def __init__(self):
        self.returned = 0

    def sees(self, files):
        return True

    def together(self, function, items):
        return [*map(function, items)]

    def spread(self, function, items, places):
        ends = np.searchsorted(places, [0, 1 / 3, 2 / 3, 1])
        shares = [items[a:b] for a, b in pairwise(ends) if a < b]
        messages = [answer("test", 0, [], pack(function), pack(own)) for own in shares]
        self.returned += sum(message.size for message in messages)
        results, errors = zip(*(message.open() for message in messages), strict=True)
        assert not any(errors), errors
        return list(results)


@cache
def make(shape):
    rng = np.random.default_rng(3)
    return {
        "normal": lambda: rng.normal(5, 2, ROWS),
        "sorted": lambda: np.sort(rng.exponential(size=ROWS)),
        "ties": lambda: rng.poisson(2, ROWS).astype(float),
        "periodic": lambda: np.where(np.arange(ROWS) % 2, rng.normal(size=ROWS), 1e6),
    }[shape]()


def both(shape):
    bounds = [0, 70_000, 70_000, 250_001, ROWS]
    return RemoteArray(Calls(), lambda i: make(shape)[bounds[i] : bounds[i + 1]], bounds), make(
        shape
    )


SUMMARIES = {
    "moments": lambda x: [x.sum(), x.mean(), x.std(ddof=1), np.var(x), x.min(), np.ptp(x)],
    "median": lambda x: [np.median(x), np.median(x[x > 1])],
    "quantiles": lambda x: [*np.quantile(x, [0, 0.3, 1]), np.quantile(x, 0.37, method="lower")],
    "masks": lambda x: [(x > 1).sum(), (x > 1).all(), (x < -99).any(), np.isfinite(x).all()],
    "counts": lambda x: np.bincount((abs(x) % 7).astype(np.intp)),
    "codes": lambda x: np.unique(np.floor(x) % 5, return_inverse=True)[1][::999],
    "rows": lambda x: x[np.flatnonzero(x > 1)][np.array([9_000, 3, 3, -1])],
    "choice": lambda x: np.where(x > 1, x, 0)[69_990:70_010],
}


@pytest.mark.parametrize("shape", ["normal", "ties"])
@pytest.mark.parametrize("name", SUMMARIES)
def test_summaries_equal_numpys_and_fetch_little(shape, name):
    there, here = both(shape)
    # Before 2.3, NumPy adds a long array in another order.
    slack = 1e-14 if name == "moments" and np.lib.NumpyVersion(np.__version__) < "2.3.0" else 0
    np.testing.assert_allclose(SUMMARIES[name](there), SUMMARIES[name](here), rtol=slack)
    assert there.cluster.returned < here.nbytes / 10


@pytest.mark.parametrize("shape", ["sorted", "periodic"])
def test_order_statistics_are_exact_where_picked_rows_mislead(shape):
    there, here = both(shape)
    ranks = np.array([0, 100_000, 199_999, 200_001, ROWS - 1])
    np.testing.assert_array_equal(summaries.order_statistics(there, ranks), np.sort(here)[ranks])


def test_all_else_fetches_the_values():
    there, here = both("normal")
    np.testing.assert_array_equal(np.cumsum(there), np.cumsum(here))
    np.testing.assert_array_equal(there * here, here * here)
    np.testing.assert_array_equal(np.concatenate([there, [1]]), np.append(here, 1))
    assert there.argmax() == here.argmax()
    assert np.sum(there, where=here > 5) == np.sum(here, where=here > 5)
    with pytest.raises(IndexError):
        there[ROWS]


def test_a_mask_survives_its_upload():
    mask = make("normal") > 5
    np.testing.assert_array_equal(array.uploaded(Calls(), mask), mask)


def test_the_pieces_of_a_wide_table_hold_no_files_open():
    kept, before = Cache("wide"), psutil.Process().num_fds()
    for column in range(50):
        kept.add(column, np.arange(8_000.0) + column)
    pieces = [kept[column] for column in range(50)]
    assert [piece[-1] for piece in pieces] == [*range(7_999, 8_049)]
    assert psutil.Process().num_fds() <= before


def test_what_tasks_share_travels_once_and_a_new_worker_says_that_it_lacks_it():
    mask, catalogue = make("normal") > 5, Catalogue()
    there = array.uploaded(Calls(), mask)
    negated = (~there).kept()
    function, rows = pack(lambda rows: (there[rows], negated[rows]), catalogue), pack(slice(5, 50))
    assert function.size < 1_000
    assert len(mask) / 8 < sum(entry.size for entry in catalogue.entries) < len(mask) / 6
    found, _ = answer("old", 0, catalogue.entries, function, rows).open()
    np.testing.assert_array_equal(found, [mask[5:50], ~mask[5:50]])
    _, error = answer("new", len(catalogue.entries), [], function, rows).open()
    assert isinstance(error, Forgotten)


@pytest.mark.parametrize("cuts", [(0, 70), (0, 1, 70), (0, 5, 22, 23, 64, 70)])
def test_blocks_combine_alike_however_they_are_shared_out(cuts):
    shares = (((i, 1, i) for i in range(a, b)) for a, b in pairwise(cuts))
    returned = [part for share in shares for part in subtotals(share, tuple)]
    assert grand_total(returned, tuple) == combined(range(70), tuple)
    assert len(returned) < 25
