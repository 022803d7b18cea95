"""The other tuners, set up by someone who knows the task's model."""

import functools
import json
import tempfile
import time
from pathlib import Path
from unittest import mock

import lightgbm
from sklearn.base import clone
from sklearn.metrics import get_scorer

import foldwise as fw
from benchmarks.tasks.task import RMSE
from benchmarks.tuners import peers

PATIENCE = 50
MOST_ROUNDS = 1000
#: FLAML's names for the models that it can tune, by the start of their class names.
FLAML_LEARNERS = {
    "XGB": "xgboost",
    "LGBM": "lgbm",
    "HistGradientBoosting": "histgb",
    "RandomForest": "rf",
    "ExtraTrees": "extra_tree",
    "KNeighbors": "kneighbor",
    "LogisticRegression": "lrl2",
}


def _kind(task):
    return type(task.pipeline[-1]).__name__


def optuna_expert(meter):
    """The Wilcoxon pruner over folds. A booster stops early on each validation fold."""
    task = meter.task
    if not _kind(task).startswith(("XGB", "LGBM", "HistGradientBoosting")):
        peers.optuna_wilcoxon(meter)
        return
    size = "m__max_iter" if "m__max_iter" in task.space else "m__n_estimators"

    def fit(params, fold):
        meter.fits += 1
        score, rounds = _stop_early(task, params | {size: MOST_ROUNDS}, *meter.splits[fold])
        return score, {size: rounds}

    space = fw.Space({name: values for name, values in task.space.items() if name != size})
    peers.pruned_by_folds(meter, space, fit)


def _stop_early(task, params, train, test):
    """The score on a fold, and the rounds kept."""
    pipeline = task.model(params)
    encoder, model = pipeline[:-1], pipeline[-1]
    X, y = encoder.fit_transform(task.X.iloc[train]), task.y[train]
    X_test, y_test = encoder.transform(task.X.iloc[test]), task.y[test]
    if _kind(task).startswith("XGB"):
        model.set_params(early_stopping_rounds=PATIENCE)
        rounds = model.fit(X, y, eval_set=[(X_test, y_test)], verbose=False).best_iteration + 1
    elif _kind(task).startswith("LGBM"):
        callbacks = [lightgbm.early_stopping(PATIENCE, verbose=False)]
        rounds = model.fit(X, y, eval_set=[(X_test, y_test)], callbacks=callbacks).best_iteration_
    else:
        # This model predicts with every round that it fitted, so a long patience would cost it.
        model.set_params(early_stopping=True)
        rounds = model.fit(X, y, X_val=X_test, y_val=y_test).n_iter_
    return get_scorer(task.scoring)(model, X_test, y_test), rounds


def flaml_learner(task):
    return next((v for k, v in FLAML_LEARNERS.items() if _kind(task).startswith(k)), None)


def flaml_automl(meter, n_jobs=1):
    """FLAML with its own space for the task's library, and its own choice of holdout or CV.

    It gets the table already encoded.
    """
    from flaml import AutoML

    task, automl, encoder = meter.task, AutoML(), clone(meter.task.pipeline[:-1])
    meter.restart()
    X, y = encoder.fit_transform(task.X), task.y.astype(int) if task.classes else task.y
    kind = "classification" if task.classes else "regression"
    folder = tempfile.TemporaryDirectory()
    log, before = Path(folder.name) / "log", meter.seconds
    # FLAML plans by the wall clock, which may count other programs' work against it.
    with mock.patch.object(time, "time", lambda: meter.seconds):
        automl.fit(
            X,
            y,
            task=kind,
            estimator_list=[flaml_learner(task)],
            metric={RMSE: "rmse", "neg_log_loss": "log_loss"}.get(task.scoring, task.scoring),
            split_type="time" if task.in_time_order else "auto",
            time_budget=meter.most_seconds - before,
            retrain_full=False,
            n_jobs=n_jobs,
            seed=meter.seed,
            log_file_name=str(log),
            verbose=0,
        )

    def held_out(estimator):
        tables = X, encoder.transform(task.X_held)
        own, held = (automl.model.preprocess(automl.preprocess(table)) for table in tables)
        return float(get_scorer(task.scoring)(estimator.fit(own, y), held, task.y_held))

    with folder:
        for record in map(json.loads, log.read_text().splitlines()):
            if "record_id" in record:
                estimator = automl.get_estimator_from_log(str(log), record["record_id"], kind)
                at, score = before + record["wall_clock_time"], -record["validation_loss"]
                meter.pick(record["config"], score, at, functools.partial(held_out, estimator))
