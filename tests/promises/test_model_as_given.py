"""With the default space, the estimator as it was given can win; and it gets tuned thresholds."""

import json

import numpy as np
import pytest
from catboost import CatBoostClassifier
from helpers import assert_same
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.cli import main
from foldwise.models.catboost import CatBoost
from foldwise.report.plots import MAPS, OF_EACH

X, y = make_classification(150, 6, n_informative=4, weights=[0.7], flip_y=0.2, random_state=0)
TREE = DecisionTreeClassifier(min_samples_leaf=0.09, random_state=0)


def likeness_to(model):
    """A scorer that only the model as given can satisfy: the error from its own probabilities."""
    splits = fw.SearchCV(TREE, {}, strategy="grid", cv=2).fit(X, y).splits_
    own = {
        tuple(y[test]): clone(model).fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        for train, test in splits
    }
    return make_scorer(
        lambda y, proba: -np.abs(proba - own[tuple(y)]).mean(), response_method="predict_proba"
    )


def search(model=TREE, **options):
    options = {"n_iter": 5, "cv": 2, "random_state": 0, "scoring": likeness_to(model)} | options
    return fw.SearchCV(model, **options).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        TREE,
        make_pipeline(StandardScaler(), XGBClassifier(n_jobs=1)),
        LGBMClassifier(verbose=-1, n_jobs=1, num_boost_round=20),
        RandomForestClassifier(12, max_features=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_it_wins_if_it_scores_best_and_best_params_rebuild_it(model):
    found = search(model)
    assert found.best_score_ == found.results_.baseline_score == pytest.approx(0, abs=1e-9)
    assert found.best_params_.keys() == fw.default_space(model).keys()
    as_given = clone(model).fit(X, y).predict_proba(X + 0.5)
    for fitted in (found, clone(model).set_params(**found.best_params_).fit(X, y)):
        np.testing.assert_array_equal(fitted.predict_proba(X + 0.5), as_given)


def test_catboost_is_rebuilt_by_the_params_that_it_was_given(monkeypatch):
    few_trees = {"iterations": fw.Int(2, 5), "depth": fw.Int(1, 3), "random_strength": [3]}
    monkeypatch.setitem(CatBoost.spaces, "CatBoostClassifier", lambda model: few_trees)
    model = CatBoostClassifier(iterations=5, verbose=0, allow_writing_files=False, thread_count=1)
    found = search(model)
    assert found.best_params_ == {"iterations": 5}
    np.testing.assert_array_equal(found.predict_proba(X), model.fit(X, y).predict_proba(X))


def test_everything_names_it_as_the_winner(tmp_path, capsys):
    found = search(store=tmp_path / "s.db", save_predictions=True)
    own = {"max_depth": None, "min_samples_leaf": 0.09}
    assert found.cv_results_["params"][found.best_index_] == found.best_params_ == own
    assert found.cv_results_["rank_test_score"][found.best_index_] == 1
    for results in (found.results_, fw.load(tmp_path / "s.db")):
        assert (results.best_params, results.best_index) == (own, len(results) - 1)
        assert results.top(1).origin.item() == "baseline"
        assert len(results.predictions(results.best_index)) == len(y)
        assert "It is the untuned model" in repr(results)
    assert "It is the untuned model" in results.report(tmp_path / "r.html").read_text()
    for kind in (*OF_EACH, *MAPS):
        assert results.plot(kind).axes
    main(["show", str(tmp_path / "s.db"), "--json"])
    assert json.loads(capsys.readouterr().out)[0]["best_params"] == own
    assert clone(found).set_params(store=None, initial=[own]).fit(X, y).best_params_ == own


def test_it_has_no_row_while_a_candidate_does_better():
    results = search(scoring="neg_log_loss").results_
    assert results.best_score > results.baseline_score
    assert "baseline" not in set(results.table().origin)


@pytest.mark.parametrize(
    "options",
    [
        {"blend": True},
        {"refit": fw.select_pct_loss(lambda params: params["max_depth"] + 1)},
        {"refit": lambda table: int(table["mean_test_score"].argmax())},
        {"subject_to": {"score": (-1e-9, None)}, "metric": "accuracy"},
        {"metric": ["score", "accuracy"], "refit": "score"},
        {"strategy": "anneal"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_it_wins_beside_the_other_features(options):
    found = search(**options)
    assert found.best_params_["max_depth"] is None
    np.testing.assert_array_equal(found.predict_proba(X), clone(TREE).fit(X, y).predict_proba(X))


def test_it_wins_with_the_rounds_that_early_stopping_chose():
    model = LGBMClassifier(verbose=-1, n_jobs=1)
    found = search(model, early_stopping_rounds=3, scoring=lambda m, X, y: -m.reg_alpha)
    assert found.best_params_["reg_alpha"] == 0
    assert found.best_estimator_.n_estimators == found.best_rounds_ < 100


def test_the_corrected_score_resamples_it_too():
    model = KNeighborsClassifier(60)
    found = search(model, scoring="accuracy", save_predictions=True)
    assert found.corrected_score() <= found.best_score_ >= found.results_.baseline_score


@pytest.mark.filterwarnings("ignore:The winner scores")
def test_a_stored_search_of_the_same_space_lets_it_win_once_the_space_is_left_out(tmp_path):
    options = {"store": tmp_path / "s.db", "cv": 2, "scoring": likeness_to(TREE)}
    before = search(space=fw.default_space(TREE), **options)
    after = search(**options)
    assert before.best_score_ < after.best_score_ == 0
    assert (after.results_.id, after.results_.n_fits) == (1, before.results_.n_fits)


@pytest.mark.parametrize("scale", [1e-3, 1, 255])
def test_an_svms_gamma_follows_the_scale_of_its_features(scale):
    pixels, digits = load_digits(return_X_y=True)
    pixels, digits = pixels[:200] / 16 * scale, digits[:200]
    gamma = fw.default_space(SVC(), X=pixels)["gamma"]
    assert 100 * gamma.low < 1 / (64 * pixels.var()) < gamma.high / 10
    scaled = make_pipeline(StandardScaler(), SVC())
    assert fw.default_space(scaled, X=pixels, y=digits) == fw.default_space(scaled)
    found = fw.SearchCV(SVC(), n_iter=2, cv=2, random_state=0).fit(pixels, digits)
    assert found.best_score_ > cross_val_score(SVC(), pixels, digits, cv=2).mean() - 0.1


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (SVC(), {"C": 5000, "gamma": 10}),
        (Ridge(), {"alpha": 1e-9}),
        (ElasticNet(), {"l1_ratio": 0}),
        (RandomForestClassifier(), {"n_estimators": 1000, "min_samples_leaf": 80}),
        (XGBClassifier(), {"max_depth": 20, "learning_rate": 0.001}),
        (LGBMClassifier(), {"num_leaves": 500, "learning_rate": 0.9}),
        (KNeighborsClassifier(), {"n_neighbors": 200, "p": 3}),
        (MLPClassifier(), {"hidden_layer_sizes": (100,), "activation": "logistic"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_default_ranges_hold_the_models_own_values(model, own):
    (ranges,) = fw.Space(fw.default_space(model.set_params(**own))).families
    assert all(ranges[name].code(value) is not None for name, value in own.items())


def test_default_ranges_hold_values_that_were_given_under_an_alias():
    ranges = fw.default_space(XGBClassifier(eta=0.9, alpha=50))
    assert (ranges["learning_rate"].high, ranges["reg_alpha"].high) == (0.9, 50)


def test_a_count_does_not_widen_a_range_of_shares_nor_a_share_one_of_counts():
    forest = RandomForestClassifier(max_features=5, min_samples_leaf=0.1)
    assert fw.default_space(forest) == fw.default_space(RandomForestClassifier())


@pytest.mark.filterwarnings("ignore:The winner scores")
@pytest.mark.parametrize(
    "goal", [{"scoring": "f1"}, {"scoring": "precision", "subject_to": {"recall": (0.9, None)}}]
)
@pytest.mark.parametrize(("own", "C"), [("auto", 5.0), (0.5, 1.0)], ids=["outside", "inside"])
def test_it_is_scored_at_its_own_best_threshold(goal, own, C, tmp_path):
    model = FixedThresholdClassifier(LogisticRegression(C=C), threshold=own)
    thresholds, options = {"threshold": [0.05, 0.15, 0.3, 0.5]}, {"cv": 3, "random_state": 0} | goal
    alone = fw.SearchCV(model, thresholds, strategy="grid", **options).fit(X, y)
    space = thresholds | {"estimator__C": fw.Real(0.01, 2.0, log=True)}
    found = fw.SearchCV(model, space, n_iter=5, store=tmp_path / "s.db", **options).fit(X, y)
    assert alone.best_params_["threshold"] < 0.5
    for results in (found.results_, fw.load(tmp_path / "s.db")):
        assert results.baseline_score == alone.best_score_
        assert "misses" not in repr(results)
    assert_same(clone(found).fit(X, y).results_, found.results_)


def test_a_threshold_of_auto_lies_in_a_range_of_thresholds():
    model = FixedThresholdClassifier(LogisticRegression(C=1.0))
    space = {"threshold": fw.Real(0.05, 0.4), "estimator__C": fw.Real(1e-6, 1, log=True)}
    found = fw.SearchCV(model, space, scoring="f1", n_iter=5, cv=2, random_state=0).fit(X, y)
    assert set(found.results_.table().query("origin == 'baseline'").param_estimator__C) == {1}


@pytest.mark.parametrize("form", [lambda s: [s.best_params_], lambda s: s.results_.table()])
def test_it_is_scored_in_a_small_budget_if_initial_names_it(form):
    first = search()
    later = search(n_iter=1, initial=form(first), random_state=1)
    assert later.best_params_ == first.best_params_
