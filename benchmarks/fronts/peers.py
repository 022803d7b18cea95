"""Run Optuna's default sampler and its GP sampler for 100 trials, and store what is not stored."""

import argparse
import warnings
from pathlib import Path

import optuna
from headline import run
from threadpoolctl import threadpool_limits

import foldwise as fw
from fronts.tasks import FUNCTIONS, TABLES, task_named

STORED = Path(__file__).parent / "runs"
N_TRIALS = 100
SAMPLERS = {"optuna": optuna.samplers.TPESampler, "optuna_gp": optuna.samplers.GPSampler}


def with_optuna(name, seed, sampler):
    task, results = task_named(name), []

    def objective(trial):
        params = {}
        for param, values in task.space.items():
            suggest = trial.suggest_int if isinstance(values, fw.Int) else trial.suggest_float
            params[param] = suggest(param, values.low, values.high, log=values.log)
        means = task.means(params, seed)
        results.append(((trial.number + 1) * task.n_folds, means))
        for key, violation in task.violations(means).items():
            trial.set_constraint(key, violation)
        return [means[metric] for metric in task.directions]

    directions = list(task.directions.values())
    study = optuna.create_study(directions=directions, sampler=SAMPLERS[sampler](seed=seed))
    study.optimize(objective, n_trials=N_TRIALS)
    return {"task": name, "seed": seed, "curve": task.curve(results)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m fronts.peers", description=__doc__)
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=SAMPLERS)
    parser.add_argument("--tasks", nargs="+", default=[*FUNCTIONS, *TABLES])
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    given = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for seed in range(given.seeds):
            for sampler in given.samplers:
                for name in given.tasks:
                    if (name, seed) not in run.read(STORED, sampler):
                        run.keep(STORED, sampler, with_optuna(name, seed, sampler))
