"""Replay searches on recorded training curves, against Optuna with each of its pruners.

Regret is between the best last loss of the grid and its median. Budgets are in whole runs.
"""

import contextlib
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
from benchmarks.tuners import without

GROUPS = {
    "Set aside": training.SET_ASIDE,
    "Development": training.DEVELOPMENT,
    "Slow start": training.SLOW_START,
    "Misleading": training.MISLEADING,
}
PRUNING = {
    OURS: "auto",
    "foldwise_none": None,
    "foldwise_asha": "asha",
    "foldwise_asha_4": fw.ASHA(min_steps=4),
    "foldwise_median": "median",
}
PEERS = {
    YARDSTICK: optuna.pruners.MedianPruner,
    "optuna_asha": optuna.pruners.SuccessiveHalvingPruner,
    "optuna_hyperband": lambda: optuna.pruners.HyperbandPruner(max_resource=N_EPOCHS),
}
NAMES = {
    OURS: "foldwise",
    "foldwise_none": "foldwise, no pruning",
    "foldwise_asha": "foldwise, ASHA",
    "foldwise_asha_4": "foldwise, ASHA from epoch 4",
    "foldwise_median": "foldwise, median",
    YARDSTICK: "Optuna, median",
    "optuna_asha": "Optuna, ASHA",
    "optuna_hyperband": "Optuna, Hyperband",
}
#: `--methods` also takes these, which are the default without one of its parts.
WITHOUT = {
    "without_estimates": without.ESTIMATED_ENDS,
    "without_learning": without.LEARNING_TO_PRUNE,
    "without_unpruned_runs": without.UNPRUNED_RUNS,
}
NAMES |= {label: label.replace("_", " ") for label in WITHOUT}
N_RUNS, TITLE = 20, "Mean regret; and the lead of foldwise"
SHOWN_COSTS = {f"{n:.3g} runs": n / N_RUNS for n in (2, 3, 5, N_RUNS / 3, 10, N_RUNS)}


def train(meter, params, losses, report):
    for epoch, loss in enumerate(losses, start=1):
        meter.fits += 1
        report(loss, epoch)
    meter.offer(params, -loss)
    return loss


def train_with_optuna(meter, params, losses, trial):
    def report(loss, epoch):
        trial.report(loss, epoch)
        if epoch < len(losses) and trial.should_prune():
            raise optuna.TrialPruned

    return train(meter, params, losses, report)


def study(meter, pruner, objective):
    sampler, name = optuna.samplers.TPESampler(seed=meter.seed), f"{meter.task} {meter.seed}"
    study = optuna.create_study(study_name=name, sampler=sampler, pruner=pruner)
    study.optimize(objective, callbacks=[lambda study, _: meter.spent and study.stop()])
    # The last trial overruns the budget, which must not change the scale of the costs.
    return meter.result() | {"fits": meter.most_fits}


def with_optuna(label, name, seed):
    meter = Meter(name, seed, most_fits=N_RUNS * N_EPOCHS)

    def objective(trial):
        # As places in the grid, the values keep their order for the sampler.
        params = {p: values[trial.suggest_int(p, 0, len(values) - 1)] for p, values in GRID.items()}
        return train_with_optuna(meter, params, training.curve_of(name, params), trial)

    return study(meter, PEERS[label](), objective)


def search(meter, space, curve_of, options):
    fw.minimize(
        lambda params, trial: train(meter, params, curve_of(params), trial.report),
        space,
        n_iter=10**4,
        on_result=lambda results: meter.spent,
        random_state=meter.seed,
        **options,
    )
    return meter.result()


def with_foldwise(options, name, seed):
    meter = Meter(name, seed, most_fits=N_RUNS * N_EPOCHS)
    space = {p: fw.Ordinal(values) for p, values in GRID.items()}
    curve_of = functools.partial(training.curve_of, name)
    return search(meter, space, curve_of, options)


def own_runs(run, keys, methods, strategy):
    made = {}
    for label in methods:
        options = {"pruning": "auto" if label in WITHOUT else PRUNING[label], "strategy": strategy}
        with WITHOUT.get(label, contextlib.nullcontext()):
            made[label] = {key: run(options, *key) for key in keys}
    return made


def _loss(key, curve):
    scores = -training.curves(key[0])[..., -1]
    return np.minimum(regret(curve[:, SCORE], np.nanmax(scores), np.nanmedian(scores)), 1)


def main(
    tasks=(*training.TASKS, *training.MISLEADING),
    methods=tuple(PRUNING),
    seeds=20,
    strategy="bayes",
):
    keys = [(name, seed) for name in tasks for seed in range(seeds)]
    all_runs = {
        label: runs.stored(STORED, label, keys, functools.partial(with_optuna, label))
        for label in PEERS
    }
    all_runs |= own_runs(with_foldwise, keys, methods, strategy)
    regrets = Comparison(all_runs, _loss, FITS, without_pick=1)
    output.print_leads(TITLE, regrets, GROUPS, NAMES, SHOWN_COSTS)
