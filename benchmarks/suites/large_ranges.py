"""What wider ranges add to LightGBM's space on large tables, on held-out rows at equal seconds."""

import functools

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import percent_above
from benchmarks.meter import Meter
from benchmarks.priors.tables import LARGE_SOURCES, raw
from benchmarks.tasks.task import RMSE, Task, encoded
from benchmarks.tuners.ours import foldwise

STORED = runs.RESULTS / "large_ranges"
SECONDS = 40
#: Each changes the space for a table of unknown size. None is the default space for the table.
RANGES = {
    "plain": {},
    "leaves": {"m__num_leaves": fw.Int(4, 1024, log=True)},
    "trees": {"m__n_estimators": fw.Int(30, 3000, log=True)},
    "bins": {"m__max_bin": [1023]},
    "default": None,
}


def make_run(changes, name, seed):
    source = LARGE_SOURCES[name]
    kind = LGBMClassifier if source.has_classes else LGBMRegressor
    model = encoded(kind(n_jobs=1, random_state=0, verbose=-1), one_hot=False)
    scoring = "neg_log_loss" if source.has_classes else RMSE
    task = Task(
        *raw(source), source.rows, model, fw.default_space(model) | (changes or {}), scoring, 1
    )
    if changes is None:
        task.space = fw.default_space(model, X=task.X, y=task.y)
    task.X_held, task.y_held = task.X_held[:20_000], task.y_held[:20_000]
    foldwise(baseline=False)(meter := Meter(task, seed, most_seconds=SECONDS))
    pick = meter.picks[-1]
    picks = [[each.seconds, each.score] for each in meter.picks]
    return {"fits": meter.fits, "picks": picks, "params": pick.params, "held_out": pick.held_out()}


def main(ranges=tuple(RANGES), seeds=1):
    keys = [(name, seed) for seed in range(seeds) for name in LARGE_SOURCES]
    plain, rows = runs.stored(STORED, "plain", keys, functools.partial(make_run, {})), []
    for label in ranges:
        wider = runs.stored(STORED, label, keys, functools.partial(make_run, RANGES[label]))
        added = [percent_above(wider[key]["held_out"], plain[key]["held_out"]) for key in keys]
        first = np.median([wider[key]["picks"][0][0] for key in keys])
        by_table = np.reshape(added, (seeds, -1)).mean(axis=0)
        rows.append([label, *map(output.signed, by_table), f"{first:.1f}"])
    header = ["Ranges", *LARGE_SOURCES, "Seconds to the first pick"]
    output.print_table("The change in held-out loss, in percent", header, rows)
