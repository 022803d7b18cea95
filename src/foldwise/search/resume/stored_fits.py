"""Choose the stored fits that a check repeats: few, short, and not the winner's."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.candidates import Candidate, Fit
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.record import Record
from foldwise.core.training_curves import TrainingCurve
from foldwise.space import Point, Space

#: A training run is repeated for this many steps.
FIRST_STEPS = 3
#: One fit is checked per `_FITS_PER_CHECK` stored fits, up to `_MOST_CHECKS` in all.
_FITS_PER_CHECK, _MOST_CHECKS = 40, 4


@dataclass(frozen=True)
class StoredFit:
    record: Record
    candidate: Candidate
    #: Its point in the present space.
    point: Point
    fit: Fit
    level: float
    #: The score that a repeat must reproduce: at its end, or at `last_step` if that is set.
    score: LevelScore
    last_step: int | None
    goal: Goal

    @property
    def metrics(self) -> list[str]:
        # If a time is the only metric, it is compared like any noisy score.
        return self.goal.repeatable_metrics(self.score) or self.goal.times


def score_at(curve: TrainingCurve, step: int, goal: Goal) -> LevelScore:
    """Return what a training run reported at a step, under the names of the objectives."""
    values = {name or "score": curve.of(i).at(step) for i, name in enumerate(goal.signs)}
    return LevelScore(metrics=values)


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
            if fit.curve and not (score and (goal.limits or fit.curve.steps[-1] <= FIRST_STEPS)):
                step = min(fit.curve.steps[-1], FIRST_STEPS)
                early = score_at(fit.curve, step, goal)
                if all(map(math.isfinite, early.metrics.values())):
                    yield StoredFit(record, candidate, point, fit, size, early, step, goal)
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
            (each.last_step or FIRST_STEPS) < FIRST_STEPS,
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
