"""What saves work in a fold must end where the plain way does."""

import numpy as np
import pytest

from benchmarks.features import one, survey, xs
from regpipe.models import SharedQR, fit
from regpipe.selection.cross_validation import splits
from regpipe.selection.judges import subsets_judge
from regpipe.selection.search.space import Guided
from regpipe.selection.searching import run_search
from tests.helpers import result_of


@pytest.mark.parametrize(
    ("formula", "tau"),
    [
        ("y ~ arm + x1 + x4", 0.5),
        ("y ~ arm", 0.5),  # Many solutions are equally good.
        ("visits ~ arm + round(x1)", 0.75),  # Many rows are tied.
        ("y ~ factor(unit) + x1 + I(2 * x1)", 0.2),
    ],
)
def test_a_quantile_that_starts_from_the_whole_fit_ends_as_any_other(tmp_path, formula, tau):
    result = result_of(tmp_path, survey(300), **one(formula, method="quantile", tau=tau))
    model = result.models[0].fit.model
    for training, _ in splits(result.qr, result.plan.selection.splitting, 0):
        warm, cold = fit(model, training), fit(model, SharedQR(training.sample))
        assert warm.estimates == pytest.approx(cold.estimates, abs=1e-9)


@pytest.mark.parametrize(
    ("y", "keys"),
    [("grade", {"family": "ordinal"}), ("visits", {"family": "poisson", "zero_inflation": "~ 1"})],
)
def test_a_resample_skips_subsets_and_finds_the_same_winners(tmp_path, y, keys):
    study = one(f"{y} ~ arm + {xs(5)}", "subsets", **keys)
    result = result_of(tmp_path, survey(400), stability="off", **study)
    (searched,), splitting = result.searches, result.plan.selection.splitting
    search, qr = searched.search, result.qr
    assert isinstance(subsets_judge(search, searched.scope, qr, splitting, False), Guided)
    quick, full = run_search(search, qr, splitting, False)[1].trace.models, searched.trace.models
    assert [found.terms for found in quick] == [found.terms for found in full]
    np.testing.assert_allclose([found.score for found in quick], [found.score for found in full])
