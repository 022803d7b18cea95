"""A booster that is fitted with an offset is scored with it, and can predict with it."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from helpers import SKLEARN
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss, mean_squared_error, r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import foldwise as fw
from foldwise.models import adapter_for

rng = np.random.default_rng(0)
X, offset = rng.normal(size=(200, 3)), np.log(rng.uniform(0.05, 1, 200))
counts = rng.poisson(np.exp(offset + 1 + 0.7 * X[:, 0]))
LIGHTGBM = {"verbose": -1, "n_jobs": 1, "num_leaves": 4}
CATBOOST = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "depth": 2}
POISSON = XGBRegressor(objective="count:poisson", max_depth=2, n_jobs=1)


def by_the_library(model, y, offset, train, test):
    """The outputs for the test rows that the library itself works out during a fit."""
    seen = []

    def note(truth, outputs):
        seen.append(np.array(outputs))
        return 0.0 if isinstance(model, XGBRegressor | XGBClassifier) else ("noted", 0.0, False)

    data = {"X": X[train], "y": y[train], "eval_set": [(X[test], y[test])]}
    if isinstance(model, XGBRegressor | XGBClassifier):
        margins = {"base_margin": offset[train], "base_margin_eval_set": [offset[test]]}
        clone(model).set_params(eval_metric=note).fit(**data, **margins, verbose=False)
    else:
        scores = {"init_score": offset[train], "eval_init_score": [offset[test]]}
        clone(model).fit(**data, **scores, eval_metric=note)
    return seen[-1]


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (POISSON, counts),
        (XGBClassifier(max_depth=2, n_jobs=1), counts.clip(0, 1)),
        *(
            (LGBMRegressor(**LIGHTGBM, objective=objective), counts.clip(0, 2) / 4 + 0.1)
            for objective in ("l2", "l1", "poisson", "gamma", "tweedie", "xentropy", "xentlambda")
        ),
        (LGBMRegressor(**LIGHTGBM, reg_sqrt=True), counts),
        (LGBMClassifier(**LIGHTGBM, sigmoid=2), counts.clip(0, 1)),
        (LGBMClassifier(**LIGHTGBM), counts.clip(0, 2)),
    ],
    ids=lambda value: getattr(value, "objective", None) or "",
)
def test_each_score_is_that_of_the_librarys_own_outputs_with_the_offset(model, y):
    own = np.outer(offset, [0, 1, 2]) if y.max() == 2 else offset
    scoring = "neg_log_loss" if is_classifier(model) else "neg_mean_squared_error"
    search = fw.SearchCV(
        model, {"n_estimators": [3, 9]}, strategy="grid", cv=KFold(2), scoring=scoring
    )
    search.fit(X, y, **{adapter_for(model).offset_name: own})
    loss = log_loss if is_classifier(model) else mean_squared_error
    for row in search.results_.rows:
        sized = clone(model).set_params(**row.params)
        expected = [-loss(y[s[1]], by_the_library(sized, y, own, *s)) for s in search.splits_]
        assert row.scores(scoring) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("model", "y", "link"),
    [
        (CatBoostRegressor(**CATBOOST, loss_function="Poisson"), counts, np.exp),
        (CatBoostClassifier(**CATBOOST), counts.clip(0, 1), lambda margins: margins > 0),
    ],
)
def test_catboost_is_scored_with_its_baseline(model, y, link):
    options = {"strategy": "grid", "cv": 2, "scoring": "neg_mean_absolute_error"}
    search = fw.SearchCV(model, {"iterations": [9]}, **options).fit(X, y, baseline=offset)
    errors = []
    for train, test in search.splits_:
        plain = clone(search.best_estimator_).fit(X[train], y[train], baseline=offset[train])
        margins = plain.predict(X[test], prediction_type="RawFormulaVal") + offset[test]
        errors.append(np.abs(y[test] - link(margins)).mean())
    assert search.best_score_ == pytest.approx(-np.mean(errors))


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_is_scored_saved_and_used_with_its_offset(routing):
    with config_context(enable_metadata_routing=routing):
        last = clone(POISSON).set_fit_request(base_margin=True) if routing else POISSON
        pipeline = Pipeline([("scale", StandardScaler()), ("m", last)])
        keyword = {"base_margin" if routing else "m__base_margin": offset}
        options = {"cv": 2, "save_predictions": True, "return_train_score": True}
        search = fw.SearchCV(pipeline, {"m__n_estimators": [9]}, strategy="grid", **options)
        search.fit(X, counts, **keyword)
        best = search.best_estimator_
        expected = best[-1].predict(best[0].transform(X), base_margin=offset)
        np.testing.assert_array_equal(search.predict(X, **keyword), expected)
        assert search.score(X, counts, **keyword) == r2_score(counts, expected)
        with pytest.raises(ValueError, match=f"pass {next(iter(keyword))} to score too"):
            search.score(X, counts)
        with pytest.raises(ValueError, match="one for each of the 3 rows"):
            search.predict(X[:3], **keyword)
    train, test = search.splits_[0]
    scale = StandardScaler().fit(X[train])
    plain = clone(best[-1]).fit(scale.transform(X[train]), counts[train], base_margin=offset[train])
    saved = search.results_.predictions().query("fold == 0").prediction
    np.testing.assert_array_equal(
        saved, plain.predict(scale.transform(X[test]), base_margin=offset[test])
    )
    assert search.cv_results_["mean_train_score"][0] > search.best_score_
    assert f"predict(X, {next(iter(keyword))}=...)" in repr(search.results_)
    with pytest.raises(TypeError, match="no keyword but a booster's offset"):
        search.predict(X, output_margin=True)


def test_a_blend_or_a_function_of_the_model_is_told_that_it_gets_no_offset():
    search = fw.SearchCV(POISSON, {"n_estimators": [2, 4]}, strategy="grid", cv=2)
    with pytest.warns(fw.FoldwiseWarning, match="a mix cannot predict with an offset"):
        clone(search).set_params(blend=True).fit(X, counts, base_margin=offset)
    with pytest.warns(fw.FoldwiseWarning, match="must add the rows' offsets itself"):
        search.set_params(scoring=lambda model, X, y: model.get_booster().num_boosted_rounds())
        assert search.fit(X, counts, base_margin=offset).best_score_ == 4


@pytest.mark.skipif(SKLEARN < (1, 8), reason="cross_val_score routes nothing to a search's score")
def test_a_nested_search_is_scored_with_its_offset():
    with config_context(enable_metadata_routing=True):
        model = clone(POISSON).set_fit_request(base_margin=True)
        search = fw.SearchCV(model, {"n_estimators": [9]}, strategy="grid", cv=2)
        nested = cross_val_score(search, X, counts, cv=3, params={"base_margin": offset})
        alone = search.set_params(cv=3).fit(X, counts, base_margin=offset)
    assert nested.mean() == pytest.approx(alone.best_score_)
