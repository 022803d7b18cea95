import json
import pickle

import moocore
import numpy as np
import pytest
from helpers import assert_same, jitter, run_shuffled
from lightgbm import LGBMClassifier
from scipy.optimize import approx_fprime
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from benchmarks.tasks.fronts import task_named
from foldwise.cli import main
from foldwise.core.goal import front_of
from foldwise.surrogate.acquisition import chebyshev, expected_hypervolume_improvement

SPACE = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
BOTH = {"gain": "maximize", "cost": "minimize"}
X, Y = make_classification(400, weights=[0.7], flip_y=0.1, class_sep=0.7, random_state=0)


def trade(params, fold=None):
    """The front lies along y = 0.3."""
    noise = 0 if fold is None else 0.01 * jitter(params, fold)
    return {"gain": params["x"] ** 0.5 - abs(params["y"] - 0.3) + noise, "cost": params["x"]}


def search(objective=trade, **options):
    return fw.maximize(objective, SPACE, **{"metric": BOTH, "random_state": 0} | options)


def improvement(mean, deviation, front, reference):
    """For losses, as the published values are."""
    mean, deviation = np.reshape(mean, (2, 1)), np.reshape(deviation, (2, 1))
    return expected_hypervolume_improvement(
        -mean, deviation, -np.array(front), -np.array(reference)
    )


