"""The values that a training run reports step by step, and the curve that is kept of them."""

import bisect
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foldwise.core.stop_rules import PruningThresholds, StopRule
from foldwise.errors import NotAScore, Pruned

#: A curve keeps the first 64 steps, and then 2 ** _KEPT_BITS steps between each two powers of two.
_KEPT_BITS = 5

#: The value of one step. Several objectives have one each, by name or in their order.
Reported = float | Mapping[str, float] | Sequence[float]


def is_vector(value: Any) -> bool:
    """Return whether a value is a list, a tuple, or an array or tensor of one dimension."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1


def by_name(value: Any) -> Any:
    """Return a pandas Series that is indexed by names as a dict, and any other value as it is."""
    has_names = isinstance(value, pd.Series) and all(isinstance(n, str) for n in value.index)
    return value.to_dict() if has_names else value


def last_kept(step: int) -> int:
    """Return the latest step, up to this one, whose value a curve keeps."""
    dropped_bits = max(step.bit_length() - 1 - _KEPT_BITS, 0)
    return step >> dropped_bits << dropped_bits


@dataclass(frozen=True, slots=True)
class TrainingCurve:
    """The values that a training run reported, in the user's own sign. Steps count from 1."""

    steps: tuple[int, ...]
    values: tuple[float, ...]
    #: With several objectives, the values of each but the first.
    others: tuple[tuple[float, ...], ...] = ()

    def of(self, objective: int) -> "TrainingCurve":
        """Return the curve of the objective at this index."""
        return TrainingCurve(self.steps, self.others[objective - 1]) if objective else self

    def at(self, step: int) -> float:
        """Return the latest value that was kept up to a step."""
        return self.values[bisect.bisect_right(self.steps, step) - 1]


def oriented(value: float, sign: float) -> float:
    """Return a value signed so that higher is better, or -inf if it is not finite."""
    return sign * value if math.isfinite(value) else -math.inf


class Reporter:
    """Records a training curve, and ends the training run when it misses a pruning threshold.

    `signs` has each objective's factor that makes higher better. `last_step` ends it in any case.
    """

    def __init__(
        self,
        stop_rule: StopRule | None = None,
        signs: Mapping[str, float] | None = None,
        last_step: int | None = None,
    ) -> None:
        self._last_step = last_step
        self._thresholds = stop_rule if isinstance(stop_rule, PruningThresholds) else None
        self._signs = signs or {"": 1.0}
        self._sign = next(iter(self._signs.values()))
        self._kept: dict[int, list[float]] = {}
        self._latest: list[float] = []
        self._step, self._best, self._started = 0, -math.inf, math.nan
        #: This stays True even if the user's code catches `Pruned`.
        self.is_pruned = False

    def start_clock(self) -> None:
        # A task may travel to another process, where only the wall clock is the same.
        self._started = time.time()

    def timed(self, metrics: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the metrics with the elapsed `fit_time` added, unless they already have one."""
        if "fit_time" in metrics or math.isnan(self._started):
            return metrics
        return {**metrics, "fit_time": time.time() - self._started}

    def report(self, value: Reported) -> None:
        if not self.is_pruned:
            self._take(self._by_objective(value))
        if self.is_pruned:
            raise Pruned(f"The run was pruned at step {self._step}.")

    def end_here(self) -> None:
        """Mark the training run as pruned, because the user's code has raised `Pruned` itself."""
        if not self._step:
            raise ValueError("A run can be pruned only once it has reported a value.")
        self.is_pruned = True

    def _by_objective(self, given: Any) -> list[float]:
        names = list(self._signs)
        reported = [name for name in names if name != "fit_time"]
        if len(names) == len(reported) == 1 and not isinstance(given, Mapping):
            return [_as_number(given)]
        if isinstance(named := by_name(given), Mapping):
            values = named
        else:
            in_order = list(given) if is_vector(given) else [given]
            is_one_each = len(in_order) == len(reported)
            values = dict(zip(reported, in_order, strict=True)) if is_one_each else {}
        if not (values := self.timed(values)).keys() >= set(names):
            several = f"a dict or a tuple with a number for each of {reported}"
            wanted = several if names[0] else "one number"
            raise NotAScore(f"report takes {wanted}; got {given!r}.")
        return [_as_number(values[name]) for name in names]

    def _take(self, values: list[float]) -> None:
        self._step, self._latest = self._step + 1, values
        if last_kept(self._step) == self._step:
            self._kept[self._step] = values
        self.is_pruned = self._step == self._last_step
        if self._thresholds is not None:
            score = oriented(values[0], self._sign)
            self._best = max(self._best, score)
            self.is_pruned |= self._thresholds.should_stop(self._step, score, self._best)

    @property
    def curve(self) -> TrainingCurve | None:
        if not self._step:
            return None
        kept = self._kept | {self._step: self._latest}
        first, *others = zip(*kept.values(), strict=True)
        return TrainingCurve(tuple(kept), first, tuple(others))


def _as_number(value: float) -> float:
    if not hasattr(value, "__float__"):
        raise NotAScore(f"report takes one number, such as the validation loss; got {value!r}.")
    return float(value)
