"""k-NN on tables with ties and undefined distances has the scores of `GridSearchCV`."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw

rng = np.random.default_rng(0)
WITH_EMPTY_ROWS = rng.normal(size=(240, 3))
WITH_EMPTY_ROWS[[7, 150]] = np.nan
TABLES = {"ties": rng.integers(3, size=(240, 3)), "empty rows": WITH_EMPTY_ROWS}
y = rng.normal(size=240)


@pytest.mark.parametrize("table", TABLES)
def test_each_number_of_neighbours_has_the_score_of_grid_search(table):
    model, grid = KNeighborsRegressor(metric="nan_euclidean"), {"n_neighbors": [1, 3, 30]}
    searches = fw.SearchCV(model, grid, strategy="grid", cv=2), GridSearchCV(model, grid, cv=2)
    ours, theirs = (s.fit(TABLES[table], y).cv_results_["mean_test_score"] for s in searches)
    np.testing.assert_array_equal(ours, theirs)
