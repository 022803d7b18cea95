"""20 ensemble sizes by 2 other settings by 5 folds, against GridSearchCV, on one core."""

import time

import numpy as np
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier

import foldwise as fw

X, y = load_breast_cancer(return_X_y=True)
MODELS = [
    XGBClassifier(n_jobs=1),
    LGBMClassifier(n_jobs=1, verbose=-1),
    ensemble.HistGradientBoostingClassifier(),
    ensemble.GradientBoostingClassifier(random_state=0),
    ensemble.RandomForestClassifier(random_state=0),
]


def main():
    for model in MODELS:
        size = "max_iter" if "max_iter" in model.get_params() else "n_estimators"
        grid = {size: range(10, 201, 10), "max_depth": [2, 4]}
        ours, theirs = fw.SearchCV(model, grid, strategy="grid"), GridSearchCV(model, grid)
        seconds = []
        for search in (ours, theirs):
            start = time.perf_counter()
            search.fit(X, y)
            seconds.append(time.perf_counter() - start)
        equal = np.array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
        print(
            f"{type(model).__name__}: {ours.results_.n_fits} fits, equal scores: {equal}, "
            f"{seconds[0]:.1f} s against {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.1f} times"
        )
