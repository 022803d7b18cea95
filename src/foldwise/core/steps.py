"""The steps of a training run: what it reports, and what it must reach to go on."""

import bisect
import math
from dataclasses import dataclass

from foldwise.errors import Pruned

#: Each doubling of the steps keeps two to the power of this many values. The first 64 are all kept.
_KEPT_BITS = 5


def last_kept(step: int) -> int:
    """The latest step up to this one whose value a curve keeps."""
    dropped_bits = max(step.bit_length() - 1 - _KEPT_BITS, 0)
    return step >> dropped_bits << dropped_bits


@dataclass(frozen=True, slots=True)
class TrainingCurve:
    """The values that a run reported, in the user's own sign. Steps count from 1."""

    steps: tuple[int, ...]
    values: tuple[float, ...]

    def at(self, step: int) -> float:
        """The latest value that was kept up to a step."""
        return self.values[bisect.bisect_right(self.steps, step) - 1]


@dataclass(frozen=True, slots=True)
class Bars:
    """What a run must reach at some steps. Higher is better here, whatever the direction."""

    steps: tuple[int, ...] = ()
    values: tuple[float, ...] = ()
    #: Whether its best value so far counts, and not its latest.
    by_best: bool = False


def oriented(value: float, sign: float) -> float:
    """With higher being better, and NaN and infinity being worst."""
    return sign * value if math.isfinite(value) else -math.inf


class Reporter:
    """Keeps a run's curve, and ends the run when it misses a bar. Without bars it never does."""

    def __init__(self, bars: Bars | None = None, sign: float = 1.0) -> None:
        self._bars, self._sign = bars, sign
        self._by_step = dict(zip(bars.steps, bars.values, strict=True)) if bars else {}
        self._kept: dict[int, float] = {}
        self._step, self._latest, self._best = 0, math.nan, -math.inf
        #: It stays so even if the exception is caught.
        self.is_pruned = False

    def report(self, value: float) -> None:
        if not self.is_pruned:
            self._take(_as_number(value))
        if self.is_pruned:
            raise Pruned(f"The run was pruned at step {self._step}.")

    def _take(self, value: float) -> None:
        self._step, self._latest = self._step + 1, value
        if last_kept(self._step) == self._step:
            self._kept[self._step] = value
        if self._bars is None:
            return
        score = oriented(value, self._sign)
        # A metric may be undefined at first, but a run that has lost its value has diverged.
        has_diverged = score == -math.inf < self._best
        self._best = max(self._best, score)
        reached = self._best if self._bars.by_best else score
        self.is_pruned = has_diverged or reached < self._by_step.get(self._step, -math.inf)

    @property
    def curve(self) -> TrainingCurve | None:
        kept = self._kept | {self._step: self._latest}
        return TrainingCurve(tuple(kept), tuple(kept.values())) if self._step else None


def _as_number(value: float) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"report takes one number, such as the validation loss; got {value!r}.")
    return float(value)
