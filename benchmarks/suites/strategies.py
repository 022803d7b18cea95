"""Each strategy's regret in cross-validation on the small tables, beside raced random search.

The runs on the set-aside tasks are stored. `--development` makes new ones on the other tasks, so
that `--set` can try other constants, and `--without` can name patches of `tuners/without.py`.
"""

import functools

import numpy as np

from benchmarks import output, runs
from benchmarks.measures import COSTS, FITS, YARDSTICK, mean_with_interval, with_interval
from benchmarks.output import OURS
from benchmarks.suites import small
from benchmarks.tasks.small import DEVELOPMENT, SET_ASIDE
from benchmarks.tuners import without as mechanisms
from benchmarks.tuners.ours import foldwise

STORED = runs.RESULTS / "strategies"
STRATEGIES = "anneal", "discrete_anneal", "swarm", "adaptive_swarm", "random"
#: The shares of the fits of 100 Optuna trials at which regret is given.
SHARES = 0.1, 0.3, 0.5


def _row(regrets, label, keys):
    own = regrets.curves(label, keys)[:, COSTS.searchsorted(SHARES)]
    optuna = regrets.curves(YARDSTICK, keys)[:, -1]
    gap = output.signed_interval(mean_with_interval(own[:, 2] - optuna, keys), 3)
    ratio = ""
    if "random" in regrets.runs:
        random = regrets.curves("random", keys)[:, COSTS.searchsorted(SHARES[1])]
        shares = with_interval(lambda rows: own[rows, 1].mean() / random[rows].mean(), keys)
        ratio = output.signed_interval(shares).replace("+", "")
    return len(keys), *(output.signed(mean, 3) for mean in np.mean(own, axis=0)), ratio, gap


def main(development=False, seeds=6, strategies=STRATEGIES, without=()):
    keys = [
        (name, seed)
        for seed in range(seeds)
        for name in (DEVELOPMENT if development else SET_ASIDE)
    ]
    all_runs = runs.read_all(small.STORED)
    patches = [getattr(mechanisms, name) for name in without] if development else []
    for name in strategies:
        make = functools.partial(small.make_run, foldwise(*patches, strategy=name), SHARES[-1])
        made = {key: make(*key) for key in keys} if development else None
        all_runs[name] = made or runs.stored(STORED, name, keys, make)
    regrets = small.compared(all_runs, FITS)
    names = {YARDSTICK: "Optuna", OURS: "`bayes`"} | {name: f"`{name}`" for name in strategies}
    header = ["Method", "Runs", *(f"At {share}" for share in SHARES)]
    header += ["At 0.3, as a share of `random`'s", "At 0.5, above Optuna's last"]
    rows = ((name, *_row(regrets, label, keys)) for label, name in names.items())
    output.print_table("Mean regret by fits", header, rows)
