"""Limits and several objectives, against Optuna's default sampler and its GP sampler.

A run's score is the hypervolume of its complete candidates that meet the limits. With `--set`, use
`--tasks development`, whose runs have no peers and are not stored.
"""

import functools

import numpy as np
import optuna

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import FITS, SCORE, YARDSTICK, Comparison
from benchmarks.meter import Meter
from benchmarks.output import OURS
from benchmarks.tasks.fronts import DEVELOPMENT, FUNCTIONS, TABLES, Function, task_named

STORED = runs.RESULTS / "fronts"
N_TRIALS = 100
GROUPS = {"functions": FUNCTIONS, "tables": TABLES, "development": DEVELOPMENT}
SAMPLERS = {YARDSTICK: optuna.samplers.TPESampler, "optuna_gp": optuna.samplers.GPSampler}
NAMES = {OURS: "foldwise", YARDSTICK: "Optuna", "optuna_gp": "Optuna GP"}


def _result(task, seed, found):
    """`found` has the cost and the mean scores of each complete candidate."""
    meter, so_far = Meter(task, seed), []
    for meter.fits, means in sorted(found, key=lambda each: each[0]):
        so_far.append(means)
        meter.offer(None, round(task.hypervolume(so_far), 6))
    return meter.result()


def with_optuna(label, name, seed):
    task, found = task_named(name), []

    def objective(trial):
        params = {}
        for param, values in task.space.items():
            suggest = trial.suggest_int if isinstance(values, fw.Int) else trial.suggest_float
            params[param] = suggest(param, values.low, values.high, log=values.log)
        means = task.means(params, seed)
        found.append(((trial.number + 1) * task.n_folds, means))
        for key, violation in task.violations(means).items():
            trial.set_constraint(key, violation)
        return [means[metric] for metric in task.directions]

    directions = list(task.directions.values())
    study = optuna.create_study(directions=directions, sampler=SAMPLERS[label](seed=seed))
    study.optimize(objective, n_trials=N_TRIALS)
    return _result(task, seed, found)


def with_foldwise(name, seed, share=1.0):
    task, costs, fits = task_named(name), {}, []

    def count(event):
        if isinstance(event, fw.events.Result | fw.events.BaselineScored):
            fits.append(event)
        elif isinstance(event, fw.events.Finished):
            costs[event.candidate] = len(fits)

    options = {
        "metric": task.directions,
        "subject_to": task.limits,
        "max_fits": round(share * N_TRIALS * task.n_folds),
        "callbacks": [count],
        "random_state": seed,
    }
    try:
        if isinstance(task, Function):
            results = fw.minimize(task.means, task.space, **options)
        else:
            options |= {"cv": task.splits(seed), "scoring": task.scoring, "refit": False}
            results = fw.SearchCV(task.model, task.space, **options).fit(task.X, task.y).results_
    except fw.NoWinnerError as error:
        results = error.results
    found = [
        (costs[row.candidate.id], {m: np.mean(row.scores(m)) for m in results.metrics})
        for row in results.rows
        if row.status == "complete"
    ]
    return _result(task, seed, found)


def _compare(names, n_seeds):
    keys = [(name, seed) for name in names for seed in range(n_seeds)]
    makers = {label: functools.partial(with_optuna, label) for label in SAMPLERS}
    makers[OURS] = with_foldwise
    all_runs = {label: runs.stored(STORED, label, keys, make) for label, make in makers.items()}

    def loss(key, curve):
        lasts = (all_runs[YARDSTICK][key[0], seed]["curve"][-1][SCORE] for seed in range(n_seeds))
        return 100 * (1 - curve[:, SCORE] / np.mean(list(lasts)))

    output.print_comparison(
        "Mean hypervolume, in percent below that of Optuna's 100 trials",
        Comparison(all_runs, loss, FITS, without_pick=100),
        {name: [name] for name in names},
        NAMES,
        decimals=1,
        costs=output.SHOWN_COSTS[2:],
    )


def main(tasks=("functions", "tables"), seeds=10):
    names = [name for each in tasks for name in GROUPS.get(each, [each])]
    _compare([name for name in names if name not in DEVELOPMENT], seeds)
    for name in (name for name in names if name in DEVELOPMENT):
        lasts = [with_foldwise(name, seed, 0.5)["curve"][-1][SCORE] for seed in range(seeds)]
        print(f"{name}: a mean hypervolume of {np.mean(lasts):.4g} at half the cost", flush=True)
