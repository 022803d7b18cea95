"""k-NN searches for each fold's neighbours once."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import foldwise as fw

rng = np.random.default_rng(0)
GRID = {"n_neighbors": [1, 2, 5, 20], "weights": ["uniform", "distance"], "p": [1, 2]}
TABLES = {
    "no ties": rng.normal(size=(300, 3)),
    "some ties": rng.normal(size=(300, 2)).round(1),
    "all ties": rng.integers(3, size=(300, 3)),
    "brute force": rng.normal(size=(300, 20)),
    "brute force with ties": rng.integers(2, size=(300, 20)),
    "sparse": sparse.random(300, 8, 0.3, "csr", random_state=0),
}
y = rng.integers(3, size=300)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("model", "scoring"), [(KNeighborsRegressor(), "r2"), (KNeighborsClassifier(), "neg_log_loss")]
)
def test_shared_neighbours_give_the_scores_of_grid_search(table, model, scoring):
    pipeline = make_pipeline(MaxAbsScaler(), model)
    grid = {f"{pipeline.steps[-1][0]}__{name}": values for name, values in GRID.items()}
    options = {"cv": 2, "scoring": scoring, "refit": False}
    ours = fw.SearchCV(pipeline, grid, strategy="grid", **options).fit(TABLES[table], y)
    theirs = GridSearchCV(pipeline, grid, **options).fit(TABLES[table], y)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))


def test_each_fold_is_searched_once_for_each_distance(monkeypatch):
    calls, search = [], KNeighborsRegressor.kneighbors

    def counted(self, *arguments, **keywords):
        calls.append(self.p)
        return search(self, *arguments, **keywords)

    monkeypatch.setattr(KNeighborsRegressor, "kneighbors", counted)
    fw.SearchCV(KNeighborsRegressor(), GRID, strategy="grid", cv=3).fit(TABLES["no ties"], y)
    assert sorted(calls) == [1, 1, 1, 2, 2, 2]
