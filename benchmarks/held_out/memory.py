"""Peak memory of a search on one core, beside GridSearchCV's on the first of its candidates.

Each runs in a process of its own. `python -m held_out.memory TASK...`; Linux only.
"""

import multiprocessing
import resource
import sys
import warnings

from sklearn.model_selection import GridSearchCV

import foldwise as fw
from held_out.tasks import TASKS

N_CANDIDATES, N_IN_GRID = 6, 2


def search(name, grid):
    """The peak in MB, and a grid of the first candidates."""
    task = TASKS[name]()
    options = {"scoring": task.scoring, "cv": task.splits(0)}
    if grid is None:
        found = fw.SearchCV(
            task.pipeline, task.space, n_iter=N_CANDIDATES, random_state=0, **options
        )
    else:
        found = GridSearchCV(task.pipeline, grid, **options)
    with warnings.catch_warnings(action="ignore"):
        found.fit(task.X, task.y)
    # With the winner among them, both refit a model of the same kind.
    tried = [found.best_params_, *found.cv_results_["params"]][:N_IN_GRID]
    grid = [{name: [value] for name, value in params.items()} for params in tried]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, grid


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in sys.argv[1:]:
            ours, grid = pool.apply(search, (name, None))
            theirs, _ = pool.apply(search, (name, grid))
            print(
                f"{name}: {ours:.0f} MB against {theirs:.0f} MB, {ours / theirs:.2f} times",
                flush=True,
            )
