"""Search LCBench's training curves, against Optuna with each of its pruners.

`lcbench` is the folder of YAHPO Gym's surrogate (github.com/slds-lmu/yahpo_data). Regret is between
the best last accuracy of 20,000 random configurations and their median. Budgets are in whole runs.
"""

import functools

import numpy as np
import optuna

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import FITS, SCORE, YARDSTICK, Comparison, regret
from benchmarks.meter import Meter
from benchmarks.suites import pruning
from benchmarks.suites.pruning import N_RUNS, PRUNING
from benchmarks.tasks import objectives
from benchmarks.tasks.objectives import LCBENCH_EPOCHS, LCBENCH_SPACE
from benchmarks.tuners import spaces

STORED = runs.RESULTS / "lcbench"
SPACE = fw.Space(LCBENCH_SPACE)
PEERS = {
    YARDSTICK: optuna.pruners.MedianPruner,
    "optuna_asha": lambda: optuna.pruners.SuccessiveHalvingPruner(min_resource=4),
    "optuna_hyperband": lambda: optuna.pruners.HyperbandPruner(4, LCBENCH_EPOCHS),
}
NAMES = pruning.NAMES | {
    "optuna_asha": "Optuna, ASHA from epoch 4",
    "optuna_hyperband": "Optuna, Hyperband from epoch 4",
}


def curve_of(folder, name, params):
    rows = [[epoch + 1, *map(params.get, LCBENCH_SPACE)] for epoch in range(LCBENCH_EPOCHS)]
    return objectives.lcbench_losses(folder, objectives.lcbench_codes(folder)[name], rows)


@functools.cache
def best_and_median(folder, name):
    points = SPACE.points(np.random.default_rng(0).random((20_000, len(SPACE))))
    rows = [[LCBENCH_EPOCHS, *map(SPACE.params(p).get, LCBENCH_SPACE)] for p in points]
    losses = objectives.lcbench_losses(folder, objectives.lcbench_codes(folder)[name], rows)
    return -min(losses), -np.median(losses)


def with_optuna(folder, label, name, seed):
    meter = Meter(name, seed, most_fits=N_RUNS * LCBENCH_EPOCHS)

    def objective(trial):
        params = spaces.suggest(trial, SPACE)
        return pruning.train_with_optuna(meter, params, curve_of(folder, name, params), trial)

    return pruning.study(meter, PEERS[label](), objective)


def with_foldwise(folder, options, name, seed):
    meter = Meter(name, seed, most_fits=N_RUNS * LCBENCH_EPOCHS)
    return pruning.search(meter, SPACE, functools.partial(curve_of, folder, name), options)


def main(lcbench="", methods=tuple(PRUNING), seeds=10, development=False, strategy="bayes"):
    codes = objectives.lcbench_codes(lcbench)
    groups = {"Development": objectives.development(codes)}
    if not development:
        groups = {"Set aside": objectives.set_aside(codes), **groups, "All": codes}
    keys = [(name, seed) for name in [*groups.values()][-1] for seed in range(seeds)]
    all_runs = {
        label: runs.stored(STORED, label, keys, functools.partial(with_optuna, lcbench, label))
        for label in PEERS
    }
    own = functools.partial(with_foldwise, lcbench)
    all_runs |= pruning.own_runs(own, keys, methods, strategy)

    def loss(key, curve):
        return regret(curve[:, SCORE], *best_and_median(lcbench, key[0]))

    regrets = Comparison(all_runs, loss, FITS, without_pick=1)
    output.print_leads(pruning.TITLE, regrets, groups, NAMES, pruning.SHOWN_COSTS)
