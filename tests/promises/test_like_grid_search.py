"""With `strategy="grid"`, SearchCV gives what GridSearchCV gives."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import SKLEARN, compare, target_encoder
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import is_classifier
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_classification
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator
from xgboost import XGBRegressor

import foldwise as fw

QUIET = {"verbose": -1, "n_jobs": 1, "min_child_samples": 3}


MODELS = [
    (LogisticRegression(), {"C": [0.01, 1]}),
    (SVC(), [{"kernel": ["linear"], "C": [1, 2]}, {"gamma": ["scale", 0.5]}]),
    (DecisionTreeClassifier(random_state=0), {"max_depth": [None, 1, 9], "min_samples_leaf": [1]}),
    (RandomForestClassifier(random_state=0), {"n_estimators": [5, 2, 3], "max_depth": [2, None]}),
    (LGBMClassifier(**QUIET), {"n_estimators": [2, 6], "num_leaves": [3, 5]}),
    (Ridge(), {"alpha": np.array([0.1, 10]), "fit_intercept": [True, False]}),
    (GradientBoostingRegressor(random_state=0), {"n_estimators": [2, 5], "subsample": [0.6, 1.0]}),
    (XGBRegressor(n_jobs=1), {"n_estimators": [1, 4], "max_depth": [1, 3]}),
    (LGBMRegressor(**QUIET), {"n_estimators": [3, 4]}),
]
SPLITTERS = [
    3,
    ms.KFold(3, shuffle=True, random_state=0),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.ShuffleSplit(1, test_size=0.3, random_state=0),
    ms.TimeSeriesSplit(2),
    ms.PredefinedSplit(np.arange(90) % 3 - 1),
    [(np.arange(50), np.arange(50, 90)), (list(range(30, 90)), list(range(30)))],
    ms.GroupKFold(3),
]
CONTAINERS = [
    np.asarray,
    np.asfortranarray,
    lambda X: pd.DataFrame(X, columns=list("abcde"), index=np.arange(90)[::-1] * 2),
    lambda X: pl.DataFrame(X, schema=list("abcde")),
    sparse.csr_matrix,
]


@pytest.mark.parametrize("seed", range(90))
def test_random_searches_agree(seed):
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    (model, grid), cv = MODELS[seed % len(MODELS)], pick(SPLITTERS)
    X, y = make_classification(90, 5, n_redundant=1, flip_y=0.2, random_state=seed)
    if is_classifier(model):
        y = pick([y, np.array(["no", "yes"])[y], pd.Series(y, index=rng.permutation(90))])
        metrics = ["roc_auc", "balanced_accuracy"]
    else:
        y, metrics = X[:, 0] * y + rng.normal(size=90), ["neg_mean_absolute_error", "r2"]
    params = {"groups": rng.integers(9, size=90)} if isinstance(cv, ms.GroupKFold) else {}
    if rng.random() < 0.5:
        steps = [("scale", MaxAbsScaler()), ("cut", TruncatedSVD(random_state=0)), ("model", model)]
        model = Pipeline(steps)
        grid = [
            {f"model__{name}": values for name, values in family.items()}
            | pick([{}, {"cut__n_components": [2, 3]}, {"scale": ["passthrough", MaxAbsScaler()]}])
            for family in (grid if isinstance(grid, list) else [grid])
        ]
    elif rng.random() < 0.7:
        params["sample_weight"] = pick([np.asarray, list])(rng.uniform(0.1, 3, 90))
    scoring = pick([{}, {"scoring": metrics[0]}, {"scoring": metrics, "refit": metrics[1]}])
    train = bool(rng.integers(2))
    compare(model, grid, pick(CONTAINERS)(X), y, params, cv=cv, return_train_score=train, **scoring)


X, y = load_iris(return_X_y=True)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 150)


def test_text():
    texts = [
        f"{['red apple', 'green pear', 'red pear'][label]} {i % 7}x" for i, label in enumerate(y)
    ]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "logisticregression__C": [0.1, 1]}
    compare(pipeline, grid, texts, list(y), scoring="neg_log_loss")


def test_no_target():
    ours, theirs = compare(KernelDensity(), {"bandwidth": [0.2, 1.0]}, X)
    np.testing.assert_array_equal(ours.score_samples(X), theirs.score_samples(X))
    ours, theirs = compare(make_pipeline(StandardScaler(), PCA()), {"pca__n_components": [1, 2]}, X)
    np.testing.assert_array_equal(*(s.inverse_transform(s.transform(X)) for s in (ours, theirs)))
    compare(KMeans(random_state=0), {"n_clusters": [2, 3]}, X)


def test_a_precomputed_kernel():
    compare(SVC(kernel="precomputed"), {"C": [0.01, 1]}, X @ X.T, y, return_train_score=True)


def test_several_targets():
    compare(Ridge(), {"alpha": [0.1, 10]}, X[:, :2], X[:, 2:])
    compare(
        RandomForestClassifier(random_state=0), {"n_estimators": [2, 4]}, X, np.eye(3, dtype=int)[y]
    )


def test_a_step_whose_fit_transform_differs_from_its_transform():
    pipeline = make_pipeline(target_encoder(), Ridge())
    compare(
        pipeline, {"ridge__alpha": [0.1, 1]}, X[:, :2].round(), X[:, 3], return_train_score=True
    )


@pytest.mark.parametrize("passed", [False, True])
def test_validation_rows_among_the_fit_parameters_are_transformed(passed):
    with sklearn.config_context(enable_metadata_routing=True):
        model = HistGradientBoostingRegressor(
            early_stopping=True, min_samples_leaf=3, random_state=0
        )
        model.set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("m", model)], transform_input=["X_val"])
        rows, target = X + 100, X[:, 0]
        params = {"X_val": rows[:20], "y_val": target[:20]} if passed else {}
        ours, _ = compare(pipeline, {"m__max_iter": [20, 40]}, rows, target, params, cv=2)
        assert ours.results_.n_fits == (4 if passed else 2)


def test_scorers_of_ones_own_see_the_whole_pipeline_and_the_raw_rows():
    def scorer(model, X, y):
        return {"fit": model.score(X, y), "mean": model[0].mean_.sum() + X.sum()}

    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(random_state=0))
    grid = {"randomforestclassifier__n_estimators": [2, 3]}
    compare(pipeline, grid, X, y, scoring=scorer, refit="fit")
    compare(pipeline, grid, X, y, scoring=lambda model, X, y: -len(model[-1].estimators_))


@pytest.mark.parametrize("refit", [False, lambda results: 1])
def test_several_metrics_without_a_named_refit(refit):
    compare(SVC(), {"C": [0.1, 1, 10]}, X, y, scoring=["accuracy", "f1_macro"], refit=refit)


def test_a_scorer_that_returns_a_dict_needs_no_metric_if_nothing_steers():
    scorer = lambda model, X, y: {"a": model.score(X, y), "b": model.C}  # noqa: E731
    compare(SVC(), {"C": [0.1, 1]}, X, y, scoring=scorer, refit=False)


@pytest.mark.filterwarnings("ignore")
def test_a_score_that_fails_costs_no_other_score():
    counts = np.random.default_rng(0).poisson(1.5, 150)
    model, grid = RandomForestRegressor(random_state=0), {"n_estimators": [1, 30, 40]}
    ours = fw.SearchCV(model, grid, strategy="grid", scoring="neg_mean_poisson_deviance").fit(
        X, counts
    )
    theirs = ms.GridSearchCV(model, grid, scoring="neg_mean_poisson_deviance").fit(X, counts)
    assert np.isnan(ours.cv_results_["mean_test_score"]).tolist() == [True, False, False]
    assert ours.best_score_ == theirs.best_score_
    on_few_rows = lambda model, X, y: 1 / (len(X) < 99)  # noqa: E731
    compare(SVC(), {"C": [1]}, X, y, scoring=on_few_rows, return_train_score=True, refit=False)


def test_the_steps_of_a_pipeline_as_a_parameter():
    compare(Pipeline([("a", Ridge())]), {"steps": [[("b", SVC())]], "b__C": [1, 2]}, X, y, cv=3)


def test_plain_weights_reach_a_pipelines_last_step_and_the_scorer():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    grid, params = {"ridge__alpha": [0.1, 50]}, {"sample_weight": WEIGHTS}
    ours = fw.SearchCV(pipeline, grid, strategy="grid").fit(X, y, **params)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline[0].set_fit_request(sample_weight=False)
        pipeline[1].set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        r2 = get_scorer("r2").set_score_request(sample_weight=True)
        theirs = ms.GridSearchCV(pipeline, grid, scoring=r2).fit(X, y, **params)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "neg_mean_squared_error",
        make_scorer(mean_absolute_error),
        ["r2", "explained_variance"],
    ],
)
def test_weights_reach_each_kind_of_scorer(scoring):
    options = {"scoring": scoring, "refit": "r2" if isinstance(scoring, list) else True}
    weighted, _ = compare(Ridge(), {"alpha": [1, 9]}, X, y, {"sample_weight": WEIGHTS}, **options)
    assert (
        weighted.best_score_ != compare(Ridge(), {"alpha": [1, 9]}, X, y, **options)[0].best_score_
    )


def test_weights_that_miss_the_score_are_reported():
    pipeline, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 50]}
    with pytest.warns(fw.FoldwiseWarning, match="not the score"):
        compare(pipeline, grid, X, y, {"ridge__sample_weight": WEIGHTS})
    with pytest.warns(UserWarning, match="neg_max_error.*unweighted"):
        options = {"scoring": ["r2", "neg_max_error"], "refit": "r2"}
        compare(Ridge(), {"alpha": [1, 9]}, X, y, {"sample_weight": WEIGHTS}, **options)


@pytest.mark.parametrize("scoring", ["own", "one", "several"])
def test_metadata_routing(scoring):
    if scoring == "own" and SKLEARN < (1, 8):
        pytest.skip("GridSearchCV cannot route weights to a pipeline's own score either")
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            Ridge().set_fit_request(sample_weight="to_fit").set_score_request(sample_weight=True)
        )
        inner = make_pipeline(MaxAbsScaler(), model)
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        pipeline = Pipeline([("scale", scaler), ("skip", "passthrough"), ("inner", inner)])
        weighted = make_scorer(mean_absolute_error).set_score_request(sample_weight=True)
        plain = get_scorer("r2").set_score_request(sample_weight=False)
        options = {
            "own": {},
            "one": {"scoring": weighted},
            "several": {"scoring": {"a": weighted, "b": plain}, "refit": "b"},
        }[scoring]
        params = {"sample_weight": WEIGHTS, "to_fit": WEIGHTS[::-1], "groups": np.arange(150) % 7}
        grid = {"inner__ridge__alpha": [0.1, 5]}
        ours, theirs = compare(pipeline, grid, X, y, params, cv=ms.GroupKFold(3), **options)
        if scoring != "several":
            assert len({s.score(X, y, sample_weight=WEIGHTS) for s in (ours, theirs)}) == 1


@pytest.mark.parametrize(
    ("estimator", "grid", "error_score"),
    [
        (Ridge(), {"alpha": [0.1, 1.0]}, "raise"),
        (LogisticRegression(), {"C": [0.1, 1.0]}, np.nan),
        (
            make_pipeline(StandardScaler(), LogisticRegression()),
            {"logisticregression__C": [0.1, 1]},
            "raise",
        ),
    ],
)
def test_every_estimator_check_that_grid_search_passes(estimator, grid, error_score):
    options = {"cv": 2, "error_score": error_score}
    with warnings.catch_warnings(action="ignore"):
        ours = check_estimator(fw.SearchCV(estimator, grid, **options), on_fail=None, on_skip=None)
        failed = {o["check_name"]: o["exception"] for o in ours if o["exception"]}
        theirs = estimator_checks_generator(ms.GridSearchCV(estimator, grid, **options))
        for search, check in theirs:
            if (name := check.func.__name__) in failed:
                try:
                    check(search)
                except Exception:
                    del failed[name]
    assert len(ours) > 40
    assert not failed
