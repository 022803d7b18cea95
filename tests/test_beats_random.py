import functools

import numpy as np
import pytest
from functions import FUNCTIONS

import foldwise as fw


@functools.cache
def median_regrets(strategy, function):
    """After 50 candidates and after 150."""
    curves = []
    for seed in range(20):
        loss, space = FUNCTIONS[function](seed)
        results = fw.minimize(loss, space, strategy=strategy, n_iter=150, random_state=seed)
        curves.append(results.table()["mean"].cummin()[[49, 149]])
    return np.median(curves, axis=0)


@pytest.mark.parametrize("function", ["branches", "lattice"])
@pytest.mark.parametrize("strategy", ["anneal", "discrete_anneal", "swarm", "adaptive_swarm"])
def test_default_options_beat_random_search(strategy, function):
    assert (
        median_regrets(strategy, function) < [0.8, 0.5] * median_regrets("random", function)
    ).all()
