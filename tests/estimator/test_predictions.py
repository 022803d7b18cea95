import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import query
from sklearn.base import clone
from sklearn.datasets import load_iris, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw

X, y = load_iris(return_X_y=True)
WORDS = pd.Series(np.array(["one", "twö", "<three>"])[y], index=np.arange(150)[::-1])
MODEL = make_pipeline(StandardScaler(), LogisticRegression(C=1.0))
SPACE = {"logisticregression__C": fw.Real(1e-3, 10, log=True)}


def search(model=MODEL, space=SPACE, **options):
    options = {"n_iter": 6, "save_predictions": True, "random_state": 0} | options
    return fw.SearchCV(model, space, **options)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_they_equal_cross_val_predict_also_after_a_reload(n_jobs, tmp_path):
    fitted = search(store=tmp_path / "s.db", n_jobs=n_jobs).fit(X, WORDS)
    best = fw.load(tmp_path / "s.db").predictions(fitted.best_index_).sort_values("row")
    arguments = fitted.best_estimator_, X, WORDS
    assert best["y"].tolist() == WORDS.tolist()
    assert best["prediction"].tolist() == cross_val_predict(*arguments, cv=fitted.splits_).tolist()
    np.testing.assert_allclose(
        best[[f"proba_{label}" for label in fitted.classes_]],
        cross_val_predict(*arguments, cv=fitted.splits_, method="predict_proba"),
    )


def test_every_fold_that_was_scored_has_them_and_they_give_its_score():
    results = search().fit(X, y).results_
    table = results.predictions()
    right = (table["y"] == table["prediction"]).groupby([table["candidate"], table["fold"]]).mean()
    assert "dropped" in results.table()["status"].tolist()
    assert right.to_dict() == results.folds().set_index(["candidate", "fold"])["score"].to_dict()


def test_each_size_of_a_shared_fit_has_its_own():
    X, y = make_regression(60, 3, random_state=0)
    forest = RandomForestRegressor(random_state=0)
    results = search(forest, {"n_estimators": [2, 5]}, strategy="grid").fit(X, y).results_
    assert results.n_fits == 5
    for number, size in enumerate(results.table()["param_n_estimators"]):
        expected = cross_val_predict(clone(forest).set_params(n_estimators=size), X, y)
        np.testing.assert_allclose(results.predictions(number)["prediction"], expected)


def test_several_targets_get_a_column_each():
    X, y = make_regression(30, 3, n_targets=2, random_state=0)
    table = search(Ridge(), {"alpha": [1]}).fit(X, y).results_.predictions()
    np.testing.assert_allclose(table[["y_0", "y_1"]], y)
    expected = cross_val_predict(Ridge(), X, y)
    np.testing.assert_allclose(table[["prediction_0", "prediction_1"]], expected)


def test_scores_without_predictions_never_answer_for_a_search_that_wants_them(tmp_path):
    without = search(save_predictions=False, store=tmp_path / "s.db").fit(X, y).results_
    with pytest.raises(ValueError, match="save_predictions=True"):
        without.predictions()
    with pytest.warns(fw.FoldwiseWarning, match="the setting save_predictions changed"):
        results = search(store=tmp_path / "s.db").fit(X, y).results_
    assert len(results.predictions()) == 30 * results.n_fits


def test_a_model_that_cannot_predict_is_refused():
    with pytest.raises(ValueError, match="save_predictions"):
        search(PCA(), {"n_components": [1, 2]}).fit(X)


def test_a_store_reads_predictions_only_when_they_are_asked_for(tmp_path):
    store = tmp_path / "s.db"
    expected = search(store=store).fit(X, y).results_.predictions()
    loaded = fw.load(store)
    pickled = pickle.dumps(loaded)
    pd.testing.assert_frame_equal(loaded.predictions(), expected)
    query(store, "UPDATE blobs SET data = x'00'")
    assert fw.load(store).has_winner
    with pytest.raises(fw.StoreError, match="damaged"):
        fw.load(store).predictions()
    pd.testing.assert_frame_equal(pickle.loads(pickled).predictions(), expected)
