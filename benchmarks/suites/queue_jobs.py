"""What one job of a queue costs, by the number of tasks that the store holds.

A job opens a tuner and asks, closes it, opens another, and tells. Nothing is kept in memory between
the two, so this is what a process of its own pays once it has imported foldwise.
"""

import statistics
import tempfile
import time
from pathlib import Path

import foldwise as fw

SPACE = {name: fw.Real(0, 1) for name in "xyz"}
SIZES, N_JOBS = (200, 2000, 20_000), 60


def loss(task):
    return sum((value - 0.3) ** 2 for value in task.params.values()) + task.fold


def job_times(strategy, folds, n_tasks, store):
    options = {"direction": "minimize", "name": "queue", "store": store, "folds": folds}
    options |= {"n_iter": 10**5, "n_jobs": 4, "random_state": 0}
    # Random search fills the store, since it proposes far faster than Bayes does.
    with fw.Tuner(SPACE, strategy="random", **options) as tuner:
        for _ in range(n_tasks):
            tuner.tell(task := tuner.ask(), loss(task))
    fw.Tuner(SPACE, strategy=strategy, **options).close()
    for _ in range(N_JOBS):
        start = time.perf_counter()
        with fw.Tuner(SPACE, strategy=strategy, **options) as tuner:
            task = tuner.ask()
        with fw.Tuner(SPACE, strategy=strategy, **options) as tuner:
            tuner.tell(task.id, loss(task))
        yield time.perf_counter() - start


def main():
    print(f"Mean milliseconds of {N_JOBS} jobs, after {SIZES} tasks")
    for strategy, folds in (("random", 1), ("bayes", 1), ("bayes", 5), ("anneal", 1), ("swarm", 1)):
        means = []
        for n_tasks in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                times = job_times(strategy, folds, n_tasks, Path(folder, "queue.db"))
                means.append(f"{1000 * statistics.mean(times):.0f}")
        print(f"{strategy}, {folds} folds: {', '.join(means)}", flush=True)
