"""Peak memory beside GridSearchCV's, for a large table, many folds and real tasks. Linux only.

Each search runs in a process of its own. Memory is the proportional set size, summed over that
process and its workers, so that shared pages count once.
"""

import contextlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import joblib
import numpy as np
import psutil
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from benchmarks.tasks.medium import BOOSTED, TASKS

N_CANDIDATES, N_IN_GRID = 6, 2


def _grid_search(is_ours, model, grid, **options):
    if is_ours:
        return fw.SearchCV(model, grid, strategy="grid", **options)
    return GridSearchCV(model, grid, **options)


def large_table(is_ours):
    """A million rows by 50 columns, with two workers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 50))
    model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": np.logspace(0, 5, 12)}
    _grid_search(is_ours, model, grid, n_jobs=2).fit(X, X[:, 0] + rng.normal(size=len(X)))


def many_folds(is_ours):
    """100 folds of a million rows, with a model that needs no memory."""
    X, y = np.zeros((1_000_000, 1)), np.random.default_rng(0).normal(size=1_000_000)
    cv = KFold(100, shuffle=True, random_state=0)
    _grid_search(is_ours, DummyRegressor(), {"strategy": ["mean"]}, cv=cv).fit(X, y)


def on_task(name, grid, side_by_side):
    """Run foldwise, or else GridSearchCV on a grid. Return a grid of the first candidates.

    `side_by_side` lets both have two fits at once, in threads, which needs two cores.
    """
    task = TASKS[name]()
    if side_by_side and not grid:
        task.pipeline.set_params(m__n_jobs=None)
    options = {"scoring": task.scoring, "cv": task.splits(0)}
    search = fw.SearchCV(task.pipeline, task.space, n_iter=N_CANDIDATES, random_state=0, **options)
    if grid:
        search = GridSearchCV(task.pipeline, grid, n_jobs=1 + side_by_side, **options)
    with joblib.parallel_config("threading") if grid else contextlib.nullcontext():
        search.fit(task.X, task.y)
    # With the winner among them, both refit a model of the same kind.
    tried = [search.best_params_, *search.cv_results_["params"]][:N_IN_GRID]
    return [{name: [value] for name, value in params.items()} for params in tried]


def peak(function, *arguments):
    """Return the peak in GB, and the function's result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future, most = pool.submit(function, *arguments), 0
        while not future.done():
            with contextlib.suppress(psutil.NoSuchProcess):
                children = psutil.Process().children(recursive=True)
                most = max(most, sum(child.memory_full_info().pss for child in children))
            time.sleep(0.05)
        return most / 1e9, future.result()


def main(tasks=("votes", "titles", "flights")):
    def show(name, ours, theirs):
        print(f"{name}: {ours:.2f} GB against {theirs:.2f} GB, {ours / theirs:.2f} times")

    for case in (large_table, many_folds):
        show(case.__name__, peak(case, True)[0], peak(case, False)[0])
    for name in tasks:
        for side_by_side in (False, True) if name in BOOSTED else (False,):
            ours, grid = peak(on_task, name, None, side_by_side)
            theirs = peak(on_task, name, grid, side_by_side)[0]
            show(f"{name}, two at once" if side_by_side else name, ours, theirs)
