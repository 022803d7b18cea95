"""The headline: each tuner as users call it, with its own space and threads, by the wall clock.

It prints the stored runs. `--make` takes the tasks to run first, and needs an idle machine. Only
foldwise is run again. Optuna has no space of its own and FLAML already had its own, so their runs
are those of `held_out`. Their seconds are scaled by a sample of Optuna's fits with all the threads.
"""

import time

import numpy as np

from benchmarks import output, runs
from benchmarks.measures import COSTS, YARDSTICK
from benchmarks.meter import Meter
from benchmarks.output import OURS
from benchmarks.suites import held_out
from benchmarks.tasks.medium import TASKS
from benchmarks.tuners.ours import foldwise

USES_ALL_CORES = True
STORED = runs.RESULTS / "as_called"
BUDGETS = (0.05, 0.1, 0.2, held_out.SHARE)
GROUPS = dict(list(held_out.GROUPS.items())[:4])


def make_run(name, seed):
    task, yardstick = TASKS[name](), runs.read(held_out.STORED, YARDSTICK)[name, seed]
    if "n_jobs" in task.pipeline[-1].get_params():
        task.pipeline.set_params(m__n_jobs=None)
    Meter(task, seed).score({}, 0)
    factor = round(held_out.slowness(task, yardstick, time.perf_counter), 3)
    seconds = held_out.SHARE * factor * yardstick["seconds"]
    meter = Meter(task, seed, most_seconds=seconds, clock=time.perf_counter)
    foldwise(space=None, max_fits=None)(meter)
    return {"share": held_out.SHARE, "slowness": factor} | meter.result(with_held_out=True)


def _leads(losses):
    for title, tasks in GROUPS.items():
        for peer in held_out.PEERS:
            if keys := losses.keys(tasks, OURS, peer):
                leads = (losses.lead(OURS, peer, keys, budget) for budget in BUDGETS)
                group, name = title if peer == YARDSTICK else "", held_out.NAMES[peer]
                speed_ups = losses.speed_up(OURS, peer, keys), losses.speed_up(OURS, peer, keys, 0)
                cells = *map(output.signed_interval, leads), *map(output.as_times, speed_ups)
                yield group, name, len(keys), *cells


def _by_task(losses):
    for task in TASKS:
        if keys := losses.keys([task], OURS):
            means = losses.curves(OURS, keys).mean(axis=0)[COSTS.searchsorted(BUDGETS)]
            ends = [losses.cost(OURS, key, losses.runs[OURS][key]["seconds"]) for key in keys]
            yield task, len(keys), *map(output.signed, means), f"{np.mean(ends):.2f}"


def main(make=(), seeds=(0, 1)):
    made = runs.read(held_out.STORED, YARDSTICK)
    keys = [(name, seed) for seed in seeds for name in make if (name, seed) in made]
    runs.stored(STORED, OURS, keys, make_run)
    losses = held_out.compared(runs.read_all(held_out.STORED) | {OURS: runs.read(STORED, OURS)})
    budgets = [f"At {budget}" for budget in BUDGETS]
    title = "How much lower foldwise's held-out loss is, in percent"
    header = ["Tasks", "Peer", "Runs", *budgets, "Our speed-up", "With no margin"]
    output.print_table(title, header, _leads(losses))
    output.print_table("foldwise by task", ["Task", "Runs", *budgets, "Ended at"], _by_task(losses))
    held_out.plot(losses, "as_called.png")
