"""The other tuners. Default Optuna runs 100 trials, and the rest get a share of its seconds."""

import functools
import json
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import lightgbm
import numpy as np
import optuna
from headline import spaces
from headline.meter import held_out
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import get_scorer
from sklearn.model_selection import HalvingRandomSearchCV, KFold, StratifiedKFold
from tasks import RMSE

import foldwise as fw

optuna.logging.set_verbosity(optuna.logging.ERROR)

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


def optuna_default(meter):
    space = fw.Space(meter.task.space)
    sampler = optuna.samplers.TPESampler(seed=meter.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(lambda trial: meter.cross_validate(spaces.suggest(trial, space)), n_trials=100)


def optuna_expert(meter):
    """The Wilcoxon pruner over folds. A booster stops early on each validation fold."""
    task, rng = meter.task, np.random.default_rng(meter.seed)
    boosted = _kind(task).startswith(("XGB", "LGBM", "HistGradientBoosting"))
    size = "m__max_iter" if "m__max_iter" in task.space else "m__n_estimators"
    space = fw.Space({n: p for n, p in task.space.items() if not (boosted and n == size)})

    def objective(trial):
        params, scores, rounds = spaces.suggest(trial, space), [], []
        for fold in rng.permutation(task.n_folds).tolist():
            if boosted:
                score, kept = _stop_early(task, params | {size: MOST_ROUNDS}, *meter.splits[fold])
                rounds.append(kept)
            else:
                score = meter.score(params, fold)
            scores.append(score)
            trial.report(score, fold)
            if len(scores) < task.n_folds and trial.should_prune():
                # Optuna's manual advises this over raising TrialPruned, so that TPE learns.
                return np.mean(scores)
        sized = params | {size: round(np.mean(rounds))} if boosted else params
        meter.offer(sized, float(np.mean(scores)))
        return np.mean(scores)

    sampler, pruner = optuna.samplers.TPESampler(seed=meter.seed), optuna.pruners.WilcoxonPruner()
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    while meter.seconds < meter.most_seconds:
        study.optimize(objective, n_trials=1)


def _stop_early(task, params, train, test):
    """The score on a fold, and the rounds kept."""
    pipeline = clone(task.pipeline).set_params(**params)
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


def flaml_automl(meter):
    """FLAML with its own space for the task's library. It gets the table already encoded."""
    from flaml import AutoML

    task, automl = meter.task, AutoML()
    encoder = clone(task.pipeline[:-1])
    X = encoder.fit_transform(task.X)
    kind = "binary" if task.classes else "regression"
    splitter = StratifiedKFold if task.classes else KFold
    folder = tempfile.TemporaryDirectory()
    log, before = Path(folder.name) / "log", meter.seconds
    # FLAML plans by the wall clock, which would count other programs' work against it.
    with mock.patch.object(time, "time", time.process_time):
        automl.fit(
            X,
            task.y.astype(int) if task.classes else task.y,
            task=kind,
            estimator_list=[flaml_learner(task)],
            metric={RMSE: "rmse", "neg_log_loss": "log_loss"}.get(task.scoring, task.scoring),
            eval_method="cv",
            split_type=splitter(task.n_folds, shuffle=True, random_state=meter.seed),
            time_budget=meter.most_seconds - before,
            retrain_full=False,
            n_jobs=1,
            seed=meter.seed,
            log_file_name=str(log),
            verbose=0,
        )

    def refit(estimator):
        estimator.fit(X, task.y)
        scorer = get_scorer(task.scoring)
        return float(scorer(estimator, encoder.transform(task.X_held), task.y_held))

    with folder:
        for record in map(json.loads, log.read_text().splitlines()):
            if "record_id" in record:
                estimator = automl.get_estimator_from_log(str(log), record["record_id"], kind)
                at, score = before + record["wall_clock_time"], -record["validation_loss"]
                meter.picks.append((at, score, functools.partial(refit, estimator)))


def halving(meter):
    """It has a pick only at its end, so each cost gets a search of its own."""
    task = meter.task
    for count in (9, 27, 81):
        before = meter.seconds
        with warnings.catch_warnings(action="ignore"):
            search = HalvingRandomSearchCV(
                task.pipeline,
                spaces.for_sklearn(fw.Space(task.space)),
                n_candidates=count,
                min_resources="exhaust",
                scoring=task.scoring,
                cv=meter.splits,
                refit=False,
                random_state=meter.seed,
            ).fit(task.X, task.y)
        refit = functools.partial(held_out, task, search.best_params_)
        meter.picks.append((meter.seconds - before, search.best_score_, refit))
        # The next search is larger, and would end beyond the last cost that is shown.
        if 2 * (meter.seconds - before) > meter.most_seconds:
            break
