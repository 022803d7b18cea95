"""Run foldwise again, and compare it with its stored runs: `python -m headline.rerun N_SEEDS`.

It shows whether a change to the code has moved the small benchmark, without running the peers.
It can be stopped and continued. Delete `out/rerun` after another change.
"""

import sys
from pathlib import Path

import numpy as np
from tasks import TASKS, WITH_PRIORS

from headline import ours, run
from headline.peers import PEERS
from headline.regret import COSTS, UNITS, YARDSTICK, Regrets

FOLDER = Path(__file__).parent.parent / "out" / "rerun"
NEW = "foldwise_again"
#: The default budget, as a share of the fits of 100 trials.
COST = 0.5


def picks(made):
    """The fits spent and the score at each new pick. A pick's seconds vary from run to run."""
    # The last fits of a budget are spent in another way.
    return [(fits, round(score, 9)) for fits, _, score in made["curve"] if fits < 200]


def compare(regrets, title, tasks):
    keys, old, new = regrets.keys(tasks, NEW), regrets.runs["foldwise"], regrets.runs[NEW]
    n_same = sum(picks(old[key]) == picks(new[key]) for key in keys)
    print(f"{title}: {n_same} of {len(keys)} runs made the same picks in their first 200 fits")
    for cost in (0.1, 0.2, 0.5):
        gain, low, high = regrets.gain(NEW, "foldwise", tasks, cost, "fits")
        print(f"  regret is lower by {gain:+.3f} ({low:+.3f} to {high:+.3f}) at {cost} of the fits")
    for unit in UNITS:
        means = regrets.curves(NEW, keys, unit).mean(axis=0)[COSTS.searchsorted([0.1, 0.2, 0.3])]
        print(f"  its regret at 0.1, 0.2 and 0.3 of the {unit} is {means.round(3)}")
    seconds = np.mean(
        [new[key]["seconds"] / regrets.runs[YARDSTICK][key]["seconds"] for key in keys]
    )
    print(f"  {COST} of Optuna's fits took {seconds:.2f} of its seconds")


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        # A task without a prior repeats its stored run exactly, so one seed shows enough.
        for name in WITH_PRIORS if seed else TASKS:
            if (name, seed) not in run.read(FOLDER, NEW):
                run.keep(FOLDER, NEW, run.make(ours.DEFAULT, name, seed, COST))
    stored = {name: run.read(run.STORED, name) for name in ("foldwise", *PEERS)}
    regrets = Regrets(stored | {NEW: run.read(FOLDER, NEW)})
    compare(regrets, "Without a prior", set(TASKS) - set(WITH_PRIORS))
    compare(regrets, "With a prior", WITH_PRIORS)
