"""How often the check on resuming lets a search go on, when its scores are noisy.

The objective is a bowl whose scores span 0 to 1. Between the two runs it gets a shift, which its
fingerprint cannot see. With no shift the search should resume, and with a large one it should not.
Scores that are rounded stand for a metric with few values, such as accuracy.
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed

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


def resumes(noise, shifts, seed, strategy="bayes", decimals=15):
    """For each shift: whether the stored scores were trusted, and the calls that the check took."""
    bowl, outcomes = Bowl(noise, seed, decimals), []
    first = fw.minimize(bowl, SPACE, strategy=strategy, n_iter=50, random_state=seed)
    for shift in shifts:
        bowl.shift, bowl.calls = shift, 0
        with warnings.catch_warnings(action="ignore"):
            second = fw.minimize(bowl, SPACE, strategy="random", n_iter=1, initial=first)
        outcomes.append((len(second) > 50, bowl.calls - second.n_fits))
    return outcomes


if __name__ == "__main__":
    shifts = (0, 0.1, 0.5, 1)
    print(f"noise: share resumed (and mean calls) at shifts of {shifts}")
    for noise, decimals in ((0, 15), (0.01, 15), (0.1, 15), (0.03, 2)):
        seeds = range(int(sys.argv[1]))
        jobs = (delayed(resumes)(noise, shifts, seed, decimals=decimals) for seed in seeds)
        means = np.mean(Parallel(-1)(jobs), axis=0)
        shares = ", ".join(f"{share:.1%} ({calls:.1f})" for share, calls in means)
        print(f"{noise} to {decimals} decimals: {shares}", flush=True)
