from functools import cmp_to_key

import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.selection.search import branch
from regpipe.selection.search.space import Space
from regpipe.selection.search.subsets import best_subsets

# Small problems would never be pruned or split, so the limits shrink to make them.
LIMITS = {
    "walked in full": {},
    "pruned": {"SMALL": 0},
    "pruned in tiny batches": {"SMALL": 0, "NARROW": 100, "BATCH": 300, "POLISHED": 0},
}


@pytest.fixture(params=LIMITS)
def limits(request, monkeypatch):
    for name, value in LIMITS[request.param].items():
        monkeypatch.setattr(branch, name, value)
    return request.param


def brute_force(case):
    def compare(a, b):
        (first, first_rank, _), (second, second_rank, _) = case.fit(a), case.fit(b)
        if abs(first - second) > 1e-9 * abs(first):
            return first - second
        return -1 if (first_rank, len(a), sorted(a)) < (second_rank, len(b), sorted(b)) else 1

    return sorted((m for m in case.models() if case.fit(m)[0] < np.inf), key=cmp_to_key(compare))


def check(best, case, top):
    models = brute_force(case)
    assert [found.terms for found in best.models] == models[:top]
    for found in best.models:
        assert (found.score, found.rank) == pytest.approx(case.fit(found.terms)[:2], rel=1e-7)
    least = {len(model): case.fit(model)[0] for model in reversed(models)}
    for size in best.by_size:
        equal = size.score == pytest.approx(least[size.terms], rel=1e-7)
        assert equal or (not size.exact and size.score > least[size.terms])
    return set(least)


def correlated(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    return list(x.T), x[:, ::3] @ rng.normal(0, 0.3, len(x.T[::3])) + rng.normal(0, 2, rows)


@pytest.mark.parametrize("seed", range(60))
def test_the_best_subsets_are_those_of_brute_force(seed, limits, random_case):
    case, top = random_case(seed), 1 + seed % 7
    best = best_subsets(case.space, case.problem, top)
    sizes = check(best, case, top)
    if limits != "pruned in tiny batches":
        assert {size.terms for size in best.by_size if size.exact} == sizes


@pytest.mark.parametrize("seed", range(10))
def test_a_scorer_gets_the_same_answer(seed, random_case):
    case = random_case(seed)
    best = best_subsets(case.space, case.scorer, 4)
    assert check(best, case, 4) == {size.terms for size in best.by_size if size.exact}


@pytest.mark.parametrize("seed", range(10))
def test_skipping_the_other_sizes_claims_nothing_false(seed, limits, random_case):
    case = random_case(seed)
    check(best_subsets(case.space, case.problem, 3, every_size=False), case, 3)


def test_pruning_agrees_with_a_full_walk_of_a_quarter_of_a_million_models(Case, monkeypatch):
    case = Case(*correlated(60, 18), by="aic")
    pruned = best_subsets(case.space, case.problem, 20)
    monkeypatch.setattr(branch, "SMALL", 10**8)
    walked = best_subsets(case.space, case.problem, 20)
    assert [found.terms for found in pruned.models] == [found.terms for found in walked.models]
    assert [s.score for s in pruned.by_size] == pytest.approx([s.score for s in walked.by_size])


def test_uncentred_powers_of_the_year_are_searched_as_well_as_centred_ones(Case, limits):
    rng = np.random.default_rng(1)
    t, others = rng.uniform(-30, 30, 80), list(rng.normal(size=(5, 80)))
    y = (t / 20) ** 3 + 0.3 * others[0] + rng.normal(size=80)
    margins = (frozenset(), frozenset({0}), frozenset({0, 1}), *[frozenset()] * 5)
    raw, centred = (
        Case([x, x**2, x**3, *others], y, Space(margins, frozenset())) for x in (t + 2000, t / 30)
    )
    check(best_subsets(raw.space, raw.problem, 8), centred, 8)


def test_a_duration_adds_no_rank_to_its_start_and_end(Case, limits):
    rng = np.random.default_rng(2)
    start, duration = 1.7e9 + rng.integers(10**5, size=50), rng.integers(1000, size=50)
    case = Case(
        [start, start + duration, duration], start / 1e4 + duration / 99 + rng.normal(size=50)
    )
    best = best_subsets(case.space, case.problem, 4)
    assert [(len(found.terms), found.rank) for found in best.models] == [(2, 3)] * 3 + [(3, 3)]


def test_more_predictors_than_rows_can_be_searched_up_to_a_size(Case):
    case = Case(*correlated(12, 25), Space((frozenset(),) * 25, frozenset(), max_terms=3))
    check(best_subsets(case.space, case.problem, 5), case, 5)


def test_forty_predictors_take_a_tiny_share_of_their_trillion_subsets(Case):
    case = Case(*correlated(1000, 40))
    best = best_subsets(case.space, case.problem, 5, budget=200_000)
    winner = best.models[0]
    assert all(case.fit(winner.terms ^ {term})[0] > winner.score for term in range(40))
    assert best == best_subsets(case.space, case.problem, 5)


def test_thirty_constant_columns_do_not_drown_the_search_in_ties(Case):
    blocks, y = correlated(200, 4)
    case, plain = Case(blocks + [np.ones(200)] * 30, y), Case(blocks, y)
    winner = brute_force(plain)[0]
    best = best_subsets(case.space, case.problem, 3, budget=500_000)
    assert [found.terms for found in best.models] == [winner, winner | {4}, winner | {5}]


def test_a_response_that_is_a_sum_of_predictors_does_not_stall_the_search(Case):
    blocks, _ = correlated(300, 40)
    case = Case(blocks, blocks[0] + blocks[1] + blocks[7])
    best = best_subsets(case.space, case.problem, 5, budget=1e6)
    assert [len(found.terms & {0, 1, 7}) for found in best.models] == [2] * 5


def test_a_scope_with_no_terms_has_one_model(Case):
    case = Case([], np.arange(5.0))
    check(best_subsets(case.space, case.problem, 3), case, 3)


def test_a_search_past_its_budget_stops_and_names_the_alternatives(Case):
    case = Case(*correlated(45, 40))
    with pytest.raises(InputError, match=r"40 terms.*budget.*stepwise.*max_terms.*keep"):
        best_subsets(case.space, case.problem, 5, budget=100_000)


def test_too_many_subsets_for_a_scorer_are_refused_before_any_fit():
    with pytest.raises(InputError, match=r"limit of 60,000.*stepwise"):
        best_subsets(Space((frozenset(),) * 50, frozenset()), pytest.fail, 1)


def test_a_scope_that_would_not_fit_in_memory_is_refused(Case):
    case = Case(*correlated(10, 600))
    with pytest.raises(InputError, match="600 columns are too many"):
        best_subsets(case.space, case.problem, 1)


def test_keeping_more_than_max_terms_is_refused(Case):
    case = Case(*correlated(20, 3), Space((frozenset(),) * 3, frozenset({0, 1}), max_terms=1))
    with pytest.raises(InputError, match=r"'max_terms' is 1, .* must have 2: .*'focus'"):
        best_subsets(case.space, case.problem, 1)
