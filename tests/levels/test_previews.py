"""Forests race on few trees, and the best are grown."""

import numpy as np
import pytest
from helpers import assert_same
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

import foldwise as fw

X, y = make_friedman1(80, 5, noise=1, random_state=0)
SPACE = {"n_estimators": fw.Int(10, 120, log=True), "min_samples_leaf": fw.Int(1, 20, log=True)}


def search(space=SPACE, **options):
    options = {"cv": 3, "n_iter": 9, "random_state": 0} | options
    return fw.SearchCV(ExtraTreesRegressor(random_state=0), space, **options).fit(X, y)


def test_only_the_best_preview_is_grown_and_its_score_is_a_plain_fits():
    found = search()
    table = found.results_.table().query("origin == 'proposed'")
    grown, previews = table[table.source == "growth"], table[table.source != "growth"]
    assert set(previews.param_n_estimators) == {30} and set(grown.param_n_estimators) == {120}
    assert 1 <= len(grown) <= 2
    for row in grown.itertuples():
        before = previews[(previews.iteration < row.iteration) & (previews.status == "complete")]
        assert (
            row.param_min_samples_leaf == before.loc[before["mean"].idxmax()].param_min_samples_leaf
        )
    assert found.best_score_ == cross_val_score(found.best_estimator_, X, y, cv=3).mean()


def test_a_preview_races_against_previews_and_not_against_a_grown_forest():
    view = search().results_.record.view
    grown = next(c for c in view.candidates if c.levels.can_win)
    assert grown.levels.rival(view) is view.winner
    assert not view.candidates[0].levels.rival(view).levels.can_win


@pytest.mark.parametrize(
    "options", [{"racing": None}, {"space": SPACE | {"n_estimators": [80, 120]}}]
)
def test_there_is_no_preview_without_racing_or_a_small_size(options):
    table = search(n_iter=2, **options).results_.table()
    assert set(table[table.origin == "proposed"].param_n_estimators) == {120}


def test_a_continued_search_grows_the_same_forests(tmp_path):
    search(store=tmp_path / "s.db", n_iter=3)
    assert_same(search(store=tmp_path / "s.db").results_, search().results_)


def test_once_every_setting_has_raced_the_best_is_grown_and_the_search_ends():
    results = search(SPACE | {"min_samples_leaf": [20, 9, 5, 3, 2, 1]}, n_iter=30).results_
    table = results.table().query("origin == 'proposed'")
    previews, grown = table[table.source != "growth"], table[table.source == "growth"]
    assert sorted(previews.param_min_samples_leaf) == [1, 2, 3, 5, 9, 20]
    best = previews[previews.status == "complete"].sort_values("mean").iloc[-1]
    assert grown.param_min_samples_leaf.iloc[-1] == best.param_min_samples_leaf
    assert results.stop_reason == "exhausted"


@pytest.mark.parametrize(
    "budget",
    [
        *({"n_iter": n} for n in (1, 3, 6)),
        *({"n_iter": None, "max_fits": n} for n in (3, 5, 6, 8, 20)),
        {"max_time": 1e-9},
        {"on_result": lambda results: True},
        {"n_iter": 3, "n_jobs": 2},
        {"n_iter": 5, "refit": lambda table: int(table["mean_test_score"].argmax())},
    ],
    ids=lambda budget: " ".join(f"{name}={v}" for name, v in budget.items() if not callable(v)),
)
def test_however_a_search_ends_a_preview_does_not_win(budget):
    found = search(baseline=False, **budget)
    results = found.results_
    assert results.rows[found.best_index_].candidate.levels.can_win
    # With no time left, the forest is grown as little as can be.
    n_trees = 31 if "max_time" in budget else 120
    assert found.best_estimator_.n_estimators == n_trees or "refit" in budget
    assert results.n_fits <= budget.get("max_fits", 99)
    assert found.cv_results_["rank_test_score"][found.best_index_] == 1
    assert results.top(1).index[0] == found.best_index_


def spread(y, predictions):
    """A metric under which fewer trees seem better, as luck can make them."""
    return np.std(predictions)


def test_a_preview_that_outscores_its_grown_forest_still_does_not_win(tmp_path):
    noise = np.random.default_rng(0).normal(size=len(y))
    options = {"scoring": make_scorer(spread), "baseline": False, "cv": 3, "random_state": 0}
    model, store = ExtraTreesRegressor(random_state=0), tmp_path / "s.db"
    found = fw.SearchCV(model, SPACE, n_iter=6, store=store, **options).fit(X, noise)
    table = found.results_.table().query("status == 'complete'")
    assert table.loc[table["mean"].idxmax()].preview
    assert found.best_params_["n_estimators"] == fw.load(store).best_params["n_estimators"] == 120
    assert set(table.param_n_estimators) == {30, 120}

    for other in ({"strategy": "anneal"}, {"racing": None}):
        later = fw.SearchCV(model, SPACE, n_iter=1, initial=found, **options, **other).fit(X, noise)
        assert later.results_.table().preview.sum() >= 2
        assert later.results_.rows[later.best_index_].candidate.levels.can_win

    # A grid that lists the preview's size has asked for it.
    view = found.results_.record.view
    grid = {name: [value] for name, value in view.space.params(view.leader.point).items()}
    listed = fw.SearchCV(model, grid, strategy="grid", initial=found, **options)
    with pytest.warns(fw.FoldwiseWarning, match="outside this space"):
        assert listed.fit(X, noise).best_params_["n_estimators"] == 30


@pytest.mark.parametrize(
    "options",
    [
        {"refit": fw.select_pct_loss("n_estimators", limit=50)},
        {"scoring": "r2", "subject_to": {"neg_max_error": (-99, None)}},
    ],
)
def test_a_rule_or_a_limit_gets_the_smaller_sizes_of_a_forest(options):
    assert "free" in set(search(n_iter=2, **options).results_.table().origin)


def test_a_search_that_is_interrupted_among_its_previews_has_no_winner():
    def interrupt(event):
        if isinstance(event, fw.events.Finished):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        search(callbacks=[interrupt])
    assert "only previews" in repr(caught.value.results)
    with pytest.raises(fw.NoWinnerError, match="Only previews"):
        _ = caught.value.results.best_params
