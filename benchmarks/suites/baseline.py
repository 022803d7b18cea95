"""How often the winner is said to beat the untuned model beyond noise, and how often that is so.

On pure noise no model beats another by accuracy or AUC, so every such claim is false, and is a
switch under `keep_unless_beaten`. On the small tasks, the held-out rows tell.
"""

import warnings
from collections import Counter

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from benchmarks.tasks.small import DEVELOPMENT, SET_ASIDE
from foldwise.analysis.gains import gain_over

#: Each model with its metric and its number of folds.
ON_NOISE = {
    "neighbours": (KNeighborsClassifier(), "accuracy", 5),
    "tree": (DecisionTreeClassifier(random_state=0), "roc_auc", 10),
    "svm": (SVC(), "accuracy", 3),
    "lightgbm": (LGBMClassifier(n_jobs=1, random_state=0), "roc_auc", 5),
}


def on_noise(name, seed, n_rows=200, n_iter=30, level=0.95):
    """The winner's gain over the untuned model."""
    (model, scoring, n_folds), rng = ON_NOISE[name], np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 8)), rng.permutation(n_rows) % 2
    options = {"scoring": scoring, "cv": n_folds, "n_iter": n_iter, "random_state": seed}
    snapshot = fw.SearchCV(model, refit=False, **options).fit(X, y).results_.snapshot
    return gain_over(snapshot, snapshot.winner, snapshot.baseline_scores, level)


def on_task(task, seed):
    """The verdict, and whether the winner is the better on the held-out rows."""
    options = {"scoring": task.scoring, "cv": task.splits(seed), "n_iter": 30, "random_state": seed}
    search = fw.SearchCV(task.pipeline, task.space, refit=False, **options)
    with warnings.catch_warnings(action="ignore", category=fw.FoldwiseWarning):
        low, high = search.fit(task.X, task.y).results_.baseline_gain.interval
    verdict = "better" if low > 0 else "worse" if high < 0 else "within noise"
    return verdict, task.held_out(search.best_params_) > task.held_out({})


def main(noise_seeds=50, task_seeds=1, level=0.95):
    for name in ON_NOISE:
        gains = [on_noise(name, seed, level=level) for seed in range(noise_seeds)]
        ahead, claims = sum(g > 0 for g in gains), sum(g.interval[0] > 0 for g in gains)
        print(f"{name}: of {len(gains)}, {ahead} are ahead and {claims} beyond noise", flush=True)
    tasks = [make() for make in (DEVELOPMENT | SET_ASIDE).values()]
    runs = Counter(on_task(task, seed) for seed in range(task_seeds) for task in tasks)
    for verdict in sorted({verdict for verdict, _ in runs}):
        better, other = runs[verdict, True], runs[verdict, False]
        print(f"Real tables, {verdict}: {better + other} runs, {better} better on held-out rows")
