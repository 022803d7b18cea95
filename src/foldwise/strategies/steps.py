"""How far the annealers and swarms move by default.

`python -m benchmarks steps --changes NAME=VALUE` shows what other values give.
"""

import numpy as np

from foldwise.space import Space

#: The first steps move a param by about this share of its range.
FIRST_WIDTH = 0.5
#: The width halves after this many steps for each param.
STEPS_TO_HALVE = 4
#: After so many halvings the search has settled, and the width starts again.
_HALVINGS = 7
#: A step moves about this share of the params. Few of them matter, and a step that moves them all
#: nearly always spoils one of those.
MOVED_SHARE = 0.4


def width_at(step: int, n_params: int) -> float:
    return FIRST_WIDTH * 0.5 ** (step / (STEPS_TO_HALVE * max(n_params, 1)) % _HALVINGS)


def widths_of(space: Space, width: float) -> np.ndarray:
    """Return a width for each dimension, which for one with few values is enough to leave one."""
    return np.array([max(width, 0.5 / (d.parameter.size or np.inf)) for d in space.dimensions])


def some_of(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of the params that a step moves, which has at least one of those allowed."""
    chosen = mask & (rng.random(len(mask)) < MOVED_SHARE)
    if mask.any() and not chosen.any():
        chosen[rng.choice(np.flatnonzero(mask))] = True
    return chosen


def in_weighted_order(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return all indices, drawn without replacement in proportion to their weights."""
    return np.argsort(-log_weights - rng.gumbel(size=len(log_weights)), kind="stable")
