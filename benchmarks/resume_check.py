"""How often the check on resuming lets a search go on, when its scores are noisy.

The objective is a bowl whose scores span 0 to 1. Between the two runs it gets a shift, which its
fingerprint cannot see. With no shift the search should resume, and with a large one it should not.
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed

import foldwise as fw

SPACE = {"x": fw.Real(-1, 1), "y": fw.Real(-1, 1)}


class Bowl:
    fingerprint = "bowl"

    def __init__(self, noise, seed):
        self.noise, self.rng, self.shift, self.calls = noise, np.random.default_rng(seed), 0.0, 0

    def __call__(self, params):
        self.calls += 1
        return (
            (params["x"] ** 2 + params["y"] ** 2) / 2 + self.shift + self.rng.normal(0, self.noise)
        )


def resumes(noise, shifts, seed, strategy="bayes"):
    """For each shift: whether the stored scores were trusted, and the calls that the check took."""
    bowl, outcomes = Bowl(noise, seed), []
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
    for noise in (0, 0.01, 0.1):
        jobs = (delayed(resumes)(noise, shifts, seed) for seed in range(int(sys.argv[1])))
        means = np.mean(Parallel(-1)(jobs), axis=0)
        print(f"{noise}:", ", ".join(f"{share:.1%} ({calls:.1f})" for share, calls in means))
