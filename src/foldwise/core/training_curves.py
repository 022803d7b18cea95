"""The values that a training run reports step by step, and the curve that is kept of them."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

#: A curve keeps the first 64 reports, and then 2 ** _KEPT_BITS between each two powers of two.
_KEPT_BITS = 5

#: The value of one step. Several objectives have one each, by name or in their order.
StepValue = float | Mapping[str, float] | Sequence[float]


class Report(NamedTuple):
    step: float
    #: A value for each objective.
    values: tuple[float, ...]


def is_vector(value: Any) -> bool:
    """Return whether a value is a list, a tuple, or an array or tensor of one dimension."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1


def by_name(value: Any) -> Any:
    """Return a pandas Series that is indexed by names as a dict, and any other value as it is."""
    has_names = isinstance(value, pd.Series) and all(isinstance(n, str) for n in value.index)
    return value.to_dict() if has_names else value


def is_kept(number: int) -> bool:
    """Return whether a curve keeps a run's report of this number. The first has the number 1."""
    return number % (1 << max(number.bit_length() - 1 - _KEPT_BITS, 0)) == 0


@dataclass(frozen=True, slots=True)
class TrainingCurve:
    """The values that a training run reported, in the user's own sign, at rising steps."""

    steps: tuple[float, ...]
    values: tuple[float, ...]
    #: With several objectives, the values of each but the first.
    others: tuple[tuple[float, ...], ...] = ()

    def of(self, objective: int) -> "TrainingCurve":
        """Return the curve of the objective at this index."""
        return TrainingCurve(self.steps, self.others[objective - 1]) if objective else self

    def at(self, step: float) -> float:
        """Return the latest value that was kept up to a step, or NaN before the first."""
        place = bisect.bisect_right(self.steps, step)
        return self.values[place - 1] if place else math.nan

    @property
    def n_steps(self) -> float:
        """The steps that the run took. Whole numbers that start from 0 count that one too."""
        return self.steps[-1] + (self.steps[0] == 0 and isinstance(self.steps[0], int))


class GrowingCurve:
    """The reports of a training run so far, thinned as they come."""

    def __init__(self, reports: Sequence[Report] = ()) -> None:
        self.n_reports = 0
        self.latest: Report | None = None
        self._kept: list[Report] = []
        for report in reports:
            self.add(report)

    def add(self, report: Report) -> None:
        """Add a report. If its step has been passed, the run has gone back to a checkpoint."""
        if self.latest and report.step <= self.latest.step:
            self._kept = before(self.reports, report.step)
            self.n_reports = len(self._kept)
        self.n_reports += 1
        self.latest = report
        if is_kept(self.n_reports):
            self._kept.append(report)

    @property
    def reports(self) -> list[Report]:
        if self.latest is None or is_kept(self.n_reports):
            return list(self._kept)
        return [*self._kept, self.latest]

    @property
    def curve(self) -> TrainingCurve | None:
        if not (reports := self.reports):
            return None
        first, *others = zip(*(report.values for report in reports), strict=True)
        return TrainingCurve(tuple(report.step for report in reports), first, tuple(others))


def before(reports: Sequence[Report], step: float) -> list[Report]:
    return [report for report in reports if report.step < step]


def oriented(value: float, sign: float) -> float:
    """Return a value signed so that higher is better, or -inf if it is not finite."""
    return sign * value if math.isfinite(value) else -math.inf
