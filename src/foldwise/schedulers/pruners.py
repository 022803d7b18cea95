"""The pruners, which turn earlier training curves into thresholds for the next training run."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from foldwise import checks
from foldwise.core.candidates import Candidate
from foldwise.core.forecast import LAST_RUNG, MOST_RUNS
from foldwise.core.goal import TIMES
from foldwise.core.stop_rules import PruningThresholds
from foldwise.core.training_curves import TrainingCurve, oriented
from foldwise.core.view import View

#: At a rung that predicts the score well, the default lets these shares of the runs pass: one at
#: its first rung, and one at the later ones.
FIRST_PASSING, LATER_PASSING = 1 / 3, 1 / 8
#: It never prunes the candidates whose number is this times a square: 16, 36, 64 and so on.
UNPRUNED = 4


@dataclass(frozen=True)
class TrainingRun:
    """An earlier training run, shifted to the fold that is to be fitted. Higher is better."""

    curve: TrainingCurve
    is_pruned: bool
    sign: float
    #: How much higher the leader scores on that fold than on this training run's own.
    shift: float = 0.0

    @property
    def last_step(self) -> float:
        return self.curve.steps[-1]

    def covers(self, step: float) -> bool:
        return self.curve.steps[0] <= step <= self.last_step

    def at(self, step: float) -> float:
        return oriented(self.curve.at(step), self.sign) + self.shift

    def score_to_match(self, step: float) -> float:
        """Return what another training run must reach at a step to be no worse than this one.

        The final value caps it, so that an overfitted training run does not prune slow learners.
        """
        return min(self.at(step), self.at(self.last_step))


class Pruner(BaseEstimator, ABC):
    @abstractmethod
    def check(self) -> None:
        """Refuse bad options."""

    @abstractmethod
    def _thresholds(
        self, view: View, candidate: Candidate, leader: TrainingRun, fold: int
    ) -> PruningThresholds | None:
        """Return the thresholds for one objective. `leader` is the leader's run on that fold."""

    def thresholds(self, view: View, candidate: Candidate, fold: int) -> PruningThresholds | None:
        """Return a run's thresholds. None until there is a leader, so that a winner is certain."""
        if view.leader is None or fold not in view.leader.curves():
            return None
        if _reports_wrong_direction(view, fold):
            return None
        if view.goal.other_objectives:
            # Pruning by fronts lost more than it saved, so a training run ends only if it diverges.
            return PruningThresholds()
        leader = TrainingRun(view.leader.curves()[fold], False, view.goal.sign)
        return self._thresholds(view, candidate, leader, fold)


class Calibrated(Pruner):
    """The default: successive halving, as far as each rung has been seen to predict the score."""

    def check(self) -> None:
        return

    def _thresholds(
        self, view: View, candidate: Candidate, leader: TrainingRun, fold: int
    ) -> PruningThresholds | None:
        forecast = view.forecast
        assert forecast is not None
        if _is_unpruned(candidate):
            return PruningThresholds()
        thresholds: dict[float, float] = {}
        times_longer = forecast.times_longer(candidate)
        may_prune = [_is_feasible(view, id) for id in forecast.ids]
        each = zip(forecast.rungs, forecast.gaps[may_prune].T, forecast.strengths, strict=True)
        for step, gaps, strength in each:
            gaps = np.sort(gaps[~np.isnan(gaps)])
            share = 1 - strength * (1 - (LATER_PASSING if thresholds else FIRST_PASSING))
            n_passing = max(round(share * (len(gaps) + 1)), 1)
            if n_passing <= len(gaps) and math.isfinite(leader.at(step)):
                threshold = min(leader.at(step) + gaps[-n_passing], leader.score_to_match(step))
                thresholds[step * times_longer] = float(threshold)
        return PruningThresholds(tuple(thresholds), tuple(thresholds.values()))


