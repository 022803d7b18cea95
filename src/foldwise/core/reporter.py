"""Take the reports of one training run, and end the run when it misses a pruning threshold."""

import contextlib
import math
import operator
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from foldwise.core.stop_rules import PruningThresholds, StopRule
from foldwise.core.training_curves import (
    GrowingCurve,
    Report,
    StepValue,
    TrainingCurve,
    before,
    by_name,
    is_vector,
    oriented,
)
from foldwise.errors import NotAScore, NotAStep, Pruned


class Reporter:
    """`signs` has each objective's factor that makes higher better.

    The run ends after `most_reports` in any case.
    """

    def __init__(
        self,
        stop_rule: StopRule | None = None,
        signs: Mapping[str, float] | None = None,
        most_reports: int | None = None,
    ) -> None:
        self._most_reports = most_reports
        self._thresholds = stop_rule if isinstance(stop_rule, PruningThresholds) else None
        self._signs = signs or {"": 1.0}
        self._sign = next(iter(self._signs.values()))
        self._growing, self._best, self._started = GrowingCurve(), -math.inf, math.nan
        #: The reports of an attempt that was cut off, until this attempt makes its first.
        self._earlier: Sequence[Report] = ()
        #: Each is called with every report. They stay behind when the reporter is pickled.
        self.listeners: list[Callable[[Report], None]] = []
        #: The time that the listeners have taken, which is not the run's own.
        self.seconds_waited = 0.0
        #: This stays True even if the user's code catches `Pruned`.
        self.is_pruned = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"listeners": []}

    def start_clock(self) -> None:
        # A task may travel to another process, where only the wall clock is the same.
        self._started = time.time()

    def timed(self, metrics: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the metrics with the elapsed `fit_time` added, unless they already have one."""
        if "fit_time" in metrics or math.isnan(self._started):
            return metrics
        return {**metrics, "fit_time": time.time() - self._started - self.seconds_waited}

    def report(self, value: StepValue, step: float | None = None) -> None:
        self.take(self.by_objective(value), None if step is None else as_step(step))

    def take(self, values: tuple[float, ...], step: float | None, may_lag: bool = False) -> None:
        """Record a report, or raise `Pruned`. Of two reports for one step, the first counts.

        `may_lag` is for one of several processes or threads that report the same steps.
        """
        if self._earlier and step is not None:
            # A checkpoint may be older than the last report, so some steps are made again.
            self._start_from(before(self._earlier, step))
        self._earlier = ()
        latest = self._growing.latest.step if self._growing.latest else -math.inf
        step = max(latest, 0) + 1 if step is None else step
        if step > latest and not self.is_pruned:
            self._add(Report(step, values), latest)
        elif step < latest and not (may_lag or self.is_pruned):
            raise NotAStep(
                f"report's step must rise, and {step} came after {latest}. Count the steps over "
                "the whole run, or leave step out."
            )
        if self.is_pruned:
            raise Pruned(f"The run was pruned at step {self.reports[-1].step}.")

    def _add(self, report: Report, latest: float) -> None:
        self._growing.add(report)
        self.is_pruned = self._growing.n_reports == self._most_reports
        if self._thresholds is not None:
            score = oriented(report.values[0], self._sign)
            self._best = max(self._best, score)
            self.is_pruned |= self._thresholds.should_stop(latest, report.step, score, self._best)
        self._announce(report)

    def _announce(self, report: Report) -> None:
        if self.listeners:
            start = time.perf_counter()
            for listener in self.listeners:
                listener(report)
            self.seconds_waited += time.perf_counter() - start

    def resume(self, earlier: Sequence[Report]) -> None:
        """Go on from the reports of an attempt that was cut off, unless this one has its own."""
        if self._growing.latest is None:
            self._start_from(earlier)
            self._earlier = earlier
            for report in earlier:
                self._announce(report)

    def _start_from(self, reports: Sequence[Report]) -> None:
        self._growing = GrowingCurve(reports)
        scores = (oriented(report.values[0], self._sign) for report in reports)
        self._best = max(scores, default=-math.inf)

    def end_here(self) -> None:
        """Mark the training run as pruned, because the user's code has raised `Pruned` itself."""
        if self._growing.latest is None:
            raise ValueError(
                "A run can be pruned only once it has reported a value. To skip some candidates "
                "altogether, give the space a constraint: fw.Space(params, constraint=function)."
            )
        self.is_pruned = True

    def by_objective(self, given: Any) -> tuple[float, ...]:
        """Return a number for each objective, given what the user has reported."""
        names = list(self._signs)
        reported = [name for name in names if name != "fit_time"]
        if len(names) == len(reported) == 1 and not isinstance(given, Mapping):
            return (_as_number(given),)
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
        return tuple(_as_number(values[name]) for name in names)

    def own_last_step(self) -> float:
        """Return the last step that this attempt itself has reported, or 0."""
        return self._growing.latest.step if self._growing.latest and not self._earlier else 0

    @property
    def reports(self) -> list[Report]:
        return self._growing.reports

    @property
    def curve(self) -> TrainingCurve | None:
        return self._growing.curve

    @property
    def n_steps(self) -> float:
        return curve.n_steps if (curve := self.curve) else 0


def as_step(given: Any) -> float:
    """Return a step as a plain number. A whole number stays an int."""
    try:
        step: float = operator.index(given)
    except TypeError:
        step = float(given) if hasattr(given, "__float__") else math.nan
    if not 0 <= step < math.inf:
        raise NotAStep(f"report's step must be a number from 0, such as the epoch; got {given!r}.")
    return step


def _as_number(value: Any) -> float:
    if type(value) is float:
        return value
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if hasattr(value, "__float__"):
            return float(value.item() if isinstance(value, np.ndarray) else value)
    raise NotAScore(f"report takes one number, such as the validation loss; got {value!r}.")
