"""Mean rank after 100 calls of an objective with one score, against Optuna's GP and TPE.

Optuna's runs are stored; delete them to redo them.
"""

import functools

import numpy as np
import optuna
import pandas as pd

import foldwise as fw
from benchmarks import runs
from benchmarks.tasks.functions import CONTINUOUS
from benchmarks.tuners.spaces import suggest

CALLS = 100
FOLDER = runs.RESULTS / "single_score"


def tabulated(kind, dataset, seed):
    bench = kind(dataset_name=dataset, seed=seed)
    (metric,) = bench.metric_names
    sign = 1 if bench.directions[metric] == "minimize" else -1
    space = {
        name: fw.Choice(values) if bench.param_types[name] is str else fw.Ordinal(values)
        for name, values in bench.search_space.items()
    }
    return lambda params: sign * bench(params)[metric], space


def problems():
    from hpo_benchmarks import HPOBench, HPOLib, NASBench201

    return CONTINUOUS | {
        f"{kind.__name__} {dataset}": functools.partial(tabulated, kind, dataset)
        for kind in (HPOBench, HPOLib, NASBench201)
        for dataset in kind.available_dataset_names
    }


def lowest(method, name, seed):
    loss, space = problems()[name](seed)
    if method == "foldwise":
        best = fw.minimize(loss, space, n_iter=CALLS, random_state=seed).best_score
    else:
        sampler = optuna.samplers.GPSampler if method == "optuna_gp" else optuna.samplers.TPESampler
        study, space = optuna.create_study(sampler=sampler(seed=seed)), fw.Space(space)
        study.optimize(lambda trial: loss(suggest(trial, space)), n_trials=CALLS)
        best = study.best_value
    return {"loss": float(best)}


def main(seeds=4):
    keys = [(name, seed) for seed in range(seeds) for name in problems()]
    made = {"foldwise": {key: lowest("foldwise", *key) for key in keys}}
    for peer in ("optuna", "optuna_gp"):
        made[peer] = runs.stored(FOLDER, peer, keys, functools.partial(lowest, peer))
    losses = {method: {key: own[key]["loss"] for key in keys} for method, own in made.items()}
    ranks = pd.DataFrame(losses).round(8).rank(axis=1).groupby(level=0).mean()
    print(ranks.round(2).to_string(), "\n")
    is_function = ranks.index.isin(CONTINUOUS)
    for title, rows in (
        ("tabulated", ~is_function),
        ("functions", is_function),
        ("all", ranks.index),
    ):
        part = ranks.loc[rows]
        errors = part.std() / np.sqrt(len(part))
        print(title, *(f"{m} {part[m].mean():.2f} ± {errors[m]:.2f}" for m in made), sep=" | ")
