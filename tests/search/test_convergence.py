"""With no budget, `SearchCV` stops once more search is unlikely to help."""

import numpy as np
import pytest
from helpers import assert_same
from scipy import stats
from sklearn.base import BaseEstimator

import foldwise as fw
from foldwise.core import convergence

X = np.arange(40.0)[:, None]
SPACE = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
#: Two parameters and four folds are first judged after this many fits, and have a ceiling of 200.
LEAST_FITS = 60


class Noise(BaseEstimator):
    """No params are better than any others, beyond the luck of the folds."""

    def __init__(self, x=0.5, y=0.5):
        self.x, self.y = x, y

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return np.random.default_rng([int(X[0, 0]), int(1e9 * self.x), int(1e9 * self.y)]).normal()


def search(**options):
    options = {"cv": 4, "random_state": 0, "baseline": False} | options
    return fw.SearchCV(Noise(), SPACE, **options).fit(X).results_


def test_a_clear_gain_is_a_paired_t_statistic_above_two():
    for gains in np.random.default_rng(0).normal(0.8, 1, (50, 5)):
        assert convergence.is_clear(gains) == (stats.ttest_1samp(gains, 0).statistic > 2)
    assert not convergence.is_clear(np.zeros(5))


def test_a_search_of_noise_converges_and_says_so():
    results = search()
    assert results.stop_reason == "converged" and "it converged" in repr(results)
    assert LEAST_FITS <= results.n_fits < 200


def test_a_search_that_keeps_gaining_goes_on_to_the_ceiling():
    seen = {}

    class EverBetter(Noise):
        def score(self, X, y=None):
            return seen.setdefault((self.x, self.y), len(seen)) + X[0, 0]

    results = fw.SearchCV(EverBetter(), SPACE, cv=2, baseline=False).fit(X).results_
    assert results.stop_reason == "max_fits" and results.n_fits >= 99
    assert "a larger budget may help" in repr(results)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"max_fits": 120}, "max_fits"),
        ({"n_iter": 70}, "n_iter"),
        ({"strategy": "random"}, "max_fits"),
    ],
)
def test_a_budget_or_another_strategy_is_not_cut_short(options, reason):
    assert search(**options).stop_reason == reason


def test_a_short_search_says_that_it_cannot_tell_and_a_grid_says_nothing():
    assert "too few to tell" in repr(search(n_iter=3))
    assert "help" not in repr(search(n_iter=3, strategy="grid"))


def test_a_store_stays_converged_until_it_is_given_a_budget(tmp_path):
    first = search(store=tmp_path / "s.db")
    assert_same(search(store=tmp_path / "s.db"), first)
    longer = search(store=tmp_path / "s.db", max_fits=first.n_fits + 20)
    assert longer.stop_reason == "max_fits" and longer.n_fits > first.n_fits


def test_a_search_from_earlier_results_is_judged_by_its_own_fits():
    assert search(initial=search()).n_fits >= LEAST_FITS


def test_only_bayes_on_folds_says_that_more_search_is_unlikely_to_help():
    assert "unlikely to help" in repr(search(max_fits=120))
    assert "a much larger budget might" in repr(search(max_fits=120, strategy="random"))


@pytest.mark.parametrize(("late_gain", "advice"), [(0.5, "no clear gain"), (5, "still gained")])
def test_with_one_score_a_gain_counts_from_a_hundredth_of_the_lead(late_gain, advice):
    scores = iter([100, *[0] * 28, 100 + late_gain])
    assert advice in repr(fw.maximize(lambda params: next(scores), SPACE, n_iter=30))
