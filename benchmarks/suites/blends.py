"""A blend against the single winner at equal seconds, within one family and across several."""

import time
from unittest import mock

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import foldwise as fw
from benchmarks import runs
from benchmarks.measures import mean_with_interval, percent_above
from benchmarks.output import print_table, signed_interval
from benchmarks.tasks.medium import DEVELOPMENT, MEDIUM
from benchmarks.tasks.task import RMSE
from foldwise.search import budget

STORED = runs.RESULTS / "blends"
#: The CPU seconds of a search. No method pays for its refits.
ONE_FAMILY_SECONDS, FAMILIES_SECONDS = 30, 45
TASKS = (*DEVELOPMENT, "police_stops", "doctor_contacts", "earnings", "storms")
#: An SVM has no probabilities to blend, and the titles are text, which only one model here takes.
ONE_FAMILY = [name for name in TASKS if name != "insurance"]
FAMILIES = [name for name in TASKS if name != "titles"]


def with_families(task):
    """The task with an encoder that suits any model, and five families for the last step."""
    kinds = [LGBMRegressor, CatBoostRegressor, ExtraTreesRegressor, MLPRegressor]
    if task.classes:
        kinds = [LGBMClassifier, CatBoostClassifier, ExtraTreesClassifier, MLPClassifier]
    settings = [
        {"n_jobs": 1, "verbose": -1},
        {"thread_count": 1},
        {},
        {"early_stopping": True, "max_iter": 60},
    ]
    models = [kind(random_state=0, **own) for kind, own in zip(kinds, settings, strict=True)]
    models.append(LogisticRegression(max_iter=300) if task.classes else Ridge())
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", max_categories=12, sparse_output=False)
    encode = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    )
    task.pipeline = Pipeline([("encode", encode), ("m", models[0])])
    task.space = fw.default_space(task.pipeline, models=models)
    return task


def ours(task, seed, seconds, blend):
    options = {"scoring": task.scoring, "cv": task.splits(seed), "random_state": seed}
    search = fw.SearchCV(task.pipeline, task.space, max_time=seconds, blend=blend, **options)
    # The wall clock would count other programs' work against it.
    with mock.patch.object(budget, "time", mock.Mock(monotonic=time.process_time)):
        results = search.fit(task.X, task.y).results_
    scorer = get_scorer(task.scoring)
    return {
        "held_out": scorer(search, task.X_held, task.y_held),
        "winner_held_out": scorer(search.best_estimator_, task.X_held, task.y_held),
        "n_members": len(results.blend()) if blend else 1,
        "n_fits": results.n_fits,
    }


def flaml(task, seed, seconds):
    """With all its learners, and its own refit, which for CatBoost stops early."""
    from flaml import AutoML

    automl, encoder = AutoML(), clone(task.pipeline[:-1])
    splitter = StratifiedKFold if task.classes else KFold
    with mock.patch.object(time, "time", time.process_time):
        automl.fit(
            encoder.fit_transform(task.X),
            task.y.astype(int) if task.classes else task.y,
            task="binary" if task.classes else "regression",
            metric={RMSE: "rmse", "neg_log_loss": "log_loss"}.get(task.scoring, task.scoring),
            eval_method="cv",
            split_type=splitter(task.n_folds, shuffle=True, random_state=seed),
            time_budget=seconds,
            n_jobs=1,
            seed=seed,
            verbose=0,
        )
    X, y = encoder.transform(task.X_held), task.y_held
    if not task.classes:
        return {"held_out": -root_mean_squared_error(y, automl.predict(X))}
    proba = automl.predict_proba(X)[:, 1]
    return {
        "held_out": roc_auc_score(y, proba) if task.scoring == "roc_auc" else -log_loss(y, proba)
    }


METHODS = {
    "one_single": (ONE_FAMILY, lambda task, seed: ours(task, seed, ONE_FAMILY_SECONDS, False)),
    "one_blend": (ONE_FAMILY, lambda task, seed: ours(task, seed, ONE_FAMILY_SECONDS, True)),
    "all_single": (FAMILIES, lambda t, seed: ours(with_families(t), seed, FAMILIES_SECONDS, False)),
    "all_blend": (FAMILIES, lambda t, seed: ours(with_families(t), seed, FAMILIES_SECONDS, True)),
    "all_flaml": (FAMILIES, lambda task, seed: flaml(with_families(task), seed, FAMILIES_SECONDS)),
}
COMPARISONS = {
    "One family: the blend": ("one_blend", "one_single"),
    "Five families: the blend": ("all_blend", "all_single"),
    "Five families: FLAML": ("all_flaml", "all_single"),
}


def gains(folder, label, single):
    """By task and seed, the percent by which a method's held-out loss is below the winner's."""
    own, other = (runs.read(folder, name) for name in (label, single))
    return {
        key: -percent_above(own[key]["held_out"], other[key]["held_out"])
        for key in sorted(own.keys() & other.keys())
    }


def show(folder):
    by_title = {title: gains(folder, *labels) for title, labels in COMPARISONS.items()}
    rows = []
    for name in TASKS:
        own = (
            [gain for key, gain in found.items() if key[0] == name] for found in by_title.values()
        )
        rows.append(
            [
                name if name in DEVELOPMENT else f"{name} (set aside)",
                *(f"{np.mean(v):+.2f}" if v else "" for v in own),
            ]
        )
    means, medians = ["Mean"], ["Median"]
    for found in by_title.values():
        values = np.array(list(found.values()))
        means.append(signed_interval(mean_with_interval(values, list(found))) if found else "")
        medians.append(f"{np.median(values):+.2f}" if found else "")
    title = "How much lower the held-out loss is than the single winner's, in percent"
    print_table(title, ["Task", *by_title], [*rows, means, medians])


def main(methods=tuple(METHODS), tasks=TASKS, seeds=1, folder=str(STORED)):
    for label in methods:
        names, method = METHODS[label]
        keys = [(name, seed) for seed in range(seeds) for name in tasks if name in names]
        runs.stored(folder, label, keys, lambda name, seed, run=method: run(MEDIUM[name](), seed))
    show(folder)
