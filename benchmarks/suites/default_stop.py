"""What the default stop saves and costs, beside the ceiling of 50 fits a fold.

Searches are run to the ceiling once, and the stop is replayed on their picks.
"""

import itertools
from unittest import mock

import numpy as np

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import mean_with_interval, percent_above
from benchmarks.meter import Meter
from benchmarks.tasks import medium, small
from foldwise.core import convergence

STORED = runs.RESULTS / "default_stop"
GROUPS = {
    "Medium, development": medium.DEVELOPMENT,
    "Small, development": small.DEVELOPMENT,
    "Medium, set aside": medium.SET_ASIDE,
    "Small, set aside": small.SET_ASIDE,
}
TASKS = medium.MEDIUM | small.TASKS


def make_run(name, seed):
    task = TASKS[name]()
    meter, seconds, folds = Meter(task, seed), {}, []

    def note(results):
        meter.fits, n_picks = len(results.record.view.fits), len(meter.picks)
        seconds[meter.fits] = round(meter.seconds, 2)
        if results.has_winner:
            meter.offer(results.best_params, results.best_score)
        if len(meter.picks) > n_picks:
            view = results.record.view
            folds.append(view.scores[view.winner.id].tolist())

    options = {"scoring": task.scoring, "cv": meter.splits, "max_fits": 50 * task.n_folds}
    options |= {"refit": False, "baseline": False, "on_result": note, "random_state": seed}
    fw.SearchCV(task.pipeline, task.space, **options).fit(task.X, task.y)
    n_dimensions = sum(each.parameter.size != 1 for each in fw.Space(task.space).dimensions)
    more = {"folds": folds, "moments": list(seconds.items()), "dimensions": n_dimensions}
    return meter.result(with_held_out=True) | more


def replay(run):
    """Return the share of the seconds at the stop, and the loss added in CV and held out."""
    curve, folds = np.array(run["curve"]), np.array(run["folds"])
    n_folds = folds.shape[1]
    for n_fits, seconds in run["moments"]:  # noqa: B007
        now, then = np.searchsorted(curve[:, 0], [n_fits, n_fits / 2], side="right") - 1
        is_judged = convergence.is_long_enough(n_fits, n_folds, run["dimensions"]) and then >= 0
        if is_judged and n_folds > 1 and not convergence.is_clear(folds[now] - folds[then]):
            break
    return seconds / run["moments"][-1][1], *percent_above(curve[now, 2:], curve[-1, 2:])


def main(make=(), seeds=1, constants=False):
    """`--make` takes the tasks to run, and `--constants` tries others on the development tasks."""
    runs.stored(STORED, "foldwise", [(n, seed) for seed in range(seeds) for n in make], make_run)
    stored, rows = runs.read(STORED, "foldwise"), []
    names = "LEAST_CANDIDATES", "CANDIDATES_PER_DIMENSION", "STANDARD_ERRORS"
    settings = [[getattr(convergence, name) for name in names]]
    if constants:
        settings = list(itertools.product((4, 8, 12), (1.0, 1.5), (0.5, 1.0, 2.0)))
    for title, tasks in list(GROUPS.items())[: 2 if constants else None]:
        for values in settings if (keys := [key for key in stored if key[0] in tasks]) else ():
            with mock.patch.multiple(convergence, **dict(zip(names, values, strict=True))):
                shares, *losses = np.array([replay(stored[key]) for key in keys]).T
            share = "{:.2f} ({:.2f} to {:.2f})".format(*mean_with_interval(shares, keys))
            cells = (output.signed_interval(mean_with_interval(each, keys)) for each in losses)
            rows.append([f"{title} {values}" if constants else title, len(keys), share, *cells])
    header = ["Tasks", "Runs", "Share of the time", "Loss added in CV, %", "On held-out rows"]
    output.print_table("The default stop", header, rows)
