"""Replay searches on recorded training curves, against Optuna with each of its pruners.

Regret is between the best last loss of the grid and its median. Optuna runs 100 trials.
"""

import functools

import numpy as np
import optuna

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import FITS, SCORE, YARDSTICK, Comparison, regret
from benchmarks.meter import Meter
from benchmarks.output import OURS
from benchmarks.tasks import training
from benchmarks.tasks.training import GRID, N_EPOCHS, STORED

GROUPS = {
    "Set aside": training.SET_ASIDE,
    "Development": training.DEVELOPMENT,
    "Slow start": training.SLOW_START,
}
PRUNING = {OURS: "asha", "foldwise_median": "median", "foldwise_none": None}
PEERS = {
    YARDSTICK: optuna.pruners.MedianPruner,
    "optuna_asha": optuna.pruners.SuccessiveHalvingPruner,
    "optuna_hyperband": lambda: optuna.pruners.HyperbandPruner(max_resource=N_EPOCHS),
}
NAMES = {
    OURS: "foldwise, ASHA",
    "foldwise_median": "foldwise, median",
    "foldwise_none": "foldwise, no pruning",
    YARDSTICK: "Optuna, median",
    "optuna_asha": "Optuna, ASHA",
    "optuna_hyperband": "Optuna, Hyperband",
}
#: foldwise stops at this share of the yardstick's epochs.
SHARE = 0.5


def train(meter, params, report):
    for loss in training.curve_of(meter.task, params):
        meter.fits += 1
        report(loss)
    meter.offer(params, -loss)
    return loss


def with_optuna(label, name, seed):
    meter = Meter(name, seed)

    def objective(trial):
        # As places in the grid, the values keep their order for the sampler.
        params = {p: values[trial.suggest_int(p, 0, len(values) - 1)] for p, values in GRID.items()}
        steps = iter(range(1, N_EPOCHS + 1))

        def report(loss):
            trial.report(loss, step := next(steps))
            if step < N_EPOCHS and trial.should_prune():
                raise optuna.TrialPruned

        return train(meter, params, report)

    sampler, pruner = optuna.samplers.TPESampler(seed=seed), PEERS[label]()
    study = optuna.create_study(study_name=f"{name} {seed}", sampler=sampler, pruner=pruner)
    study.optimize(objective, n_trials=100)
    return meter.result()


def with_foldwise(pruning, name, seed, most_epochs):
    meter = Meter(name, seed, most_fits=most_epochs)
    fw.minimize(
        lambda params, trial: train(meter, params, trial.report),
        {p: fw.Ordinal(values) for p, values in GRID.items()},
        pruning=pruning,
        n_iter=10**4,
        on_result=lambda results: meter.spent,
        random_state=seed,
    )
    return meter.result() | {"share": SHARE}


def _loss(key, curve):
    scores = -training.curves(key[0])[..., -1]
    return np.minimum(regret(curve[:, SCORE], np.nanmax(scores), np.nanmedian(scores)), 1)


def main(tasks=tuple(training.TASKS), methods=tuple(PRUNING), seeds=10):
    keys = [(name, seed) for name in tasks for seed in range(seeds)]
    all_runs = {
        label: runs.stored(STORED, label, keys, functools.partial(with_optuna, label))
        for label in PEERS
    }
    epochs = {key: SHARE * run["fits"] for key, run in all_runs[YARDSTICK].items()}
    for label in methods:
        all_runs[label] = {key: with_foldwise(PRUNING[label], *key, epochs[key]) for key in keys}
    regrets = Comparison(all_runs, _loss, FITS, without_pick=1)
    costs = output.SHOWN_COSTS[2:]
    output.print_comparison("Mean regret by epochs", regrets, GROUPS, NAMES, 3, costs)
