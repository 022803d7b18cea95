"""How soon a tuner has a good model, judged on held-out rows, with one space and one core.

It prints the tables of the stored runs. `--make peers foldwise ablations` first makes the runs that
are lacking, on one core. That takes hours, and can be stopped and continued.
"""

import functools
import time

import numpy as np

from benchmarks import output, runs
from benchmarks.measures import (
    COSTS,
    HELD_OUT,
    SCORE,
    SECONDS,
    YARDSTICK,
    Comparison,
    percent_above,
)
from benchmarks.meter import Meter
from benchmarks.output import OURS
from benchmarks.tasks.medium import BOOSTED, DEVELOPMENT, LARGE, SET_ASIDE, TASKS
from benchmarks.tuners import experts, peers, without
from benchmarks.tuners.ours import foldwise

STORED = runs.RESULTS / "held_out"
#: A loss counts as the yardstick's once it stays within this many percent of it.
MARGIN = 0.25
#: The share of the yardstick's seconds that the other methods get, and that an ablation gets.
SHARE, ABLATION_SHARE = 0.3, 0.1

PEERS = {
    YARDSTICK: peers.optuna_tpe,
    "optuna_expert": experts.optuna_expert,
    "flaml_automl": experts.flaml_automl,
}
NAMES = {
    OURS: "foldwise",
    YARDSTICK: "Optuna",
    "optuna_expert": "Optuna, expert",
    "flaml_automl": "FLAML",
}
GROUPS = {
    "Set aside, boosted": SET_ASIDE.keys() & BOOSTED,
    "Set aside, others": SET_ASIDE.keys() - BOOSTED,
    "Large": LARGE,
    "All set aside": SET_ASIDE | LARGE,
    "Development, boosted": DEVELOPMENT.keys() & BOOSTED,
    "Development, others": DEVELOPMENT.keys() - BOOSTED,
}
_BOOSTED = sorted(GROUPS["Development, boosted"])
_WITH_PRIORS = (*_BOOSTED, "crashes", "insurance")
#: Each has the development tasks on which it changes anything.
ABLATIONS = {
    "foldwise_no_curves": (foldwise(without.CURVES), _BOOSTED),
    "foldwise_no_target": (foldwise(without.TARGET), _BOOSTED),
    "foldwise_no_prior": (foldwise(without.PRIOR), _WITH_PRIORS),
    "foldwise_no_cost": (foldwise(without.COST, without.CHEAP_START), _WITH_PRIORS),
    "foldwise_no_early_answer": (foldwise(without.EARLY_ANSWER), ("titles", "chemistry")),
    "foldwise_no_previews": (foldwise(without.PREVIEWS), ("crashes",)),
}


def slowness(task, yardstick, clock=time.process_time):
    """Return how much longer some of the yardstick's fits take here and now than in its run."""
    meter, before = Meter(task, yardstick["seed"]), clock()
    for params, _ in yardstick["timed_fits"]:
        # JSON has turned the tuples into lists.
        meter.score({k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}, 0)
    return (clock() - before) / sum(seconds for _, seconds in yardstick["timed_fits"])


def make_run(method, share, folder, name, seed):
    task = TASKS[name]()
    # The first fit in a process pays for imports, which are no method's fault.
    Meter(task, seed).score({}, 0)
    if method is peers.optuna_tpe:
        method(meter := Meter(task, seed, most_fits=100 * task.n_folds))
        return meter.result(with_held_out=True) | {"timed_fits": meter.timed_fits[::10]}
    yardstick = runs.read(folder, YARDSTICK)[name, seed]
    factor = round(slowness(task, yardstick), 3)
    method(meter := Meter(task, seed, most_seconds=share * factor * yardstick["seconds"]))
    return {"share": share, "slowness": factor} | meter.result(with_held_out=True)


