"""XGBRanker and LGBMRanker, whose queries are rebuilt for each fold."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import SKLEARN
from lightgbm import LGBMRanker
from sklearn.base import clone
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRanker

import foldwise as fw
from foldwise.estimator.data.stopping_rows import hold_out
from foldwise.estimator.ndcg import NDCG
from foldwise.fingerprint import fingerprint

rng = np.random.default_rng(0)
SIZES = rng.integers(4, 12, 45)
QID = np.repeat(np.arange(45), SIZES)
X = rng.normal(size=(len(QID), 4))
y = np.digitize(X[:, 0] + rng.normal(size=len(QID)), [0, 1, 2])
RANKERS = [
    XGBRanker(n_jobs=1, max_depth=2, n_estimators=40),
    LGBMRanker(n_jobs=1, verbose=-1, num_leaves=4, min_child_samples=3, force_col_wise=True),
]
each_ranker = pytest.mark.parametrize("model", RANKERS, ids=["xgboost", "lightgbm"])


def sizes_of(rows):
    return np.unique(QID[rows], return_counts=True)[1]


def ndcg(predicted, rows, k=None):
    """By scikit-learn, one query at a time."""
    scores = []
    for query in np.unique(QID[rows]):
        own = QID[rows] == query
        gains = 2.0 ** y[rows][own] - 1
        scores.append(ndcg_score([gains], [predicted[own]], k=k) if gains.any() else 1)
    return np.mean(scores)


@pytest.mark.parametrize("k", [None, 1, 3])
def test_ndcg_is_scikit_learns_with_ties_and_in_any_order(k):
    class Rounding:
        def predict(self, X):
            return X[:, 0].round()

    rows = rng.permutation(len(y))
    score = NDCG(k)(Rounding(), X[rows], y[rows], qid=QID[rows])
    assert score == pytest.approx(ndcg(X[rows, 0].round(), rows, k), rel=1e-12)


@each_ranker
@pytest.mark.parametrize("queries", [{"qid": QID}, {"group": SIZES}, {"groups": QID.astype(str)}])
def test_each_fold_has_whole_queries_and_the_score_of_a_plain_fit(model, queries):
    search = fw.SearchCV(model, {"n_estimators": [3, 12]}, strategy="grid", cv=3)
    results = search.fit(X, y, **queries).results_
    assert (results.metric, results.n_fits) == ("ndcg", 3)
    for row in results.rows:
        for (train, test), score in zip(search.splits_, row.scores("ndcg"), strict=True):
            assert set(QID[train]).isdisjoint(QID[test])
            plain = clone(model).set_params(**row.params)
            plain.fit(X[train], y[train], group=sizes_of(train))
            assert score == pytest.approx(ndcg(plain.predict(X[test]), test), rel=1e-12)
    plain = clone(model).set_params(**search.best_params_).fit(X, y, group=SIZES)
    np.testing.assert_array_equal(search.predict(X), plain.predict(X))
    assert search.score(X, y, **queries) == pytest.approx(ndcg(plain.predict(X), slice(None)))


@each_ranker
@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_is_tuned_on_scattered_rows_with_curves(model, routing):
    rows = np.random.default_rng(1).permutation(len(y))
    search = fw.SearchCV(make_pipeline(StandardScaler(), model), scoring="ndcg@3", cv=3, n_iter=2)
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X[rows], y[rows], qid=QID[rows])
    assert search.results_.record.view.leader.levels.scored_during_fit
    scores, numbers = [], pd.factorize(QID[rows])[0]
    for train, test in search.splits_:
        train = train[np.argsort(numbers[train], kind="stable")]
        plain = clone(search.estimator).set_params(**search.best_params_)
        group = {f"{plain.steps[-1][0]}__group": np.unique(numbers[train], return_counts=True)[1]}
        plain.fit(X[rows][train], y[rows][train], **group)
        scores.append(ndcg(plain.predict(X[rows][test]), rows[test], 3))
    assert search.best_score_ == pytest.approx(np.mean(scores), rel=1e-12)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@each_ranker
def test_it_stops_on_whole_queries(model):
    search = fw.SearchCV(model, {"learning_rate": [0.3]}, cv=3, early_stopping_rounds=3)
    search.fit(X, y, qid=QID)
    train = search.splits_[0][0]
    fit, stop = hold_out(train, 0.1, None, QID[train], False, seed=0)
    plain = clone(model).set_params(learning_rate=0.3, early_stopping_rounds=3)
    stopping = {"eval_set": [(X[stop], y[stop])], "eval_group": [sizes_of(stop)]}
    plain.fit(X[fit], y[fit], group=sizes_of(fit), **stopping)
    rounds = getattr(plain, "best_iteration_", None) or plain.best_iteration + 1
    assert search.results_.folds()["rounds"][0] == rounds < 40


@each_ranker
def test_weights_may_be_by_query_or_by_row(model):
    by_query = np.linspace(0.1, 3, 45)
    search = fw.SearchCV(model, {"n_estimators": [5]}, cv=3)
    scores = [
        search.fit(X, y, qid=QID, sample_weight=weights).best_score_
        for weights in (None, by_query[QID], by_query)
    ]
    assert scores[0] != scores[1] == scores[2]
    weights = by_query if isinstance(model, XGBRanker) else by_query[QID]
    plain = clone(model).set_params(n_estimators=5).fit(X, y, group=SIZES, sample_weight=weights)
    np.testing.assert_allclose(search.predict(X), plain.predict(X), rtol=1e-6)


def test_a_column_named_qid_gives_grid_search_cvs_scores_and_stops_early():
    table, grid = pd.DataFrame(X).add_prefix("x").assign(qid=QID), {"n_estimators": [3, 12]}
    ours = fw.SearchCV(RANKERS[0], grid, strategy="grid", cv=3).fit(table, y)
    theirs = GridSearchCV(RANKERS[0], grid, cv=GroupKFold(3)).fit(table, y, groups=QID)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
    assert ours.set_params(early_stopping_rounds=2).fit(table, y).best_rounds_ <= 12


def test_a_scorer_that_takes_qid_is_given_it_beside_other_metrics():
    scoring = {"top": "ndcg@1", "queries": lambda model, X, y, qid: len(set(qid))}
    search = fw.SearchCV(RANKERS[1], {"n_estimators": [3]}, cv=3, scoring=scoring, refit="top")
    assert search.fit(X, y, group=SIZES).cv_results_["mean_test_queries"][0] == 15


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ({}, "needs to know its queries. Pass qid="),
        ({"group": QID}, "group must hold the number of rows"),
        ({"qid": SIZES}, "qid must hold a query's label for each"),
    ],
)
def test_missing_or_muddled_queries_are_refused(queries, message):
    with pytest.raises(ValueError, match=message):
        fw.SearchCV(RANKERS[1]).fit(X, y, **queries)


@pytest.mark.skipif(SKLEARN < (1, 8), reason="cross_val_score routes nothing to a search's score")
def test_with_routing_it_nests_in_cross_val_score():
    search, cv = fw.SearchCV(RANKERS[1], {"n_estimators": [3]}, cv=2), GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(search, X, y, cv=cv, params={"qid": QID, "groups": QID})
    for score, (train, test) in zip(scores, cv.split(X, y, QID), strict=True):
        search.fit(X[train], y[train], qid=QID[train])
        assert score == pytest.approx(ndcg(search.predict(X[test]), test))


def test_the_scorer_has_the_fingerprint_that_released_stores_hold():
    assert fingerprint(NDCG(5)) == "c65023a6f38f84b81a587fc02937b5b1"
