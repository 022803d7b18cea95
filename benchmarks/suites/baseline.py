"""How often the summary says that the winner beats the untuned model, and how often that is so.

On pure noise no model beats another by accuracy or AUC, so every such claim is false. On the small
development tasks, the held-out rows tell.
"""

from collections import Counter

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from benchmarks.tasks.small import DEVELOPMENT
from foldwise.analysis.ties import compare

#: Each model with its metric and its number of folds.
ON_NOISE = {
    "neighbours": (KNeighborsClassifier(), "accuracy", 5),
    "tree": (DecisionTreeClassifier(random_state=0), "roc_auc", 10),
    "svm": (SVC(), "accuracy", 3),
    "lightgbm": (LGBMClassifier(n_jobs=1, verbose=-1, random_state=0), "roc_auc", 5),
}


def on_noise(name, seed, n_rows=200, n_iter=30):
    """The verdict, and the winner's lead in CV score."""
    (model, scoring, n_folds), rng = ON_NOISE[name], np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 8)), rng.permutation(n_rows) % 2
    options = {"scoring": scoring, "cv": n_folds, "n_iter": n_iter, "random_state": seed}
    results = fw.SearchCV(model, refit=False, **options).fit(X, y).results_
    return compare(results.snapshot).verdict, results.best_score - results.baseline_score


def on_task(name, seed):
    """The verdict, and whether the winner is the better on the held-out rows."""
    task = DEVELOPMENT[name]()
    options = {"scoring": task.scoring, "cv": task.splits(seed), "n_iter": 30, "random_state": seed}
    search = fw.SearchCV(task.pipeline, task.space, refit=False, **options).fit(task.X, task.y)
    is_better = task.held_out(search.best_params_) > task.held_out({})
    return compare(search.results_.snapshot).verdict, is_better


def main(noise_seeds=40, task_seeds=1):
    for name in ON_NOISE:
        verdicts, leads = zip(*(on_noise(name, seed) for seed in range(noise_seeds)), strict=True)
        print(
            name,
            dict(Counter(verdicts)),
            f"ahead in {np.mean(np.array(leads) > 0):.0%}",
            flush=True,
        )
    runs = Counter(on_task(name, seed) for name in DEVELOPMENT for seed in range(task_seeds))
    for verdict in sorted({verdict for verdict, _ in runs}):
        better, other = runs[verdict, True], runs[verdict, False]
        print(f"Real tables, {verdict}: {better + other} runs, {better} better on held-out rows")
