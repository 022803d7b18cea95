"""The winner's gain, keeping a champion, and the comparison with last month's winner."""

import pickle

import numpy as np
import pytest
from helpers import assert_same
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from foldwise.strategies import STRATEGIES

X, y = make_classification(400, 6, n_informative=3, flip_y=0.2, random_state=0)
SPACE = {"n_neighbors": fw.Int(9, 40)}
KEEP = fw.keep_unless_beaten()


def search(model, space=SPACE, rows=slice(None), **options):
    options = {"scoring": "neg_brier_score", "n_iter": 6, "random_state": 0} | options
    return fw.SearchCV(model, space, **options).fit(X[rows], y[rows])


def plain_scores(model):
    return cross_val_score(model, X, y, scoring="neg_brier_score")


def test_the_gain_is_paired_and_its_interval_is_nadeau_and_bengios():
    fitted = search(KNeighborsClassifier(1), {"n_neighbors": [15]}, n_iter=5)
    gains = plain_scores(KNeighborsClassifier(15)) - plain_scores(KNeighborsClassifier(1))
    error = np.sqrt((1 / 5 + 1 / 4) * gains.var(ddof=1))
    gain = fitted.results_.baseline_gain
    assert gain == pytest.approx(gains.mean())
    assert gain.interval == pytest.approx(stats.t.interval(0.95, 4, gains.mean(), error))
    assert pickle.loads(pickle.dumps(gain)).interval == gain.interval


def test_a_gain_is_positive_for_a_minimised_metric_too_and_has_no_interval_on_one_fold():
    def depth(model, X, y):
        return model.get_depth()

    options = {"scoring": {"depth": depth}, "metric": {"depth": "minimize"}, "refit": "depth"}
    tree, cv = DecisionTreeClassifier(max_depth=5), ShuffleSplit(1, random_state=0)
    gain = search(tree, {"max_depth": [2]}, cv=cv, **options).results_.baseline_gain
    assert gain == 3 and np.isnan(gain.interval).all()
    assert search(KNeighborsClassifier(), baseline=False).results_.baseline_gain is None


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("k", [8, 10], ids=["outside", "inside"])
def test_a_champion_that_is_nearly_as_good_is_kept(strategy, k, tmp_path):
    space, store = {"n_neighbors": [9, 10, 11]}, tmp_path / "s.db"
    fitted = search(KNeighborsClassifier(k), space, strategy=strategy, refit=KEEP, store=store)
    assert fitted.best_params_ == {"n_neighbors": k} and fitted.best_estimator_.n_neighbors == k
    assert fitted.cv_results_["params"][fitted.best_index_] == fitted.best_params_
    for results in fitted.results_, fw.load(store):
        assert results.best_score == pytest.approx(plain_scores(KNeighborsClassifier(k)).mean())
        assert results.best_params == fitted.best_params_ and results.baseline_gain == 0
        assert results.baseline_won
        assert "The champion is kept" in repr(results)
        has_challenger = (results.table().status == "complete").sum() > 1
        assert ("Gain of the best challenger" in repr(results)) == has_challenger
        assert results.table().param_n_neighbors.is_unique
        # The champion's own fits also serve its place in the space.
        assert results.n_fits == len(results.folds())


@pytest.mark.parametrize("budget", [{"n_iter": 1}, {"max_fits": 10}, {"max_time": 1e-9}])
def test_a_champion_is_scored_on_any_budget_and_is_replaced_if_clearly_beaten(budget):
    fitted = search(KNeighborsClassifier(1), refit=KEEP, scoring="neg_log_loss", **budget)
    assert fitted.best_params_["n_neighbors"] >= 9 and fitted.results_.n_fits == 10
    assert fitted.results_.baseline_gain.interval[0] > 0
    assert "It replaces the champion" in repr(fitted.results_)


def test_on_noise_the_champion_is_replaced_at_most_once_in_twenty_runs():
    n_replaced = n_behind = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fitted = fw.SearchCV(KNeighborsClassifier(), SPACE, n_iter=8, refit=KEEP, random_state=seed)
        fitted.fit(rng.normal(size=(100, 4)), rng.permutation(100) % 2)
        n_replaced += fitted.best_params_ != {"n_neighbors": 5}
        n_behind += fitted.results_.top(1)["mean"].item() > fitted.results_.baseline_score
    assert n_replaced <= 1 and n_behind >= 10


