"""Compare constants of foldwise on real fits, on the boosted development tasks.

Each of `--changes` is a list of NAME=VALUE, or a name from `tuners/without.py`. The loss is in
percent above that of Optuna's one stored run of each task. Runs are kept in `benchmarks/out`.
"""

import functools

from benchmarks import output, runs
from benchmarks.measures import COSTS, HELD_OUT, SCORE, YARDSTICK
from benchmarks.meter import Meter
from benchmarks.suites import held_out
from benchmarks.tasks.medium import BOOSTED, DEVELOPMENT, TASKS
from benchmarks.tuners import without
from benchmarks.tuners.ours import foldwise

FOLDER = output.OUT / "variants"
DEFAULT_TASKS = tuple(sorted(DEVELOPMENT.keys() & BOOSTED))
SHOWN = (0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.2)


@functools.cache
def _slowness(name):
    Meter(task := TASKS[name](), 0).score({}, 0)
    return held_out.slowness(task, runs.read(held_out.STORED, YARDSTICK)[name, 0])


def make_run(change, share, name, seed):
    seconds = share * _slowness(name) * runs.read(held_out.STORED, YARDSTICK)[name, 0]["seconds"]
    patch = getattr(without, change, None) or without.other_constants(change.split())
    foldwise(patch)(meter := Meter(TASKS[name](), seed, most_seconds=seconds))
    picks = {"picks": [pick.params for pick in meter.picks]}
    return {"share": share, "slowness": _slowness(name)} | meter.result(with_held_out=True) | picks


def main(changes=(), tasks=DEFAULT_TASKS, seeds=2, share=0.05):
    keys = [(name, seed) for seed in range(seeds) for name in tasks]
    yardstick = runs.read(held_out.STORED, YARDSTICK)
    all_runs = {YARDSTICK: {key: yardstick[key[0], 0] for key in keys}}
    for change in changes or [""]:
        make = functools.partial(make_run, change, share)
        all_runs[change] = runs.stored(FOLDER, f"{share} {change}", keys, make)
    costs = [cost for cost in SHOWN if cost <= share]
    for title, column in (("Held-out", HELD_OUT), ("Cross-validation", SCORE)):
        losses, rows = held_out.compared(all_runs, column), []
        for change in changes or [""]:
            for group in (tasks, *([name] for name in tasks)):
                means = losses.curves(change, losses.keys(group)).mean(axis=0)
                label = change or "defaults" if group is tasks else f"  {group[0]}"
                rows.append([label, *map(output.signed, means[COSTS.searchsorted(costs)])])
        output.print_table(f"{title} loss", ["Change", *(f"At {c}" for c in costs)], rows)
