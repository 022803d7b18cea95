import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import MIXED, Calls, loss, run_shuffled
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw

SQUARE = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}


def bowl(params):
    return (params["x"] - 0.2) ** 2 + (params["y"] - 0.9) ** 2


def test_grid_then_bayes_then_annealing_repeats_no_fit():
    objective = Calls(loss)
    grid = fw.minimize(objective, MIXED, folds=3, strategy=fw.Grid(2), n_iter=20)
    bayes = fw.minimize(objective, MIXED, folds=3, initial=grid, n_iter=10)
    anneal = fw.minimize(objective, MIXED, folds=3, initial=bayes, strategy="anneal", n_iter=10)
    n_checks = 1 + (grid.n_fits + bayes.n_fits) // 40
    assert objective.repeats() == n_checks, "each initial has one check for 40 fits"
    assert len(objective.calls) - n_checks == grid.n_fits + bayes.n_fits + anneal.n_fits
    assert anneal.table().iteration.tolist() == [0] * 30 + list(range(1, 11))
    assert set(bayes.table().source.dropna()) == {"acquisition"}
    assert anneal.best_score <= bayes.best_score <= grid.best_score


def test_a_grid_finishes_the_candidates_that_racing_dropped():
    objective = Calls(lambda params, fold: params["n"] + fold)
    raced = fw.minimize(objective, {"n": range(8)}, folds=4, strategy="random")
    whole = fw.minimize(objective, {"n": range(8)}, folds=4, strategy="grid", initial=raced)
    assert raced.n_fits < 32 == len(objective.calls) - 1
    assert set(whole.table().status) == {"complete"}


def by_fold(params, fold):
    return params["n"] + fold


def test_without_racing_a_space_is_not_exhausted_while_drops_lack_folds():
    options = {"folds": 4, "strategy": "random", "random_state": 0}
    raced = fw.minimize(by_fold, {"n": range(8)}, **options)
    whole = fw.minimize(by_fold, {"n": range(8)}, initial=raced, racing=None, **options)
    assert 0 < whole.n_fits == 32 - raced.n_fits and whole.stop_reason == "exhausted"


@pytest.mark.parametrize("racing", [None, "paired", "anova"])
def test_a_candidate_that_was_cut_short_goes_on(racing):
    with fw.Tuner({"n": range(4)}, direction="maximize", folds=4, strategy="grid") as tuner:
        for _ in range(15):
            tuner.tell(task := tuner.ask(), by_fold(task.params, task.fold))
    with fw.Tuner(
        {"n": range(4)}, direction="maximize", folds=4, racing=racing, initial=tuner.results
    ) as tuner:
        results = run_shuffled(tuner, by_fold, 0)
    assert (results.best_params, results.n_fits) == ({"n": 3}, 1)


def test_a_dropped_copy_of_a_candidate_does_not_hide_a_complete_one(tmp_path):
    options = {"folds": 4, "store": tmp_path / "s.db", "random_state": 0}
    for strategy in ("random", "grid", "random", "bayes"):
        results = fw.minimize(by_fold, {"n": range(8)}, strategy=strategy, **options)
    assert set(results.table().status) == {"complete"} and results.n_fits == 0


def test_scores_of_another_objective_never_win():
    flattering = fw.minimize(lambda params: bowl(params) - 100, SQUARE, n_iter=15)
    results = fw.minimize(bowl, SQUARE, initial=flattering, n_iter=2)
    assert results.best_score == bowl(results.best_params) <= flattering.best_score + 100 + 1e-9
    assert len(results) == 3


def test_an_optuna_study_guides_the_surrogate():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(
        lambda t: bowl({name: t.suggest_float(name, 0, 1) for name in "xy"}), n_trials=30
    )
    results = fw.minimize(bowl, SQUARE, initial=study.trials_dataframe(), n_iter=4, random_state=0)
    assert results.rows[0].params == study.best_params
    assert results.best_score < study.best_value / 3


def study_of(direction, sign, names=None):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction=direction, sampler=optuna.samplers.RandomSampler(0))
    if names:
        study.set_metric_names(names)
    study.optimize(lambda t: sign * bowl({name: t.suggest_float(name, 0, 1) for name in "xy"}), 30)
    return study


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("form", ["study", "frame", "named frame", "results"])
@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
@pytest.mark.parametrize(("search", "own_sign"), [(fw.minimize, 1), (fw.maximize, -1)])
def test_earlier_scores_are_never_read_upside_down(form, direction, sign, search, own_sign):
    # A frame's two ends are both scored, which also finds the scale of its scores.
    sign *= 50 if form.endswith("frame") else 1
    study = initial = study_of(direction, sign, ["rmse"] if form == "named frame" else None)
    if form.endswith("frame"):
        initial = study.trials_dataframe()
    elif form == "results":
        points, run = [trial.params for trial in study.trials], getattr(fw, direction)
        options = {"initial": points, "strategy": "grid", "n_iter": 1}
        initial = run(lambda p: 1 + sign * bowl(p), SQUARE, **options)
    results = search(
        lambda p: own_sign * bowl(p), SQUARE, initial=initial, n_iter=4, random_state=0
    )
    assert study.best_params in [row.params for row in results.rows[: 1 if form == "study" else 2]]
    assert set(results.table().source.dropna()) == {"acquisition"}
    assert bowl(results.best_params) < bowl(study.best_params) / 3


