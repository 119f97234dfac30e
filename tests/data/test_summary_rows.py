from itertools import product

import numpy as np
import pytest

from regpipe.errors import InputError

VALUES = np.random.default_rng(3).normal([50, 6, 900], [12, 2, 200], (20, 3)).round(1)


def table(*more, rows=VALUES):
    lines = [*([f"Team {i}", *row] for i, row in enumerate(rows)), *more]
    header = ",".join(["team", *"abcdefgh"[: len(rows[0])]])
    return "\n".join([header, *(",".join(map(str, line)) for line in lines), ""])


@pytest.mark.parametrize("label", ["League Average", "Gemiddelde", "平均", "USA", ""])
@pytest.mark.parametrize("decimals", [1, 2, 12])
@pytest.mark.parametrize("average", [np.mean, np.median])
def test_a_last_row_of_averages_stops_the_run_under_any_label(load, label, decimals, average):
    content = table([label, *average(VALUES, axis=0).round(decimals)])
    with pytest.raises(InputError, match=f"row 21 .*{label}.*averages.*`footer: 1`"):
        load(content)
    assert (load(content, footer=1).rows, load(content, footer=0).rows) == (20, 21)


def test_averages_may_stand_beside_sums_and_above_other_summaries(load):
    means = VALUES.mean(axis=0).round(2)
    with pytest.raises(InputError, match="`footer: 1`"):
        load(table(["Alle", means[0], means[1], VALUES[:, 2].sum().round(1)]))
    with pytest.raises(InputError, match="`footer: 2`"):
        load(table(["Snitt", *means], ["Avvik", *VALUES.std(axis=0).round(2)]))


def test_real_rows_are_kept(load):
    random = np.random.default_rng(5)
    for columns, decimals in product((1, 2, 4), (0, 1, 2)):
        for _ in range(5):
            assert load(table(rows=random.normal(20, 4, (15, columns)).round(decimals))).rows == 15


def test_the_centre_of_a_designed_experiment_is_kept(load):
    points = [*product((150, 200), (10, 40), (300, 500)), (175, 25, 400)]
    assert load(table(rows=[(*p, y) for p, y in zip(points, VALUES[:, 0], strict=False)])).rows == 9
