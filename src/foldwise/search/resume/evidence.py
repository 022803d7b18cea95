"""Decide whether stored scores still hold, by making some of their fits again."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.candidates import Candidate, Fit
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.record import Problem, Record
from foldwise.core.reporter import Reporter
from foldwise.core.task import EndedEarly, Failure, Task, TaskOutput
from foldwise.core.training_curves import TrainingCurve
from foldwise.errors import SearchError
from foldwise.space import Point, Space
from foldwise.space.values import show

#: A training run is repeated for this many reports.
FIRST_REPORTS = 3
#: One fit is checked per `_FITS_PER_CHECK` stored fits, up to `_MOST_CHECKS` in all.
_FITS_PER_CHECK, _MOST_CHECKS = 40, 4
#: Makes a fit on the splits of a problem.
Repeat = Callable[[Problem, Task], TaskOutput]

MOST_REPEATS = 8
#: A stored score agrees if it lies within this many standard deviations of the repeats' mean. The
#: wide limit applies once the repeats have cost their share of the search's fits, because so few
#: say little about the noise. `python -m benchmarks resume_check` shows how often a search resumes.
_EARLY_LIMIT, _WIDE_LIMIT, _LAST_LIMIT = 3.0, 10.0, 4.0
_SHARE_OF_SEARCH = 0.1


@dataclass(frozen=True)
class StoredFit:
    record: Record
    candidate: Candidate
    #: Its point in the present space.
    point: Point
    fit: Fit
    level: float
    #: The score that a repeat must reproduce: at its end, or at the last of `n_reports`.
    score: LevelScore
    n_reports: int | None
    goal: Goal

    @property
    def metrics(self) -> list[str]:
        # If a time is the only metric, it is compared like any noisy score.
        return self.goal.repeatable_metrics(self.score) or self.goal.times


def score_at(curve: TrainingCurve, n_reports: int, goal: Goal) -> LevelScore:
    """Return the last of a training run's first reports, under the names of the objectives."""
    values = (curve.of(i).values[:n_reports][-1] for i in range(len(goal.signs)))
    return LevelScore(metrics={n or "score": v for n, v in zip(goal.signs, values, strict=True)})


