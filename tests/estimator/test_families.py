"""Several model families in one search."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import foldwise as fw

X, y = make_classification(200, 8, n_informative=3, n_clusters_per_class=1, random_state=1)
BOOSTER = LGBMClassifier(verbose=-1, n_jobs=1)
PIPELINE = Pipeline([("scale", StandardScaler()), ("m", GaussianNB())])


def search(models, pipeline=PIPELINE, **options):
    space = fw.default_space(pipeline, models=models)
    options = {"cv": 3, "scoring": "roc_auc", "random_state": 0} | options
    return fw.SearchCV(pipeline, space, **options).fit(X, y)


def test_each_model_is_a_family_with_its_default_space_or_as_it_is():
    svm, bayes = SVC(), GaussianNB()
    ranges = {f"m__{name}": values for name, values in fw.default_space(svm).items()}
    assert fw.default_space(PIPELINE, models=[svm, bayes]) == [
        {"m": [svm]} | ranges,
        {"m": [bayes]},
    ]
    (family,) = fw.default_space(FixedThresholdClassifier(PIPELINE), models=[svm])
    assert list(family) == ["estimator__m", "estimator__m__C", "estimator__m__gamma"]


@pytest.mark.parametrize(
    ("estimator", "models", "message"),
    [
        (SVC(), [SVC()], "must be a pipeline"),
        (PIPELINE, [], "list of objects"),
        (PIPELINE, SVC(), "list of objects"),
        (PIPELINE, [SVC], "list of objects"),
        (PIPELINE, [SVC(), Ridge()], "all classify, or all regress"),
        (Pipeline([("m", "passthrough")]), [SVC()], "Put one of the models there"),
    ],
)
def test_bad_families_are_refused(estimator, models, message):
    with pytest.raises(ValueError, match=message):
        fw.default_space(estimator, models=models)


def test_each_family_is_first_tried_at_its_priors_best_or_else_at_its_own_values():
    models = [LogisticRegression(), BOOSTER, KNeighborsClassifier(90), SVC()]
    view = search(models, n_iter=4).results_.record.view
    first = [(c.notes["source"], view.space.params(c.point)) for c in view.candidates]
    assert [(source, params["m"]) for source, params in first] == [
        ("prior", models[1]),
        ("prior", models[3]),
        ("default", models[0]),
        ("default", models[2]),
    ]
    assert first[2][1].get("m__C", first[2][1].get("m__alpha")) == 1
    assert [first[3][1][f"m__{n}"] for n in ("n_neighbors", "weights", "p")] == [90, "uniform", 2]


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_model_that_is_best_untuned_is_not_written_off(seed):
    linear = Pipeline([("scale", StandardScaler()), ("m", LogisticRegression())])
    untuned = cross_val_score(linear, X, y, cv=3, scoring="neg_log_loss").mean()
    models = [BOOSTER, RandomForestClassifier(random_state=0), LogisticRegression()]
    results = search(models, n_iter=4, scoring="neg_log_loss", random_state=seed).results_
    row = results.families().set_index("family").loc["LogisticRegression()"]
    assert (row.status, row.best_score) == ("complete", untuned)


def test_a_forest_that_is_far_behind_another_model_is_neither_finished_nor_grown():
    space = fw.default_space(Pipeline([("m", Ridge())]), models=[Ridge(), RandomForestRegressor()])
    space[0]["m__alpha"] = fw.Real(0.01, 1)
    fitted = fw.SearchCV(Pipeline([("m", Ridge())]), space, n_iter=12, cv=3, random_state=0)
    table = fitted.fit(X, X.sum(axis=1)).results_.table()
    forests = table[table.param_m__n_estimators.notna()]
    assert list(forests.status[1:]) == ["dropped"] * (len(forests) - 1) != []
    assert "growth" not in set(table.source)


def test_a_forest_that_leads_the_other_models_is_grown():
    space = fw.default_space(Pipeline([("m", Ridge())]), models=[Ridge(), RandomForestRegressor()])
    space[1]["m__n_estimators"] = [30, 90]
    fitted = fw.SearchCV(Pipeline([("m", Ridge())]), space, n_iter=5, cv=3, random_state=0)
    assert "growth" in set(fitted.fit(X, np.abs(X[:, 0])).results_.table().source)


def test_the_table_of_families_adds_up_and_survives_a_store(tmp_path):
    models = [SVC(), LogisticRegression(), LogisticRegression(solver="nonsense")]
    with pytest.warns(fw.FoldwiseWarning, match="candidates failed"):
        results = search(models, n_iter=9, baseline=False, store=tmp_path / "a.db").results_
    table = results.families()
    assert table.iloc[0][["best_score", "candidate"]].tolist() == [
        results.best_score,
        results.best_index,
    ]
    assert table.best_params[0] == results.best_params
    assert (table.n_fits.sum(), table.n_candidates.sum()) == (results.n_fits, 9)
    assert table.fit_time.sum() == pytest.approx(results.folds().fit_time.sum())
    assert table.iloc[-1].status == "failed"
    assert np.isnan(table.iloc[-1].best_score)
    assert "The best of each family: " in repr(results)
    loaded = fw.load(tmp_path / "a.db").families()
    assert loaded.drop(columns="best_params").equals(table.drop(columns="best_params"))


def test_families_are_named_by_what_they_fix_and_one_that_is_untried_is_listed():
    space = [{"kind": ["a"], "x": [1, 2]}, {"x": [3, 4]}, {"x": [5, 6]}]
    table = fw.minimize(lambda p: -p["x"], space, strategy="grid", n_iter=3).families()
    assert table[["family", "status"]].to_numpy().tolist() == [
        ["family 1", "complete"],
        ["kind=a", "complete"],
        ["family 2", "untried"],
    ]


def test_a_choice_of_models_in_one_dict_gives_families_too():
    space = {"m": [SVC(), LogisticRegression()], "m__C": [0.1, 1]}
    table = fw.SearchCV(PIPELINE, space, strategy="grid").fit(X, y).results_.families()
    assert sorted(table.family) == ["LogisticRegression()", "SVC()"]
    scaled = fw.SearchCV(PIPELINE, {"scale": [StandardScaler(), "passthrough"]}).fit(X, y)
    assert sorted(scaled.results_.families().family) == ["StandardScaler()", "passthrough"]
    assert list(fw.minimize(lambda p: p["x"], {"x": [1, 2]}).families().family) == ["all"]
