"""The SVM experiment of Tidy Modeling with R, on the real table."""

import pytest
from cells import X, pipeline, scored, space, y

import foldwise as fw


def test_the_books_two_winners_get_their_known_scores():
    winners = [
        {"svc__C": [31.8], "svc__gamma": [0.0016]},
        {"svc__C": [23.9], "svc__gamma": [0.0021]},
    ]
    search = fw.SearchCV(pipeline, winners, strategy="grid", refit=False, **scored).fit(X, y)
    assert search.cv_results_["mean_test_score"] == pytest.approx([0.8983, 0.8977], abs=1e-4)


def test_bayes_reaches_the_books_level_from_its_start_grid():
    start = [{"svc__C": C, "svc__gamma": gamma} for C in (2**-6, 2) for gamma in (1e-6, 1e-4)]
    options = {"initial": start, "n_iter": 25, "refit": False, "random_state": 0}
    assert fw.SearchCV(pipeline, space, **options, **scored).fit(X, y).best_score_ >= 0.8975
