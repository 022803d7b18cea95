"""How busy four real workers stay on a grid in which one fit in 40 takes 40 times as long."""

import time

from joblib import Parallel, delayed

import foldwise as fw

N_WORKERS, N_FITS, SECONDS = 4, 800, 0.05


def fit(params):
    """Sleep in place of computing, so that the workers need no core each."""
    start = time.time()
    time.sleep(SECONDS * (40 if params["x"] % 40 == 7 else 1))
    return {"start": start, "end": time.time()}


def busy_share(starts, ends):
    return (sum(ends) - sum(starts)) / (N_WORKERS * (max(ends) - min(starts)))


if __name__ == "__main__":
    options = {"strategy": "grid", "metric": "end", "n_jobs": N_WORKERS, "random_state": 0}
    folds = fw.minimize(fit, {"x": range(N_FITS)}, **options).folds()
    print(f"foldwise: {busy_share(folds['start'], folds['score']):.0%}")
    times = Parallel(N_WORKERS)(delayed(fit)({"x": x}) for x in range(N_FITS))
    print(f"joblib: {busy_share([t['start'] for t in times], [t['end'] for t in times]):.0%}")
