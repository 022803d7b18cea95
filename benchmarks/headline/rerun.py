"""Run foldwise again, and compare each run with the stored one: `python -m headline.rerun SEED...`.

It shows whether a change to the code has moved the small benchmark, without running the peers.
"""

import sys

import numpy as np
from tasks import TASKS

from headline import ours, run


def picks(made):
    """The fits spent and the score at each new pick. A pick's seconds vary from run to run."""
    return [(fits, round(score, 9)) for fits, _, score in made["curve"]]


if __name__ == "__main__":
    stored, ratios, n_same = run.read(run.STORED, ours.DEFAULT.__name__), [], 0
    for seed in map(int, sys.argv[1:]):
        for name in TASKS:
            old, new = stored[name, seed], run.make(ours.DEFAULT, name, seed)
            same = picks(old) == picks(new)
            n_same += same
            ratios.append(new["seconds"] / old["seconds"])
            scores = f"best score {picks(old)[-1][1]:.6g}, now {picks(new)[-1][1]:.6g}"
            print(
                f"{name} {seed}: {'the same picks' if same else scores}; "
                f"{old['seconds']:.1f} s, now {new['seconds']:.1f} s",
                flush=True,
            )
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"{n_same} of {len(ratios)} runs made the same picks, in {mean:.2f} times the seconds")
