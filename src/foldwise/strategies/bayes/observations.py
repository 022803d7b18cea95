"""Turn a view into the arrays that the surrogate learns from."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.goal import front_of
from foldwise.core.view import View
from foldwise.space import Space
from foldwise.strategies.levels import GROWTH
from foldwise.surrogate.gp import Data, PriorMean, Warp

#: A GP's cost is cubic in its points, so a long history is thinned to this many.
MOST_POINTS = 200
#: Under limits or for several objectives, the GP sees at most this many levels of a candidate.
_MOST_LEVELS = 4


def missing_folds_noise(scores: np.ndarray) -> np.ndarray:
    """Return each candidate's relative variance of a mean of its k folds about that of all K."""
    n_scored = np.maximum((~np.isnan(scores)).sum(axis=1), 1)
    return 1 / n_scored - 1 / scores.shape[1]


@dataclass(frozen=True)
class Observations:
    """The scored points, best first, and the pending points that have no score yet."""

    #: Rows of the unit cube, with NaN where a dimension is inactive. `pending` has the same form.
    unit: np.ndarray
    #: How much extra noise each score has, for the folds that it lacks.
    noise_scale: np.ndarray
    pending: np.ndarray
    #: A column for each of the goal's outcomes, with NaN where one is unknown.
    outcomes: np.ndarray

    @classmethod
    def of(cls, view: View) -> "Observations":
        outcomes, unit = view.outcomes_of(slice(None)), view.unit
        scores = outcomes[:, 0]
        pending = unit[[id for id in sorted(view.pending) if np.isnan(scores[id])]]
        outcomes[list(view.failed), : len(view.goal.objectives)] = -np.inf
        noise_scale = missing_folds_noise(view.scores)
        if pruned := list(view.ranking.pruned):
            noise_scale[pruned] = view.forecast.ends(pruned)[1] if view.forecast else 1

        ids = np.argsort(-scores, kind="stable")
        ids = ids[~np.isnan(scores[ids])]
        if view.provisional:
            # Successors, such as full-size forests, score higher only because of their level.
            ids = ids[[view.candidates[id].notes.get("source") != GROWTH for id in ids]]
        unit, outcomes = unit[ids], outcomes[ids]
        if view.ranking.by_level and view.n_levels > len(view.candidates):
            ids, unit, outcomes = _with_levels(view, ids, unit, outcomes)
        noise_scale = noise_scale[ids]
        if (guide_scores := aligned_guides(view)) is not None:
            guides = np.full((len(guide_scores), outcomes.shape[1]), np.nan)
            guides[:, 0] = guide_scores
            unit = np.vstack([unit, view.space.encode(view.guides.points)])
            outcomes = np.vstack([outcomes, guides])
            noise_scale = np.concatenate([noise_scale, np.ones(len(guides))])
            ids = np.concatenate([ids, np.full(len(guides), -1)])
        merits = view.ranking.merits(outcomes)
        chosen, pending = _thinned(merits, ids), pending[-MOST_POINTS:]
        return cls(unit[chosen], noise_scale[chosen], pending, outcomes[chosen])

    @property
    def scores(self) -> np.ndarray:
        """The estimated means of the first objective; -inf for a failure."""
        return self.outcomes[:, 0]

    @property
    def known(self) -> np.ndarray:
        """The scores of the candidates that did not fail."""
        return self.scores[np.isfinite(self.scores)]

    def data(
        self, space: Space, warp: Warp, quadratic_mean: float, prior_mean: PriorMean | None = None
    ) -> Data:
        y = warp(self.known)
        failures = np.full(len(self.scores) - len(y), y.min() - 0.5)
        x = space.imputed(self.unit)
        y = np.concatenate([y, failures])
        return Data(x, y, space.nominal, self.noise_scale, quadratic_mean, prior_mean)


def _with_levels(
    view: View, ids: np.ndarray, unit: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Expand candidates into a few levels each, since outcomes trade off between levels."""
    has_one_level = np.ones(len(ids), dtype=bool)
    more_ids, points, rows = [], [], []
    for i, candidate in enumerate(view.candidates[id] for id in ids):
        if len(candidate.levels.values) == 1 or candidate.status == "failed":
            continue
        estimates, n = view.ranking.by_level[candidate.id], len(view.goal.objectives)
        if candidate.levels.spans_range and n == 1:
            # One row is enough: the best level, with each limit's best outcome at any level.
            if not view.goal.shortfall(outcomes[i]):
                outcomes[i, n:] = np.nanmax(estimates[:, n:], axis=0)
            continue
        has_one_level[i] = False
        for level in _some_levels(candidate, estimates[:, :n]):
            more_ids.append(candidate.id)
            points.append(view.point_at(candidate, level))
            rows.append(estimates[level])
    return (
        np.append(ids[has_one_level], np.array(more_ids, dtype=int)),
        np.vstack([unit[has_one_level], view.space.encode(points)]) if points else unit,
        np.vstack([outcomes[has_one_level], *rows]),
    )


def _some_levels(candidate: Candidate, objectives: np.ndarray) -> list[int]:
    """Return evenly spaced levels, from an offset that differs between candidates."""
    levels = np.flatnonzero(~np.isnan(objectives[:, 0]))
    if candidate.levels.spans_range:
        levels = levels[front_of(objectives[levels])]
    step = -(-len(levels) // _MOST_LEVELS)
    return levels[candidate.id % step :: step].tolist()


def aligned_guides(view: View) -> np.ndarray | None:
    """Return the guides' scores on this problem's scale, fitted on points scored in both.

    Return None if there are no guides, or if it is not yet known whether higher is better for them.
    """
    guides = view.guides
    if not guides.points:
        return None
    scores, count = np.array(guides.scores), len(guides.points)
    ends = set(range(min(count, 20)))
    if not guides.direction_known:
        ends.add(count - 1)
    pairs = []
    for i in sorted(ends):
        candidate = view.find(guides.points[i])
        if candidate is not None and candidate.status != "pending":
            own = -np.inf if candidate.status == "failed" else float(view.estimates(candidate.id))
            pairs.append((scores[i], own))
    theirs, ours = np.array(pairs).reshape(-1, 2).T
    scored = np.isfinite(ours)
    if guides.direction_known:
        slope = 1.0
    elif scored.sum() > 1 and np.ptp(theirs[scored]) > 0:
        slope = np.polyfit(theirs[scored], ours[scored], 1)[0] if np.ptp(ours[scored]) > 0 else 0.0
    elif scored.any() and not scored.all():
        # The guides at one end of the ranking have failed, so the other end is the better.
        slope = np.sign(theirs[scored].mean() - theirs[~scored].mean())
    else:
        slope = 0.0
    if slope == 0:
        return None
    offset = np.mean(ours[scored] - slope * theirs[scored]) if scored.any() else 0.0
    return slope * scores + offset


def _thinned(scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return indices, best first: the best points, the latest, and an even sample of the rest."""
    ranking = np.argsort(-scores, kind="stable")
    if len(ranking) <= MOST_POINTS:
        return ranking
    keep = np.zeros(len(ranking), dtype=bool)
    keep[: MOST_POINTS * 2 // 5] = True
    keep[np.argsort(ids[ranking], kind="stable")[-MOST_POINTS // 5 :]] = True
    others = np.flatnonzero(~keep)
    keep[others[np.linspace(0, len(others) - 1, MOST_POINTS - keep.sum()).astype(int)]] = True
    return ranking[keep]