def fits_to_check(records: list[Record], space: Space, present: Goal) -> list[StoredFit]:
    """Return the fits to repeat, each of another candidate and if possible on another fold."""
    ranked = [entry for record in records for entry in _ranked(record, space, present)]
    # A repeat would overwrite the winner's files, and its score is the most inflated by luck.
    winners = _winners(ranked)
    others = [each for each in ranked if each.point not in winners]
    waiting = _most_suitable_first(others or ranked)
    n_fits = max((len(record.view.fits) for record in records), default=0)
    chosen: list[StoredFit] = []
    while waiting and len(chosen) < min(max(n_fits // _FITS_PER_CHECK, 1), _MOST_CHECKS):
        chosen.append(max(waiting, key=lambda each: _novelty(each, chosen, space)))
        waiting = [each for each in waiting if each.candidate is not chosen[-1].candidate]
    return chosen


def _ranked(record: Record, space: Space, present: Goal) -> list[StoredFit]:
    """Return the fits of the candidates that lie in the space, the best candidate first."""
    view = record.view
    goal = replace(view.goal, limits=present.limits)
    candidates = sorted(view.candidates, key=lambda c: -_merit(c, goal))
    return [each for c in candidates for each in _fits_of(record, c, space, goal)]


def _merit(candidate: Candidate, goal: Goal) -> float:
    scores = [score for _, score in candidate.scores_at(candidate.best_level).values()]
    mean = sum(map(goal.value, scores)) / len(scores) if scores else math.nan
    return mean if math.isfinite(mean) else -math.inf


def _fits_of(record: Record, candidate: Candidate, space: Space, goal: Goal) -> Iterator[StoredFit]:
    view = record.view
    for level in reversed(candidate.shown_levels(view.goal)[0]):
        point = space.locate_same(view.space.params(view.point_at(candidate, level)))
        if point is None:
            continue
        size, scored = candidate.levels.values[level], candidate.scores_at(level)
        for fit in candidate.fits:
            score = scored[fit.fold][1] if fit.fold in scored else None
            # Under limits the whole training run is repeated, as only its end gives their metrics.
            if fit.curve and not (score and (goal.limits or len(fit.curve.steps) <= FIRST_REPORTS)):
                n_reports = min(len(fit.curve.steps), FIRST_REPORTS)
                early = score_at(fit.curve, n_reports, goal)
                if all(map(math.isfinite, early.metrics.values())):
                    yield StoredFit(record, candidate, point, fit, size, early, n_reports, goal)
                    continue
            if score and not score.error:
                yield StoredFit(record, candidate, point, fit, size, score, None, goal)


def _winners(ranked: list[StoredFit]) -> set[Point]:
    """Return the points of each search's winners, also under the present space and limits."""
    winners: set[Candidate | None] = set()
    for record in {id(each.record): each.record for each in ranked}.values():
        view, own = record.view, (each for each in ranked if each.record is record)
        winners |= {*view.leaders, view.winner}
        winners.add(next((each.candidate for each in own if _can_win(each)), None))
        if view.chosen and view.chosen.candidate >= 0:
            winners.add(view.candidates[view.chosen.candidate])
    return {each.point for each in ranked if each.candidate in winners}


def _can_win(stored: StoredFit) -> bool:
    goal, results = stored.goal, stored.candidate.scores_at(stored.candidate.best_level)
    outcomes = [goal.outcomes(score) for _, score in results.values()]
    is_complete = len(outcomes) == stored.record.view.n_folds
    return is_complete and not goal.shortfall(np.mean(outcomes, axis=0))


def _most_suitable_first(ranked: list[StoredFit]) -> list[StoredFit]:
    def result(each: StoredFit) -> tuple[int, float]:
        return each.fit.fold, each.score.metrics[each.metrics[0]]

    counts = Counter(map(result, ranked))
    n_candidates = len({each.candidate for each in ranked})

    def drawbacks(place: int, each: StoredFit) -> tuple[float, ...]:
        return (
            not each.goal.covers(each.score) and bool(each.goal.limits),
            # A reused result had another candidate id, which the objective may use as a seed.
            each.fit.result is not None and each.fit.result.reused,
            each.score.output_sum is None,
            (each.n_reports or FIRST_REPORTS) < FIRST_REPORTS,
            # A score that many candidates share could be met again by chance.
            counts[result(each)] > n_candidates / 2 > 1,
            # A poor model may score the same on any data.
            place >= len(ranked) / 2,
            float(np.nan_to_num(each.fit.fit_time, nan=math.inf)),
        )

    return [each for _, each in sorted(enumerate(ranked), key=lambda pair: drawbacks(*pair))]


def _novelty(stored: StoredFit, chosen: list[StoredFit], space: Space) -> int:
    """Count a fit's choices and fold that no chosen fit has, since each may run other code."""
    axes = np.flatnonzero(space.nominal)
    new = [all(stored.point[axis] != each.point[axis] for each in chosen) for axis in axes]
    return sum(new) + all(stored.fit.fold != each.fit.fold for each in chosen)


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
        fold, n_reports = stored.fit.fold, stored.n_reports
        made = self._repeats.setdefault((problem.splits, stored.point, fold, n_reports), [])
        if n == len(made):
            params = self.space.params(stored.point)
            task = Task(
                -1,
                params,
                fold,
                (stored.level,),
                is_check=True,
                candidate=stored.candidate.id,
                reporter=Reporter(signs=stored.goal.signs, most_reports=n_reports),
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
        if stored.n_reports and (curve := stored.fit.curve):
            value += f" at step {curve.steps[stored.n_reports - 1]}"
        value += f" on fold {stored.fit.fold}" if stored.record.view.n_folds > 1 else ""
        return f"its candidate ({params}) scored {value}"


def _as_score(output: TaskOutput, stored: StoredFit) -> LevelScore:
    if isinstance(output, Failure):
        return LevelScore(error=output.cause)
    if stored.n_reports is None and isinstance(output, EndedEarly):
        return LevelScore(error="the objective pruned it")
    score = LevelScore(curve=output.curve) if isinstance(output, EndedEarly) else output[-1]
    if stored.n_reports is None:
        return score
    if score.curve is None:
        return LevelScore(error="it reported no step")
    return score_at(score.curve, stored.n_reports, stored.goal)


def _share_of_steps(stored: StoredFit) -> float:
    if not (stored.n_reports and (curve := stored.fit.curve)) or len(curve.steps) == 1:
        return 1.0
    return max(curve.steps[stored.n_reports - 1], curve.steps[1]) / curve.steps[-1]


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
    fits, n_reports = stored.record.view.fits, stored.n_reports
    if n_reports is None:
        scores = [score for fit in fits for score in fit.scores]
    else:
        scores = [score_at(fit.curve, n_reports, stored.goal) for fit in fits if fit.curve]
    values = np.array([_value(score, metric) for score in scores])
    return values[np.isfinite(values)]
