"""A short cut that is broken costs time, and changes no score."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from helpers import assert_same
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.models import adapter_for

X, y = make_classification(120, 5, n_informative=3, flip_y=0.2, random_state=0)
CATBOOST = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "learning_rate": 0.3}
MODELS = [
    XGBClassifier(n_jobs=1, max_depth=2),
    LGBMClassifier(verbose=-1, n_jobs=1, min_child_samples=5, learning_rate=0.3),
    CatBoostClassifier(**CATBOOST, depth=2, border_count=8),
    ensemble.GradientBoostingClassifier(learning_rate=0.3, random_state=0),
    ensemble.HistGradientBoostingClassifier(learning_rate=0.3, min_samples_leaf=5),
    ensemble.RandomForestClassifier(min_samples_leaf=5, random_state=0),
]


def raising(predict, method, X, size):
    raise AttributeError("The library has changed.")


#: Each takes a stand-in's own way to predict, and gets it wrong.
FAULTS = {
    "swapped columns": lambda predict, method, X, size: predict(method, X, size)[..., ::-1],
    "another shape": lambda predict, method, X, size: predict(method, X, size)[None],
    "slightly off": lambda predict, method, X, size: predict(method, X, size) * (1 - 1e-4),
    "one tree short": lambda predict, method, X, size: predict(method, X, max(size - 1, 1)),
    "an error": raising,
    "an error later": lambda predict, method, X, size: (predict if size < 7 else None)(
        method, X, size
    ),
}


def break_stand_ins(model, fault, monkeypatch):
    adapter = adapter_for(model)
    fit_shared, fit_curve = adapter.fit_shared, adapter.fit_curve

    def broken(predict):
        return lambda *arguments: fault(predict, *arguments)

    def fit_broken_curve(model, rows, curve):
        visit = curve.visit
        fit_curve(model, rows, curve._replace(visit=lambda n, predict: visit(n, broken(predict))))

    monkeypatch.setattr(adapter, "fit_shared", lambda *given: broken(fit_shared(*given)))
    monkeypatch.setattr(adapter, "fit_curve", fit_broken_curve)


def search(model, strategy, **options):
    space = {adapter_for(model).size_name(model): [3, 9, 12]}
    options = {"cv": 2, "scoring": "neg_log_loss", "random_state": 0, "baseline": False} | options
    # A rule has a forest's smaller sizes scored too.
    rule = fw.select_pct_loss(next(iter(space)), limit=1e-9)
    return fw.SearchCV(model, space, strategy=strategy, refit=rule, **options).fit(X, y)


def fell_back(search):
    return any(s.without_short_cut for fit in search.results_.record.view.fits for s in fit.scores)


@pytest.mark.parametrize("strategy", ["grid", "bayes"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_with_a_broken_stand_in_each_score_is_still_a_plain_fits(model, strategy, monkeypatch):
    sound = search(model, strategy)
    assert not fell_back(sound) and len(sound.results_) == 3
    for row in sound.results_.rows:
        plain = clone(model).set_params(**row.params)
        expected = cross_val_score(plain, X, y, cv=2, scoring="neg_log_loss")
        assert row.scores("neg_log_loss") == expected.tolist()
    for name, fault in FAULTS.items():
        # LightGBM's curve reads the booster as it stands, and has no use for the size.
        if name == "one tree short" and (type(model), strategy) == (LGBMClassifier, "bayes"):
            continue
        with monkeypatch.context() as patch:
            break_stand_ins(model, fault, patch)
            broken = search(model, strategy)
        assert fell_back(broken), name
        assert_same(broken.results_, sound.results_)
        assert "each number of trees was fitted on its own" in repr(broken.results_)


def test_a_library_that_ignores_the_size_is_noticed(monkeypatch):
    original, expected = CatBoostClassifier.predict_proba, search(MODELS[2], "grid")

    def predict_proba(self, X, ntree_end=0):
        return original(self, X)

    monkeypatch.setattr(CatBoostClassifier, "predict_proba", predict_proba)
    assert_same(search(MODELS[2], "grid").results_, expected.results_)


def test_an_unseeded_forest_keeps_its_short_cut_and_stays_unseeded():
    found = search(ensemble.RandomForestClassifier(n_jobs=2), "grid")
    again = search(ensemble.RandomForestClassifier(n_jobs=2), "grid")
    assert not fell_back(found) and found.best_score_ != again.best_score_


def test_a_model_that_learns_nothing_does_not_vouch_for_the_next(monkeypatch):
    model, grid = MODELS[0], {"min_child_weight": [1e9, 1], "n_estimators": [3, 9]}
    options = {"cv": 2, "scoring": "neg_log_loss"}
    expected = GridSearchCV(model, grid, **options).fit(X, y).cv_results_["mean_test_score"]
    break_stand_ins(model, FAULTS["one tree short"], monkeypatch)
    found = fw.SearchCV(model, grid, strategy="grid", **options).fit(X, y)
    np.testing.assert_array_equal(found.cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize(
    ("model", "unknown"),
    [
        (CatBoostRegressor(**CATBOOST), {"diffusion_temperature": 100}),
        (CatBoostRegressor(**CATBOOST), {"eval_fraction": 0.2}),
        (MODELS[0], {"a_param_of_a_later_release": 1}),
        (MODELS[1], {"pred_early_stop": True}),
    ],
)
def test_a_param_that_is_not_known_to_be_safe_gets_plain_fits(model, unknown):
    assert adapter_for(model).can_share(model)
    assert not adapter_for(model).can_share(clone(model).set_params(**unknown))


def top_precision(y, scores):
    return np.asarray(y)[np.argsort(-scores)[:20]].mean()


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": make_scorer(top_precision, response_method="decision_function")},
        {"scoring": make_scorer(top_precision, response_method=["predict_log_proba"])},
        {"scoring": "accuracy", "cv": LeaveOneOut()},
    ],
)
def test_gradient_boostings_stages_have_the_shapes_of_its_own_outputs(options):
    rows = slice(12 if "cv" in options else None)
    space, options = {"n_estimators": fw.Int(3, 9)}, {"cv": 2} | options
    found = fw.SearchCV(MODELS[3], space, n_iter=1, **options).fit(X[rows], y[rows])
    assert not fell_back(found) and len(found.results_) > 1
    for row in found.results_.rows:
        plain = cross_val_score(
            clone(MODELS[3]).set_params(**row.params), X[rows], y[rows], **options
        )
        assert row.scores(found.results_.metric) == plain.tolist()
