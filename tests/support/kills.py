"""Kill or interrupt searches at random moments, resume them, and compare with a whole run.

The test suite does a few. `python tests/support/kills.py 96` does that many for every strategy, and
while a store of format 2 is being migrated. Two workers are slow to start, and get an eighth as
many.
"""

import contextlib
import functools
import itertools
import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from helpers import MIXED, NAMES, ROOT, assert_same, flaky, wait_for
from old_searches import SEARCHES
from systems import PROCESSES

import foldwise as fw

OLD_STORE = ROOT / "tests" / "stores" / "format2_unfinished.db"


def slow(params, fold):
    try:
        time.sleep(random.uniform(0, 0.006))
    except KeyboardInterrupt:
        # scikit-learn's MLP and skorch also catch it, and return what they have so far.
        return -1000
    return flaky(params, fold)


def search(strategy, n_jobs, store=None):
    options = {"folds": 8, "max_fits": 200, "random_state": 5}
    with warnings.catch_warnings(action="ignore"):
        return fw.minimize(slow, MIXED, strategy=strategy, n_jobs=n_jobs, store=store, **options)


uninterrupted = functools.cache(search)


def fits_in(store):
    with contextlib.suppress(fw.StoreError):
        return fw.load(store).n_fits
    return 0


def start(function, *arguments):
    process = PROCESSES.Process(target=function, args=arguments)
    process.start()
    return process


def kill_and_resume(strategy, n_jobs, kills, folder, rng, how=9):
    """Return how many kills struck the search before it had finished. `how` is a signal."""
    store, whole, struck = folder / "s.db", uninterrupted(strategy, n_jobs), 0
    for _ in range(kills):
        target = fits_in(store) + rng.randint(1, max(1, whole.n_fits // (2 * kills)))
        process = start(search, strategy, n_jobs, store)
        wait_for(lambda t=target, p=process: fits_in(store) >= t or not p.is_alive())
        time.sleep(rng.uniform(0, 0.01))
        with contextlib.suppress(OSError):
            os.kill(process.pid, how)
        process.join()
        struck += fw.load(store).stop_reason in (None, "interrupted")
    assert_same(search(strategy, n_jobs, store), whole)
    return struck


def kill_while_migrating(folder, rng):
    """Return whether the kill struck inside the migration's transaction."""
    store = shutil.copy(OLD_STORE, folder / "s.db")
    process = start(SEARCHES["bayes"], store)
    journal = folder / "s.db-journal"
    while not journal.exists() and process.is_alive():
        time.sleep(0.0005)
    time.sleep(rng.uniform(0, 0.012))
    process.kill()
    process.join()
    with contextlib.closing(sqlite3.connect(store)) as connection:
        struck = connection.execute("PRAGMA user_version").fetchone() == (2,)
    for name in ("bayes", "anneal", "swarm"):
        assert_same(SEARCHES[name](store), finished(name))
    return struck


@functools.cache
def finished(name):
    """The old search, resumed with no kill. A new search has other defaults."""
    with tempfile.TemporaryDirectory() as folder:
        return SEARCHES[name](shutil.copy(OLD_STORE, Path(folder, "s.db")))


if __name__ == "__main__":
    # A shell starts a background job with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    n_kills, total, rng = int(sys.argv[1]), Counter(), random.Random(0)
    for name, how in itertools.product(NAMES, (signal.SIGKILL, signal.SIGINT)):
        for n_jobs, n_searches in ((1, n_kills // 6), (2, n_kills // 48)):
            for _ in range(n_searches):
                with tempfile.TemporaryDirectory() as folder:
                    total[how.name] += kill_and_resume(name, n_jobs, 6, Path(folder), rng, how)
            print(f"{name}, n_jobs={n_jobs}: the same table; {dict(total)} so far", flush=True)
    inside = 0
    for _ in range(n_kills):
        with tempfile.TemporaryDirectory() as folder:
            inside += kill_while_migrating(Path(folder), rng)
    print(f"{n_kills} kills of a migrating search, {inside} inside the migration: same tables")
