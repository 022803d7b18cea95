"""The time that `report` takes, and what runs of 100,000 steps add to a store."""

import tempfile
import time
from pathlib import Path

import foldwise as fw

N_STEPS, N_RUNS = 100_000, 10


def objective(params, trial):
    start = time.process_time()
    for step in range(1, N_STEPS + 1):
        # Each run is better than the one before, so it is checked all the way and never pruned.
        trial.report(1 / step - params["i"])
    return {"loss": -params["i"], "microseconds": 1e6 * (time.process_time() - start) / N_STEPS}


if __name__ == "__main__":
    for pruning in ("asha", "median"):
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "a.db")
            options = {"strategy": "grid", "metric": "loss", "pruning": pruning, "store": store}
            folds = fw.minimize(objective, {"i": range(N_RUNS)}, **options).folds()
            kilobytes = store.stat().st_size / N_RUNS / 1000
        print(f"{pruning}: {folds.microseconds.max():.1f} µs a report, {kilobytes:.0f} kB a run")
