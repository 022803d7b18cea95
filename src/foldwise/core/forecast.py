"""Learn from whole training runs how well each step predicts the final score.

Every value here is a gap: how far a run is ahead of the leader at the same step, on the same fold.
`python -m benchmarks lcbench --development --set NAME=VALUE` shows what other constants give.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from foldwise.core.candidates import Candidate
from foldwise.core.schedules import Schedule
from foldwise.core.training_curves import TrainingCurve, oriented

if TYPE_CHECKING:
    from foldwise.core.view import View

#: The rungs lie near these shares of the leader's run.
SHARES = (1 / 16, 3 / 16, 9 / 16)
#: The correlation of each rung with the score, until whole runs say otherwise. A run's first report
#: may come before any training, so a rung that lies there starts from 0.
PRIORS = (0.6, 0.7, 0.85)
#: A prior counts as much as this many whole runs.
PRIOR_RUNS = 4.0
#: A rung prunes nothing at the first of these correlations or below, and in full from the second.
#: A first report, and values that are not the score itself, must reach the second to prune at all.
WEAK, STRONG = 0.25, 0.55
#: No rung lies after this share of a run, where there is little left to save.
LAST_RUNG = 0.7
#: Older training runs say little about the region that a long search has moved to.
MOST_RUNS, _MOST_WHOLE_RUNS = 500, 100
#: However little a step predicts, a run that was far behind is not taken for one that was level.
_LEAST_CORRELATION = 0.2
#: The variance of a run's estimate, if its last step predicts nothing, over that of one fold.
VARIANCE = 4.0


class _Run(NamedTuple):
    #: Its gap at each rung, or NaN where it has no value.
    at_rungs: tuple[float, ...]
    #: Its last step, on the leader's schedule, and its gap there.
    last_step: float
    at_last_step: float
    #: The gap of its score, or NaN if it has none.
    at_end: float


class Forecast:
    """What the curves so far say of a run's end. The view must have a leader with a curve.

    It reuses the work of an `earlier` forecast of the same view.
    """

    def __init__(self, view: "View", leader: Candidate, earlier: "Forecast | None") -> None:
        self._view, self.leader, self._curves = view, leader, leader.curves()
        self._scores = {fit.fold: view.goal.value(fit.scores[-1]) for fit in leader.fits}
        self._curve = self._curves[min(self._curves)]
        self._priors = _rungs_with_priors(self._curve)
        self.rungs = list(self._priors)
        self.ids = list(view.first_curves)[-MOST_RUNS:]
        whole = [id for id in self.ids if view.candidates[id].pruned_fit is None]
        whole = [id for id in whole if id not in view.failed][-_MOST_WHOLE_RUNS:]
        self._schedule = self._schedule_of(whole)
        can_reuse = earlier and (earlier.leader, earlier._schedule) == (leader, self._schedule)
        self._runs: dict[int, _Run] = earlier._runs if earlier and can_reuse else {}
        runs = list(map(self._run, self.ids))
        #: Runs by rungs, with NaN where a run has no value.
        self.gaps = np.array([run.at_rungs for run in runs]).reshape(len(runs), len(self.rungs))
        ends = np.array([run.at_end for run in runs])
        lasts = np.array([run.at_last_step for run in runs])
        self.n_whole_runs = int((~np.isnan(ends)).sum())
        #: How well a whole run's last value predicts its score, and the score's units per value.
        self.relevance, self._units = 1.0, 1.0
        if not self._reports_its_score():
            self.relevance = _correlation(np.where(np.isnan(ends), np.nan, lasts), ends, prior=0)
            self._units = _ratio_of_spreads(ends, lasts)
        #: For each rung, the rank correlation of its values with the scores.
        self.correlations = []
        for i, prior in enumerate(max(self.relevance, 0) * p for p in self._priors.values()):
            # Whole runs are few, and may agree with a useless step by chance. Many more runs reach
            # the next rung, and a step that does not predict that one is not trusted either.
            later = [ends, *self.gaps.T[i + 1 : i + 2]]
            self.correlations.append(min(_correlation(self.gaps[:, i], v, prior) for v in later))

    @property
    def strengths(self) -> np.ndarray:
        """How far each rung can be trusted to prune, from 0 to 1."""
        strengths = np.interp(self.correlations, (WEAK, STRONG), (0, 1))
        is_trusted = (strengths == 1) | (np.array(list(self._priors.values())) > 0)
        return strengths * is_trusted * (self.relevance >= STRONG)

    def times_longer(self, candidate: Candidate) -> float:
        """Return how many times as long as the leader's the candidate's schedule is."""
        if not self._schedule.powers:
            return 1.0
        return self._schedule.times_longer(self._params(candidate), self._params(self.leader))

    def ends(self, ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected gaps of these pruned runs' scores, and their relative variances."""
        runs = list(map(self._run, ids))
        steps, correlations = (
            [*self.rungs, self._curve.steps[-1]],
            [*self.correlations, self.relevance],
        )
        at_steps = np.interp([run.last_step for run in runs], steps, correlations)
        at_steps = at_steps.clip(_LEAST_CORRELATION, 1)
        gaps = np.array([run.at_last_step for run in runs])
        return at_steps * self._units * gaps, VARIANCE * (1 - at_steps**2)

    def _params(self, candidate: Candidate) -> dict[str, Any]:
        return self._view.space.params(candidate.point)

    def _schedule_of(self, ids: list[int]) -> Schedule:
        view = self._view
        lengths = [view.first_curves[id][1].n_steps for id in ids]
        if len(set(lengths)) < 2:
            return Schedule()
        return Schedule.of([self._params(view.candidates[id]) for id in ids], lengths)

    def _reports_its_score(self) -> bool:
        """Return whether the leader's score is the last or the best of its values."""
        values = [oriented(value, self._view.goal.sign) for value in self._curve.values]
        score = self._scores[min(self._curves)]
        return any(math.isclose(score, v, rel_tol=1e-3) for v in (values[-1], max(values)))

    def _run(self, id: int) -> _Run:
        if id not in self._runs:
            view, candidate = self._view, self._view.candidates[id]
            (fold, curve), times = view.first_curves[id], self.times_longer(candidate)
            theirs = self._curves.get(fold, self._curve)

            def gap(step: float) -> float:
                own = oriented(curve.at(step * times * (1 + 1e-9)), view.goal.sign)
                return own - self._leaders_value(theirs, step)

            first, last = curve.steps[0] / times, curve.steps[-1] / times
            fit = next(fit for fit in candidate.fits if fit.curve is curve)
            end = view.goal.value(fit.scores[-1]) - self._scores[fold] if fit.scores else math.nan
            at_rungs = tuple(
                gap(step) if first <= step <= last else math.nan for step in self.rungs
            )
            self._runs[id] = _Run(at_rungs, last, gap(last), end)
        return self._runs[id]

    def _leaders_value(self, curve: TrainingCurve, step: float) -> float:
        """Return the value at a step, or the next finite one if there was none yet."""
        values = (curve.at(step), *curve.values, 0.0)
        return self._view.goal.sign * next(value for value in values if math.isfinite(value))


