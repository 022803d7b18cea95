"""Boosted curves together with a tuned threshold, limits, or a single validation split."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from helpers import assert_same
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import FixedThresholdClassifier, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.stop_rules import BoostingStop
from foldwise.estimator.fitting.sizes import Ensemble, SizeScores
from foldwise.models import adapter_for

X, y = make_classification(400, 6, n_informative=4, weights=[0.7], flip_y=0.2, random_state=0)
CV, ONE_SPLIT = (
    KFold(3, shuffle=True, random_state=0),
    ShuffleSplit(1, test_size=0.4, random_state=0),
)
LIGHTGBM = LGBMClassifier(verbose=-1, n_jobs=1, random_state=0)
MODELS = [
    LIGHTGBM,
    XGBClassifier(n_jobs=1, max_depth=3),
    HistGradientBoostingClassifier(max_depth=3, random_state=0),
    CatBoostClassifier(thread_count=1, depth=3, verbose=0, leaf_estimation_iterations=1),
]
SPACE = {"n_estimators": fw.Int(5, 400, log=True), "learning_rate": fw.Real(0.3, 0.6)}


def search(model, space, **options):
    options = {"scoring": "f1", "cv": CV, "n_iter": 3, "random_state": 0} | options
    return fw.SearchCV(model, space, **options).fit(X, y)


def with_threshold(model=LIGHTGBM, thresholds=None, most=400, **options):
    space = {
        f"estimator__{adapter_for(model).size_name(model)}": fw.Int(5, most, log=True),
        "estimator__learning_rate": SPACE["learning_rate"],
        "threshold": thresholds or fw.Real(0, 1),
    }
    return search(FixedThresholdClassifier(model), space, **options)


def assert_rows_are_plain_fits(found, metrics=("f1",)):
    results = found.results_
    for row in [*results.rows[:: len(results) // 4 + 1], results.rows[found.best_index_]]:
        model = clone(found.estimator).set_params(**row.params)
        plain = cross_validate(model, X, y, cv=found.cv, scoring=list(metrics))
        for metric in metrics:
            assert row.scores(metric) == plain[f"test_{metric}"][list(row.folds)].tolist()


def largest_sizes(found):
    """The size that each fit reached."""
    return [np.ravel(fit.scores[-1].level)[0] for fit in found.results_.record.view.fits]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_one_fit_scores_sizes_and_thresholds_as_plain_fits_do(model):
    found = with_threshold(model, [0.2, 0.35, 0.5], most=150)
    assert_rows_are_plain_fits(found)
    first = found.results_.record.view.fits[0]
    assert len({score.level[0] for score in first.scores}) >= 3
    assert not any(score.without_short_cut for score in first.scores)
    assert np.median(largest_sizes(found)) < 150


def test_a_scaler_before_the_threshold_changes_nothing():
    model = make_pipeline(StandardScaler(), FixedThresholdClassifier(LIGHTGBM))
    space = {f"fixedthresholdclassifier__estimator__{n}": values for n, values in SPACE.items()}
    found = search(model, space | {"fixedthresholdclassifier__threshold": [0.3, 0.5]})
    assert_rows_are_plain_fits(found)
    assert np.median(largest_sizes(found)) < 150


def test_the_baseline_keeps_all_its_trees_and_gets_its_best_threshold():
    model = clone(LIGHTGBM).set_params(n_estimators=200, learning_rate=0.5)
    results = with_threshold(model, [0.1, 0.3, 0.5], n_iter=6).results_
    plain = (FixedThresholdClassifier(model, threshold=t) for t in (0.1, 0.3, 0.5))
    best = max(cross_validate(m, X, y, cv=CV, scoring="f1")["test_score"].mean() for m in plain)
    assert results.baseline_score == pytest.approx(best)


def test_a_store_resumes_them_and_gives_them_to_another_search(tmp_path):
    options = {"thresholds": [0.2, 0.35, 0.5], "store": tmp_path / "a.db", "baseline": False}

    def break_off(event):
        if isinstance(event, fw.events.Issued) and event.task == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        with_threshold(n_iter=4, callbacks=[break_off], **options)
    resumed = with_threshold(n_iter=4, **options)
    assert_same(resumed.results_, with_threshold(n_iter=4, **options | {"store": None}).results_)
    assert fw.load(options["store"]).best_params == resumed.best_params_
    other = with_threshold(n_iter=1, strategy="random", **options)
    assert other.best_score_ >= resumed.best_score_ and other.results_.n_fits <= 3
    assert_rows_are_plain_fits(other)


def test_a_list_of_sizes_and_thresholds_runs_out_after_one_candidate():
    space = {"estimator__n_estimators": [5, 20, 60], "threshold": [0.3, 0.5]}
    results = search(FixedThresholdClassifier(LIGHTGBM), space, baseline=False).results_
    assert (results.n_fits, results.stop_reason) == (3, "exhausted")


@pytest.mark.parametrize("has_threshold", [False, True])
def test_under_a_limit_curves_end_early_and_the_winner_meets_it(has_threshold):
    options = {"scoring": "precision", "subject_to": {"recall": (0.55, None)}, "n_iter": 4}
    found = with_threshold(**options) if has_threshold else search(LIGHTGBM, SPACE, **options)
    assert_rows_are_plain_fits(found, ("precision", "recall"))
    assert np.mean(found.results_.rows[found.best_index_].scores("recall")) >= 0.55
    assert np.median(largest_sizes(found)) < 400


@pytest.mark.parametrize(("floor", "last_size"), [(0.05, 20), (0.5, 160)])
def test_a_fit_goes_on_while_it_comes_nearer_to_a_limit_that_its_best_size_misses(floor, last_size):
    sizes, recalls = [10, 20, 40, 80, 160, 320], [0.1, 0.2, 0.4, 0.6, 0.5, 0.4]

    def score(model, size):
        return [LevelScore(size, {"gain": -size, "recall": recalls[sizes.index(size)]})]

    goal = Goal.of("maximize", "gain", {"recall": (floor, None)})
    visit = SizeScores(score, Ensemble(None, None, None, sizes, 0), BoostingStop(), goal)
    assert next(size for size in sizes if visit(size, None)) == last_size


def test_a_single_split_has_curves_unless_racing_is_off():
    options = {"cv": ONE_SPLIT, "scoring": "neg_log_loss"}
    found = search(LIGHTGBM, SPACE, **options)
    assert_rows_are_plain_fits(found, ["neg_log_loss"])
    assert max(largest_sizes(found)) < 100
    assert set(largest_sizes(search(LIGHTGBM, SPACE, racing=None, **options))) == {400}


def test_a_single_split_has_previews_and_a_grown_winner():
    space = {"n_estimators": fw.Int(20, 120), "min_samples_leaf": fw.Int(1, 30)}
    found = search(ExtraTreesClassifier(random_state=0), space, cv=ONE_SPLIT, n_iter=6)
    assert found.best_params_["n_estimators"] == 120 > np.median(largest_sizes(found))
    assert_rows_are_plain_fits(found)
