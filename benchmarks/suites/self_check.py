"""The share of a default search that goes into checking its short cuts."""

import time
from unittest import mock

from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.estimator.fitting.sizes import CheckedShortCuts

TABLES = {
    "150 rows": load_iris(return_X_y=True),
    "569 rows": load_breast_cancer(return_X_y=True),
    "5,000 rows": make_classification(5000, 12, n_informative=8, random_state=0),
}
MODELS = [
    XGBClassifier(n_jobs=1),
    LGBMClassifier(verbose=-1, n_jobs=1),
    ensemble.HistGradientBoostingClassifier(),
    CatBoostClassifier(thread_count=1),
]


def seconds(model, X, y):
    """Those of the check, and those of the whole search."""
    agrees, spent = CheckedShortCuts._agrees, []

    def timed(*arguments):
        start = time.process_time()
        try:
            return agrees(*arguments)
        finally:
            spent.append(time.process_time() - start)

    start = time.process_time()
    with mock.patch.object(CheckedShortCuts, "_agrees", timed):
        fw.SearchCV(model, random_state=0).fit(X, y)
    return sum(spent), time.process_time() - start


def main():
    for name, table in TABLES.items():
        # The last two take many minutes on a larger table, which only makes the share smaller.
        for model in MODELS if len(table[1]) < 500 else MODELS[:-2]:
            check, whole = seconds(model, *table)
            share = f"{check / whole:.2%} of {whole:.1f} s"
            print(f"{name:>10} {type(model).__name__:<31} {share}", flush=True)