def _rungs_with_priors(curve: TrainingCurve) -> dict[float, float]:
    """Return the curve's nearest step to each share, with the prior of its correlation."""
    length, priors = curve.steps[-1], {}
    steps = [step for step in curve.steps if step <= LAST_RUNG * length and step < length]
    for share, prior in zip(SHARES, PRIORS, strict=True) if steps else ():
        rung = min(steps, key=lambda step: abs(step - share * length))
        priors[rung] = 0.0 if rung == curve.steps[0] else prior
    return priors


def _correlation(values: np.ndarray, ends: np.ndarray, prior: float) -> float:
    """Return a rank correlation of the whole runs' values with their ends, shrunk to a prior.

    Whole runs are mostly those that looked good, and their order among themselves says little of a
    run that is far behind. So each pair of them counts by its distance in the ranks of all runs.
    """
    has_value = ~np.isnan(values)
    ranks, ends = rankdata(values[has_value]) / max(has_value.sum(), 1), ends[has_value]
    whole = np.flatnonzero(~np.isnan(ends))[-_MOST_WHOLE_RUNS:]
    if len(whole) < 2:
        return prior
    distances = ranks[whole, None] - ranks[whole]
    order = rankdata(ends[whole])
    agreement = (distances * np.sign(order[:, None] - order)).sum()
    # Two random ranks lie a third apart, so with this factor the weights sum to about the runs.
    per_run = 3 / len(whole)
    weight = per_run * np.abs(distances).sum()
    return float((PRIOR_RUNS * prior + per_run * agreement) / (PRIOR_RUNS + weight))


def _ratio_of_spreads(ends: np.ndarray, values: np.ndarray) -> float:
    known = np.isfinite(ends) & np.isfinite(values)
    of_ends, of_values = (
        np.median(np.abs(each[known])) if known.any() else 0 for each in (ends, values)
    )
    return float(of_ends / of_values) if of_ends and of_values else 1.0
