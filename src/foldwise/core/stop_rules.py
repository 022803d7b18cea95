"""The rules that a task carries, so that its worker can end it early. Higher scores are better.

`python -m benchmarks replay_curves` shows what other values of these constants cost and save.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

#: A fit stops once the ensemble is this many times as large as at its best validation score. If the
#: score has not clearly fallen by then, the factor is cubed.
PATIENCE = 1.9
#: A difference is clear if it is this many times the largest change against the curve's trend.
ROUGHNESS = 2.0
#: No fit stops before its rounds times its learning rate reach this: 300 trees at a rate of 0.01.
#: Until then a slow learner's gains still grow, and a metric such as F1 may not have moved at all.
WARM_UP = 3.0
#: The latest gain is measured since the ensemble was this many times smaller.
_SPAN = 1.5


@dataclass(frozen=True, slots=True)
class PruningThresholds:
    """The scores that a training run must reach at some steps, or it is pruned."""

    steps: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    #: Whether the training run's best score so far is compared, instead of its latest.
    by_best: bool = False

    def should_stop(self, before: float, step: float, score: float, best: float) -> bool:
        """Return whether a score misses the latest threshold since the step `before`."""
        # A metric may be undefined at first, but if it becomes so later, training has diverged.
        if score == -math.inf < best:
            return True
        place = bisect.bisect_right(self.steps, step) - 1
        has_threshold = place >= 0 and self.steps[place] > before
        return has_threshold and (best if self.by_best else score) < self.values[place]


@dataclass(frozen=True, slots=True)
class BoostingStop:
    """Stops adding trees once the validation score gets worse, or cannot reach the target."""

    #: The score that the fit must be able to reach, or its candidate will lose its race.
    target: float | None = None
    #: The time after which the fit adds no more trees, to keep the search within `max_time`.
    seconds: float | None = None

    def earliest_end(self, learning_rate: float) -> float:
        return WARM_UP / learning_rate if learning_rate > 0 else math.inf

    def should_stop(self, sizes: Sequence[int], scores: Sequence[float], last_size: int) -> bool:
        """Return whether a fit that is past its warm-up, with these scores, should end here."""
        best = max(scores)
        # The last of equal scores is the peak, because a metric such as accuracy has plateaus.
        peak = max(i for i, score in enumerate(scores) if score == best)
        noise = ROUGHNESS * _roughness(scores, peak)
        has_fallen = scores[-1] < best - noise
        if sizes[-1] >= sizes[peak] * (PATIENCE if has_fallen else PATIENCE**3):
            return True
        if self.target is None:
            return False
        return _upper_bound(sizes, scores, last_size) + noise < self.target


StopRule = PruningThresholds | BoostingStop


def _roughness(scores: Sequence[float], peak: int) -> float:
    """Return the largest change against the trend. A loss has none, while accuracy has many."""
    changes = [after - before for before, after in itertools.pairwise(scores)]
    return max([0.0, *(-change for change in changes[:peak]), *changes[peak:]])


def _upper_bound(sizes: Sequence[int], scores: Sequence[float], last_size: int) -> float:
    """Return the score at `last_size` if each doubling of the size gained as much as now."""
    earlier = [i for i, size in enumerate(sizes) if size * _SPAN <= sizes[-1]]
    if not earlier:
        return math.inf
    then = earlier[-1]
    slope = (max(scores) - scores[then]) / math.log(sizes[-1] / sizes[then])
    return max(scores) + slope * math.log(last_size / sizes[-1])
