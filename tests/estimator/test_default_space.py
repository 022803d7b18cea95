import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators

import foldwise as fw
from foldwise.estimator.pipeline.samples import SampleModels
from foldwise.estimator.pipeline.steps import build
from foldwise.estimator.setup.default_space import occasional_params
from foldwise.estimator.setup.priors import priors_for
from foldwise.models import ADAPTERS
from foldwise.surrogate.prior import Prior

X, y = make_classification(60, 5, random_state=0)
KINDS = dict(all_estimators()) | vars(xgboost) | vars(lightgbm)
KNOWN = [name for adapter in ADAPTERS for name, space in adapter.spaces.items() if space]
MODELS = [KINDS[name]() for name in KNOWN if name in KINDS and "Ranker" not in name]
MODELS += [
    SVC(kernel="poly"),
    LogisticRegression(solver="saga"),
    SGDClassifier(penalty="elasticnet"),
    SGDClassifier(penalty=None, learning_rate="constant"),
    SGDClassifier(learning_rate="pa1", penalty=None),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_both_ends_of_every_default_space_can_be_fitted(model):
    space = fw.Space(fw.default_space(model))
    target = y if is_classifier(model) or "MultiTask" not in repr(model) else X[:, :2]
    assert set(space.names) <= model.get_params().keys()
    for point in space.points(np.array([[0.0], [1.0]]).repeat(len(space), axis=1)):
        params = space.params(point)
        few = {name: 3 for name in ("n_estimators", "max_iter") if name in model.get_params()}
        assert np.isfinite(build(model, params | few).fit(X, target).predict(X)).all()


def lightgbm_with(**settings):
    return lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, random_state=0, **settings)


@pytest.mark.parametrize(
    "model",
    [
        lightgbm_with(),
        lightgbm_with(feature_fraction=0.5, lambda_l2=1, eta=0.2, min_data=5, sub_row=0.9),
        lightgbm_with(num_iterations=9, max_leaves=9, l1_regularization=1, bagging_freq=0),
        lightgbm_with(data_sample_strategy="goss"),
        lightgbm_with(boosting="goss"),
        lightgbm_with(boosting_type="rf"),
        lightgbm_with(neg_bagging_fraction=0.5, bagging_freq=1),
        lightgbm_with(max_depth=2),
        lightgbm_with(max_depth=1),
        xgboost.XGBClassifier(eta=0.2, alpha=1, n_jobs=1, **{"lambda": 2}),
        HistGradientBoostingClassifier(max_depth=2, random_state=0),
        KNeighborsClassifier(metric_params={"p": 3}, p=None),
    ],
)
def test_whatever_the_model_was_given_every_dimension_has_an_effect_and_its_ends_fit(model):
    X, y = make_classification(500, 8, n_informative=5, flip_y=0.2, random_state=0)
    space = fw.Space(fw.default_space(model))
    for axis, dimension in enumerate(space.dimensions):
        unit = np.full((2, len(space)), 0.3)
        unit[:, axis] = 0, 1
        ends = [space.params(point) for point in space.points(unit)]
        low, high = (build(model, end).fit(X[99:], y[99:]).predict_proba(X) for end in ends)
        assert dimension.parameter.size == 1 or not np.array_equal(low, high), dimension.name
    corner = space.params(next(space.points(np.ones(len(space)))))
    assert np.isfinite(build(model, corner).fit(X[:60], y[:60]).predict_proba(X)).all()


def test_it_looks_inside_pipelines_and_wrappers():
    model = TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge()))
    assert list(fw.default_space(make_pipeline(model))) == [
        "transformedtargetregressor__regressor__ridge__alpha"
    ]


def test_it_follows_the_estimators_settings_and_is_a_new_dict():
    assert list(fw.default_space(SVC(kernel="linear"))) == ["C"]
    fw.default_space(SVC()).clear()
    assert type(fw.default_space(SVC())) is dict and list(fw.default_space(SVC())) == ["C", "gamma"]


def test_catboost_keeps_the_synonym_that_it_was_given():
    class CatBoostClassifier:
        def get_params(self, deep=True):
            return {"n_estimators": 10}

    assert {"n_estimators", "depth"} <= fw.default_space(CatBoostClassifier()).keys() - {
        "iterations"
    }


def test_an_unknown_estimator_is_shown_how_to_write_a_space():
    with pytest.raises(ValueError, match=r"GaussianNB.*fw.Real.*gaussiannb__var_smoothing"):
        fw.SearchCV(make_pipeline(GaussianNB())).fit(X, y)


def test_lightgbms_space_suits_the_rows_and_the_categories_that_reach_it():
    def added(model, n_rows, n_values, kind="category"):
        rows = np.arange(n_rows)
        table = pd.DataFrame({"x": rows, "c": pd.Series(rows % n_values).map(str).astype(kind)})
        space = fw.default_space(model, X=table, y=rows % 2)
        return {name.rpartition("__")[2] for name in space.keys() - fw.default_space(model).keys()}

    model, for_categories = lightgbm_with(), {"min_data_per_group", "cat_smooth"}
    assert added(model, 100, 4) == {"extra_trees"}
    assert added(model, 100, 5) == {"extra_trees"} | for_categories
    assert (
        added(model, 10_000, 7) == added(lightgbm_with(extra_trees=True), 99, 7) == for_categories
    )
    assert added(make_pipeline(OrdinalEncoder(), model), 10_000, 7) == set()
    to_categories = FunctionTransformer(lambda table: table.astype({"c": "category"}))
    assert added(make_pipeline(to_categories, model), 10_000, 7, object) == for_categories


