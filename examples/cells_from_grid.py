"""Start from the book's four-point grid, and go on by Bayesian search and by annealing.

Pass seeds to repeat it with, as in `python cells_from_grid.py 0 1 2`.
"""

import sys

from cells import X, pipeline, scored, space, y

import foldwise as fw

start = {"svc__C": [2**-6, 2], "svc__gamma": [1e-6, 1e-4]}
grid = fw.SearchCV(pipeline, start, strategy="grid", **scored).fit(X, y)
print("grid:", grid.cv_results_["mean_test_score"].round(4))

books_annealer = fw.Anneal(radius=(0.05, 0.15), cooling_coef=0.02, n_initial=4)
for seed in map(int, sys.argv[1:] or [0]):
    for name, strategy, n_iter in (("Bayes", "bayes", 25), ("annealing", books_annealer, 50)):
        options = {"strategy": strategy, "n_iter": n_iter, "initial": grid, "random_state": seed}
        search = fw.SearchCV(pipeline, space, **options, **scored).fit(X, y)
        fits = search.results_.n_fits
        print(f"seed {seed}, {name}: ROC AUC {search.best_score_:.4f} in {fits} fits")