def test_a_kept_champion_is_not_blended_and_keeps_its_own_threshold_and_steps():
    model = FixedThresholdClassifier(Pipeline([("m", KNeighborsClassifier(25))]), threshold=0.45)
    space = {"threshold": fw.Real(0.3, 0.7), "estimator__m": [KNeighborsClassifier(20)]}
    fitted = search(model, space, scoring="f1", refit=KEEP, blend=True)
    assert fitted.best_params_ == {"threshold": 0.45} and fitted.blend_ is fitted.best_estimator_
    assert (fitted.predict(X) == model.fit(X, y).predict(X)).all()


def test_a_champion_that_misses_a_limit_or_fails_is_replaced():
    options = {"scoring": "precision", "subject_to": {"recall": (0.9, None)}, "refit": KEEP}
    model = FixedThresholdClassifier(KNeighborsClassifier(25), threshold=0.5)
    fitted = search(model, {"threshold": fw.Real(0.05, 0.45)}, **options)
    assert fitted.best_params_["threshold"] < 0.5
    assert "misses the limits. The winner replaces it" in repr(fitted.results_)
    with pytest.warns(fw.FoldwiseWarning, match="could not be kept.*n_neighbors"):
        assert search(KNeighborsClassifier(999), refit=KEEP).best_params_["n_neighbors"] < 999


def test_the_rule_can_be_added_to_a_stored_search_and_taken_away(tmp_path):
    options = {"space": {"n_neighbors": [9, 11]}, "strategy": "grid", "store": tmp_path / "s.db"}
    winners = [
        search(KNeighborsClassifier(10), refit=refit, **options).best_params_["n_neighbors"]
        for refit in (True, KEEP, True)
    ]
    assert winners[1] == 10 and winners[0] == winners[2] != 10
    assert (fw.load(options["store"]).id, fw.load(options["store"]).n_fits) == (1, 15)


