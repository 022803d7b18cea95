"""Input that could be read in two ways is refused early. Input that is only unusual is taken."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, get_scorer, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    KFold,
)
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.estimator.ndcg import NDCG

X, y = make_classification(100, 5, random_state=0)
DECIDER = FixedThresholdClassifier(LogisticRegression())


@pytest.mark.parametrize(
    ("pair", "remedy"), [((0.001, 1.0), r"fw.Real\(0.001, 1.0\)"), ((1, 9), r"fw.Int\(1, 9\)")]
)
def test_a_pair_of_numbers_is_refused_before_a_store_is_made(pair, remedy, tmp_path):
    options = {"store": tmp_path / "s.db", "name": "a"}
    with pytest.raises(ValueError, match=remedy):
        fw.minimize(lambda params: 0, {"C": pair}, **options)
    with pytest.raises(ValueError, match=remedy):
        fw.Tuner(fw.Space([{"C": [1]}, {"C": pair}]), direction="minimize", **options)
    with pytest.raises(ValueError, match=remedy):
        fw.SearchCV(LogisticRegression(), {"C": pair}, strategy="random", **options).fit(X, y)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("strategy", ["grid", "sequential_grid"])
def test_a_grid_reads_a_pair_as_a_list(strategy):
    results = fw.minimize(lambda params: params["x"], {"x": (0.001, 1.0)}, strategy=strategy)
    assert list(results.table().param_x) == [0.001, 1.0]


@pytest.mark.parametrize("metric", [None, "loss", ["loss", "fit_time"]])
def test_a_tuner_needs_a_direction(metric):
    with pytest.raises(ValueError, match='direction="minimize" for a loss'):
        fw.Tuner({"x": [1, 2]}, metric=metric)


@pytest.mark.parametrize("metric", [{"loss": "minimize"}, "fit_time"])
def test_a_metric_can_give_a_tuner_its_direction(metric):
    assert fw.Tuner({"x": [1, 2]}, metric=metric).results.direction == "minimize"


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "roc_auc"},
        {"scoring": get_scorer("neg_log_loss")},
        {"scoring": make_scorer(brier_score_loss, response_method=["predict_proba"])},
        {"scoring": ["roc_auc", "f1"], "refit": "roc_auc"},
        {"scoring": "roc_auc", "subject_to": {"fit_time": (None, 9)}},
    ],
)
def test_a_threshold_that_no_deciding_metric_reads_is_refused(options):
    with pytest.raises(ValueError, match="'threshold' has no effect on .* such as 'f1'"):
        fw.SearchCV(DECIDER, {"threshold": fw.Real(0, 1)}, **options).fit(X, y)


@pytest.mark.parametrize(
    ("thresholds", "options"),
    [
        ([0.3], {"scoring": "roc_auc"}),
        ([1.0, 0.3], {"scoring": "roc_auc", "subject_to": {"recall": (0.5, None)}}),
        ([1.0, 0.3], {"scoring": ["roc_auc", "f1"], "metric": "roc_auc", "refit": "f1"}),
    ],
)
def test_a_threshold_that_is_fixed_or_read_by_some_metric_is_taken(thresholds, options):
    search = fw.SearchCV(DECIDER, {"threshold": thresholds}, strategy="grid", **options)
    assert search.fit(X, y).best_params_ == {"threshold": 0.3}


class Tagger(ClassifierMixin, BaseEstimator):
    """Each row is a sequence, and so is its target."""

    def __init__(self, cut=0):
        self.cut = cut

    def fit(self, X, y):
        self.classes_ = np.array(["in", "out"])
        return self

    def predict(self, X):
        return [["in" if value > self.cut else "out" for value in row] for row in X]


@pytest.mark.parametrize("form", [list, pd.Series, lambda rows: np.array(rows, dtype=object)])
def test_targets_of_unequal_lengths_have_the_scores_of_grid_search(form, tmp_path):
    rows = [list(np.linspace(-1, 1, 2 + i % 4)) for i in range(12)]
    tags, grid = form(Tagger(0.3).predict(rows)), {"cut": [-0.5, 0.3]}
    by_tag = make_scorer(lambda y, p: np.mean(np.concatenate(list(y)) == np.concatenate(p)))
    options = {"cv": KFold(3), "scoring": by_tag}
    theirs = GridSearchCV(Tagger(), grid, **options).fit(rows, tags).cv_results_
    search = fw.SearchCV(Tagger(), grid, strategy="grid", store=tmp_path / "s.db", **options)
    ours = search.fit(rows, tags).cv_results_
    np.testing.assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])
    with pytest.warns(fw.FoldwiseWarning, match="a mix needs one target"):
        search.set_params(blend=True).fit(rows, tags)
    with pytest.raises(ValueError, match="save_predictions needs targets of equal lengths"):
        search.set_params(save_predictions=True).fit(rows, tags)


FORMS = [np.array, pd.Series, lambda pair: pd.Series({"b": pair[1], "a": pair[0]})]


@pytest.mark.parametrize("form", FORMS)
def test_objectives_may_come_as_an_array(form):
    def objective(params, trial):
        trial.report(values := form((params["x"], (params["x"] - 1) ** 2)))
        return values

    space, options = {"x": [0.0, 0.5, 1.0, 2.0]}, {"metric": ["a", "b"], "strategy": "grid"}
    results = fw.minimize(objective, space, pruning=None, **options)
    assert results.pareto()[["a", "b"]].to_numpy().tolist() == [[0, 1], [0.5, 0.25], [1, 0]]
    assert list(results.curves().value_b) == [1, 0.25, 0, 1]
    with fw.Tuner(space, direction="minimize", **options) as tuner:
        tuner.tell(tuner.ask(), form((1.0, 2.0)))
        tuner.add({"x": 2.0}, form((2.0, 1.0)))
    assert tuner.results.pareto()[["a", "b"]].to_numpy().tolist() == [[1, 2], [2, 1]]


@pytest.mark.parametrize("predictions", [[np.nan] * 4, [np.nan, 2, 1, 0]])
def test_ndcg_fails_on_predictions_that_are_nan(predictions):
    class Ranker:
        def predict(self, X):
            return np.array(predictions)

    with pytest.raises(ValueError, match="predicted NaN"):
        NDCG()(Ranker(), None, [3, 2, 1, 0], qid=[0] * 4)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("model", "resource"),
    [
        (DecisionTreeRegressor(random_state=0), {}),
        (RandomForestRegressor(random_state=0), {"resource": "n_estimators", "max_resources": 9}),
    ],
)
def test_a_search_starts_from_the_winner_of_a_halving_search(model, resource, as_frame):
    X, y = make_regression(600, 3, noise=5, random_state=0)
    grid = {"max_depth": list(range(1, 10))}
    halving = HalvingGridSearchCV(model, grid, cv=2, random_state=0, **resource).fit(X, y)
    initial = pd.DataFrame(halving.cv_results_) if as_frame else halving
    options = {"initial": initial, "n_iter": 1, "cv": 2, "refit": False}
    search = fw.SearchCV(model, {"max_depth": fw.Int(1, 9)}, **options).fit(X[:40], y[:40])
    assert search.cv_results_["params"][0] == {"max_depth": halving.best_params_["max_depth"]}


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ((10, 1), "fw.Int(1, 10)"),
        ((0, 1), "fw.Real(0, 1)"),
        ((0.1, 10, "log-uniform"), "fw.Real(0.1, 10, log=True)"),
    ],
)
def test_other_tuners_ranges_are_refused_with_the_range_to_write(given, remedy):
    with pytest.raises(ValueError, match=re.escape(remedy)):
        fw.minimize(lambda x: x, {"x": given}, n_iter=2)
