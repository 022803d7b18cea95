"""The loop's own time and memory, over 100,000 stored fits and over 100,000 reported steps."""

import itertools
import tempfile
import time
from pathlib import Path

import psutil

import foldwise as fw

SPACE = {f"x{i}": fw.Real(0, 1) for i in range(8)} | {"n": fw.Int(1, 99), "k": ["a", "b", "c"]}
N_STEPS, N_RUNS = 100_000, 10


def measure(strategy, racing):
    marks, counter = {}, itertools.count()

    def objective(params, fold):
        if (calls := next(counter)) % 10_000 == 0:
            marks[calls] = time.perf_counter(), psutil.Process().memory_info().rss
        return params["x0"] + params["x1"] * fold

    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "s.db"
        options = {"strategy": strategy, "racing": racing, "max_fits": 100_010, "store": store}
        fw.minimize(objective, SPACE, folds=5, random_state=0, **options)
        size = store.stat().st_size
    print(f"{strategy}, racing={racing}; the store is {size / 1e6:.0f} MB")
    for end in (10_000, 50_000, 100_000):
        seconds, grown = marks[end][0] - marks[end - 10_000][0], marks[end][1] - marks[0][1]
        print(f"  to {end:>7,} fits: {seconds / 10:.3f} ms a fit, memory +{grown / 1e6:.0f} MB")


def _long_run(params, trial):
    if params["uses_dir"]:
        (trial.dir / "model").touch()
    start = time.perf_counter()
    for step in range(1, N_STEPS + 1):
        # Each run is better than the one before, so it is checked all the way and never pruned.
        trial.report(1 / step - params["i"], step)
    return {"loss": -params["i"], "microseconds": 1e6 * (time.perf_counter() - start) / N_STEPS}


def of_reports(label, uses_dir=False, **options):
    with tempfile.TemporaryDirectory() as folder:
        store, space = Path(folder, "a.db"), {"i": range(N_RUNS), "uses_dir": [uses_dir]}
        options |= {"strategy": "grid", "metric": "loss", "pruning": "asha", "store": store}
        folds = fw.minimize(_long_run, space, **options).folds()
        kilobytes = store.stat().st_size / N_RUNS / 1000
    print(f"{label}: {folds.microseconds.max():.1f} µs a report, {kilobytes:.0f} kB a run")


def main(strategy="random", racing="paired", reports_only=False):
    if not reports_only:
        measure(strategy, None if racing == "none" else racing)
    of_reports("Alone")
    of_reports("With a folder", uses_dir=True)
    of_reports("With a folder and a callback", uses_dir=True, callbacks=[id])
    of_reports("The same in a worker", uses_dir=True, callbacks=[id], fit_timeout=600)
