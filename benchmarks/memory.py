"""Peak memory of a search on a million rows by 50 columns with two workers. Linux only.

Pass "foldwise" or "sklearn", and the number of candidates. Memory is the proportional set size
summed over all processes, so that shared pages count once.
"""

import contextlib
import sys
import threading
import time

import numpy as np
import psutil
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw

peak = 0


def watch():
    global peak
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
        time.sleep(0.1)


rng = np.random.default_rng(0)
X = rng.normal(size=(1_000_000, 50))
y = X[:, 0] + rng.normal(size=len(X))
pipeline = make_pipeline(StandardScaler(), Ridge())
grid = {"ridge__alpha": np.logspace(0, 5, int(sys.argv[2]))}
if sys.argv[1] == "foldwise":
    search = fw.SearchCV(pipeline, grid, strategy="grid", n_jobs=2)
else:
    search = GridSearchCV(pipeline, grid, n_jobs=2)

threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
search.fit(X, y)
seconds = time.perf_counter() - start
print(f"{sys.argv[1]}: peak {peak / 1e9:.2f} GB, {seconds:.0f} s, score {search.best_score_:.10f}")
