"""Does racing pay? Each strategy's regret on the real tasks at 25 fits per fold, with and without.

Regret is the gap to the best score of any run on that task and seed, as a share of the gap
between that score and the median random candidate's. Fits are not shared.
"""

import sys
import warnings

import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import get_scorer
from tasks import TASKS

import foldwise as fw

STRATEGIES = [
    "bayes",
    "anneal",
    "discrete_anneal",
    "swarm",
    "adaptive_swarm",
    "random",
]


def run(name, seed):
    task = TASKS[name]()
    scorer = get_scorer(task.scoring)
    # Under a scorer of one's own, no fit is shared between ensemble sizes.
    options = {
        "scoring": lambda *arguments: scorer(*arguments),
        "cv": task.splits(seed),
        "refit": False,
    }
    options |= {"max_fits": 25 * task.n_folds, "random_state": seed}
    with warnings.catch_warnings(action="ignore"):
        runs = {
            (strategy, str(racing)): fw.SearchCV(
                task.pipeline, task.space, strategy=strategy, racing=racing, **options
            ).fit(task.X, task.y)
            for strategy in STRATEGIES
            for racing in (None, "paired")
        }
    scores = pd.Series({key: search.best_score_ for key, search in runs.items()})
    typical = runs["random", "None"].results_.table()["mean"].median()
    return (scores.max() - scores) / (scores.max() - typical)


if __name__ == "__main__":
    jobs = (delayed(run)(name, seed) for name in TASKS for seed in range(int(sys.argv[1])))
    regrets = pd.DataFrame(Parallel(-1)(jobs))
    for strategy in STRATEGIES:
        without, raced = regrets[strategy, "None"], regrets[strategy, "paired"]
        gain = without - raced
        print(
            f"{strategy}: {without.mean():.3f} without, {raced.mean():.3f} with; "
            f"gain {gain.mean():.3f} ± {gain.sem():.3f}"
        )
