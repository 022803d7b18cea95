"""How busy many workers stay, and what they find, on a simulated clock.

A fit's time grows with its rounds, and has log-normal noise of a given sigma. The tuner's own time
is not on the clock.
"""

import contextlib
import heapq
import itertools

import numpy as np
from joblib import Parallel, delayed

import foldwise as fw
from benchmarks.tasks.functions import ridge

FOLDS = 5
#: Simulated time, in units of a typical fit.
HORIZON = 20


def simulate(strategy, n_workers, seed, max_fits=None, sigma=0.2, repeatable=True, horizon=HORIZON):
    """The workers' busy share up to the horizon, the fits made, and the pick's true regret."""
    (loss, space), rng = ridge(seed), np.random.default_rng(seed)
    waves = rng.normal(size=(FOLDS, 3))
    waves -= waves.mean(axis=0)
    options = {"n_jobs": n_workers, "max_fits": max_fits or 10**9, "random_state": seed}
    options["repeatable"] = repeatable
    tuner = fw.Tuner(space, direction="minimize", folds=FOLDS, strategy=strategy, **options)
    now, busy, running = 0.0, 0.0, []
    while max_fits or now < horizon:
        with contextlib.suppress(fw.Waiting):
            while len(running) < n_workers and (task := tuner.ask()) is not None:
                seconds = (task.params["rounds"] / 100) ** 0.5 * rng.lognormal(0, sigma)
                busy += max(min(seconds, horizon - now), 0)
                heapq.heappush(running, (now + seconds, task.id, task))
        if not running:
            break
        now, _, task = heapq.heappop(running)
        p = task.params
        shape = np.sin([np.log(p["rate"]), 6 * p["share"], p["depth"]])
        tuner.tell(task, loss(p) + task.fold + 0.02 * waves[task.fold] @ shape)
    results = tuner.results
    return (
        busy / (horizon * n_workers),
        results.n_fits,
        results.best_score - (FOLDS - 1) / 2 if results.has_winner else np.inf,
    )


def by_workers(strategies):
    print("strategy workers: busy, fits and regret at the horizon; regret after 400 fits")
    for strategy, n in itertools.product(strategies, (1, 16, 64, 256)):
        jobs = [delayed(simulate)(strategy, n, s, fits) for fits in (None, 400) for s in range(4)]
        runs = np.reshape(Parallel(-1)(jobs), (2, 4, 3))
        (busy, fits, regret), (_, _, at_400) = np.median(runs, axis=1)
        print(f"{strategy} {n:>3}: {busy:.0%} {fits:>5.0f} {regret:.4f}; {at_400:.4f}", flush=True)


def with_uneven_fits(strategies):
    print("16 workers, sigma 1.5, 100 typical fit times: busy, fits and regret")
    for strategy, repeatable in itertools.product(strategies, (True, False)):
        options = {"sigma": 1.5, "repeatable": repeatable, "horizon": 100}
        runs = Parallel(-1)(delayed(simulate)(strategy, 16, s, **options) for s in range(4))
        busy, fits, regret = np.median(runs, axis=0)
        print(f"{strategy} {repeatable=}: {busy:.0%} {fits:>5.0f} {regret:.4f}", flush=True)


def main(strategies=("bayes", "random", "swarm", "anneal")):
    by_workers(strategies)
    with_uneven_fits(strategies)
