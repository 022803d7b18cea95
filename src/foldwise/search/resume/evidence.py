"""Decide whether stored scores still hold, by making some of their fits again."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from foldwise.core.levels import LevelScore
from foldwise.core.problem import Problem
from foldwise.core.task import EndedEarly, Failure, Task, TaskOutput
from foldwise.core.training_curves import Reporter
from foldwise.errors import SearchError
from foldwise.search.resume.stored_fits import StoredFit, score_at
from foldwise.space import Space
from foldwise.space.values import show

#: Makes a fit on the splits of a problem.
Repeat = Callable[[Problem, Task], TaskOutput]

MOST_REPEATS = 8
#: A stored score agrees if it lies within this many standard deviations of the repeats' mean. The
#: wide limit applies once the repeats have cost their share of the search's fits, because so few
#: say little about the noise. `python -m benchmarks resume_check` shows how often a search resumes.
_EARLY_LIMIT, _WIDE_LIMIT, _LAST_LIMIT = 3.0, 10.0, 4.0
_SHARE_OF_SEARCH = 0.1


class Evidence:
    """Repeats stored fits, and caches the repeats for comparing with further searches."""

    def __init__(self, space: Space, repeat: Repeat) -> None:
        self.space, self._repeat = space, repeat
        self._repeats: dict[tuple[object, ...], list[LevelScore]] = {}
        #: Whether a score has been found to differ from its repeats by noise.
        self.has_met_noise = False

    def difference(self, stored: StoredFit) -> str | None:
        """Describe how a stored fit differs from its repeats, or return None if they agree."""
        differences = (self._difference_in(name, stored) for name in stored.metrics)
        return next(filter(None, differences), None)

    def _difference_in(self, metric: str, stored: StoredFit) -> str | None:
        others, then = _stored_values(stored, metric), self._describe(stored, metric)
        n_spare = _SHARE_OF_SEARCH * len(stored.record.view.fits) / _share_of_steps(stored)
        values, output_sums, failures = [], [], []
        for n in range(MOST_REPEATS):
            score = self._nth_repeat(stored, n)
            if not score.error and score.metrics.keys() != stored.score.metrics.keys():
                return f"{then} and now gives other metrics"
            if math.isfinite(value := _value(score, metric)):
                values.append(value)
                output_sums.append(score.output_sum)
                is_noisy, own = _varies(output_sums), stored.score.metrics[metric]
                verdict = agrees(own, values, others, is_noisy, n_spare)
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
            self.has_met_noise |= len(values) > 1
            return None
        if not values:
            return f"{then} and now fails ({failures[0]})"
        about = "about " if np.ptp(values) else ""
        return f"{then} and now scores {about}{np.mean(values):.8g}"

    def _nth_repeat(self, stored: StoredFit, n: int) -> LevelScore:
        problem = stored.record.problem
        fold, last_step = stored.fit.fold, stored.last_step
        made = self._repeats.setdefault((problem.splits, stored.point, fold, last_step), [])
        if n == len(made):
            params = self.space.params(stored.point)
            task = Task(
                -1,
                params,
                fold,
                (stored.level,),
                is_check=True,
                candidate=stored.candidate.id,
                reporter=Reporter(signs=stored.goal.signs, last_step=last_step),
            )
            output = self._repeat(problem, task)
            if isinstance(output, Failure) and output.from_outside:
                output = self._repeat(problem, task)
            if isinstance(output, Failure) and output.from_outside:
                raise SearchError(
                    f"The earlier scores could not be checked: a fit of ({show(params)}) failed "
                    f"twice with {output.cause}. Nothing is lost. Run again once that has passed, "
                    'or pass resume="trust" or resume="new".'
                )
            made.append(_as_score(output, stored))
        return made[n]

    def _describe(self, stored: StoredFit, metric: str) -> str:
        params = show(self.space.shown(self.space.params(stored.point)))
        value = f"{stored.score.metrics[metric]:.8g}"
        value += "" if stored.goal.is_plain else f" in {metric}"
        value += f" at step {stored.last_step}" if stored.last_step else ""
        value += f" on fold {stored.fit.fold}" if stored.record.view.n_folds > 1 else ""
        return f"its candidate ({params}) scored {value}"


def _as_score(output: TaskOutput, stored: StoredFit) -> LevelScore:
    if isinstance(output, Failure):
        return LevelScore(error=output.cause)
    if stored.last_step is None and isinstance(output, EndedEarly):
        return LevelScore(error="the objective pruned it")
    score = LevelScore(curve=output.curve) if isinstance(output, EndedEarly) else output[-1]
    if stored.last_step is None:
        return score
    if score.curve is None:
        return LevelScore(error="it reported no step")
    return score_at(score.curve, stored.last_step, stored.goal)


def _share_of_steps(stored: StoredFit) -> float:
    curve = stored.fit.curve
    return stored.last_step / curve.steps[-1] if curve and stored.last_step else 1.0


def agrees(
    stored: float, repeats: list[float], others: np.ndarray, is_noisy: bool, n_spare: float
) -> bool | None:
    """Return whether a score matches its repeats up to noise, or None if another is needed.

    `others` holds all the scores of its search. `is_noisy` says that the repeats gave different
    models, whatever their scores. `n_spare` is how many repeats are a small share of the search.
    """
    # Another computer or number of threads changes the last digits of a sum.
    rounding = min(1e-6 * abs(stored), 1e-4 * np.ptp(others)) + 1e-12 * abs(stored)
    if abs(repeats[-1] - stored) <= rounding:
        return True
    if len(repeats) < 2:
        return None
    is_last, distance = len(repeats) == MOST_REPEATS, abs(np.mean(repeats) - stored)
    resolution = _resolution(others)
    if np.ptp(repeats) <= rounding and not is_noisy:
        # A metric with few values, such as accuracy, can repeat itself by chance.
        return None if resolution and not is_last else False
    deviation = max(float(np.std(repeats, ddof=1)), resolution / 2)
    limit = _LAST_LIMIT if is_last else _EARLY_LIMIT
    if n_spare - 1 < len(repeats) <= 3:
        limit = _WIDE_LIMIT
    if distance <= limit * deviation:
        return True
    is_far = len(repeats) > 2 and distance > 100 * deviation
    return False if is_last or is_far else None


def _varies(output_sums: Sequence[float | None]) -> bool:
    """Return whether output sums differ by more than float32 rounding between computers."""
    known = [total for total in output_sums if total is not None]
    return len(known) > 1 and not math.isclose(min(known), max(known), rel_tol=1e-5)


def _is_other_model(stored: float | None, repeats: Sequence[float | None]) -> bool:
    """Return whether the repeats' outputs agree with each other, but not with the stored fit."""
    return not _varies(repeats) and _varies([stored, repeats[-1]])


def _resolution(values: np.ndarray) -> float:
    """Return the smallest gap between the values of a metric that has ties, or else 0."""
    distinct = np.unique(values.round(12))
    return float(np.diff(distinct).min()) if 1 < len(distinct) < len(values) else 0.0


def _value(score: LevelScore, metric: str) -> float:
    return math.nan if score.error else score.metrics.get(metric, math.nan)


def _stored_values(stored: StoredFit, metric: str) -> np.ndarray:
    """Return the metric's finite values over the stored search, at the same step if any."""
    fits, step = stored.record.view.fits, stored.last_step
    if step is None:
        scores = [score for fit in fits for score in fit.scores]
    else:
        scores = [score_at(fit.curve, step, stored.goal) for fit in fits if fit.curve]
    values = np.array([_value(score, metric) for score in scores])
    return values[np.isfinite(values)]
