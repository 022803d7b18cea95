"""Fits per second with one worker and with two, on fits that compute for half a second."""

import time

from functions import ridge

import foldwise as fw

loss, space = ridge(0)


def objective(params, fold):
    until = time.process_time() + 0.5
    while time.process_time() < until:
        pass
    return loss(params) + 0.01 * ((params["depth"] * (fold + 3)) % 7)


for strategy in ("bayes", "random"):
    rates = []
    for n_jobs in (1, 2):
        start = time.perf_counter()
        options = {"strategy": strategy, "max_fits": 100, "n_jobs": n_jobs, "random_state": 0}
        n_fits = fw.minimize(objective, space, folds=5, **options).n_fits
        rates.append(n_fits / (time.perf_counter() - start))
    print(f"{strategy}: {rates[0]:.2f} and {rates[1]:.2f} fits/s, {rates[1] / rates[0]:.2f} times")
