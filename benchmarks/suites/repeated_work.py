"""How much of a fit could be shared between candidates, beyond its preprocessing."""

import time

import lightgbm
import numpy as np
import xgboost
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from benchmarks.priors.tables import load

ROUNDS = 200


def timed(work):
    """The result, and the shortest of three times."""
    seconds = []
    for _ in range(3):
        before = time.process_time()
        result = work()
        seconds.append(time.process_time() - before)
    return result, min(seconds)


def binning(name):
    X, y, *_ = load(name)
    quiet = {"n_jobs": 1, "verbose": -1}
    pairs = {
        "XGBoost": (
            lambda: xgboost.QuantileDMatrix(X, y, nthread=1),
            lambda: xgboost.XGBRegressor(n_estimators=ROUNDS, n_jobs=1).fit(X, y),
        ),
        "LightGBM": (
            lambda: lightgbm.Dataset(X, y, params=quiet).construct(),
            lambda: lightgbm.LGBMRegressor(n_estimators=ROUNDS, **quiet).fit(X, y),
        ),
    }
    for library, (bins, fit) in pairs.items():
        share = timed(bins)[1] / timed(fit)[1]
        print(f"{library} on {X.shape}: binning is {share:.0%} of a fit of {ROUNDS} rounds")


def distances(name):
    X, y, X_valid, *_ = load(name, 5000, one_hot=True)
    gamma = 1 / X.shape[1]
    own, across = (euclidean_distances(rows, X, squared=True) for rows in (X, X_valid))

    def from_distances():
        model = SVC(kernel="precomputed").fit(np.exp(-gamma * own), y)
        return model.decision_function(np.exp(-gamma * across))

    plain, seconds = timed(lambda: SVC(gamma=gamma).fit(X, y).decision_function(X_valid))
    shared, shared_seconds = timed(from_distances)
    print(
        f"SVC on {X.shape}: kept distances are {seconds / shared_seconds:.1f} times as fast, take "
        f"{(own.nbytes + across.nbytes) / 1e6:.0f} MB a fold, and move margins by up to "
        f"{np.abs(plain - shared).max():.0e}"
    )


def main():
    for table in ("Chicago", "check_times", "baseball", "InstEval"):
        binning(table)
    for table in ("loanapp", "Caravan", "k401ksubs"):
        distances(table)