def _is_unpruned(candidate: Candidate) -> bool:
    """Return whether a run goes on however it looks, to show if a rung prunes the wrong runs."""
    root = math.isqrt(candidate.id // UNPRUNED)
    return root > 1 and candidate.id == UNPRUNED * root**2


def _is_feasible(view: View, id: int) -> bool:
    """Return False for a run that misses a limit, and so must not prune others."""
    return not (view.goal.limits and view.goal.shortfall(view.outcomes_of(id)))


def _reports_wrong_direction(view: View, fold: int) -> bool:
    """Return whether the leader reported something other than its score, and it got worse.

    That is a loss while an accuracy is maximised, or the reverse. Pruning on it would end the best
    training runs.
    """
    assert view.leader is not None
    score = next(fit.scores[0] for fit in view.leader.fits if fit.fold == fold and fit.curve)
    values, sign, metric = view.leader.curves()[fold].values, view.goal.sign, view.goal.metric or ""
    got_worse = oriented(values[-1], sign) < oriented(values[0], sign)
    return got_worse and metric not in TIMES and score.metrics[metric] not in values


def _earlier_runs(view: View, leader: TrainingRun, fold: int) -> list[TrainingRun]:
    """Return the recent training runs, one for each candidate. At least one is whole."""
    assert view.leader is not None
    sign, runs = view.goal.sign, []
    finals = {k: oriented(c.values[-1], sign) for k, c in view.leader.curves().items()}
    for id in list(view.first_curves)[-MOST_RUNS:]:
        (own_fold, curve), candidate = view.first_curves[id], view.candidates[id]
        if not _is_feasible(view, id):
            continue
        shift = finals[fold] - finals.get(own_fold, math.nan)
        shift = shift if math.isfinite(shift) else 0.0
        runs.append(TrainingRun(curve, candidate.pruned_fit is not None, sign, shift))
    return [*runs, leader] if all(run.is_pruned for run in runs) else runs


class ASHA(Pruner):
    """Asynchronous successive halving (Li et al. 2020), in its stopping form.

    The rungs lie at `min_steps` times the powers of `reduction`. A training run passes a rung if
    its value there is in the top 1 / `reduction` of all training runs, or is as good as the
    leader's was there or at its end.

    Parameters
    ----------
    reduction
        Higher prunes harder.
    min_steps
        The first rung. None means a hundredth of a full training run, and at least 1.
    """

    def __init__(self, reduction: int = 4, min_steps: int | None = None) -> None:
        self.reduction, self.min_steps = reduction, min_steps

    def check(self) -> None:
        checks.whole("reduction", self.reduction, 2)
        if self.min_steps is not None:
            checks.whole("min_steps", self.min_steps)

    def _thresholds(
        self, view: View, candidate: Candidate, leader: TrainingRun, fold: int
    ) -> PruningThresholds:
        runs, thresholds = _earlier_runs(view, leader, fold), {}
        for step in _rungs(runs, leader, self.min_steps, int(self.reduction)):
            if values := sorted(run.at(step) for run in runs if run.covers(step)):
                n_passing = max((len(values) + 1) // self.reduction, 1)
                # A training run that keeps up with the leader passes, however fast others start.
                thresholds[step] = min(values[-n_passing], leader.score_to_match(step))
        return PruningThresholds(tuple(thresholds), tuple(thresholds.values()))


class Median(Pruner):
    """Prune a training run whose best value so far is worse than the median at that step.

    Parameters
    ----------
    min_runs
        Pruning starts once this many training runs have finished. Only those enter the median.
    min_steps
        No training run is pruned before this step.
    """

    def __init__(self, min_runs: int = 5, min_steps: int = 1) -> None:
        self.min_runs, self.min_steps = min_runs, min_steps

    def check(self) -> None:
        checks.whole("min_runs", self.min_runs)
        checks.whole("min_steps", self.min_steps)

    def _thresholds(
        self, view: View, candidate: Candidate, leader: TrainingRun, fold: int
    ) -> PruningThresholds:
        whole = [run for run in _earlier_runs(view, leader, fold) if not run.is_pruned]
        if len(whole) < self.min_runs:
            return PruningThresholds()
        longest = max(whole, key=lambda run: run.last_step)
        # Pruning at the last step would save nothing.
        steps = tuple(step for step in longest.curve.steps[:-1] if step >= self.min_steps)
        columns = ([run.at(step) for run in whole if run.covers(step)] for step in steps)
        medians = tuple(float(np.median(column)) for column in columns)
        return PruningThresholds(steps, medians, by_best=True)


def _rungs(
    runs: list[TrainingRun], leader: TrainingRun, min_steps: int | None, reduction: int
) -> list[float]:
    """Return the rungs, each moved up to a step at which the leader has reported."""
    length = float(np.median([run.last_step for run in runs if not run.is_pruned]))
    steps, rungs = [step for step in leader.curve.steps if step], []
    rung = min_steps or max(length // 100, steps[0] if steps else math.inf)
    while rung <= LAST_RUNG * length:
        rungs.append(next((step for step in steps if step >= rung), rung))
        rung *= reduction
    return list(dict.fromkeys(rungs))


PRUNERS: dict[str, type[Pruner]] = {"auto": Calibrated, "asha": ASHA, "median": Median}


def as_pruner(given: Any) -> Pruner | None:
    """Check the `pruning` argument, and return its pruner."""
    if given is None:
        return None
    if not isinstance(given, Pruner | str):
        raise ValueError(
            'pruning must be "auto", "asha", "median", a rule such as fw.ASHA(), or None; '
            f"got {given!r}."
        )
    if isinstance(given, str):
        given = PRUNERS[checks.one_of("pruning", given, PRUNERS)]()
    given.check()
    return given
