import os
import time
import warnings

import numpy as np
import pytest
from helpers import assert_same, jitter, run_shuffled
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, precision_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from foldwise.strategies import STRATEGIES

SPACE = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
LIMIT = {"cost": (None, 0.5)}
X, Y = make_classification(400, weights=[0.7], flip_y=0.1, class_sep=0.7, random_state=0)


def trade(params, fold=None):
    """Under the limit, the best gain is 0.5, at x = 0.5 and y = 0.3."""
    noise = 0 if fold is None else 0.02 * jitter(params, fold)
    return {"gain": params["x"] - (params["y"] - 0.3) ** 2 + noise, "cost": params["x"] - noise}


def search(objective=trade, **options):
    options = {"metric": "gain", "subject_to": LIMIT, "random_state": 0} | options
    return fw.maximize(objective, SPACE, **options)


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_ends_on_the_best_candidate_that_meets_the_limit(strategy, folds):
    results = search(strategy=strategy, folds=folds, n_iter=40)
    table = results.table()
    whole = table[table["n_folds"] == (folds or 1)]
    assert list(whole["status"]) == list(
        np.where(whole["mean_cost"] <= 0.5, "complete", "infeasible")
    )
    assert results.best_score == whole["mean"][whole["status"] == "complete"].max()
    assert results.best_score > 0.3
    assert not results.failures()


@pytest.mark.parametrize(
    "acquisition", [None, fw.ProbabilityOfImprovement(0.01), fw.ConfidenceBound()]
)
def test_bayes_closes_in_on_an_optimum_that_lies_on_the_limit(acquisition):
    assert search(strategy=fw.Bayes(acquisition), n_iter=30).best_score > 0.48


def test_bayes_finds_a_small_feasible_region():
    def objective(params):
        return {"gain": -params["x"], "gap": np.hypot(params["x"] - 0.9, params["y"] - 0.1)}

    assert search(objective, subject_to={"gap": (None, 0.04)}, n_iter=25).best_params["x"] < 0.9


def test_a_limit_may_have_two_ends_and_may_be_on_the_objective():
    assert 0.2 <= search(subject_to={"gain": (0.2, 0.3)}, n_iter=20).best_score <= 0.3


def test_the_one_metric_without_a_limit_is_the_objective():
    results = search(lambda params: dict(reversed(trade(params).items())), metric=None, n_iter=8)
    assert results.metric == "gain"


def test_a_mean_that_is_on_the_limit_meets_it_however_it_is_rounded():
    for bound in (0.1, 0.7, 0.8):
        options = {"subject_to": {"cost": (bound, bound)}, "folds": 7, "n_iter": 1}
        assert search(lambda p, fold, b=bound: {"gain": 1, "cost": b}, **options).has_winner


@pytest.mark.parametrize("racing", ["paired", "anova", "win_loss"])
def test_racing_drops_what_clearly_misses_a_limit_however_well_it_scores(racing):
    table = search(strategy="random", folds=8, n_iter=40, racing=racing).table()
    far = table[table["param_x"] > 0.6]
    assert len(far) > 10
    assert (far["status"] == "dropped").sum() >= len(far) - 2
    assert far["n_folds"].mean() < 4


def test_racing_keeps_the_only_feasible_candidate_after_an_unlucky_fold():
    def objective(params, fold):
        cost = 0.49 if params["x"] == 19 else 0.6
        return {"gain": 1, "cost": cost + (0.04, -0.04)[(fold + params["x"]) % 2]}

    for seed in range(5):
        options = {"strategy": "grid", "racing": "paired", "folds": 6, "random_state": seed}
        results = fw.maximize(objective, {"x": range(20)}, subject_to=LIMIT, **options)
        assert results.best_params == {"x": 19}


def test_with_nothing_feasible_the_error_has_the_nearest_miss_and_the_results(tmp_path):
    with pytest.raises(fw.NoWinnerError, match=r"cost <= -1.*nearest miss.*cost 0 \(x=0") as caught:
        search(subject_to={"cost": (None, -1)}, strategy="grid", store=tmp_path / "s.db")
    for results in (caught.value.results, fw.load(tmp_path / "s.db")):
        assert set(results.table()["status"]) == {"infeasible"}
        assert not results.has_winner
        assert results.pareto().empty
        assert "No candidate meets the limits" in repr(results)


def test_a_deadline_is_kept_while_nothing_is_feasible():
    def on_result(results):
        return len(results) >= 6

    with pytest.raises(fw.NoWinnerError) as caught:
        search(subject_to={"cost": (None, -1)}, folds=5, on_result=on_result)
    assert caught.value.results.n_fits < 25


