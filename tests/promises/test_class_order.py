"""Columns are matched by each model's own `classes_`: in scores, predictions and blends."""

import pickle

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import foldwise as fw

X_all, k_all = make_classification(700, 6, n_informative=4, random_state=0)
X, X_new = X_all[:300], X_all[300:]
SMALL = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "border_count": 8}
SMALL |= {"iterations": 12, "learning_rate": 0.4, "depth": 3}
#: Each model orders its classes otherwise than `np.unique` does.
CASES = {
    "digits": (CatBoostClassifier(**SMALL), np.array(["5", "10"])[k_all]),
    "names": (CatBoostClassifier(**SMALL, class_names=("b", "a")), np.array(["a", "b"])[k_all]),
}
cases = pytest.mark.parametrize(("model", "labels"), CASES.values(), ids=CASES)


def proba_of(model, X, label):
    return model.predict_proba(X)[:, list(model.classes_).index(label)]


@cases
@pytest.mark.parametrize("scoring", ["roc_auc", ["neg_log_loss", "roc_auc"]])
def test_scikit_learns_metrics_get_the_columns_that_they_expect(model, labels, scoring):
    y, positive = labels[:300], max(labels)
    options = {"scoring": scoring, "refit": "roc_auc", "cv": 2, "save_predictions": True}
    found = fw.SearchCV(model, {"iterations": fw.Int(3, 30)}, n_iter=1, **options).fit(X, y)
    assert not any(s.without_short_cut for s in found.results_.record.view.fits[0].scores)
    saved, scores = found.results_.predictions(found.best_index_).set_index("row"), []
    for train, test in found.splits_:
        plain = clone(model).set_params(**found.best_params_).fit(X[train], y[train])
        proba = proba_of(plain, X[test], positive)
        np.testing.assert_array_equal(saved.loc[test, f"proba_{positive}"], proba)
        scores.append(metrics.roc_auc_score(y[test] == positive, proba))
    assert found.best_score_ == pytest.approx(np.mean(scores), abs=1e-12)
    assert min(found.best_score_, found.corrected_score(), found.score(X_new, labels[300:])) > 0.8


@cases
def test_a_metric_of_the_users_gets_what_grid_search_gives_it(model, labels):
    scorer = metrics.make_scorer(lambda y, p: np.mean(p[:9]), response_method="predict_proba")
    grid, options = {"iterations": [3, 9]}, {"scoring": scorer, "cv": 2}
    searches = (
        fw.SearchCV(model, grid, strategy="grid", **options),
        GridSearchCV(model, grid, **options),
    )
    ours, theirs = (s.fit(X, labels[:300]).cv_results_["mean_test_score"] for s in searches)
    np.testing.assert_array_equal(ours, theirs)


def test_a_named_positive_class_scores_as_it_does_in_scikit_learn():
    model, labels = CASES["digits"]
    options = {"response_method": "predict_proba", "pos_label": "10"}
    options = {"scoring": metrics.make_scorer(metrics.average_precision_score, **options), "cv": 2}
    found = fw.SearchCV(model, {"iterations": fw.Int(3, 30)}, n_iter=1, **options)
    plain = clone(model).set_params(**found.fit(X, labels[:300]).best_params_)
    assert found.best_score_ == cross_val_score(plain, X, labels[:300], **options).mean() > 0.8


def blend_of(models, y, threshold=None, **options):
    pipeline, space = Pipeline([("m", LogisticRegression())]), {"m": models}
    if threshold:
        pipeline, space = (
            FixedThresholdClassifier(pipeline, threshold=threshold),
            {"estimator__m": models},
        )
    options = {"strategy": "grid", "cv": 3, "scoring": "neg_brier_score", "blend": True} | options
    return fw.SearchCV(pipeline, space, **options).fit(X, y)


@cases
def test_a_blend_averages_each_class_with_itself(model, labels):
    models = [model, KNeighborsClassifier(), clone(model).set_params(depth=5)]
    found = blend_of(models, labels[:300], scoring="neg_log_loss")
    members = found.results_.blend()
    assert {type(m) for m in members.param_m} == {CatBoostClassifier, KNeighborsClassifier}
    fitted = [clone(member).fit(X, labels[:300]) for member in members.param_m]
    pickled = pickle.dumps(found.blend_)
    assert b"foldwise" not in pickled
    for blend in (found, pickle.loads(pickled)):
        for label in blend.classes_:
            by_hand = members.weight.to_numpy() @ [proba_of(m, X_new, label) for m in fitted]
            np.testing.assert_allclose(proba_of(blend, X_new, label), by_hand)
        assert np.mean(blend.predict(X_new) == labels[300:]) > 0.8


def test_a_blends_threshold_is_on_the_class_that_the_winners_was():
    model, labels = CASES["digits"]
    models = [clone(model).set_params(depth=depth, random_seed=depth) for depth in (2, 3, 4, 5, 6)]
    found = blend_of(models, labels[:300], threshold=0.65, scoring="accuracy", cv=2)
    assert len(found.results_.blend()) > 1
    expected = np.where(proba_of(found, X_new, "10") >= 0.65, "10", "5")
    np.testing.assert_array_equal(found.predict(X_new), expected)


def weighted_loss(y, margins):
    p = expit(margins)
    return (1 + 2 * y) * (p - y), (1 + 2 * y) * p * (1 - p)


@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
@pytest.mark.parametrize("save_predictions", [False, True])
def test_a_model_that_gives_margins_for_probabilities_stays_out_of_the_blend(save_predictions):
    margins = LGBMClassifier(objective=weighted_loss, n_estimators=9, verbose=-1, n_jobs=1)
    models = [margins, KNeighborsClassifier(), LogisticRegression()]
    found = blend_of(models, k_all[:300], scoring="roc_auc", save_predictions=save_predictions)
    assert list(found.results_.table().status) == ["complete"] * 3
    assert len(found.results_.blend()) == 1 or 0 not in found.results_.blend().index


MIX = [KNeighborsClassifier(1), CASES["digits"][0]]


@pytest.mark.parametrize(
    ("method", "fault"),
    [("predict_proba", lambda self, X: np.full((len(X), 2), 0.5)), ("fit", lambda *_: 1 / 0)],
)
def test_a_blend_that_is_not_the_mix_that_was_scored_gives_way_to_the_winner(
    method, fault, monkeypatch
):
    assert isinstance(blend_of(MIX, k_all[:300]).blend_, VotingClassifier)
    monkeypatch.setattr(VotingClassifier, method, fault)
    with pytest.warns(fw.FoldwiseWarning, match="could not be fitted as it was scored"):
        found = blend_of(MIX, k_all[:300])
    assert found.blend_ is found.best_estimator_
    assert found.results_.blend_score == found.best_score_
