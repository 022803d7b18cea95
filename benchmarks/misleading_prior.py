"""What a prior costs when it is upside down, on the small development tasks that have one.

The cost is the extra fits that it takes to reach the mean regret of a search with no prior.
"""

import sys

import numpy as np
from headline import ours, run
from headline.peers import PEERS
from headline.regret import COSTS, Regrets, with_interval
from tasks import DEVELOPMENT, WITH_PRIORS

#: The default budget, as a share of the fits of 100 trials.
BUDGET = 0.5

tasks = [name for name in WITH_PRIORS if name in DEVELOPMENT]
keys = [(name, seed) for name in tasks for seed in range(int(sys.argv[1]))]
runs = {name: run.read(run.STORED, name) for name in PEERS}
for method in (ours.NO_PRIOR, ours.MISLED):
    runs[method.__name__] = {key: run.make(method, *key, BUDGET) for key in keys}
plain, misled = (
    Regrets(runs).curves(m.__name__, keys, "fits") for m in (ours.NO_PRIOR, ours.MISLED)
)

for share in (0.2, 0.4, 0.6, 0.9):
    column = COSTS.searchsorted(share * BUDGET)

    def extra(rows, column=column):
        level = plain[rows, column].mean()
        first = [(curves[rows].mean(axis=0) <= level) for curves in (plain, misled)]
        # One that never gets there is counted as having taken twice the budget.
        costs = [COSTS[mask.argmax()] if mask.any() else 2 * BUDGET for mask in first]
        return (costs[1] - costs[0]) / BUDGET

    regrets = np.round([plain[:, column].mean(), misled[:, column].mean()], 3)
    more = "{:+.0%} ({:+.0%} to {:+.0%})".format(*with_interval(extra, keys))
    print(
        f"At {share:.0%} of the budget: regrets {regrets}; catching up takes {more} of the budget"
    )
