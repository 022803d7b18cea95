"""Start from the book's four-point grid, and go on by Bayesian search and by annealing."""

from cells import X, pipeline, scored, space, y

import foldwise as fw

start = {"svc__C": [2**-6, 2], "svc__gamma": [1e-6, 1e-4]}
grid = fw.SearchCV(pipeline, start, strategy="grid", **scored).fit(X, y)
print("grid:", grid.cv_results_["mean_test_score"].round(4))

for strategy, n_iter in (("bayes", 25), ("anneal", 50)):
    options = {"strategy": strategy, "n_iter": n_iter, "initial": grid, "random_state": 0}
    search = fw.SearchCV(pipeline, space, **options, **scored).fit(X, y)
    print(f"\n{strategy}: {search.results_}")
