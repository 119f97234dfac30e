from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm

from regpipe.models import family, subset_fits


@pytest.mark.parametrize("products", [0, 1 << 22])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_batch_of_subsets_equals_statsmodels(link, products, monkeypatch):
    monkeypatch.setattr(subset_fits, "MOST_PRODUCTS", products)
    random = np.random.default_rng(0)
    matrix = np.column_stack([np.ones(200), random.normal(size=(200, 3))])
    offset, trials = random.normal(0, 0.3, 200), random.integers(1, 5, 200)
    y = random.binomial(trials, 1 / (1 + np.exp(-matrix[:, 1]))) / trials
    masks = np.array([(True, *rest) for rest in product([False, True], repeat=3)])
    fitter = subset_fits.SubsetFitter(family("binomial", link), matrix, y, trials * 1.0, offset)
    fits = fitter.fit(masks, random.normal(size=masks.shape))
    assert fits.converged.all()
    theirs = sm.families.Binomial(getattr(sm.families.links, link.capitalize())())
    for mask, deviance, estimates in zip(masks, fits.deviance, fits.estimates, strict=True):
        done = sm.GLM(y, matrix[:, mask], theirs, offset, var_weights=trials).fit(tol=1e-12)
        assert deviance == pytest.approx(done.deviance, rel=1e-9)
        assert estimates[mask] == pytest.approx(done.params, abs=1e-4)