@pytest.mark.parametrize(
    ("mean", "deviation", "expected"),
    [
        ((2, 2), (1, 1), 0.859368565),
        ((1.5, 1.5), (0.5, 0.5), 1.415086654),
        ((3.5, 0.5), (0.2, 1), 0.349511267),
        ((1.5, 1.5), (0, 0), 1.25),
    ],
)
def test_expected_hypervolume_improvement_has_the_check_values(mean, deviation, expected):
    value = improvement(mean, deviation, [(1, 3), (2, 2), (3, 1)], (4, 4))[0]
    assert value == pytest.approx([expected], abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_it_is_the_mean_gain_in_an_independent_hypervolume(seed):
    rng, reference = np.random.default_rng(seed), (0.9, 0.8)
    points, mean, deviation = rng.random((8, 2)), rng.random(2) / 2, rng.uniform(0.1, 0.3, 2)
    front, before = points[front_of(-points)], moocore.hypervolume(points, ref=reference)

    def gain(point):
        return moocore.hypervolume([*points, point], ref=reference) - before

    assert improvement(mean, (0, 0), front, reference)[0] == pytest.approx([gain(mean)], abs=1e-12)
    value, by_mean, by_deviation = improvement(mean, deviation, front, reference)
    gains = [gain(point) for point in rng.normal(mean, deviation, (1000, 2))]
    assert abs(value[0] - np.mean(gains)) < 4 * np.std(gains) / 1000**0.5
    slopes = approx_fprime(
        np.append(mean, deviation), lambda v: improvement(v[:2], v[2:], front, reference)[0][0]
    )
    np.testing.assert_allclose(np.append(-by_mean, by_deviation), slopes, atol=1e-6)


def test_the_score_of_parego():
    assert chebyshev(-np.array([0.2, 1, 0.5]), np.array([0.5, 0.2, 0.3])) == pytest.approx(-0.2225)


@pytest.mark.parametrize("n_objectives", [1, 2, 3, 5])
def test_the_front_is_that_of_an_independent_implementation(n_objectives):
    for seed in range(20):
        values = np.random.default_rng(seed).integers(6, size=(40, n_objectives)).astype(float)
        # moocore needs two objectives, and a repeated one changes nothing.
        is_kept = moocore.is_nondominated(np.tile(values, 2), maximise=True)
        assert sorted(map(tuple, values[front_of(values)])) == sorted(map(tuple, values[is_kept]))
    assert not len(front_of(np.empty((0, n_objectives))))


@pytest.mark.parametrize(
    ("name", "best", "front"),
    [
        ("zdt1", 120 + 2 / 3, lambda t: [t, 0, 0, 0, 0, 0]),
        ("dtlz2", 1.21 - np.pi / 4, lambda t: [t, *[0.5] * 5]),
    ],
)
def test_the_benchmark_functions_have_their_published_hypervolumes(name, best, front):
    task = task_named(name)
    values = [task.function(np.array(front(t))) for t in np.linspace(0, 1, 5000)]
    assert moocore.hypervolume(values, ref=task.reference) == pytest.approx(best, abs=1e-3)


def test_branin_currin_has_its_published_hypervolume():
    task, steps = task_named("branin_currin"), np.linspace(0, 1, 401)
    values = [task.function((a, b)) for a in steps[:60] for b in steps[280:]]
    assert 58.5 < moocore.hypervolume(values, ref=task.reference) < 59.42


@pytest.mark.parametrize("name", ["quadratics", "three_quadratics"])
def test_bayes_beats_a_random_search_of_three_times_the_calls(name):
    task = task_named(name)

    def volume(**options):
        results = fw.minimize(task.means, task.space, metric=list(task.directions), **options)
        return moocore.hypervolume(results.pareto()[list(task.directions)], ref=task.reference)

    by_chance = [volume(strategy="random", n_iter=120, random_state=seed) for seed in range(3)]
    assert volume(n_iter=40, random_state=0) > max(by_chance)


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("strategy", ["bayes", "grid", "random", "space_filling"])
def test_pareto_has_the_complete_rows_that_none_dominates(strategy, folds):
    results = search(strategy=strategy, folds=folds, n_iter=25)
    table, front = results.table().query("status == 'complete'"), results.pareto()
    is_kept = moocore.is_nondominated(table[["mean_gain", "mean_cost"]], maximise=[True, False])
    assert sorted(front["candidate"]) == list(table["candidate"][is_kept])
    assert front["gain"].is_monotonic_decreasing
    assert list(front["cost"]) == list(table["mean_cost"][front.index])
    assert [params["x"] for params in front["params"]] == list(front["param_x"])
    assert f"The front of high gain and low cost has {len(front)} members." in repr(results)


@pytest.mark.parametrize("racing", ["paired", "anova"])
def test_racing_saves_fits_and_keeps_the_cheap_end_of_the_front(racing):
    options = {"strategy": "space_filling", "folds": 8, "n_iter": 60}
    raced, whole = search(**options, racing=racing), search(**options, racing=None)
    assert raced.n_fits < 0.7 * whole.n_fits
    assert list(raced.pareto()["candidate"]) == list(whole.pareto()["candidate"])


def test_a_front_keeps_to_its_limits():
    front = search(subject_to={"cost": (0.2, 0.6)}, n_iter=30).pareto()
    assert len(front) > 8
    assert front["cost"].between(0.2, 0.6).all()


def test_a_list_takes_the_direction_of_the_call_and_an_objective_may_return_a_tuple():
    options = {"metric": ["a", "b"], "strategy": "grid"}
    front = fw.minimize(lambda p: (p["x"], abs(p["x"] - 2)), {"x": range(5)}, **options).pareto()
    assert front[["a", "b"]].to_numpy().tolist() == [[0, 2], [1, 1], [2, 0]]


def test_a_metric_with_the_name_of_a_column_keeps_its_prefix():
    objective = lambda params: {"mean": params["x"], "status": params["y"]}  # noqa: E731
    front = search(objective, metric=["mean", "status"], strategy="grid").pareto()
    assert front[["mean_mean", "mean_status", "status"]].to_numpy().tolist() == [[1, 1, "complete"]]


def test_failures_and_diverged_scores_do_not_stop_the_surrogates():
    def objective(params):
        if params["y"] > 0.7:
            raise RuntimeError("too high")
        return trade(params) | ({"cost": 1e200} if params["y"] < 0.2 else {})

    with pytest.warns(fw.FoldwiseWarning, match="too high"):
        results = search(objective, n_iter=30)
    assert "fallback" not in results.table()
    assert len(results.pareto()) > 6


def test_a_constant_objective_leaves_the_search_to_the_other():
    front = search(lambda params: trade(params) | {"cost": 1}, n_iter=25).pareto()
    assert len(front) == 1
    assert front["gain"].iloc[0] > 0.9


@pytest.mark.parametrize("attribute", ["best_params", "best_score", "best_index", "best_dir"])
def test_asking_for_one_winner_names_the_remedy(attribute):
    with pytest.raises(fw.NoWinnerError, match=r"pareto\(\).*refit="):
        getattr(search(n_iter=3), attribute)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"strategy": name}, 'Use strategy="bayes".*subject_to')
            for name in ("anneal", "discrete_anneal", "swarm", "adaptive_swarm", "sequential_grid")
        ),
        ({"strategy": fw.Bayes(fw.ConfidenceBound())}, "acquisition is for one objective"),
        ({"metric": []}, "metric must be"),
        ({"metric": ["gain", "gain"]}, "different names"),
        ({"metric": {"gain": "max"}}, "direction in metric 'max'"),
    ],
)
def test_what_cannot_follow_several_objectives_is_refused_before_any_call(options, message):
    with pytest.raises(ValueError, match=message):
        search(pytest.fail, **options)


