from tests.helpers import models_of, result_of


def test_a_search_that_starts_from_a_separated_model_ends_at_the_separating_term(tmp_path):
    data = {"y": [0] * 10 + [1] * 10, "x": range(20), "z": [0, 1, 3, 2] * 5}
    models = {"null": "y ~ 1", "down": {"stepwise": "y ~ x + z"}}
    found = models_of(result_of(tmp_path, data, models=models, family="binomial"))
    assert (found["down"]["rank"], found["down"]["terms"]) == (1, ["x"])
    assert round(found["down"]["aic"], 6) == 4


def test_a_search_that_starts_from_a_perfect_fit_is_unranked_and_the_rest_go_on(tmp_path):
    x, z = list(range(20)), [0, 1, 3, 2] * 5
    data = {"y": [a + b for a, b in zip(x, z, strict=True)], "x": x, "z": z}
    models = {"null": "y ~ 1", "line": "y ~ x", "down": {"stepwise": "y ~ x + z"}}
    result = result_of(tmp_path, data, models=models, stability={"resamples": 20})
    found = models_of(result)
    assert result.stability.bootstrap.resamples == 20
    assert found["line"]["rank"] == 1
    assert "fits the response perfectly" in found["down"]["reason"]
