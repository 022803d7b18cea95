"""How far along its curve each fit of a boosted candidate goes.

The first fit ends by itself, once its curve has turned or cannot catch the leader's. A size can win
only with a score on every fold, so later fits go just past the size that is best on the mean.
"""

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.view import View

#: How many sizes above the best a fit goes after one fold, and after more.
_ABOVE_AFTER_ONE_FOLD, _ABOVE = 2, 1
#: How many sizes below the best are still scored.
_BELOW = 3


def has_been_scored(view: View, candidate: Candidate) -> bool:
    return any(fit.id not in view.awaited for fit in candidate.fits)


def sizes_to_score(view: View, candidate: Candidate, keeps_small_sizes: bool) -> tuple[float, ...]:
    """The sizes for the next fit of a curve that has a score on some fold."""
    awaited = [fit for fit in candidate.fits if fit.id in view.awaited]
    sizes = [s for s in candidate.live_levels if all(s in fit.levels for fit in awaited)]
    if not sizes:
        return candidate.live_levels
    assert candidate.level_scores is not None
    scores = candidate.level_scores[[candidate.levels.index(size) for size in sizes]]
    best = int(np.nansum(scores, axis=1).argmax())
    above = _ABOVE if len(candidate.fits) - len(awaited) > 1 else _ABOVE_AFTER_ONE_FOLD
    # A fit that is still being watched may end at any size, and some size must have every fold.
    keeps_small_sizes |= any(fit.watch for fit in awaited)
    return tuple(sizes[0 if keeps_small_sizes else max(best - _BELOW, 0) : best + above + 1])