def _methods(kinds, name):
    """Yield each method's label, function and share. The yardstick is first, as it sets time."""
    if "peers" in kinds:
        for label, peer in PEERS.items():
            if peer is not experts.flaml_automl or experts.flaml_learner(TASKS[name]()):
                yield label, peer, SHARE
    if OURS in kinds:
        yield OURS, foldwise(), SHARE
    for label, (method, tasks) in ABLATIONS.items() if "ablations" in kinds else ():
        if name in tasks:
            yield label, method, ABLATION_SHARE


def compared(all_runs, column=HELD_OUT):
    """Return the losses, in percent above that of the yardstick's last pick, averaged by task."""

    def loss(key, curve):
        of_task = (run for (task, _), run in all_runs[YARDSTICK].items() if task == key[0])
        last = np.mean([run["curve"][-1][column] for run in of_task])
        return percent_above(curve[:, column], last)

    return Comparison(all_runs, loss, SECONDS, margin=MARGIN)


def _without_margin(losses):
    for title, tasks in GROUPS.items():
        for peer in PEERS:
            if keys := losses.keys(tasks, OURS, peer):
                speed_up = output.as_times(losses.speed_up(OURS, peer, keys, margin=0))
                leads = (losses.lead(OURS, peer, keys, cost) for cost in (0.05, 0.2))
                group = title if peer == YARDSTICK else ""
                yield group, NAMES[peer], speed_up, *map(output.signed_interval, leads)


def _by_task(losses):
    for task in TASKS:
        if keys := losses.keys([task], OURS):
            seconds = np.mean([losses.runs[YARDSTICK][key]["seconds"] for key in keys])
            first = max(losses.first_pick(OURS, key) for key in keys)
            means = losses.curves(OURS, keys).mean(axis=0)
            cells = map(output.signed, means[COSTS.searchsorted([0.02, 0.05, 0.1, 0.2])])
            yield task, len(keys), f"{seconds:.0f}", f"{first:.1%}", *cells


def _ablations(losses, in_cv):
    for label, (_, tasks) in ABLATIONS.items():
        if keys := losses.keys(tasks, OURS, label):
            firsts = [np.mean([losses.first_pick(m, key) for key in keys]) for m in (label, OURS)]
            places = (in_cv, 0.05), (in_cv, 0.1), (losses, 0.1)
            leads = (output.signed_interval(c.lead(OURS, label, keys, at)) for c, at in places)
            name = label.removeprefix("foldwise_")
            yield name, len(keys), "{:.1%} for {:.1%}".format(*firsts), *leads


def show(all_runs):
    losses = compared(all_runs)
    title = "Mean held-out loss, in percent above that of Optuna's 100 trials"
    output.print_comparison(title, losses, GROUPS, NAMES, 2, output.SHOWN_COSTS[:4], medians=True)
    output.print_table(
        "Against each peer",
        ["Tasks", "Peer", "Speed-up with no margin", "Our lead at 0.05", "At 0.2"],
        _without_margin(losses),
    )
    output.print_table(
        "foldwise by task",
        ["Task", "Seeds", "Optuna's seconds", "First pick", "At 0.02", "0.05", "0.1", "0.2"],
        _by_task(losses),
    )
    output.print_table(
        "The loss added by each change",
        ["Change", "Runs", "First pick", "CV at 0.05", "CV at 0.1", "Held out at 0.1"],
        _ablations(losses, compared(all_runs, SCORE)),
    )
    return losses


def plot(losses, file):
    panels = {title: (losses, tasks) for title, tasks in list(GROUPS.items())[:4]}
    output.plot(panels, NAMES, "held-out loss, % above Optuna's last pick", (-1.5, 4), file)


def main(make=(), tasks=tuple(TASKS), seeds=(0, 1), folder=str(STORED)):
    for seed in seeds:
        for name in tasks:
            for label, method, share in _methods(make, name):
                make_one = functools.partial(make_run, method, share, folder)
                runs.stored(folder, label, [(name, seed)], make_one)
    plot(show(runs.read_all(folder)), "held_out.png")
