"""29 candidates on the cells SVM, by foldwise and by Optuna, each on one core.

Pass a seed to repeat it with another.
"""

import sys
import time

import optuna
from cells import X, pipeline, scored, space, y
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import foldwise as fw


def objective(trial):
    params = {name: trial.suggest_float(name, p.low, p.high, log=True) for name, p in space.items()}
    return cross_val_score(clone(pipeline).set_params(**params), X, y, **scored).mean()


seed = int(sys.argv[1]) if sys.argv[1:] else 0
with threadpool_limits(1):
    start = time.perf_counter()
    search = fw.SearchCV(pipeline, space, n_iter=29, random_state=seed, **scored).fit(X, y)
    ours = time.perf_counter() - start
    print(
        f"foldwise: ROC AUC {search.best_score_:.4f}, {search.results_.n_fits} fits, {ours:.1f} s"
    )

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    start = time.perf_counter()
    study.optimize(objective, n_trials=29)
    theirs = time.perf_counter() - start
    print(f"Optuna:   ROC AUC {study.best_value:.4f}, 290 fits, {theirs:.1f} s")

print(f"foldwise was {theirs / ours:.1f} times faster, its refit included.")
