from dataclasses import replace

import numpy as np
import pytest

from regpipe.errors import Unfittable
from regpipe.selection.search.space import Space
from regpipe.selection.search.stepwise import stepwise

DIRECTIONS = ["both", "backward", "forward"]


def path(walk):
    return [(step.term, step.added) for step in walk.steps[1:]]


def legal_moves(space, model):
    for term in range(len(space.margins)):
        other = model ^ {term}
        if space.keep <= other and all(space.margins[t] <= other for t in other):
            yield term


def check_step(step, case, before):
    after = before if step.term is None else before ^ {step.term}
    score, rank, rss = case.fit(after)
    assert (step.score, step.rss) == pytest.approx((score, rss), rel=1e-7, abs=1e-12)
    assert (step.rank, step.df) == (rank, abs(rank - case.fit(before)[1]))
    assert step.added == (after > before)
    return after


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("seed", range(50))
def test_each_step_is_the_best_move_and_the_last_leaves_none(seed, direction, random_case):
    case = random_case(seed)
    space = replace(case.space, max_terms=None)
    model = space.keep if direction == "forward" else frozenset(range(seed % 4 + 4)) | space.keep
    if case.fit(model)[0] == np.inf:
        with pytest.raises(Unfittable, match="cannot begin"):
            stepwise(space, case.problem, model, direction)
        return
    walk = stepwise(space, case.problem, model, direction)
    assert path(walk) == path(stepwise(space, case.scorer, model, direction))

    for step, following in zip(walk.steps, [*walk.steps[1:], None], strict=True):
        model = check_step(step, case, model)
        fits = {
            term: case.fit(model ^ {term})
            for term in legal_moves(space, model)
            if direction != ("forward" if term in model else "backward")
        }
        idle = [term for term, fit in fits.items() if term in model and fit[1] == step.rank]
        best = min([step.score, *(fit[0] for fit in fits.values())])
        assert following.term in idle if idle else (following or step).score == pytest.approx(best)
    assert walk.terms == model
    assert sorted(step.term for step in walk.neighbours) == list(legal_moves(space, model))
    for step in walk.neighbours:
        check_step(step, case, model)


@pytest.fixture
def twins(Case):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 60))
    return Case([x, z, 3 * x, x - z], 3 * x + noise)


def test_aliased_terms_leave_last_first(twins):
    walk = stepwise(twins.space, twins.problem, frozenset(range(4)), "backward")
    assert [(step.term, step.df) for step in walk.steps[1:]] == [(3, 0), (2, 0), (1, 1)]


def test_of_two_equal_terms_the_first_enters_and_the_second_never(twins):
    walk = stepwise(twins.space, twins.problem, frozenset(), "both")
    assert path(walk) == [(0, True)]
    assert [(step.term, step.df) for step in walk.neighbours] == [(0, 1), (1, 1), (2, 0), (3, 1)]


def test_a_scope_wider_than_the_data_stops_short_of_saturation(Case):
    rng = np.random.default_rng(0)
    case = Case(list(rng.normal(size=(40, 10))), rng.normal(size=10), by="aic")
    walk = stepwise(case.space, case.problem, frozenset(), "forward")
    assert walk.steps[-1].rank == 9
    assert all(step.score == np.inf for step in walk.neighbours if step.added)
    with pytest.raises(Unfittable, match=r"10 coefficients for 10 rows.*direction: forward"):
        stepwise(case.space, case.problem, frozenset(range(40)), "both")


def test_a_perfect_fit_is_neither_a_step_nor_a_start(Case):
    x = np.random.default_rng(0).normal(size=(3, 30))
    case = Case(list(x), 5 * x[0] + x[1])
    assert 1 not in stepwise(case.space, case.problem, frozenset(), "both").terms
    with pytest.raises(Unfittable, match="perfectly"):
        stepwise(case.space, case.problem, frozenset({0, 1}), "both")


def test_uncentred_powers_of_the_year_give_the_walk_of_centred_ones(Case):
    rng = np.random.default_rng(1)
    t, z = rng.uniform(-30, 30, 80), rng.normal(size=80)
    y = (t / 20) ** 2 + rng.normal(size=80)
    space = Space((frozenset(), frozenset(), frozenset({1}), frozenset({1, 2})), frozenset())
    raw, centred = (
        stepwise(space, Case([z, x, x**2, x**3], y).problem, frozenset(range(4)), "both")
        for x in (t + 2000, t / 30)
    )
    assert raw.terms == centred.terms == {1, 2}
    assert [s.rss for s in raw.steps] == pytest.approx([s.rss for s in centred.steps], rel=1e-7)


def test_a_scorer_is_asked_about_no_model_twice(twins):
    asked = []

    def scorer(models):
        asked.extend(models)
        return twins.scorer(models)

    stepwise(twins.space, scorer, frozenset({1}), "both")
    assert len(asked) == len(set(asked)) > 5