@pytest.mark.parametrize(("low", "is_said"), [(0.79, True), (0.6, False)])
def test_the_summary_says_when_a_limit_is_met_by_less_than_a_standard_error(low, is_said):
    def objective(params, fold):
        return {"gain": 1, "recall": [0.7, 0.8, 0.9][fold]}

    text = repr(search(objective, subject_to={"recall": (low, None)}, folds=3, n_iter=1))
    assert f"meets the limit recall >= {low}, with 0.8" in text
    assert ("less than its standard error of 0.058" in text) == is_said


def test_an_undefined_metric_under_a_limit_is_a_failure():
    def objective(params):
        return trade(params) | ({"cost": np.nan} if params["y"] == 0.5 else {})

    with pytest.warns(fw.FoldwiseWarning, match="The metric 'cost' is nan"):
        assert search(objective, strategy="grid").best_params == {"x": 0.5, "y": 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject_to": {"cost": 0.5}}, "subject_to must give each metric a pair"),
        ({"subject_to": [("cost", 0, 1)]}, "subject_to must give"),
        ({"subject_to": {"cost": (1, 0)}}, "low limit first"),
        ({"subject_to": {"cost": ("0", None)}}, "limit on 'cost' in subject_to must be a finite"),
        ({"subject_to": {"cost": (np.nan, None)}}, "must be a finite"),
        ({"subject_to": {"cots": (0, 1)}}, "subject_to 'cots'. Did you mean 'cost'"),
    ],
)
def test_bad_limits_are_refused_by_the_first_call(options, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        search(lambda params: calls.append(1) or trade(params), **options)
    assert len(calls) <= 1


@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm"])
def test_a_resumed_search_is_the_one_that_was_never_stopped(strategy, tmp_path):
    options = {"strategy": strategy, "folds": 3}
    stop = lambda results: len(results) > 11  # noqa: E731
    with pytest.raises(ZeroDivisionError):
        search(**options, n_iter=25, store=tmp_path / "s.db", on_result=lambda r: stop(r) and 1 / 0)
    assert_same(search(**options, n_iter=25, store=tmp_path / "s.db"), search(**options, n_iter=25))


def test_the_order_of_results_changes_nothing():
    options = {"subject_to": LIMIT, "folds": 3, "n_iter": 20, "n_jobs": 3, "random_state": 0}
    options["direction"] = "maximize"
    assert_same(*(run_shuffled(fw.Tuner(SPACE, **options), trade, seed) for seed in (1, 2)))


def test_other_limits_reuse_the_stored_scores_and_judge_the_dropped_again(tmp_path):
    options = {"strategy": fw.Grid(7), "racing": "paired", "folds": 4, "store": tmp_path / "s.db"}
    first, looser = search(**options), search(**options, subject_to={"cost": (None, 0.9)})
    assert first.best_params["x"] <= 0.5
    assert looser.best_params["x"] == pytest.approx(5 / 6)
    assert looser.n_fits < first.n_fits / 2
    assert search(**options, subject_to=None).best_params["x"] == 1
    assert search(**options).best_params == first.best_params


def test_a_limit_on_a_metric_that_a_queue_never_recorded_has_the_points_scored_again(tmp_path):
    options = {"strategy": "grid", "metric": "gain", "store": tmp_path / "s.db", "name": "q"}
    options["direction"] = "maximize"
    run_shuffled(fw.Tuner(SPACE, **options), lambda params, _: trade(params)["gain"], 0)
    results = run_shuffled(fw.Tuner(SPACE, subject_to=LIMIT, **options), lambda p, _: trade(p), 0)
    assert (results.n_fits, results.best_params) == (9, {"x": 0.5, "y": 0.5})


def test_a_corrected_result_can_make_the_leader_infeasible():
    with fw.Tuner({"x": [1, 2]}, direction="maximize", metric="gain", subject_to=LIMIT) as tuner:
        tuner.add({"x": 1}, {"gain": 1, "cost": 0})
        tuner.add({"x": 2}, {"gain": 2, "cost": 0})
        tuner.add({"x": 2}, {"gain": 2, "cost": 1}, overwrite=True)
        assert tuner.results.best_params == {"x": 1}


def test_the_check_on_resume_sees_a_change_in_the_limited_metric_alone(tmp_path, monkeypatch):
    def objective(params):
        return trade(params) | {"cost": params["x"] * float(os.environ["PRICE"])}

    monkeypatch.setenv("PRICE", "1")
    search(objective, strategy="grid", store=tmp_path / "s.db")
    monkeypatch.setenv("PRICE", "2")
    with pytest.warns(fw.FoldwiseWarning, match="in cost and now scores"):
        assert search(objective, strategy="grid", store=tmp_path / "s.db").best_params["x"] == 0


def test_a_run_that_misses_a_limit_sets_no_bar_for_pruning():
    def objective(params, trial):
        for step in range(1, 17):
            trial.report(gain := trade(params)["gain"] - 1 / step)
        return trade(params) | {"gain": gain}

    options = {"strategy": "space_filling", "n_iter": 60}
    pruned, whole = search(objective, **options), search(objective, **options, pruning=None)
    assert pruned.best_params == whole.best_params
    assert pruned.table()["pruned_at"].notna().sum() > 10
    assert search(objective, n_iter=30).best_score > 0.42


def test_precision_at_a_recall_over_thresholds_is_what_grid_search_finds():
    model = FixedThresholdClassifier(LogisticRegression())
    grid = {"threshold": np.linspace(0.05, 0.7, 14).tolist(), "estimator__C": [0.01, 0.1, 1]}
    options = {"scoring": "precision", "subject_to": {"recall": (0.8, None)}, "strategy": "grid"}
    with warnings.catch_warnings(action="ignore"):
        ours = fw.SearchCV(model, grid, **options).fit(X, Y)
        table = GridSearchCV(model, grid, scoring=["precision", "recall"], refit=False).fit(X, Y)
    table = table.cv_results_
    is_feasible = table["mean_test_recall"] >= 0.8
    best = np.where(is_feasible, table["mean_test_precision"], 0).argmax()
    assert (ours.best_params_, ours.best_index_) == (table["params"][best], best)
    assert ours.best_score_ == ours.results_.best_score == table["mean_test_precision"][best]
    assert ours.results_.n_fits == 15
    np.testing.assert_array_equal(ours.cv_results_["mean_test_recall"], table["mean_test_recall"])
    assert (ours.cv_results_["rank_test_precision"][~is_feasible] > is_feasible.sum()).all()
    assert ours.score(X, Y) == precision_score(Y, ours.predict(X))


@pytest.mark.parametrize("tuned", ["threshold", "estimator__n_estimators"])
def test_the_winner_of_bayes_has_the_scores_of_a_plain_fit(tuned):
    model = FixedThresholdClassifier(LGBMClassifier(n_estimators=10, verbose=-1), threshold=0.3)
    space = {"estimator__learning_rate": fw.Real(0.02, 0.5, log=True)}
    space[tuned] = fw.Real(0.05, 0.6) if tuned == "threshold" else fw.Int(3, 40)
    options = {"metric": "precision", "subject_to": {"recall": (0.7, None)}, "cv": 3, "n_iter": 10}
    with warnings.catch_warnings(action="ignore"):
        ours = fw.SearchCV(model, space, **options, random_state=0).fit(X, Y)
    plain = cross_validate(ours.best_estimator_, X, Y, cv=3, scoring=["precision", "recall"])
    assert ours.best_score_ == plain["test_precision"].mean()
    assert plain["test_recall"].mean() >= 0.7
    assert len(ours.results_) > 20
    assert "untuned model" in repr(ours.results_)


def n_leaves(model, X, y):
    return model.get_n_leaves()


def tree_search(**options):
    options = {"scoring": {"auc": "roc_auc", "leaves": n_leaves}, "strategy": "grid"} | options
    model = DecisionTreeClassifier(random_state=0)
    return fw.SearchCV(model, {"max_leaf_nodes": range(2, 12)}, **options).fit(X, Y)


@pytest.mark.parametrize(
    ("refit", "expected"),
    [(lambda table: 0, 4), (fw.select_pct_loss("max_leaf_nodes", limit=90), 4), ("leaves", 6)],
)
def test_refit_chooses_among_the_feasible(refit, expected):
    found = tree_search(metric="auc", subject_to={"leaves": (4, 6)}, refit=refit)
    assert found.best_estimator_.get_n_leaves() == expected


def test_the_smallest_model_that_is_good_enough():
    found = tree_search(metric={"leaves": "minimize"}, subject_to={"auc": (0.7, None)})
    is_good = found.cv_results_["mean_test_auc"] >= 0.7
    assert not is_good[0]
    assert found.best_score_ == found.cv_results_["mean_test_leaves"][is_good].min()


def test_a_string_refit_is_the_objective_even_without_scoring():
    found = tree_search(scoring=None, refit="f1", subject_to={"recall": (0.1, None)})
    assert (found.results_.metric, found.results_.metrics) == ("f1", ["f1", "recall"])


def test_a_minimised_metric_is_followed_along_a_boosted_curve():
    model, space = LGBMClassifier(verbose=-1, learning_rate=0.5), {"n_estimators": fw.Int(2, 60)}
    options = {"n_iter": 1, "cv": 3, "random_state": 0}
    error = make_scorer(lambda y, proba: np.mean((y - proba) ** 2), response_method="predict_proba")
    low = fw.SearchCV(model, space, scoring={"e": error}, metric={"e": "minimize"}, **options)
    high = fw.SearchCV(model, space, scoring="neg_brier_score", **options)
    assert low.fit(X, Y).best_params_ == high.fit(X, Y).best_params_


@pytest.mark.parametrize(
    ("scoring", "metric"), [(None, "accuracy"), (make_scorer(precision_score), "score")]
)
def test_a_limit_adds_its_scorer(scoring, metric):
    found = tree_search(scoring=scoring, subject_to={"recall": (0.1, None)})
    assert (found.results_.metric, found.results_.metrics) == (metric, [metric, "recall"])
    assert found.best_score_ == found.results_.best_score


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject_to": {"recal": (0, 1)}}, "'recal'. Did you mean 'recall'"),
        ({"subject_to": {"leaves": (0, 5)}, "blend": True}, "Leave blend False"),
        ({"metric": "auc", "subject_to": {"neg_log_loss": (None, 0.5)}}, "negated loss"),
        ({"metric": {"neg_log_loss": "minimize", "auc": "maximize"}, "refit": False}, "negated"),
        ({"subject_to": {"fit_time": (0, 5)}}, "Say which one chooses"),
    ],
)
def test_what_search_cv_cannot_do_under_limits_is_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        tree_search(**options, callbacks=[pytest.fail])


