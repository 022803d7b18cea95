"""Milliseconds per proposal for two objectives, at 200 candidates and with one thread."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import foldwise as fw
from fronts.tasks import FUNCTIONS, task_named

if __name__ == "__main__":
    for name in FUNCTIONS:
        task, times = task_named(name), []

        def objective(params, task=task, times=times):
            times.append(time.process_time())
            return task.means(params)

        with threadpool_limits(1):
            results = fw.minimize(
                objective, task.space, metric=task.directions, n_iter=221, random_state=0
            )
        # A stretch of 40 counts the refits of the surrogates at their true rate.
        each = 1000 * np.diff(times[-41:])
        front = f"a front of {len(results.pareto())}"
        print(f"{name}: mean {each.mean():.0f} ms, longest {each.max():.0f} ms, with {front}")
