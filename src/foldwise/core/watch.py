"""When a boosted fit whose validation curve is being watched has gone far enough.

`python -m benchmarks replay_curves` shows what other values of these constants cost and save.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

#: A curve has turned once the ensemble is this many times as large as at its best score. If the
#: score has not clearly fallen by then, it gets as long twice more.
PATIENCE = 1.9
#: A difference is clear if it is this many times the largest step against the curve's trend.
ROUGHNESS = 2.0
#: No curve is judged before the rounds times the learning rate reach this. Until then a slow
#: learner's gains are still growing, and a metric such as F1 may not have moved at all.
WARM_UP = 3.0
#: The latest gain is measured since the ensemble was this many times smaller.
_SPAN = 1.5


@dataclass(frozen=True, slots=True)
class Watch:
    """Lets a fit end below its last level. Higher scores are better."""

    #: The score that the fit must be able to reach, or its candidate will lose its race.
    target: float | None = None

    def earliest_end(self, learning_rate: float) -> float:
        return WARM_UP / learning_rate if learning_rate > 0 else math.inf

    def is_over(self, sizes: Sequence[int], scores: Sequence[float], last_size: int) -> bool:
        """Whether a curve that has warmed up, with these scores so far, should end here."""
        best = max(scores)
        # A tie is no turn: the score may be one that moves in steps.
        peak = max(i for i, score in enumerate(scores) if score == best)
        doubt = ROUGHNESS * _roughness(scores, peak)
        has_fallen = scores[-1] < best - doubt
        if sizes[-1] >= sizes[peak] * (PATIENCE if has_fallen else PATIENCE**3):
            return True
        if self.target is None:
            return False
        return _best_to_hope_for(sizes, scores, last_size) + doubt < self.target


def _roughness(scores: Sequence[float], peak: int) -> float:
    """The largest step against the trend. A loss has none, while accuracy has many."""
    steps = [after - before for before, after in itertools.pairwise(scores)]
    return max([0.0, *(-step for step in steps[:peak]), *steps[peak:]])


def _best_to_hope_for(sizes: Sequence[int], scores: Sequence[float], last_size: int) -> float:
    """The score if each doubling of the size were to gain as much as it does now."""
    earlier = [i for i, size in enumerate(sizes) if size * _SPAN <= sizes[-1]]
    if not earlier:
        return math.inf
    then = earlier[-1]
    slope = (max(scores) - scores[then]) / math.log(sizes[-1] / sizes[then])
    return max(scores) + slope * math.log(last_size / sizes[-1])