def test_a_study_that_minimised_an_error_guides_a_search_cv():
    X, y = load_iris(return_X_y=True)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(
        lambda t: 1 - cross_val_score(SVC(C=t.suggest_float("C", 1e-3, 9, log=True)), X, y).mean(),
        8,
    )
    for initial in (study, study.trials_dataframe()):
        search = fw.SearchCV(SVC(), {"C": fw.Real(1e-3, 9, log=True)}, initial=initial, n_iter=1)
        assert search.fit(X, y).best_score_ >= 1 - study.best_value - 1e-12


def test_a_study_of_several_objectives_must_say_which_one_guides():
    study = optuna.create_study(directions=["maximize", "minimize"])
    with pytest.raises(ValueError, match="2 objectives.*metric="):
        fw.minimize(bowl, SQUARE, initial=study)


def test_a_frame_keeps_types_that_pandas_blurs():
    space = {"depth": [None, 3], "n": fw.Int(1, 9), "rate": fw.Real(0, 2)}
    frame = pd.DataFrame({"depth": [None, 3], "n": [2.0, 4.0], "rate": [1, 2]})
    objective = Calls(lambda params: 0)
    fw.minimize(objective, space, initial=frame, strategy="random", n_iter=1)
    assert repr(objective.calls[:2]) == repr(
        [({"depth": None, "n": 2, "rate": 1.0},), ({"depth": 3, "n": 4, "rate": 2.0},)]
    )
    with pytest.raises(ValueError, match="no column of scores"):
        fw.minimize(objective, space, initial=frame.assign(result=[1, 2]))


def test_points_outside_the_space_are_reported():
    wide = fw.minimize(bowl, SQUARE, strategy="grid")
    with pytest.warns(fw.FoldwiseWarning, match="3 earlier candidates lie outside.*6 fit"):
        fw.minimize(bowl, SQUARE | {"x": fw.Real(0, 0.5)}, initial=wide, n_iter=1)


def test_a_scikit_learn_search_guides_and_is_scored_again():
    X, y = load_iris(return_X_y=True)
    earlier = GridSearchCV(SVC(), {"C": [0.01, 10]}, cv=3).fit(X, y)
    space = {"C": fw.Real(0.01, 100, log=True)}
    for initial in (earlier, pd.DataFrame(earlier.cv_results_)):
        search = fw.SearchCV(SVC(), space, initial=initial, n_iter=1, racing=None).fit(X, y)
        assert search.cv_results_["params"][0] == {"C": 10}
        assert search.results_.n_fits == 10


def test_an_earlier_search_brings_its_shuffled_splits():
    X, y = load_iris(return_X_y=True)
    options = {"cv": KFold(3, shuffle=True), "strategy": "grid"}
    first = fw.SearchCV(SVC(), {"C": [1, 2]}, **options).fit(X, y)
    second = fw.SearchCV(SVC(), {"C": [1, 2, 3]}, initial=first, **options).fit(X, y)
    assert second.results_.n_fits == 3
    np.testing.assert_array_equal(first.splits_[0][1], second.splits_[0][1])
    other_rows = fw.SearchCV(SVC(), {"C": [1, 2, 3]}, initial=first, **options).fit(X[1:], y[1:])
    assert other_rows.results_.n_fits == 9


@pytest.mark.parametrize("by", ["initial", "store"])
@pytest.mark.parametrize(
    ("values", "wider"), [([2, 3, 4], fw.Real(2, 9)), ([2.0, 3.0, 4.0], fw.Int(2, 9))]
)
def test_scores_count_when_whole_numbers_change_their_type(values, wider, by, tmp_path):
    def objective(params, fold):
        return abs(params["x"] - 3) + fold

    options = {"folds": 2, "store": tmp_path / "s.db" if by == "store" else None}
    grid = fw.minimize(objective, {"x": values}, strategy="grid", **options)
    options["initial"] = grid if by == "initial" else None
    results = fw.minimize(objective, {"x": wider}, n_iter=1, random_state=0, **options)
    table = results.table().query("origin == 'initial'").sort_values("param_x")
    assert table["mean"].tolist() == [1.5, 0.5, 1.5]
    assert results.best_params == {"x": 3}


@pytest.mark.filterwarnings("ignore:.*outside")
@pytest.mark.parametrize(("one", "wider"), [(1, fw.Real(0.1, 1.0)), (1.0, fw.Int(1, 4))])
def test_the_scores_of_one_feature_do_not_count_for_all_features(one, wider):
    X, y = load_iris(return_X_y=True)
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    grid = fw.SearchCV(tree, {"max_features": [one]}, strategy="grid").fit(X, y)
    options = {"initial": grid, "n_iter": 2, "random_state": 0}
    search = fw.SearchCV(tree, {"max_features": wider}, **options).fit(X, y)
    assert "initial" not in set(search.results_.table()["origin"])
    assert search.best_score_ == cross_val_score(search.best_estimator_, X, y).mean()
