"""Milliseconds per proposal by the length of the history, with 10 parameters and one thread."""

import itertools
import time

import numpy as np
import optuna

import foldwise as fw
from benchmarks.tasks import fronts
from benchmarks.tasks.functions import CONTINUOUS

loss, space = CONTINUOUS["griewank 10"](0)


def foldwise(history, proposals):
    """A long stretch, so that the refits of the surrogate are counted at their true rate."""
    times = []
    fw.minimize(
        loss,
        space,
        initial=history,
        n_iter=proposals + 1,
        random_state=0,
        on_result=lambda results: times.append(time.process_time()),
    )
    return np.mean(np.diff(times))


def optuna_gp(history, proposals):
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=0))
    ranges = {
        name: optuna.distributions.FloatDistribution(p.low, p.high) for name, p in space.items()
    }
    for row, mean in zip(history.rows, history.table()["mean"], strict=True):
        study.add_trial(
            optuna.trial.create_trial(params=row.params, distributions=ranges, value=mean)
        )
    times = []
    for _ in range(proposals + 1):
        trial = study.ask(ranges)
        study.tell(trial, loss(trial.params))
        times.append(time.process_time())
    return np.mean([after - before for before, after in itertools.pairwise(times)])


def for_fronts():
    """At 200 candidates. A stretch of 40 counts the refits of the surrogates at their true rate."""
    for name in fronts.FUNCTIONS:
        task, times = fronts.task_named(name), []

        def objective(params, task=task, times=times):
            times.append(time.process_time())
            return task.means(params)

        fw.minimize(objective, task.space, metric=task.directions, n_iter=221, random_state=0)
        each = 1000 * np.diff(times[-41:])
        print(f"{name}: mean {each.mean():.0f} ms, longest {each.max():.0f} ms")


def main():
    import torch

    torch.set_num_threads(1)
    for size, ours, theirs in (100, 20, 20), (1000, 100, 3), (10_000, 100, 0):
        # The stretch that is timed has this size at its middle.
        n_iter = size - ours // 2
        history = fw.minimize(loss, space, strategy="random", n_iter=n_iter, random_state=0)
        line = f"{size:>6} candidates: foldwise {1000 * foldwise(history, ours):.1f} ms"
        print(line + (f", Optuna GP {1000 * optuna_gp(history, theirs):.0f} ms" if theirs else ""))
    for_fronts()