def test_with_workers_a_seeded_search_with_a_champion_repeats():
    model = LGBMClassifier(n_estimators=30, n_jobs=1)
    space = {"n_estimators": fw.Int(10, 40), "num_leaves": [4, 31]}
    first, second = (search(model, space, refit=KEEP, n_jobs=2).results_ for _ in range(2))
    assert_same(first, second)
    assert first.baseline_score == pytest.approx(plain_scores(model.set_params(verbose=-1)).mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": ShuffleSplit(1)}, "more folds"),
        ({"baseline": False}, "Leave baseline True"),
        ({"max_fits": 9}, "at least 10"),
        ({"refit": fw.keep_unless_beaten}, "with the brackets"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        search(KNeighborsClassifier(), **{"refit": KEEP} | options)


def last_month(model, space, **options):
    return search(model, space, slice(200), **options)


@pytest.mark.parametrize("kind", ["search", "store", "scikit-learn", "rule"])
def test_last_months_winner_is_scored_on_all_of_todays_folds(kind, tmp_path):
    model, narrow, store = KNeighborsClassifier(), {"n_neighbors": [1, 2]}, tmp_path / "old.db"
    refit = (lambda table: int(np.argmin(table["mean_test_score"]))) if kind == "rule" else True
    old = last_month(model, narrow, strategy="grid", store=store, refit=refit)
    if kind == "scikit-learn":
        old = GridSearchCV(model, narrow).fit(X[:200], y[:200])
    initial, space = store if kind == "store" else old, {"n_neighbors": fw.Int(1, 40)}
    new = search(model, space, initial=initial, store=tmp_path / "new.db")
    theirs = plain_scores(KNeighborsClassifier(**old.best_params_)).mean()
    line = next(line for line in repr(new.results_).splitlines() if "earlier search" in line)
    numbers = line.replace("(", " ").replace(",", " ").split()
    assert float(numbers[7]) == pytest.approx(theirs, abs=1e-3)
    assert float(numbers[9]) == pytest.approx(new.best_score_ - theirs, abs=2e-3)
    assert line in repr(fw.load(tmp_path / "new.db"))


@pytest.mark.filterwarnings("ignore:The winner scores")
def test_last_months_forest_is_scored_with_all_its_trees():
    model = RandomForestClassifier(10, max_depth=2, random_state=0)
    space = {"n_estimators": fw.Int(5, 100), "max_depth": fw.Int(1, 3)}
    old = last_month(model, space, n_iter=1, cv=2)
    first = search(model, space, initial=old, n_iter=1, cv=2).results_.table().iloc[0]
    assert (first.param_n_estimators, first.n_folds) == (old.best_params_["n_estimators"], 2)


@pytest.mark.filterwarnings("ignore:.* lie outside this space")
def test_the_summary_says_if_last_months_winner_is_the_champion_or_could_not_be_scored():
    old = last_month(KNeighborsClassifier(), SPACE)
    again = search(old.best_estimator_, initial=old, refit=KEEP).results_
    assert "The champion has the earlier search's winning params" in repr(again)
    elsewhere = search(KNeighborsClassifier(), {"n_neighbors": fw.Int(41, 50)}, initial=old)
    assert "which lie outside this space" in repr(elsewhere.results_)


@pytest.mark.filterwarnings("ignore:.* lie outside this space")
@pytest.mark.parametrize("has_space", [False, True])
def test_a_champion_that_won_among_families_is_known_and_is_in_no_family(has_space, tmp_path):
    pipeline = Pipeline([("m", KNeighborsClassifier())])
    space = [
        {"m": [DecisionTreeClassifier()], "m__max_depth": [1]},
        {"m": [KNeighborsClassifier()], "m__n_neighbors": [15, 25]},
    ]
    old = last_month(pipeline, space, store=tmp_path / "s.db", baseline=False)
    new = search(old.best_estimator_, space if has_space else None, refit=KEEP, initial=old.store)
    assert "The champion has the earlier search's winning params" in repr(new.results_)
    if has_space:
        by_family = new.results_.families().set_index("family").best_score
        assert by_family["champion"] == pytest.approx(plain_scores(old.best_estimator_).mean())
        assert by_family["DecisionTreeClassifier()"] != by_family["champion"]


def test_early_stopping_changes_neither_a_champion_nor_the_ceiling_of_its_challengers():
    model = LGBMClassifier(n_estimators=20, num_leaves=4, n_jobs=1, verbose=-1)
    fitted = search(model, None, refit=KEEP, early_stopping_rounds=3, n_iter=1)
    assert fitted.results_.baseline_score == pytest.approx(plain_scores(model).mean())
    assert fitted.results_.record.view.space.families[0]["n_estimators"].values == [1000]
    kept = search(model, {"num_leaves": [5]}, refit=KEEP, early_stopping_rounds=3)
    assert kept.best_estimator_.get_params() == model.get_params()


def test_a_kept_champion_gets_one_verdict_against_last_months_winner():
    old = last_month(KNeighborsClassifier(), {"n_neighbors": [20, 25]})
    new = search(KNeighborsClassifier(3), {"n_neighbors": [20, 25]}, refit=KEEP, initial=old)
    assert repr(new.results_).count("within noise") == 2


def test_a_fitted_search_is_no_champion():
    old = last_month(KNeighborsClassifier(), SPACE)
    for model in old, Pipeline([("m", old)]):
        with pytest.raises(ValueError, match="best_estimator_ as the champion"):
            search(model, None, refit=KEEP)


def test_a_champion_that_misses_a_limit_has_not_won_though_it_scores_the_same():
    model = FixedThresholdClassifier(KNeighborsClassifier(25), threshold=0.5)
    options = {"scoring": "roc_auc", "subject_to": {"recall": (0.9, None)}, "refit": KEEP}
    results = search(model, {"threshold": [0.1]}, **options).results_
    assert results.baseline_gain == 0 and not results.baseline_won


def test_a_champion_that_stopped_early_last_month_is_known():
    model, options = LGBMClassifier(n_jobs=1), {"early_stopping_rounds": 3, "n_iter": 2}
    old = last_month(model, None, **options)
    new = search(old.best_estimator_, None, refit=KEEP, initial=old, **options)
    assert "The champion has the earlier search's winning params" in repr(new.results_)


def test_a_pickled_search_leaves_out_the_model_of_the_search_before_it():
    old = last_month(KNeighborsClassifier(), SPACE)
    pickled = pickle.dumps(search(KNeighborsClassifier(), rows=slice(200, None), initial=old))
    assert X[200].tobytes() in pickled and X[0].tobytes() not in pickled
    assert pickle.loads(pickled).initial.best_params == old.best_params_
