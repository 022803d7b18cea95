"""Mechanisms that the tasks of `held_out` hardly use, each against its absence at equal seconds.

Pass the names of cases to run only those. A figure is the CV loss that the mechanism saves, in
percent, at a quarter, a half and all of the time.
"""

import contextlib
import sys
import time
import warnings

import numpy as np
import without
from held_out import spaces
from lightgbm import LGBMRegressor
from priors.tables import SOURCES, Source, raw
from sklearn.model_selection import KFold
from sklearn.svm import SVR
from sklearn.utils import resample
from tasks import RMSE, encoded
from threadpoolctl import threadpool_limits

import foldwise as fw

TABLES = SOURCES | {
    "Birthdays": Source("mosaicData/Birthdays", "births", np.log, 0, "date"),
    "military": Source("openintro/military", "rank", np.asarray, 0, "grade"),
}


def of_model(ranges):
    return {f"m__{name}": values for name, values in ranges.items()}


SVM = encoded(SVR()), of_model(spaces.SVC)
BOOSTER = (
    encoded(LGBMRegressor(n_jobs=1, verbose=-1, random_state=0), one_hot=False),
    of_model(spaces.LIGHTGBM),
)
#: The patch, the model and its space, the tables, their rows, and the seconds for each search.
CASES = {
    "shares_svm": (without.SHARES, SVM, "check_times baseball star InstEval", 7500, 20),
    "shares_booster": (without.SHARES, BOOSTER, "InstEval Birthdays military", 72_000, 50),
}
SHOWN = np.array([0.25, 0.5, 1])


def losses(patch, model, X, y, seconds, seed):
    found, start = np.full(len(SHOWN), np.nan), time.process_time()

    def note(results):
        spent = time.process_time() - start
        if results.has_winner:
            found[spent <= SHOWN * seconds] = -results.best_score
        return spent >= seconds

    options = {"scoring": RMSE, "refit": False, "on_result": note, "random_state": seed}
    with patch:
        cv = KFold(3, shuffle=True, random_state=seed)
        fw.SearchCV(*model, cv=cv, max_fits=10**6, **options).fit(X, y)
    return found


def compare(name, n_seeds=2):
    patch, model, tables, n_rows, seconds = CASES[name]
    gains = []
    for seed in range(n_seeds):
        for table in tables.split():
            X, y = resample(*raw(TABLES[table]), replace=False, n_samples=n_rows, random_state=0)
            patches = contextlib.nullcontext(), patch
            whole, reduced = (losses(each, model, X, y, seconds, seed) for each in patches)
            gains.append(100 * (reduced / whole - 1))
            print(f"  {table}, seed {seed}: {gains[-1].round(2)}", flush=True)
    mean, median = np.nanmean(gains, axis=0), np.nanmedian(gains, axis=0)
    print(f"{name}: mean {mean.round(2)}, median {median.round(2)}", flush=True)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for name in sys.argv[1:] or CASES:
            compare(name)
