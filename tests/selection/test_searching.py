from tests.helpers import models_of, result_of


def test_a_search_that_starts_from_a_separated_model_is_unranked_and_the_rest_go_on(tmp_path):
    data = {"y": [0] * 10 + [1] * 10, "x": range(20), "z": [0, 1, 3, 2] * 5}
    models = {"null": "y ~ 1", "down": {"stepwise": "y ~ x + z"}}
    found = models_of(result_of(tmp_path, data, models=models, family="binomial"))
    assert found["null"]["rank"] == 1
    assert "separation: x" in found["down"]["reason"]