def test_a_default_search_with_categories_shares_its_fits():
    table = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(np.arange(60) % 6)})
    found = fw.SearchCV(lightgbm_with(), n_iter=2, cv=2, random_state=0).fit(table, y)
    first = found.results_.record.view.candidates[0]
    assert len(first.levels.values) > 1
    assert found.best_score_ == cross_val_score(found.best_estimator_, table, y, cv=2).mean()


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(objective="tweedie", verbose=-1, min_child_samples=2, n_jobs=1),
        xgboost.XGBRegressor(objective="reg:tweedie", n_jobs=1),
    ],
)
def test_a_tweedie_objective_has_its_power_tuned(model):
    found = fw.SearchCV(model, n_iter=2, cv=2, random_state=0).fit(X, np.exp(X[:, 0]) * y)
    assert found.results_.table()["param_tweedie_variance_power"].between(1.1, 1.9).all()


def test_a_search_of_the_plain_space_is_continued_in_the_space_that_suits_the_table(tmp_path):
    table = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(np.arange(60) % 6)})
    model = make_pipeline(lightgbm_with())
    options = {"n_iter": 2, "cv": 2, "random_state": 0, "store": tmp_path / "s.db"}
    plain = fw.SearchCV(model, fw.default_space(model), baseline=False, **options).fit(table, y)
    suited = fw.SearchCV(model, baseline=False, **options).fit(table, y)
    earlier = suited.results_.table().query("origin == 'initial'")
    assert set(earlier["param_lgbmclassifier__cat_smooth"]) == {10}
    assert earlier.query("n_folds == 2")["mean"].max() == pytest.approx(plain.best_score_)


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(objective="tweedie", n_estimators=20, verbose=-1, n_jobs=1),
        xgboost.XGBRegressor(objective="reg:tweedie", n_estimators=20, enable_categorical=True),
    ],
)
def test_the_values_that_stand_for_unset_params_are_the_librarys(model):
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=(5000, 3)) % [4, 40, 200]
    table = pd.DataFrame(codes, columns=list("abc")).astype("category")
    target = rng.poisson(rng.uniform(0, 3, 200)[codes].sum(axis=1))
    explicit = build(model, occasional_params(model))
    assert np.array_equal(*(each.fit(table, target).predict(table) for each in (model, explicit)))


@pytest.mark.parametrize("had_categories", [True, False])
def test_last_months_params_are_tried_though_the_default_space_has_changed(had_categories):
    table = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(np.arange(60) % 6)})
    then, now = (table, table[["x"]]) if had_categories else (table[["x"]], table)
    options = {"n_iter": 1, "cv": 2, "baseline": False}
    earlier = fw.SearchCV(lightgbm_with(), **options).fit(then, y)
    for initial in (earlier, earlier.best_params_):
        found = fw.SearchCV(lightgbm_with(), initial=initial, **options).fit(now, y)
        assert earlier.best_params_["reg_alpha"] in set(found.cv_results_["param_reg_alpha"])


@pytest.mark.parametrize(
    ("n_rows", "most"), [(49_999, 128), (50_000, 256), (100_000, 512), (1_000_000, 1024)]
)
def test_the_leaves_grow_with_the_rows_as_far_as_the_depth_allows(n_rows, most):
    rows = np.zeros((n_rows, 1))
    assert fw.default_space(lightgbm_with(), X=rows)["num_leaves"].high == most
    assert fw.default_space(HistGradientBoostingClassifier(), X=rows)["max_leaf_nodes"].high == most
    assert fw.default_space(lightgbm_with(max_depth=6), X=rows)["num_leaves"].high == 64


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(max_bin=63),
        lightgbm.LGBMRegressor(max_bins=63),
        lightgbm.LGBMRegressor(device="gpu"),
        xgboost.XGBRegressor(max_bin=63),
        xgboost.XGBRegressor(tree_method="exact"),
        xgboost.XGBRegressor(booster="gblinear"),
    ],
)
def test_bins_are_not_tuned_if_they_are_set_or_cannot_be(model):
    assert not any("bin" in name for name in fw.default_space(model, X=np.zeros((50_000, 1))))


@pytest.mark.parametrize(
    "model", [lightgbm.LGBMRegressor(verbose=-1, n_jobs=1), xgboost.XGBRegressor(n_jobs=1)]
)
def test_on_a_large_table_a_search_starts_with_the_usual_bins_and_may_try_more(model):
    rows = np.arange(50_000.0)[:, None] % 2
    assert "max_bin" not in fw.default_space(model, X=rows[1:])
    assert max(fw.default_space(model, X=rows)["max_bin"]) > 1000
    found = fw.SearchCV(model, n_iter=1, cv=2, refit=False, baseline=False).fit(rows, rows[:, 0])
    assert found.best_params_["max_bin"] < 300


def test_the_prior_prefers_extra_trees_on_a_noisy_table_and_not_on_a_clean_one():
    space = fw.Space(fw.default_space(model := lightgbm_with(), X=X, y=y))
    (data,) = priors_for(space, SampleModels(model, space), X, y, 1000)
    off, on = np.full((2, 1, len(space)), 0.5)
    axis = [dimension.name for dimension in space.dimensions].index("extra_trees")
    off[0, axis], on[0, axis] = 0.25, 0.75
    gains = []
    # The best number of rounds is small on a noisy table.
    for best_size in (20, 1000):
        prior = Prior(data)
        prior.observe_sizes(off.repeat(5, axis=0), np.full(5, best_size), np.zeros(5, dtype=bool))
        gains.append(prior.terms(on)[0, 0] - prior.terms(off)[0, 0])
    assert gains[0] > 0 > gains[1]