def test_search_cv_keeps_its_results_when_nothing_is_feasible():
    model, options = DecisionTreeClassifier(), {"subject_to": {"recall": (1.1, None)}, "n_iter": 3}
    found = fw.SearchCV(model, {"max_depth": [1, 2, 3]}, **options)
    with pytest.raises(fw.NoWinnerError, match="nearest miss"):
        found.fit(X, Y)
    assert len(found.cv_results_["params"]) == 3


class Slow(TransformerMixin, BaseEstimator):
    def __init__(self, seconds=0.0):
        self.seconds = seconds

    def fit(self, X, y):
        return self

    def transform(self, X):
        time.sleep(self.seconds)
        return X


@pytest.mark.parametrize("name", ["fit_time", "score_time"])
def test_a_time_counts_the_whole_pipeline_for_every_candidate(name):
    grid = {"slow__seconds": [0.02], "logisticregression__C": [0.1, 1, 10]}
    options = {"metric": name, "subject_to": {"accuracy": (0.5, None)}, "strategy": "grid", "cv": 2}
    found = fw.SearchCV(make_pipeline(Slow(), LogisticRegression()), grid, **options).fit(X, Y)
    assert (found.cv_results_[f"mean_{name}"] >= 0.02).all()
    assert found.best_score_ == found.cv_results_[f"mean_{name}"].min()
    assert found.score(X, Y) == found.best_estimator_.score(X, Y)


