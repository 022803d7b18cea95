import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators

import foldwise as fw
from foldwise.estimator.default_space import _RANGES
from foldwise.estimator.models import build

X, y = make_classification(60, 5, random_state=0)
KINDS = dict(all_estimators()) | vars(xgboost) | vars(lightgbm)
MODELS = [KINDS[name]() for name in _RANGES if name in KINDS and "Ranker" not in name]
MODELS += [
    SVC(kernel="poly"),
    LogisticRegression(solver="saga"),
    SGDClassifier(penalty="elasticnet"),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_both_ends_of_every_default_space_can_be_fitted(model):
    space = fw.Space(fw.default_space(model))
    target = y if is_classifier(model) or "MultiTask" not in repr(model) else X[:, :2]
    assert set(space.names) <= model.get_params().keys()
    for point in space.points(np.array([[0.0], [1.0]]).repeat(len(space), axis=1)):
        params = space.params(point)
        few = {name: 3 for name in ("n_estimators", "max_iter") if name in model.get_params()}
        assert np.isfinite(build(model, params | few).fit(X, target).predict(X)).all()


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
