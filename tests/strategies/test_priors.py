"""Learnt priors: how they are placed in a space, used, overruled and kept."""

import json
from unittest import mock

import numpy as np
import pytest
from helpers import assert_same
from lightgbm import LGBMClassifier
from sklearn.datasets import load_wine, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier

import foldwise as fw
from benchmarks import runs
from benchmarks.priors import learn
from benchmarks.priors.families import FAMILIES, STORED
from benchmarks.priors.tables import SOURCES
from benchmarks.tuners import without
from foldwise.estimator.pipeline.samples import SampleModels
from foldwise.estimator.setup.priors import priors_for
from foldwise.models.priors import learnt
from foldwise.surrogate.gp import GP, Data, PriorMean, fit_theta
from foldwise.surrogate.prior import Prior, gain_for_portfolio, polynomials

X, y = make_classification(150, 8, n_informative=4, random_state=0)
WINE = load_wine(return_X_y=True)
SVM = make_pipeline(StandardScaler(), SVC())


def placed(model, space, X=X, y=y):
    space = fw.Space(space)
    return space, [
        Prior(data) for data in priors_for(space, SampleModels(model, space), X, y, 5000)
    ]


def score_at(model, space, params, **data):
    space, (prior,) = placed(model, space, **data)
    with mock.patch("foldwise.surrogate.prior.EDGE_PENALTY", 0):
        return prior.terms(space.imputed(space.encode([space.locate(params)])))[0, 0]


def search(model=SVM, space=None, data=WINE, **options):
    options = {"cv": 3, "n_iter": 6, "random_state": 0, "refit": False} | options
    return fw.SearchCV(model, space, **options).fit(*data).results_


def test_the_polynomials_are_orthonormal():
    nodes, weights = np.polynomial.legendre.leggauss(6)
    unit = (np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2) + 1) / 2
    columns = polynomials(unit, learn.degrees("svm"))
    products = columns.T @ (columns * np.outer(weights, weights).reshape(-1, 1) / 4)
    np.testing.assert_allclose(products, np.eye(len(products)), atol=1e-12)


def test_a_portfolio_values_what_the_chosen_settings_lack():
    chosen, others = np.array([[1.0, 0.0]]), np.array([[0.9, 0.1], [-5.0, 0.8]])
    assert gain_for_portfolio(others, chosen) == pytest.approx([0.05, 0.4])


@pytest.mark.parametrize("name", FAMILIES)
def test_a_prior_is_small_and_was_learnt_on_at_least_thirty_tables(name):
    assert len(json.dumps(learnt(name))) < 20_000
    assert len({fit["table"] for fit in runs.lines(STORED, name)}) == len(SOURCES) >= 30


def test_the_shipped_prior_is_what_the_recorded_fits_give():
    made = learn.as_data("svm", {None: list(learn.tables("svm", None))})["priors"][0]
    np.testing.assert_allclose(made["score"], learnt("svm")["priors"][0]["score"], atol=0.002)


def test_a_setting_has_the_same_prior_however_its_range_is_written():
    model = XGBClassifier(max_depth=4)
    scores = [
        score_at(model, {"learning_rate": rates, "subsample": [0.8]}, params)
        for params in [{"learning_rate": 0.1, "subsample": 0.8}]
        for rates in (fw.Real(1e-3, 1, log=True), fw.Real(0.05, 0.2), [0.3, 0.1, 0.01])
    ]
    aliased = XGBClassifier(eta=0.5, subsample=0.8)
    space = {"eta": [0.1, 0.3], "max_depth": fw.Int(1, 6)}
    scores.append(score_at(aliased, space, {"eta": 0.1, "max_depth": 4}))
    assert scores == pytest.approx([scores[0]] * 4, abs=0.01)
    assert abs(score_at(aliased, space, {"eta": 0.1, "max_depth": 1}) - scores[0]) > 0.1


def test_a_prior_follows_the_units_of_the_target():
    target, space = X[:, 0], {"C": [1.0, 1000.0]}
    small = score_at(SVR(), space, {"C": 1.0}, y=target)
    assert small == pytest.approx(score_at(SVR(), space, {"C": 1000.0}, y=1000 * target))


@pytest.mark.parametrize(("size", "low", "high"), [(100, 0.06, 0.4), (1000, 0.008, 0.06)])
def test_fewer_trees_call_for_a_higher_learning_rate(size, low, high):
    rates = np.geomspace(0.003, 1, 30).tolist()
    space, (prior,) = placed(LGBMClassifier(n_estimators=size), {"learning_rate": rates})
    unit = space.encode([space.locate({"learning_rate": rate}) for rate in rates])
    assert low < rates[prior.terms(unit)[:, 0].argmax()] < high