def test_the_time_of_a_call_is_a_metric():
    def objective(params):
        time.sleep(params["seconds"])
        return params["seconds"]

    options = {"subject_to": {"fit_time": (0.02, None)}, "strategy": "grid"}
    table = fw.minimize(objective, {"seconds": [0.02, 0.03]}, **options).table()
    assert (table["mean_fit_time"] >= table["param_seconds"]).all()
    assert list(table["mean"]) == [0.02, 0.03]


@pytest.mark.parametrize("goal", [{"metric": ["fit_time", "gain"]}, {"metric": "fit_time"}])
def test_the_check_on_resume_ignores_times_and_reads_the_scores_beside_them(
    goal, tmp_path, monkeypatch
):
    def objective(params):
        seconds, shift = map(float, os.environ["MACHINE"].split())
        return {"gain": params["x"] + shift, "fit_time": seconds * (1 + params["y"])}

    options = goal | {"subject_to": None, "strategy": "grid", "store": tmp_path / "s.db"}
    for text in ("1 0", "50 0"):
        monkeypatch.setenv("MACHINE", text)
        assert search(objective, **options).id == 1
    monkeypatch.setenv("MACHINE", "1 0.001")
    with pytest.warns(fw.FoldwiseWarning, match="in gain"):
        assert search(objective, **options).id == 2


def test_a_time_that_a_later_tuner_cannot_know_is_asked_for(tmp_path):
    options = {"subject_to": {"fit_time": (None, 9)}, "store": tmp_path / "s.db", "name": "q"}
    options["direction"] = "maximize"
    with fw.Tuner(SPACE, **options) as tuner:
        task = tuner.ask()
    with fw.Tuner(SPACE, **options) as tuner:
        with pytest.raises(ValueError, match="fit_time cannot be measured.*dict of scores"):
            tuner.tell(task.id, 1)
        tuner.tell(task.id, {"score": 1, "fit_time": 2})
        assert tuner.results.best_score == 1