def test_a_new_member_of_the_front_counts_as_a_change():
    results = search(n_iter_no_change=4, n_iter=30)
    assert results.stop_reason == "n_iter"
    flat = search(lambda p: {"gain": p["x"] > 0.1, "cost": 1}, n_iter_no_change=4, n_iter=30)
    assert flat.stop_reason == "n_iter_no_change"


def train(params, trial):
    for step in range(1, 17):
        trial.report(scores := trade(params) | {"gain": trade(params)["gain"] - 1 / step})
    return scores


@pytest.mark.parametrize("pruning", ["asha", "median"])
def test_runs_with_several_objectives_keep_their_curves_and_are_not_pruned(pruning):
    curves = search(train, strategy="space_filling", n_iter=30, pruning=pruning).curves()
    assert len(curves) == 30 * 16
    assert curves["value_cost"].between(0, 1).all()


def test_one_reported_number_is_refused_at_once_for_several_objectives():
    with pytest.raises(TypeError, match=r"a dict or a tuple with a number for each of \['gain'"):
        search(lambda params, trial: trial.report(1.0))


def test_the_time_so_far_is_reported_by_itself():
    def objective(params, trial):
        for step in range(4):
            trial.report(params["x"] + step)
        return params["x"]

    curves = search(objective, metric=["gain", "fit_time"], n_iter=2, pruning=None).curves()
    assert curves.groupby("candidate")["value_fit_time"].is_monotonic_increasing.all()


@pytest.mark.parametrize(("objective", "folds"), [(trade, 3), (train, None)])
def test_a_stored_search_resumes_exactly_and_loads_whole(objective, folds, tmp_path):
    options = {"folds": folds, "n_iter": 25, "subject_to": {"cost": (None, 0.8)}}
    with pytest.raises(ZeroDivisionError):
        search(
            objective, **options, store=tmp_path / "s.db", on_result=lambda r: len(r) > 11 and 1 / 0
        )
    resumed, plain = (
        search(objective, **options, store=tmp_path / "s.db"),
        search(objective, **options),
    )
    for results in (resumed, fw.load(tmp_path / "s.db"), pickle.loads(pickle.dumps(plain))):
        assert_same(results, plain)
        assert results.pareto().equals(plain.pareto())


def test_the_order_of_results_changes_nothing():
    options = {"metric": BOTH, "folds": 3, "n_iter": 20, "n_jobs": 3, "random_state": 0}
    assert_same(*(run_shuffled(fw.Tuner(SPACE, **options), trade, seed) for seed in (1, 2)))


def test_real_workers_end_a_run_that_diverges():
    def diverging(params, trial):
        for step in range(1, 4):
            trial.report(scores := trade(params))
            if step == 2 and params["x"] > 0.5:
                trial.report(scores | {"gain": np.nan})
        return scores

    table = search(diverging, n_iter=30, n_jobs=2, strategy="random").table()
    assert table["pruned_at"].notna().sum() > 5
    assert (table.dropna(subset="pruned_at")["param_x"] > 0.5).all()


def test_the_front_of_another_problem_is_tried_first():
    earlier = search(n_iter=8)
    later = search(lambda params: trade(params), initial=earlier, n_iter=4).table()
    assert list(later.query("origin == 'initial'")["param_x"]) == list(earlier.pareto()["param_x"])


def test_the_command_line_shows_the_front(tmp_path, capsys):
    front = search(n_iter=10, store=tmp_path / "s.db").pareto()
    main(["show", str(tmp_path / "s.db")])
    assert f"gain {front['gain'].iloc[0]:.4g}, cost" in capsys.readouterr().out
    main(["show", str(tmp_path / "s.db"), "--json"])
    (data,) = json.loads(capsys.readouterr().out)
    assert (data["objectives"], data["best_params"]) == (BOTH, None)
    assert [row["params"] for row in data["front"]] == list(front["params"])


def n_leaves(model, X, y):
    return model.get_n_leaves()


def tree_search(**options):
    model, space = DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": range(2, 30)}
    options |= {"scoring": {"auc": "roc_auc", "leaves": n_leaves}, "strategy": "grid"}
    return fw.SearchCV(model, space, metric={"auc": "maximize", "leaves": "minimize"}, **options)


@pytest.mark.parametrize(
    ("refit", "place"),
    [("auc", 0), ("leaves", -1), (lambda table: int(table["mean_test_leaves"].argmax()), 0)],
)
def test_refit_picks_from_the_front(refit, place):
    found = clone(tree_search(refit=refit)).fit(X, Y)
    front = found.results_.pareto()
    assert len(front) > 1
    assert found.best_index_ == found.results_.best_index == front["candidate"].iloc[place]
    assert found.best_params_ == found.results_.best_params == front["params"].iloc[place]
    assert found.best_estimator_.max_leaf_nodes == found.best_params_["max_leaf_nodes"]
    assert f"refit chose candidate {found.best_index_}" in repr(found.results_)


