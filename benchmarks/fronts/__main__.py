"""Run foldwise on each task, and compare it with the stored runs of Optuna's samplers.

A result is the hypervolume of the complete candidates that meet the limits. Cost is calls of the
function, or fits. `python -m fronts.peers` makes Optuna's runs.
"""

import argparse
import warnings

import numpy as np
import without
from headline import run
from headline.regret import with_interval
from headline.tables import as_times, print_table
from threadpoolctl import threadpool_limits

import foldwise as fw
from fronts.peers import N_TRIALS, STORED
from fronts.tasks import DEVELOPMENT, FUNCTIONS, TABLES, Function, task_named

GROUPS = {"functions": FUNCTIONS, "tables": TABLES, "development": DEVELOPMENT}
SHARES = np.arange(1, 5 * N_TRIALS + 1) / (5 * N_TRIALS)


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
    return {"task": name, "seed": seed, "curve": task.curve(sorted(found, key=lambda f: f[0]))}


def volumes(runs, shares):
    """Runs by shares of the cost of Optuna's trials."""
    rows = []
    for each in runs:
        costs, values = np.array(each["curve"]).T
        whole = N_TRIALS * task_named(each["task"]).n_folds
        rows.append(values[np.searchsorted(costs, np.multiply(shares, whole) + 1e-6) - 1])
    return np.array(rows)


def stored(label, name, n_seeds):
    runs = run.read(STORED, label)
    return [runs[name, seed] for seed in range(n_seeds)]


def compare(name, n_seeds):
    for seed in range(n_seeds):
        if (name, seed) not in run.read(STORED, "foldwise"):
            run.keep(STORED, "foldwise", with_foldwise(name, seed))
    ours, default, gp = (
        volumes(stored(label, name, n_seeds), SHARES)
        for label in ("foldwise", "optuna", "optuna_gp")
    )
    keys = [(name, seed) for seed in range(n_seeds)]

    def speed_up(rows):
        reached = ours[rows].mean(axis=0) >= default[rows, -1].mean()
        return 1 / SHARES[reached.argmax()] if reached.any() else 0.0

    def lead_over_gp(share):
        at = np.searchsorted(SHARES, share)
        leads = 100 * (ours[:, at] - gp[:, at]) / gp[:, -1].mean()
        return "{:+.1f} ({:+.1f} to {:+.1f})".format(
            *with_interval(lambda r: leads[r].mean(), keys)
        )

    finals = (f"{each[:, -1].mean():.4g}" for each in (ours, default, gp))
    return [
        name,
        *finals,
        as_times(with_interval(speed_up, keys)),
        lead_over_gp(1 / 3),
        lead_over_gp(1),
    ]


def alone(name, n_seeds):
    """There are no peers on the development tasks, which are run to half the cost."""
    runs = [with_foldwise(name, seed, 0.5) for seed in range(n_seeds)]
    return [name, *(f"{mean:.4g}" for mean in volumes(runs, [0.2, 0.33, 0.5]).mean(axis=0))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m fronts", description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["functions", "tables"], help="or groups")
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument(
        "--set", nargs="*", default=[], metavar="NAME=VALUE", help="constants of foldwise"
    )
    given = parser.parse_args()
    names = [name for each in given.tasks for name in GROUPS.get(each, [each])]
    if given.set and not set(names) <= set(DEVELOPMENT):
        parser.error("--set is for the development tasks, whose runs are not stored")
    with (
        warnings.catch_warnings(action="ignore"),
        threadpool_limits(1),
        without.other_constants(given.set),
    ):
        header = [
            "Task",
            "foldwise",
            "Optuna",
            "Its GP",
            "Speed-up",
            "Over the GP at a third, %",
            "At the end, %",
        ]
        rows = (compare(name, given.seeds) for name in names if name not in DEVELOPMENT)
        print_table("Mean hypervolume at the cost of 100 trials", header, rows)
        rows = (alone(name, given.seeds) for name in names if name in DEVELOPMENT)
        print_table("Mean hypervolume by cost", ["Task", "At 0.2", "0.33", "0.5"], rows)
