"""Run foldwise again, and compare it with its stored runs: `python -m headline.rerun N_SEEDS`.

It shows whether a change to the code has moved the small benchmark, without running the peers.
It can be stopped and continued. Delete `out/rerun` after another change.
"""

import sys
from pathlib import Path

from tasks import ENSEMBLES, TASKS

from headline import ours, run
from headline.peers import PEERS
from headline.regret import Regrets

FOLDER = Path(__file__).parent.parent / "out" / "rerun"
NEW = "foldwise_again"


def picks(made):
    """The fits spent and the score at each new pick. A pick's seconds vary from run to run."""
    return [(fits, round(score, 9)) for fits, _, score in made["curve"]]


def compare(regrets, title, tasks):
    keys, old, new = regrets.keys(tasks, NEW), regrets.runs["foldwise"], regrets.runs[NEW]
    n_same = sum(picks(old[key]) == picks(new[key]) for key in keys)
    print(f"{title}: {n_same} of {len(keys)} runs made the same picks")
    for cost in (0.1, 0.2, 0.5, 1):
        gain, low, high = regrets.gain(NEW, "foldwise", tasks, cost, "fits")
        print(f"  regret is lower by {gain:+.3f} ({low:+.3f} to {high:+.3f}) at {cost} of the fits")


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        # A task without shared fits repeats its stored run exactly, so one seed shows enough.
        for name in ENSEMBLES if seed else TASKS:
            if (name, seed) not in run.read(FOLDER, NEW):
                run.keep(FOLDER, NEW, run.make(ours.DEFAULT, name, seed))
    stored = {name: run.read(run.STORED, name) for name in ("foldwise", *PEERS)}
    regrets = Regrets(stored | {NEW: run.read(FOLDER, NEW)})
    compare(regrets, "Without shared fits", set(TASKS) - set(ENSEMBLES))
    compare(regrets, "With shared fits", ENSEMBLES)
