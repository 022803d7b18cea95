"""LightGBM on 72,000 rows, with and without screening on shares of the rows, at equal seconds.

The tasks of the large tier are set aside, so these are other tables. A figure is the CV loss that
screening saves, in percent, at a quarter, a half and all of the time.
"""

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

TABLES = [
    SOURCES["InstEval"],
    Source("mosaicData/Birthdays", "births", np.log, 0, "date"),
    Source("openintro/military", "rank", np.asarray, 0, "grade"),
]
N_ROWS, SECONDS = 72_000, 50
SHOWN = np.array([0.25, 0.5, 1])


def losses(X, y):
    found, start = np.full(len(SHOWN), np.nan), time.process_time()

    def note(results):
        spent = time.process_time() - start
        if results.has_winner:
            found[spent <= SHOWN * SECONDS] = -results.best_score
        return spent >= SECONDS

    fw.SearchCV(
        encoded(LGBMRegressor(n_jobs=1, verbose=-1, random_state=0), one_hot=False),
        {f"m__{name}": values for name, values in spaces.LIGHTGBM.items()},
        cv=KFold(3, shuffle=True, random_state=0),
        max_fits=10**6,
        scoring=RMSE,
        refit=False,
        on_result=note,
        random_state=0,
    ).fit(X, y)
    return found


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for source in TABLES:
            X, y = resample(*raw(source), replace=False, n_samples=N_ROWS, random_state=0)
            screened = losses(X, y)
            with without.SHARES:
                print(source.table, (100 * (losses(X, y) / screened - 1)).round(2), flush=True)
