"""Each strategy's median regret as a share of random search's, after 50 and 150 candidates."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import foldwise as fw
from benchmarks.tasks.functions import FUNCTIONS

STRATEGIES = {
    name: name for name in ("random", "anneal", "discrete_anneal", "swarm", "adaptive_swarm")
}
STRATEGIES |= {
    "published anneal": fw.Anneal((0.05, 0.15), flip=0.75, cooling_coef=0.02, n_initial=1),
    "published discrete_anneal": fw.DiscreteAnneal(
        0.4, 0.85, update_every=5, momentum=False, n_initial=1
    ),
    "published swarm": fw.Swarm(3, inertia=1, cognitive=2, social=2, prob_shift=0.25),
}


def median_regrets(strategy, function):
    curves = []
    for seed in range(20):
        loss, space = FUNCTIONS[function](seed)
        results = fw.minimize(loss, space, strategy=strategy, n_iter=150, random_state=seed)
        curves.append(results.table()["mean"].cummin()[[49, 149]])
    return np.median(curves, axis=0)


def main():
    jobs = (delayed(median_regrets)(s, f) for s in STRATEGIES.values() for f in FUNCTIONS)
    regrets = np.reshape(Parallel(-1)(jobs), (len(STRATEGIES), len(FUNCTIONS), 2))
    cells = [[f"{a:.2f} / {b:.2f}" for a, b in row] for row in regrets / regrets[0]]
    print(pd.DataFrame(cells, list(STRATEGIES), list(FUNCTIONS))[1:].to_string())
