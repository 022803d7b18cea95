"""Forests race on few trees, and the best are grown."""

import pytest
from helpers import assert_same
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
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
    grown = next(c for c in view.candidates if not c.levels.is_preview)
    assert view.rival(grown) is view.leader
    assert view.rival(view.candidates[0]).levels.is_preview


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


def test_the_summary_says_when_the_winner_is_a_preview():
    summary = str(search(SPACE | {"max_features": [1.0]}, n_iter=1).results_)
    assert "The winner is a preview" in summary and "max_features = 1.0" in summary
