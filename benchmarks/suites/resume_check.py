"""How often the check on resuming lets a search go on, when its scores are noisy.

The objective is a bowl whose scores span 0 to 1. Between the two runs it gets a shift, which its
fingerprint cannot see. With no shift the search should resume, and with a large one it should not.
Scores that are rounded stand for a metric with few values, such as accuracy.

Then a few labels are changed in a file that an objective reads, and whose score is accuracy.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw

SPACE = {"x": fw.Real(-1, 1), "y": fw.Real(-1, 1)}


class Bowl:
    fingerprint = "bowl"

    def __init__(self, noise, seed, decimals):
        self.decimals = decimals
        self.noise, self.rng, self.shift, self.calls = noise, np.random.default_rng(seed), 0.0, 0

    def __call__(self, params):
        self.calls += 1
        exact = (params["x"] ** 2 + params["y"] ** 2) / 2 + self.shift
        return round(exact + self.rng.normal(0, self.noise), self.decimals)


def resumes(noise, shifts, seed, strategy="bayes", decimals=15, n_iter=50):
    """For each shift: whether the stored scores were trusted, and the calls that the check took."""
    bowl, outcomes = Bowl(noise, seed, decimals), []
    first = fw.minimize(bowl, SPACE, strategy=strategy, n_iter=n_iter, random_state=seed)
    for shift in shifts:
        bowl.shift, bowl.calls = shift, 0
        with warnings.catch_warnings(action="ignore"):
            second = fw.minimize(bowl, SPACE, strategy="random", n_iter=1, initial=first)
        outcomes.append((len(second) > n_iter, bowl.calls - second.n_fits))
    return outcomes


def has_stale_winner(seed):
    """Whether a stored search's scores differ from those of a fresh one, after a small edit."""

    def accuracy(params):
        table = np.loadtxt(file)
        tree = DecisionTreeClassifier(random_state=0, **params).fit(table[:100, 1:], table[:100, 0])
        return tree.score(table[100:, 1:], table[100:, 0])

    X, y = make_classification(160, 6, flip_y=0.1, random_state=seed)
    space, rng = (
        {"max_depth": [1, 2, 3, 5], "min_samples_leaf": [1, 9]},
        np.random.default_rng(seed),
    )
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file, store = Path(folder, "table.txt"), Path(folder, "search.db")
        for n_edits in (0, rng.integers(1, 4)):
            y[rng.choice(100, n_edits, replace=False)] ^= 1
            np.savetxt(file, np.column_stack([y, X]))
            stored = fw.maximize(accuracy, space, strategy="grid", store=store)
        return not stored.table().equals(fw.maximize(accuracy, space, strategy="grid").table())


def main(seeds=100):
    shifts, seeds = (0, 0.1, 0.5, 1), range(seeds)
    print(f"noise: share resumed (and mean calls) at shifts of {shifts}")
    cases = [
        (0, 15, 50),
        (0.01, 15, 50),
        (0.1, 15, 50),
        (0.03, 2, 50),
        (0.01, 15, 15),
        (0.1, 15, 15),
    ]
    for noise, decimals, n_iter in cases:
        jobs = (delayed(resumes)(noise, shifts, seed, "bayes", decimals, n_iter) for seed in seeds)
        means = np.mean(Parallel(-1)(jobs), axis=0)
        shares = ", ".join(f"{share:.1%} ({calls:.1f})" for share, calls in means)
        print(f"{noise} to {decimals} decimals, {n_iter} fits: {shares}", flush=True)
    print(f"{sum(map(has_stale_winner, seeds))} of {len(seeds)} edits of a file left stale scores")
