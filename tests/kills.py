"""Kill searches at random moments, resume them, and compare with an uninterrupted run.

The test suite does a few. `python tests/kills.py 12` does that many for every strategy, serially
and with two workers.
"""

import contextlib
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

from helpers import MIXED, NAMES, assert_same, flaky, python, wait_for

import foldwise as fw


def slow(params, fold):
    time.sleep(random.uniform(0, 0.006))
    return flaky(params, fold)


def search(strategy, n_jobs, store=None):
    options = {"folds": 8, "max_fits": 200, "random_state": 5}
    with warnings.catch_warnings(action="ignore"):
        return fw.minimize(slow, MIXED, strategy=strategy, n_jobs=n_jobs, store=store, **options)


def fits_in(store):
    with contextlib.suppress(fw.StoreError):
        return fw.load(store).n_fits
    return 0


def kill_and_resume(strategy, n_jobs, kills, folder, rng):
    """Return how many kills struck the search before it had finished."""
    store, whole, struck = folder / "s.db", search(strategy, n_jobs), 0
    script = f"import kills; kills.search({strategy!r}, {n_jobs}, sys.argv[1])"
    for _ in range(kills):
        target = fits_in(store) + rng.randint(1, max(1, whole.n_fits // (2 * kills)))
        with python(script, store) as process:
            wait_for(lambda t=target: fits_in(store) >= t or process.poll() is not None)
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
        struck += fw.load(store).stop_reason is None
    assert_same(search(strategy, n_jobs, store), whole)
    return struck


if __name__ == "__main__":
    total, rng = 0, random.Random(0)
    for name in NAMES:
        for n_jobs in (1, 2):
            for _ in range(int(sys.argv[1]) // 3):
                with tempfile.TemporaryDirectory() as folder:
                    total += kill_and_resume(name, n_jobs, 3, Path(folder), rng)
            print(f"{name}, n_jobs={n_jobs}: the same table; {total} kills so far", flush=True)
