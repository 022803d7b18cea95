"""Decide whether stored scores still hold, by making one of their fits again."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.levels import LevelScore
from foldwise.core.problem import Problem
from foldwise.core.record import Record
from foldwise.core.steps import Reporter
from foldwise.core.task import EndedEarly, Failure, Outcome, Task
from foldwise.errors import SearchError
from foldwise.space import Point, Space
from foldwise.space.values import show

#: Makes a fit on the splits of a problem.
Repeat = Callable[[Problem, Task], Outcome]

MOST_REPEATS = 8
#: A stored score is noise if it lies within this many standard deviations of the repeats' mean.
#: The leader was chosen for its luck, which is why the last limit is so wide.
#: `benchmarks/resume_check.py` shows how often these resume a search, changed or not.
_EARLY_LIMIT, _LAST_LIMIT = 3.0, 5.0


@dataclass(frozen=True)
class StoredFit:
    record: Record
    point: Point
    fold: int
    level: float
    score: LevelScore


class Evidence:
    """Makes each fit only as often as it must, however many searches it is compared with."""

    def __init__(self, space: Space, repeat: Repeat) -> None:
        self._space, self._repeat = space, repeat
        self._repeats: dict[tuple[object, ...], list[LevelScore]] = {}

    def fits_to_check(self, records: list[Record]) -> list[StoredFit]:
        """The fits of the best candidate that lies in the space, the most suitable first."""
        for record, candidate, level, point in _best_first(records, self._space):
            view = record.view
            fits = [pair for pair in candidate.scores_at(level).values() if not pair[1].error]
            if not fits:
                continue
            # A score that many candidates share could be met again by chance.
            counts = Counter(
                (fit.fold, view.goal.value(score)) for fit in view.fits for score in fit.scores
            )
            fits.sort(
                key=lambda pair: (
                    pair[1].output_sum is None,
                    counts[pair[0].fold, view.goal.value(pair[1])] > view.n_levels / 2 > 1,
                    np.nan_to_num(pair[0].fit_time, nan=math.inf),
                )
            )
            size = candidate.levels.values[level]
            return [StoredFit(record, point, fit.fold, size, score) for fit, score in fits]
        return []

    def difference(self, stored: StoredFit) -> str | None:
        """What has changed, in words; None if each stored metric agrees with its repeats."""
        goal = stored.record.view.goal
        # Where there is nothing but a time, that is compared as any noisy score is.
        metrics = goal.repeatable_metrics(stored.score) or goal.times
        return next(filter(None, (self._difference_in(name, stored) for name in metrics)), None)

    def _difference_in(self, metric: str, stored: StoredFit) -> str | None:
        others, then = _stored_values(stored.record, metric), self._describe(stored, metric)
        values, output_sums, failures = [], [], []
        for n in range(MOST_REPEATS):
            score = self._nth_repeat(stored, n)
            if not score.error and score.metrics.keys() != stored.score.metrics.keys():
                return f"{then} and now gives other metrics"
            if math.isfinite(value := _value(score, metric)):
                values.append(value)
                output_sums.append(score.output_sum)
                verdict = agrees(stored.score.metrics[metric], values, others, _varies(output_sums))
                if verdict and _is_other_model(stored.score.output_sum, output_sums):
                    if len(values) == MOST_REPEATS:
                        return f"{then} and does so now, but with other outputs"
                    verdict = None
            else:
                failures.append(score.error or f"The score is {value}")
                verdict = False if len(failures) > 1 and not values else None
            if verdict is not None:
                break
        if verdict or (verdict is None and len(values) > 1):
            return None
        if not values:
            return f"{then} and now fails ({failures[0]})"
        about = "about " if np.ptp(values) else ""
        return f"{then} and now scores {about}{np.mean(values):.8g}"

    def _nth_repeat(self, stored: StoredFit, n: int) -> LevelScore:
        problem = stored.record.problem
        made = self._repeats.setdefault((problem.splits, stored.point, stored.fold), [])
        if n == len(made):
            params = self._space.params(stored.point)
            reporter = Reporter(signs=stored.record.view.goal.signs)
            task = Task(-1, params, stored.fold, (stored.level,), is_check=True, reporter=reporter)
            outcome = self._repeat(problem, task)
            if isinstance(outcome, Failure) and outcome.from_outside:
                outcome = self._repeat(problem, task)
            if isinstance(outcome, Failure) and outcome.from_outside:
                raise SearchError(
                    f"The earlier scores could not be checked: a fit of ({show(params)}) failed "
                    f"twice with {outcome.cause}. Nothing is lost. Run again once that has passed, "
                    'or pass resume="trust" or resume="new".'
                )
            if isinstance(outcome, EndedEarly):
                outcome = Failure("the objective pruned it")
            made.append(
                LevelScore(error=outcome.cause) if isinstance(outcome, Failure) else outcome[-1]
            )
        return made[n]

    def _describe(self, stored: StoredFit, metric: str) -> str:
        view = stored.record.view
        fold = f" on fold {stored.fold}" if view.n_folds > 1 else ""
        params = show(self._space.params(stored.point))
        value = f"{stored.score.metrics[metric]:.8g}"
        if not view.goal.is_plain:
            value += f" in {metric}"
        return f"its best candidate ({params}) scored {value}{fold}"


def agrees(stored: float, repeats: list[float], others: np.ndarray, is_noisy: bool) -> bool | None:
    """Whether a stored score differs from its repeats by rounding or noise. None asks for another.

    `others` holds all the scores of its search. `is_noisy` says that the repeats gave different
    models, whatever their scores.
    """
    # Another computer or number of threads changes the last digits of a sum.
    rounding = min(1e-6 * abs(stored), 1e-4 * np.ptp(others)) + 1e-12 * abs(stored)
    if abs(repeats[-1] - stored) <= rounding:
        return True
    if len(repeats) < 2:
        return None
    is_last, distance = len(repeats) == MOST_REPEATS, abs(np.mean(repeats) - stored)
    step = _step(others)
    if np.ptp(repeats) <= rounding and not is_noisy:
        # A metric with few values, such as accuracy, can repeat itself by chance.
        return None if step and not is_last else False
    deviation = max(float(np.std(repeats, ddof=1)), step / 2)
    if distance <= (_LAST_LIMIT if is_last else _EARLY_LIMIT) * deviation:
        return True
    is_far = len(repeats) > 2 and distance > 100 * deviation
    return False if is_last or is_far else None


def _varies(output_sums: Sequence[float | None]) -> bool:
    """Whether they differ by more than single precision does from one computer to another."""
    known = [total for total in output_sums if total is not None]
    return len(known) > 1 and not math.isclose(min(known), max(known), rel_tol=1e-5)


def _is_other_model(stored: float | None, repeats: Sequence[float | None]) -> bool:
    """Whether the outputs of all the repeats agree with each other, and not with the stored fit."""
    return not _varies(repeats) and _varies([stored, repeats[-1]])


def has_few_values(record: Record) -> bool:
    return _step(_stored_values(record, record.view.goal.metric or "")) > 0


def _step(values: np.ndarray) -> float:
    """The distance between the values of a metric that has given ties; 0 for any other."""
    distinct = np.unique(values.round(12))
    return float(np.diff(distinct).min()) if 1 < len(distinct) < len(values) else 0.0


def _value(score: LevelScore, metric: str) -> float:
    return math.nan if score.error else score.metrics.get(metric, math.nan)


def _stored_values(record: Record, metric: str) -> np.ndarray:
    values = np.array([_value(score, metric) for fit in record.view.fits for score in fit.scores])
    return values[np.isfinite(values)]


def _best_first(
    records: list[Record], space: Space
) -> Iterator[tuple[Record, Candidate, int, Point]]:
    """Each level that has a score and lies in the space: complete ones first, then by mean."""
    ranked = []
    for record in records:
        view = record.view
        for candidate in view.candidates:
            for level in range(len(candidate.levels.values)):
                values = [view.goal.value(s) for _, s in candidate.scores_at(level).values()]
                if values and all(map(math.isfinite, values)):
                    is_leader = candidate is view.leader and not view.goal.is_plain
                    merit = len(values) == view.n_folds, is_leader, sum(values) / len(values)
                    ranked.append((merit, record, candidate, level))
    for _, record, candidate, level in sorted(ranked, key=lambda entry: entry[0], reverse=True):
        params = record.view.space.params(record.view.point_at(candidate, level))
        if point := space.locate_same(params):
            yield record, candidate, level, point
