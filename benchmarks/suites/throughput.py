"""How well real workers are used: on even fits, and where one in 40 takes 40 times as long."""

import time

from joblib import Parallel, delayed

import foldwise as fw
from benchmarks.tasks.functions import ridge

USES_ALL_CORES = True
N_WORKERS, N_FITS, SECONDS = 4, 800, 0.05
loss, space = ridge(0)


def objective(params, fold):
    until = time.process_time() + 0.5
    while time.process_time() < until:
        pass
    return loss(params) + 0.01 * ((params["depth"] * (fold + 3)) % 7)


def two_workers(strategy):
    rates = []
    for n_jobs in (1, 2):
        start = time.perf_counter()
        options = {"strategy": strategy, "max_fits": 100, "n_jobs": n_jobs, "random_state": 0}
        n_fits = fw.minimize(objective, space, folds=5, **options).n_fits
        rates.append(n_fits / (time.perf_counter() - start))
    print(f"{strategy}: {rates[0]:.2f} and {rates[1]:.2f} fits/s, {rates[1] / rates[0]:.2f} times")


def uneven_fit(params):
    """Sleep in place of computing, so that the workers need no core each."""
    start = time.time()
    time.sleep(SECONDS * (40 if params["x"] % 40 == 7 else 1))
    return {"start": start, "end": time.time()}


def busy_share(starts, ends):
    return (sum(ends) - sum(starts)) / (N_WORKERS * (max(ends) - min(starts)))


def main():
    for strategy in ("bayes", "random"):
        two_workers(strategy)
    options = {"strategy": "grid", "metric": "end", "n_jobs": N_WORKERS, "random_state": 0}
    folds = fw.minimize(uneven_fit, {"x": range(N_FITS)}, **options).folds()
    print(f"foldwise: {busy_share(folds['start'], folds['score']):.0%}")
    times = Parallel(N_WORKERS)(delayed(uneven_fit)({"x": x}) for x in range(N_FITS))
    print(f"joblib: {busy_share([t['start'] for t in times], [t['end'] for t in times]):.0%}")
