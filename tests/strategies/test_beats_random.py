import functools

import pytest

from benchmarks.suites import against_random

median_regrets = functools.cache(against_random.median_regrets)


@pytest.mark.parametrize(
    ("strategy", "function"),
    [
        ("anneal", "lattice"),
        ("discrete_anneal", "lattice"),
        ("swarm", "branches"),
        ("adaptive_swarm", "branches"),
    ],
)
def test_default_options_beat_random_search(strategy, function):
    assert (
        median_regrets(strategy, function) < [0.8, 0.5] * median_regrets("random", function)
    ).all()
