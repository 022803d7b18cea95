"""A blend against the single winner at equal seconds, within one family and across several.

`python -m held_out.blends` makes the runs that are not stored, and prints the table.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from headline import run
from headline.regret import with_interval
from headline.tables import print_table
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
from tasks import RMSE
from threadpoolctl import threadpool_limits

import foldwise as fw
from foldwise.search import budget
from held_out.losses import as_loss
from held_out.tasks import DEVELOPMENT, MEDIUM

STORED = Path(__file__).parent / "blend_runs"
#: The CPU seconds of a search. No method pays for its refits.
ONE_FAMILY_SECONDS, FAMILIES_SECONDS = 30, 45
#: An SVM has no probabilities to blend, and the titles are text, which only one model here takes.
ONE_FAMILY = [name for name in MEDIUM if name != "insurance"]
FAMILIES = [name for name in MEDIUM if name != "titles"]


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


def record(folder, labels, names, n_seeds):
    for seed in range(n_seeds):
        for name in names:
            for label in labels:
                tasks, method = METHODS[label]
                if name in tasks and (name, seed) not in run.read(folder, label):
                    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
                        result = {"task": name, "seed": seed} | method(MEDIUM[name](), seed)
                    run.keep(folder, label, result)
                    print(label, result, file=sys.stderr)


def gains(folder, label, single):
    """By task and seed, the percent by which a method's held-out loss is below the winner's."""
    own, other = (run.read(folder, name) for name in (label, single))
    losses = {
        key: as_loss(np.array([r[key]["held_out"] for r in (own, other)]))
        for key in own.keys() & other.keys()
    }
    return {key: 100 * (1 - loss / of_single) for key, (loss, of_single) in sorted(losses.items())}


def show(folder):
    by_title = {title: gains(folder, *labels) for title, labels in COMPARISONS.items()}
    rows = []
    for name in MEDIUM:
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
        mean = with_interval(lambda drawn, v=values: v[drawn].mean(), list(found)) if found else ()
        means.append("{:+.2f} ({:+.2f} to {:+.2f})".format(*mean) if found else "")
        medians.append(f"{np.median(values):+.2f}" if found else "")
    title = "How much lower the held-out loss is than the single winner's, in percent"
    print_table(title, ["Task", *by_title], [*rows, means, medians])


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m held_out.blends", description=__doc__)
    parser.add_argument("--folder", type=Path, default=STORED, help="where runs are kept")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--tasks", nargs="+", choices=MEDIUM, default=MEDIUM, metavar="TASK")
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    given = parser.parse_args()
    record(given.folder, given.methods, given.tasks, given.seeds)
    show(given.folder)
