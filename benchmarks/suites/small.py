"""Regret in cross-validation on small tables, against eight peers.

It makes the runs that a folder lacks, in about two hours for an empty one, and can be stopped and
continued. `--quick` has three tasks, one seed and two peers.
"""

import functools

import numpy as np

from benchmarks import output, runs
from benchmarks.measures import (
    FITS,
    SCORE,
    SECONDS,
    YARDSTICK,
    Comparison,
    mean_with_interval,
    regret,
)
from benchmarks.meter import Meter
from benchmarks.output import OURS
from benchmarks.tasks.small import DEVELOPMENT, ENSEMBLES, SET_ASIDE, TASKS
from benchmarks.tuners import without
from benchmarks.tuners.ours import foldwise
from benchmarks.tuners.peers import PEERS

STORED = runs.RESULTS / "small"
GROUPS = {"Set aside": SET_ASIDE, "Development": DEVELOPMENT}
NAMES = {
    OURS: "foldwise",
    YARDSTICK: "Optuna TPE",
    "optuna_gp": "Optuna GP",
    "optuna_wilcoxon": "TPE + Wilcoxon",
    "flaml": "FLAML",
    "randomized": "RandomizedSearchCV",
    "optuna_wilcoxon_memory": "TPE + Wilcoxon + `memory=`",
    "smac": "SMAC3",
    "halving": "HalvingRandomSearchCV",
}
CHANGES = {
    "foldwise_no_sharing": foldwise(without.SHARING),
    "foldwise_no_cache": foldwise(without.CACHE),
    "foldwise_no_racing": foldwise(racing=None),
}
METHODS = PEERS | {OURS: foldwise()} | CHANGES

#: Each method's tasks, its number of seeds, and its share of the fits of 100 trials.
FULL = dict.fromkeys(METHODS, (TASKS, 6, 1.0)) | dict.fromkeys(CHANGES, (TASKS, 2, 0.3))
FULL |= dict.fromkeys(
    ("optuna_gp", "flaml", "halving", "optuna_wilcoxon_memory"), (SET_ASIDE, 6, 1.0)
)
# One run of SMAC takes as long as fifteen of another method.
FULL |= {"foldwise_no_sharing": (ENSEMBLES, 6, 0.5), "smac": (("wa_churn", "deliveries"), 1, 1.0)}
QUICK = dict.fromkeys(
    (YARDSTICK, "randomized", OURS), (("credit_data", "digits", "ad_data"), 1, 1.0)
)


@functools.cache
def _task(name):
    task = TASKS[name]()
    # The first fit in a process pays for imports, which are no method's fault.
    task.score({}, *task.splits(0)[0])
    return task


def make_run(method, share, name, seed, replays=False):
    """Run a method, then score its pick on fresh folds and on the held-out rows."""
    task = _task(name)
    meter = Meter(task, seed, most_fits=round(share * 100 * task.n_folds))
    if replays:
        meter.replay_encoder()
    method(meter)
    run, pick = meter.result() | {"share": share}, meter.picks[-1]
    fresh = task.cross_validate(pick.params, task.splits(1000 + seed))
    return run | {"fresh": fresh, "held_out": pick.held_out()}


def _replays(label, name):
    """The yardstick does all its work on set-aside tasks, as does whatever has its own cache."""
    is_headline = label == YARDSTICK and name in SET_ASIDE
    return label in PEERS and not (is_headline or label.endswith("memory"))


@functools.cache
def slowness(folder, name):
    """Return how much longer the yardstick's first run takes here and now than it did."""
    again = make_run(PEERS[YARDSTICK], 1.0, name, 0, _replays(YARDSTICK, name))
    return round(again["seconds"] / runs.read(folder, YARDSTICK)[name, 0]["seconds"], 3)


def regret_of(all_runs, key, scores):
    """The best is that of any peer, and the typical score is the median random candidate's."""
    peers = (all_runs[label][key] for label in PEERS if key in all_runs.get(label, {}))
    best = max(row[SCORE] for run in peers for row in run["curve"])
    return regret(scores, best, all_runs["randomized"][key]["median"])


def compared(all_runs, unit):
    def loss(key, curve):
        return regret_of(all_runs, key, curve[:, SCORE])

    return Comparison(all_runs, loss, unit, without_pick=1)


def _lasting_gains(by_fits):
    """Yield how much lower the last pick's regret is than each peer's, when it is scored again."""
    all_runs = by_fits.runs

    def gain(peer, key, rows):
        theirs, own = regret_of(all_runs, key, [all_runs[m][key][rows] for m in (peer, OURS)])
        return theirs - own

    for peer in list(NAMES)[1:]:
        if keys := by_fits.keys(SET_ASIDE, OURS, peer):
            gains = ([gain(peer, key, rows) for key in keys] for rows in ("fresh", "held_out"))
            cells = (output.signed_interval(mean_with_interval(g, keys), 3) for g in gains)
            yield NAMES[peer], *cells


def _changes(by_fits, by_seconds):
    for label in CHANGES:
        if keys := by_fits.keys(TASKS, OURS, label):
            leads = [by_fits.lead(OURS, label, keys, cost) for cost in (0.1, 0.3)]
            spent = [by_seconds.cost(label, k, by_fits.runs[label][k]["seconds"]) for k in keys]
            # A run that had stopped by then would count against its method.
            leads += [by_seconds.lead(OURS, label, keys, 0.1)] if np.min(spent) > 0.09 else []
            cells = [output.signed_interval(lead, 3) for lead in leads]
            yield label.removeprefix("foldwise_"), len(keys), *cells, *[""] * (3 - len(cells))


def show(all_runs):
    by_unit = {"fits": compared(all_runs, FITS), "seconds": compared(all_runs, SECONDS)}
    for unit, regrets in by_unit.items():
        costs = output.SHOWN_COSTS[2:]
        output.print_comparison(f"Mean regret by {unit}", regrets, GROUPS, NAMES, 3, costs)
    output.print_table(
        "On the set-aside tasks, how much lower our last pick's regret is",
        ["Peer", "On fresh folds", "On held-out rows"],
        _lasting_gains(by_unit["fits"]),
    )
    output.print_table(
        "Regret added by each change from the defaults",
        ["Change", "Runs", "At 0.1 of the fits", "At 0.3 of the fits", "At 0.1 of the seconds"],
        _changes(*by_unit.values()),
    )
    return {
        f"{title}, by {unit}": (regrets, tasks)
        for title, tasks in GROUPS.items()
        for unit, regrets in by_unit.items()
    }


def main(quick=False, folder=str(STORED)):
    folder = output.OUT / "quick" if quick else folder
    yardstick_is_stored = bool(runs.read(folder, YARDSTICK))
    for label, (tasks, n_seeds, share) in (QUICK if quick else FULL).items():

        def make(name, seed, label=label, share=share):
            run = make_run(METHODS[label], share, name, seed, _replays(label, name))
            is_scaled = yardstick_is_stored and label != YARDSTICK
            return run | {"slowness": slowness(folder, name)} if is_scaled else run

        runs.stored(folder, label, [(n, s) for n in tasks for s in range(n_seeds)], make)
    output.plot(show(runs.read_all(folder)), NAMES, "mean regret", (-0.02, 0.5), "regret.png")
