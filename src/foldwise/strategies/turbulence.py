"""Keep a swarm's moves near a step's width, so that it neither collapses nor swings for ever."""

import numpy as np

from foldwise.strategies import steps
from foldwise.strategies.layout import Layout
from foldwise.strategies.levels import searched
from foldwise.strategies.priors import Priors
from foldwise.strategies.protocol import Run

#: A particle takes the step if it is nearer to the swarm's best than this share of a step's width.
#: With folds the share is larger, since a near tie with the leader costs every fold.
NEAREST_WITH_FOLDS, NEAREST_WITHOUT_FOLDS = 1.0, 0.25
#: No move is longer than this many widths, in any coordinate.
LONGEST = 2.0
#: A prior chooses among this many steps.
_DRAWS = 30


def with_turbulence(
    run: Run,
    layout: Layout,
    priors: Priors,
    position: np.ndarray,
    velocity: np.ndarray,
    best: np.ndarray,
    step: int,
) -> np.ndarray:
    """Return a particle's next position, which is moved at random if it is near the `best` one."""
    space, point = run.space, layout.point(layout.confine(position + velocity), run.rng)
    active = searched(run, point)
    ordered, width = active & ~space.nominal, steps.width_at(step, active.sum())
    x = layout.confine(position + velocity.clip(-LONGEST * width, LONGEST * width))
    gaps = layout.ordered(x - best)[ordered]
    nearest = NEAREST_WITH_FOLDS if run.history.n_folds > 1 else NEAREST_WITHOUT_FOLDS
    if not len(gaps) or np.sqrt(np.mean(gaps**2)) >= nearest * width:
        return x
    widths = steps.widths_of(space, width) * steps.some_of(ordered, run.rng)
    rows = layout.moved(x, run.rng.normal(0, widths, (_DRAWS, len(space))))
    unit = np.where(space.nominal, space.encode([point]), layout.ordered(rows))
    return rows[steps.in_weighted_order(priors.log_weights(unit, step), run.rng)[0]]
