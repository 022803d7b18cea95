"""LightGBM with and without screening on shares of the rows, at equal seconds.

The tasks of the large tier are set aside, so these are other tables. A figure is the CV loss that
screening saves, in percent, at a quarter, a half and all of the time. Samples go down to
10,000 rows here, which is below the default.
"""

import itertools
import time
import warnings

import numpy as np
import without
from held_out import spaces
from lightgbm import LGBMRegressor
from priors.tables import SOURCES, Source, raw
from sklearn.model_selection import KFold
from sklearn.utils import resample
from tasks import RMSE, encoded
from threadpoolctl import threadpool_limits

import foldwise as fw

BIRTHS = Source("mosaicData/Birthdays", "births", np.log, 0, "date")
RANKS = Source("openintro/military", "rank", np.asarray, 0, "grade")
BRIBES = Source("stevedata/wvs_justifbribe", "f117", np.asarray, 0)
#: The rows, the seconds of a search, the seeds and the tables.
CASES = [
    (300_000, 75, [0], [BIRTHS, RANKS, BRIBES]),
    (72_000, 30, [0, 1], [BIRTHS, RANKS, SOURCES["InstEval"]]),
]
SHOWN = np.array([0.25, 0.5, 1])


def losses(X, y, seconds, seed):
    found, start = np.full(len(SHOWN), np.nan), time.process_time()

    def note(results):
        spent = time.process_time() - start
        if results.has_winner:
            found[spent <= SHOWN * seconds] = -results.best_score
        return spent >= seconds

    fw.SearchCV(
        encoded(LGBMRegressor(n_jobs=1, verbose=-1, random_state=0), one_hot=False),
        {f"m__{name}": values for name, values in spaces.LIGHTGBM.items()},
        cv=KFold(3, shuffle=True, random_state=seed),
        max_fits=10**6,
        scoring=RMSE,
        refit=False,
        on_result=note,
        random_state=seed,
    ).fit(X, y)
    return found


def main():
    for n_rows, seconds, seeds, sources in CASES:
        for source, seed in itertools.product(sources, seeds):
            X, y = resample(*raw(source), replace=False, n_samples=n_rows, random_state=seed)
            with without.LARGE_SAMPLES:
                screened = losses(X, y, seconds, seed)
            with without.SHARES:
                saved = 100 * (losses(X, y, seconds, seed) / screened - 1)
            print(n_rows, source.table, seed, saved.round(2), flush=True)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        main()
