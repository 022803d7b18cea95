"""The loop's own time and memory per fit, with a store, as a search grows to 100,000 fits."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import psutil

import foldwise as fw

SPACE = {f"x{i}": fw.Real(0, 1) for i in range(8)} | {"n": fw.Int(1, 99), "k": ["a", "b", "c"]}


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


if __name__ == "__main__":
    measure(sys.argv[1], None if sys.argv[2] == "none" else sys.argv[2])
