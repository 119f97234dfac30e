import numpy as np
import pandas as pd
import pytest

from regpipe.models import SharedQR
from regpipe.selection.comparison import compare
from tests.helpers import result_of

KINDS = {
    "grade": {"family": "ordinal"},
    "visits": {"family": "poisson", "zero_inflation": "~ 1"},
}


def survey(seed, rows=200):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 4)), columns=[*"abcd"])
    signal = data @ rng.normal(0, [0.8, 0.3, 0.15, 0]) + 0.2 * data.a * data.b
    return data.assign(
        e=data.a + data.b,  # Aliased.
        f=rng.choice([*"pqr"], rows),
        grade=np.digitize(signal + rng.logistic(size=rows), [-1, 0, 1]),
        visits=rng.poisson(np.exp(1 + signal / 2)) * (rng.random(rows) > 0.3),
    )


@pytest.mark.parametrize("response", KINDS)
@pytest.mark.parametrize(("seed", "by"), [(0, "aic"), (1, "bic"), (2, "aicc")])
@pytest.mark.parametrize("start", [None, "d + f"])
def test_a_resample_takes_the_same_steps_with_fewer_fits(tmp_path, response, seed, by, start):
    search = {"stepwise": f"{response} ~ a * b + c + d + e + f", **KINDS[response]}
    search |= {"start": f"{response} ~ {start}"} if start else {}
    result = result_of(tmp_path, survey(seed), models={"s": search}, criteria=[by], stability="off")
    again = compare(result.comparison.repeatable, SharedQR(result.dataset.sample))
    found, wanted = again.searches[0].trace, result.comparison.searches[0].trace
    assert [step.term for step in found.steps] == [step.term for step in wanted.steps]
    assert [s.score for s in found.steps] == pytest.approx([s.score for s in wanted.steps])
    assert len(found.steps) > 1
    assert start or found.work < 0.9 * wanted.work
