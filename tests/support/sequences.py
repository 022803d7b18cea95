"""The order in which seeded searches hand out their tasks.

`python tests/support/sequences.py` writes `sequences.json`, which holds later changes to that
order. Run it again only for a change that is meant to alter seeded searches, and say so in the
changelog.
"""

import contextlib
import itertools
import json
from pathlib import Path

from helpers import MIXED, NAMES, answer, flaky

import foldwise as fw

FILE = Path(__file__).with_suffix(".json")
#: With few values, rounding that differs between computers cannot move a proposal.
COARSE = MIXED | {"x": fw.Real(-2, 2, step=0.5), "rate": fw.Ordinal([1e-4, 1e-3, 0.01, 0.1, 1])}
CASES = list(itertools.product(NAMES, ["none", "paired", "anova", "win_loss"], [1, 2]))


def sequence(strategy, racing, n_jobs, space=COARSE, objective=flaky, **options):
    """The points in the order of their first task, and each task as "point:fold"."""
    options = {"folds": 5, "n_iter": 20, "random_state": 3} | options
    rule = None if racing == "none" else racing
    tasks, out = [], []
    with fw.Tuner(
        space, direction="minimize", strategy=strategy, racing=rule, n_jobs=n_jobs, **options
    ) as tuner:
        while True:
            with contextlib.suppress(fw.Waiting):
                while len(out) < n_jobs and (task := tuner.ask()) is not None:
                    tasks.append(task)
                    out.append(task)
            if not out:
                break
            answer(tuner, out.pop(0), objective)
    names = [",".join(map(str, task.params.values())) for task in tasks]
    points = list(dict.fromkeys(names))
    order = [f"{points.index(name)}:{task.fold}" for name, task in zip(names, tasks, strict=True)]
    return {"points": " ".join(points), "tasks": " ".join(order)}


if __name__ == "__main__":
    recorded = {" ".join(map(str, case)): sequence(*case) for case in CASES}
    FILE.write_text(json.dumps(recorded, indent=1) + "\n")
