"""`blend=True`: its weights, its honest score, its budget, and the model that it leaves."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.analysis.blending import MOST_MEMBERS, Blender, greedy_counts

X_all, y_all = make_friedman1(2300, 6, noise=1, random_state=0)
X, y, X_new, y_new = X_all[:300], y_all[:300], X_all[300:], y_all[300:]
CV = KFold(3, shuffle=True, random_state=0)
MODELS = [Ridge(), KNeighborsRegressor(), DecisionTreeRegressor(random_state=0)]
PIPELINE = Pipeline([("scale", StandardScaler()), ("m", Ridge())])
LIGHTGBM = {"verbose": -1, "n_jobs": 1, "force_col_wise": True}


def search(space=None, data=(X, y), keywords=None, **options):
    space = space or fw.default_space(PIPELINE, models=MODELS)
    usual = {"cv": CV, "scoring": "neg_mean_squared_error", "random_state": 0, "blend": True}
    return fw.SearchCV(PIPELINE, space, **usual | options).fit(*data, **keywords or {})


def plain_greedy(predictions, truth):
    """Caruana's selection, written out. It gives each model's weight."""
    picked, prefixes = [], []
    for _ in range(25):
        losses = [
            np.mean((predictions[[*picked, i]].mean(axis=0) - truth) ** 2)
            for i in range(len(predictions))
        ]
        picked.append(int(np.argmin(losses)))
        prefixes.append((round(min(losses), 9), len(picked)))
    n = min(prefixes)[1]
    return np.bincount(picked[:n], minlength=len(predictions)) / n


def test_weights_and_score_are_those_of_a_plain_selection_on_plain_predictions():
    fitted = search({"m": MODELS}, strategy="grid")
    predictions = np.array(
        [cross_val_predict(clone(PIPELINE).set_params(m=m), X, y, cv=CV) for m in MODELS]
    )
    table = fitted.results_.blend().sort_values("candidate")
    np.testing.assert_allclose(table.weight, plain_greedy(predictions, y))
    scores = []
    for train, test in CV.split(X):
        mixed = plain_greedy(predictions[:, train], y[train]) @ predictions[:, test]
        scores.append(-mean_squared_error(y[test], mixed))
    assert fitted.results_.blend_score == pytest.approx(np.mean(scores), rel=1e-6)
    assert fitted.results_.blend_score < -mean_squared_error(y, table.weight @ predictions)


def test_it_predicts_as_its_members_do_and_beats_the_winner_on_new_rows():
    fitted = search(max_fits=60)
    table = fitted.results_.blend()
    params = [fitted.results_.rows[i].params for i in table.candidate]
    members = [clone(PIPELINE).set_params(**clone(p, safe=False)).fit(X, y) for p in params]
    expected = table.weight @ np.array([member.predict(X_new) for member in members])
    np.testing.assert_allclose(fitted.predict(X_new), expected)
    assert type(fitted.blend_) is VotingRegressor
    assert fitted.score(X_new, y_new) == pytest.approx(-mean_squared_error(y_new, expected))
    assert -fitted.score(X_new, y_new) < 0.95 * mean_squared_error(
        y_new, fitted.best_estimator_.predict(X_new)
    )
    assert fitted.best_params_ == fitted.results_.best_params
    refitted = clone(fitted.blend_).fit(X_new, y_new)
    assert not np.allclose(refitted.predict(X), fitted.predict(X))


def test_it_opens_without_foldwise(tmp_path):
    fitted = search({"m": MODELS})
    (tmp_path / "blend").write_bytes(pickle.dumps((fitted.blend_, X[:1])))
    script = (
        "import pickle, sys; sys.modules['foldwise'] = None\n"
        "model, X = pickle.load(open(sys.argv[1], 'rb')); print(model.predict(X)[0])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "blend"])
    assert float(output) == fitted.predict(X[:1])[0]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_keep_their_labels_and_models_without_probabilities_stay_out(n_classes):
    table, numbers = make_classification(
        1500, 8, n_informative=5, n_classes=n_classes, random_state=0
    )
    table, labels = pd.DataFrame(table).add_prefix("x"), np.array(list("cab"))[numbers]
    booster = LGBMClassifier(**LIGHTGBM, class_weight={"a": 1.1, "c": 1}, n_estimators=20)
    pipeline = Pipeline([("scale", StandardScaler()), ("m", booster)])
    space = {"m": [booster, LogisticRegression(), KNeighborsClassifier(), SVC(C=0.001)]}
    fitted = fw.SearchCV(
        pipeline,
        space,
        scoring="roc_auc_ovr" if n_classes > 2 else "roc_auc",
        strategy="grid",
        blend=True,
        cv=3,
    )
    with pytest.warns(fw.FoldwiseWarning, match="failed") if n_classes > 2 else np.errstate():
        fitted.fit(table[:400], labels[:400])
    assert type(fitted.blend_) is VotingClassifier
    assert 3 not in set(fitted.results_.blend().candidate)
    assert not hasattr(fitted, "decision_function")
    proba = fitted.predict_proba(table[400:])
    np.testing.assert_array_equal(
        fitted.classes_[proba.argmax(axis=1)], fitted.predict(table[400:])
    )
    assert log_loss(labels[400:], proba) < 0.8 * np.log(n_classes)


def test_where_a_mix_does_not_help_it_is_the_winner_alone():
    fitted = search({"m__alpha": [1e2, 1e3, 1e4]}, baseline=False)
    assert fitted.blend_ is fitted.best_estimator_
    assert list(fitted.results_.blend().weight) == [1]
    assert fitted.results_.blend_score == fitted.best_score_
    assert "The blend is the winner alone" in repr(fitted.results_)
    assert not hasattr(fitted.set_params(blend=False).fit(X, y), "blend_")
    assert fitted.results_.blend_score is None


def test_it_finishes_dropped_candidates_within_the_budget_and_repeatably(tmp_path):
    fitted = search(max_fits=60, store=tmp_path / "a.db")
    view = fitted.results_.record.view
    dropped = {e.candidate for e in view.log if isinstance(e, fw.events.Dropped)}
    assert dropped & {id for id, *_ in view.blended.members}
    assert 0 < view.n_extra_fits <= 12
    assert fitted.results_.n_fits <= 60
    again = search(max_fits=60, store=tmp_path / "a.db")
    assert_same(again.results_, fitted.results_)
    np.testing.assert_array_equal(again.predict(X), fitted.predict(X))
    assert fw.load(tmp_path / "a.db").blend_score == fitted.results_.blend_score


def test_with_workers_it_is_repeatable():
    first, second = (search(max_fits=45, n_jobs=2) for _ in range(2))
    assert_same(first.results_, second.results_)
    assert first.results_.blend_score == second.results_.blend_score


def test_by_time_some_are_finished_before_the_deadline(monkeypatch):
    fits = []
    monkeypatch.setattr(
        "foldwise.search.budget.Budget.seconds", property(lambda _: 100 * len(fits))
    )
    note = [lambda event: isinstance(event, fw.events.Scored) and fits.append(event)]
    results = search(max_time=5000, callbacks=note).results_
    assert results.stop_reason == "max_time"
    assert results.record.view.n_extra_fits > 0
    assert len(fits) <= 50


def test_members_are_refitted_with_their_rounds_and_the_weights():
    booster = LGBMRegressor(**LIGHTGBM, learning_rate=0.3, num_leaves=4)
    weights = np.linspace(0.5, 2, len(y))
    fitted = search(
        {"m": [booster, DecisionTreeRegressor(max_depth=6, random_state=0), SVR(C=10)]},
        keywords={"sample_weight": weights},
        early_stopping_rounds=3,
        strategy="grid",
    )
    member, rounds = fitted.blend_.named_estimators_["candidate_0"], fitted.results_.rows[0].rounds
    plain = clone(PIPELINE).set_params(m=clone(booster), m__n_estimators=rounds)
    assert rounds < 100
    np.testing.assert_array_equal(
        member.predict(X), plain.fit(X, y, m__sample_weight=weights).predict(X)
    )


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(1, test_size=0.5, random_state=0),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
)
def test_no_row_chooses_the_weights_that_it_is_scored_with(cv, monkeypatch):
    left_out, weights = [], Blender.weights

    def spy(self, view, splits, without=()):
        left_out.extend(without)
        return weights(self, view, splits, without)

    monkeypatch.setattr(Blender, "weights", spy)
    fitted = search({"m": MODELS}, cv=cv, strategy="grid")
    assert left_out == [row for _, test in fitted.splits_ for row in test]
    assert len(fitted.results_.blend()) > 1


def test_a_blend_has_few_members():
    counts = greedy_counts(
        np.random.default_rng(0).normal(size=(30, 500)), lambda t: (t**2).mean(axis=1)
    )
    assert np.count_nonzero(counts) == MOST_MEMBERS


def test_the_summary_and_report_give_members_weights_time_and_score(tmp_path):
    results = search({"m": MODELS}, strategy="grid", save_predictions=True).results_
    for text in (repr(results), results.report(tmp_path / "a.html").read_text()):
        assert f"The blend of 3 candidates scores {results.blend_score:.4g}, and" in text
        assert "Both are optimistic" in text
        assert "It predicts 1,000 rows in" in text
        assert f"{results.blend().weight.iloc[0]:.0%}" in text


def test_what_cannot_be_blended_is_said_before_any_fit():
    with pytest.raises(ValueError, match="needs refit"):
        search(refit=False)
    with pytest.warns(fw.FoldwiseWarning, match="needs classifiers with predict_proba"):
        fitted = fw.SearchCV(SVC(), {"C": [1, 2]}, blend=True).fit(X, y > 14)
    assert fitted.blend_ is fitted.best_estimator_
    assert "alone, as a mix needs classifiers with" in repr(fitted.results_)
    with pytest.warns(fw.FoldwiseWarning, match="needs one target"):
        search({"m": MODELS}, (X, np.column_stack([y, y])))
    with pytest.raises(ValueError, match="blend=True"):
        search({"m": MODELS}, blend=False).results_.blend()


def test_a_scorer_that_looks_inside_the_model_leaves_the_winner_alone():
    def scorer(model, X, y):
        return model[-1].score(model[0].transform(X), y)

    with pytest.warns(fw.FoldwiseWarning, match="needs more of a model"):
        fitted = search({"m": MODELS}, scoring=scorer, strategy="grid")
    assert fitted.blend_ is fitted.best_estimator_


@pytest.mark.parametrize("target", [y[:, None], pd.DataFrame(y), y + 1.7e9])
def test_a_column_of_targets_or_a_large_offset_changes_nothing(target):
    plain, other = (search({"m": MODELS[:2]}, (X, t), strategy="grid") for t in (y, target))
    offset = np.ravel(target)[0] - y[0]
    assert len(other.results_.blend()) == 2
    np.testing.assert_allclose(other.predict(X) - offset, plain.predict(X), atol=1e-4)


def test_the_blend_decides_by_the_winners_threshold():
    pipeline = Pipeline([("m", LogisticRegression())])
    space = {"estimator__m": [LogisticRegression(), KNeighborsClassifier(9)]}
    model = FixedThresholdClassifier(pipeline, threshold=0.15)
    fitted = fw.SearchCV(model, space, scoring="neg_brier_score", blend=True).fit(X, y > 14)
    assert type(fitted.blend_.estimator_) is VotingClassifier
    proba = fitted.predict_proba(X_new)[:, 1]
    np.testing.assert_array_equal(fitted.predict(X_new), proba >= 0.15)
    assert b"foldwise" not in pickle.dumps(fitted.blend_)