def test_a_curve_that_turns_early_calls_for_smaller_trees():
    leaves = [4, 8, 16, 32, 64, 128]
    space, (prior,) = placed(LGBMClassifier(n_estimators=1000), {"num_leaves": leaves})
    unit, best = space.encode([space.locate({"num_leaves": n}) for n in leaves]), []
    for size in (30, 900):
        prior.observe_sizes(unit[[2, 3]], np.array([size] * 2), np.array([False] * 2))
        best.append(leaves[prior.terms(unit)[:, 0].argmax()])
    assert best[0] <= 8 and best[1] >= 32


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (RandomForestClassifier(n_estimators=5), {"max_features": ["sqrt", "log2", None, 2, 0.5]}),
        (RandomForestClassifier(n_estimators=5), {"min_samples_leaf": fw.Real(0.001, 0.1)}),
        (HistGradientBoostingClassifier(max_iter=5), {"max_leaf_nodes": [None, 4, 9]}),
        (XGBClassifier(n_estimators=5), {"max_depth": [0, None, 3], "reg_alpha": [0, 1]}),
        (SVC(), {"gamma": ["scale", "auto", 0.5], "C": fw.Real(1e4, 1e6)}),
        (SVC(), fw.Space({"C": fw.Real(0.1, 100, log=True)}, lambda p: p["C"] < 0.2)),
    ],
)
@pytest.mark.parametrize("as_lists", [False, True])
def test_a_prior_keeps_within_whatever_space_it_is_given(model, space, as_lists):
    results = search(model, space, (X.tolist(), y.tolist()) if as_lists else (X, y), n_iter=4)
    assert results.table().source[0] == "prior"
    space = space if isinstance(space, fw.Space) else fw.Space(space)
    assert all(space.locate(row.params) for row in results.rows)


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (LogisticRegression(), {"C": [1, 2]}),
        (SVC(kernel="poly"), {"C": [1, 2]}),
        (SVC(), {"tol": [0.1, 0.01]}),
        (XGBClassifier(booster="gblinear"), {"learning_rate": [0.1, 0.2]}),
    ],
)
def test_there_is_no_prior_for_what_it_was_not_learnt_on(model, space):
    assert placed(model, space)[1] == []


def test_a_prior_applies_only_to_its_own_model_in_a_space():
    families = [
        {"m": [SVC()], "m__kernel": ["rbf", "linear"], "m__C": fw.Real(0.1, 10, log=True)},
        {"m": [LogisticRegression()], "m__C": fw.Real(0.1, 10, log=True)},
    ]
    pipeline = Pipeline([("scale", StandardScaler()), ("m", SVC())])
    results = search(pipeline, families, n_iter=14, baseline=False)
    start = [row for row in results.rows if row.notes["source"] != "acquisition"]
    sources = {(row.params.get("m__kernel"), row.notes["source"]) for row in start}
    assert sources - {("rbf", "space_filling")} == {
        ("rbf", "prior"),
        ("linear", "space_filling"),
        (None, "default"),
        (None, "space_filling"),
    }


@pytest.mark.parametrize(
    ("model", "data"), [(SVM, WINE), (LogisticRegression(), make_classification(6300, 4))]
)
def test_with_a_prior_or_many_rows_the_first_candidate_is_finished_first(model, data):
    fits = search(model, data=data).record.view.fits
    assert [fit.candidate for fit in fits[:4]] == [0, 0, 0, 1]


def test_scores_overrule_a_prior_that_is_upside_down():
    with without.TRUE_PRIOR:
        misled = search(n_iter=20)
    assert misled.table()["mean"][0] < 0.7 and misled.best_score > 0.97
    assert search(n_iter=1).best_score > 0.95


@pytest.mark.parametrize("sign", [1, -1])
def test_the_surrogate_fits_the_weight_of_a_prior_mean(sign):
    def terms(x):
        return np.sin(20 * x[:, :1] + 9 * x[:, 1:])

    x, nominal = np.random.default_rng(0).random((20, 2)), np.zeros(2, dtype=bool)
    mean = PriorMean(terms, np.array([2.5]), np.array([1.5]), ~nominal)
    data = Data(x, sign * terms(x)[:, 0], nominal, np.zeros(20), prior_mean=mean)
    gp = GP(data, fit_theta(data))
    assert gp.weights == pytest.approx([sign], abs=0.05)
    new, step = np.array([[0.3, 0.6]]), np.array([1e-5, 0])
    slope = (gp.predict(new + step)[0] - gp.predict(new - step)[0]) / 2e-5
    assert gp.predict_with_gradients(new)[2][:, 0] == pytest.approx(slope, rel=1e-3)


def test_a_stored_search_keeps_its_prior_when_the_package_has_another(tmp_path):
    search(store=tmp_path / "s.db", n_iter=2)
    with without.TRUE_PRIOR:
        resumed = search(store=tmp_path / "s.db")
    assert_same(resumed, search())