@pytest.mark.parametrize("refit", [True, fw.select_one_std_err("max_leaf_nodes")])
def test_refit_must_say_how_it_picks(refit):
    with pytest.raises(ValueError, match="refit='auc', or a function. refit=False"):
        tree_search(refit=refit, callbacks=[pytest.fail]).fit(X, Y)


def test_smaller_ensembles_join_the_front_with_the_scores_of_plain_fits():
    model = LGBMClassifier(verbose=-1, num_leaves=4)
    space = {"n_estimators": fw.Int(5, 40), "scale_pos_weight": fw.Real(0.5, 8, log=True)}
    options = {"metric": ["recall", "accuracy"], "cv": 3, "n_iter": 12, "random_state": 0}
    found = fw.SearchCV(model, space, refit=False, **options).fit(X, Y)
    front = found.results_.pareto()
    assert not hasattr(found, "best_params_")
    assert "free" in set(front["origin"])
    for row in front.itertuples():
        scoring = ["recall", "accuracy"]
        plain = cross_validate(clone(model).set_params(**row.params), X, Y, cv=3, scoring=scoring)
        assert (row.recall, row.accuracy) == tuple(plain[f"test_{m}"].mean() for m in scoring)


@pytest.mark.parametrize(
    ("options", "n_panels"),
    [
        ({}, 1),
        ({"metric": "gain", "subject_to": {"cost": (None, 0.5)}}, 1),
        ({"metric": ["gain", "cost", "fit_time"]}, 3),
    ],
)
def test_the_plot_and_the_report_show_the_trade_off(options, n_panels, tmp_path):
    results = search(n_iter=12, folds=2, **options)
    axes = results.plot("pareto").axes
    assert len(axes) == n_panels
    assert axes[0].get_ylabel() == "gain (higher is better)"
    drawn = {tuple(xy) for dots in axes[0].collections for xy in dots.get_offsets().tolist()}
    assert set(map(tuple, results.pareto()[["cost", "gain"]].to_numpy())) <= drawn
    assert "Trade-offs" in results.report(tmp_path / "report.html").read_text()


def test_each_row_of_a_front_builds_a_model_of_its_own():
    tree = DecisionTreeClassifier(random_state=0)
    pipeline, space = Pipeline([("m", tree)]), {"m": [tree], "m__max_depth": [1, 2, 3]}
    scoring = {"auc": "roc_auc", "depth": lambda model, X, y: -model[-1].get_depth()}
    found = fw.SearchCV(pipeline, space, scoring=scoring, metric=list(scoring), refit=False).fit(
        X, Y
    )
    front = found.results_.pareto()
    models = [clone(pipeline).set_params(**params) for params in front["params"]]
    assert [model[-1].max_depth for model in models] == list(front["param_m__max_depth"])
    assert len(models) > 1
    assert tree.max_depth is None


def test_a_run_may_report_a_tuple_and_a_member_of_the_front_has_its_folder(tmp_path):
    def objective(params, trial):
        trial.report(scores := tuple(trade(params).values()))
        (trial.dir / "x").write_text(str(params["x"]))
        return scores

    front = search(objective, n_iter=6, trials_dir=tmp_path).pareto()
    assert [float((folder / "x").read_text()) for folder in front["dir"]] == list(front["cost"])
    with pytest.raises(TypeError, match=r"one for each of \['gain', 'cost'\]; got \(1, 2, 3\)"):
        search(lambda params: (1, 2, 3))


def test_a_search_without_refit_says_how_to_get_one_winner():
    options = {"metric": ["precision", "recall"], "refit": False, "strategy": "grid", "cv": 2}
    search = fw.SearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, **options)
    assert not hasattr(search, "best_params_")
    with pytest.raises(AttributeError, match="no best_params_.*pareto"):
        search.fit(X, Y).best_params_  # noqa: B018


def test_a_tuner_adds_a_tuple_of_objectives_and_names_one_that_is_lacking():
    with fw.Tuner({"x": fw.Real(0, 1)}, direction="minimize", metric=["loss", "size"]) as tuner:
        tuner.add({"x": 0.25}, (0.5, 1))
        with pytest.raises(ValueError, match="it lacks 'size'"):
            tuner.tell(tuner.ask(), {"loss": 1})
    assert tuner.results.pareto()[["loss", "size"]].to_numpy().tolist() == [[0.5, 1]]
