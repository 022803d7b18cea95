"""Bayesian optimisation: try the point that a Gaussian process finds most promising."""

import numpy as np

from foldwise import checks
from foldwise.core.candidates import Candidate
from foldwise.space import Point, Space, as_point
from foldwise.strategies.bayes.observations import Observations
from foldwise.strategies.bayes.surfaces import outcome_surface, plain_surface
from foldwise.strategies.levels import (
    CoveredPoints,
    at_free_level,
    has_free_level,
    propose_successor,
)
from foldwise.strategies.priors import Priors
from foldwise.strategies.protocol import Proposal, Run, State, Strategy
from foldwise.strategies.start import Start
from foldwise.surrogate.acquisition import Acquisition, ExpectedImprovement, Surface, ascend
from foldwise.surrogate.gp import GP, single_threaded

_DRAWS, _DRAWS_FOR_NEW = 200, 4096
_STARTS = 5


class Bayes(Strategy):
    """Bayesian optimisation: a few initial points, then the maximum of an acquisition function.

    The initial points are space-filling, and near any that `initial` names. If the model has a
    learnt prior, a portfolio of points that did well on other datasets comes first.

    For two objectives it maximises the expected hypervolume improvement; for more it uses ParEGO.
    Under limits, the acquisition is weighted by the probability of meeting them.

    Parameters
    ----------
    acquisition
        `ExpectedImprovement()` (the default), `ProbabilityOfImprovement()` or `ConfidenceBound()`.
    uncertain
        After this many candidates without a new best, try one of the points that the surrogate
        knows least about. None never does.
    n_initial
        How many initial points to try, earlier candidates included. None means the number of
        parameters plus two, from 5 to 10. A prior adds its portfolio, and on large data uses fewer.
    """

    uses_priors = seeks_fronts = True

    def __init__(
        self,
        acquisition: Acquisition | None = None,
        uncertain: int | None = None,
        n_initial: int | None = None,
    ) -> None:
        self.acquisition, self.uncertain, self.n_initial = acquisition, uncertain, n_initial

    def start(self, run: Run) -> State:
        if not isinstance(self.acquisition, Acquisition | None):
            raise ValueError(
                "acquisition must be fw.ExpectedImprovement(), fw.ProbabilityOfImprovement() or "
                f"fw.ConfidenceBound(); got {self.acquisition!r}."
            )
        if self.acquisition is not None:
            self.acquisition(0.0, 1.0, 0.0)
            if run.history.goal.other_objectives:
                raise ValueError("acquisition is for one objective. With several, leave it None.")
        for name in ("uncertain", "n_initial"):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), 1, 100_000)
        return {"step": 0, "since_best": 0, "theta": None, "fitted_at": 0}

    def observe(self, state: State, run: Run, candidate: Candidate) -> None:
        improved = candidate in run.history.leaders
        state["since_best"] = 0 if improved or not state["step"] else state["since_best"] + 1

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        if run.may_wait and _is_testing_guides(run):
            return []
        if grown := propose_successor(state, run):
            return [grown]
        start = Start(state, run, {})
        if (n_missing := start.n_missing(self.n_initial or start.usual_size())) > 0:
            return start.next_points(n_missing)
        seen, priors, notes = Observations.of(run.history), start.priors, {}
        if len(seen.known) >= 2:
            if (seen.outcomes == seen.outcomes[0]).all():
                notes["fallback"] = "every score was the same"
            else:
                try:
                    with single_threaded():
                        if proposal := self._by_surrogate(state, run, seen, priors):
                            return [proposal]
                except (np.linalg.LinAlgError, FloatingPointError) as error:
                    state["theta"] = None
                    state.pop("surrogates", None)
                    notes["fallback"] = f"the surrogate failed ({error})"
        return start.anywhere(notes)

    def _by_surrogate(
        self, state: State, run: Run, seen: Observations, priors: Priors
    ) -> Proposal | None:
        space, acquisition = run.space, self.acquisition or ExpectedImprovement()
        state["step"] += 1
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            if run.history.goal.is_plain:
                surface = plain_surface(state, run, seen, priors, acquisition)
            else:
                surface = outcome_surface(state, run, seen, acquisition)
        if not surface.gps:
            return None
        gp = surface.gps[0]
        if self.uncertain is not None and state["since_best"] >= self.uncertain:
            state["since_best"] = 0
            point = _uncertain(run, gp)
            return Proposal(point, {"source": "uncertainty"}) if point else None

        ranked = _best_first(run, seen, surface)
        covered = CoveredPoints(run.history)
        points = (as_point(row) for row in ranked if not _is_near_duplicate(space, gp, row))
        point = run.first_new(point for point in points if point not in covered)
        return at_free_level(run, point, {"source": "acquisition"}) if point else None


def _best_first(run: Run, seen: Observations, surface: Surface) -> np.ndarray:
    """Return rows of codes by falling acquisition: random draws, and maxima near the best."""
    space, leader = run.space, run.history.best_complete
    draws, movable = _draws(run, seen.unit), _movable(space)
    if leader and has_free_level(run, leader.levels):
        for axis, code in run.preferred_level(leader.point).items():
            draws[:, axis] = space.dimensions[axis].parameter.to_unit(np.array(code))
            movable[axis] = False
    codes = space.decode(draws)
    unit = space.encode(codes)
    value = surface(space.imputed(unit))
    starts = unit[np.argsort(-value, kind="stable")[:_STARTS]]
    free = ~np.isnan(starts) & movable
    maxima = space.decode(ascend(surface, space.imputed(starts), free).clip(0, 1))
    value = np.concatenate([surface(space.imputed(space.encode(maxima))), value])
    return np.vstack([maxima, codes])[np.argsort(-value, kind="stable")]


def _is_testing_guides(run: Run) -> bool:
    """Return whether the first or last guide is being scored, to learn if higher is better."""
    guides = run.history.guides
    if guides.direction_known or not guides.points:
        return False
    ends = map(run.history.find, (guides.points[0], guides.points[-1]))
    return any(candidate and candidate.status == "pending" for candidate in ends)


def _draws(run: Run, best_first: np.ndarray) -> np.ndarray:
    """Draw rows of the unit cube: half of them anywhere, and half near the best points."""
    rng, shape = run.rng, (_DRAWS, len(run.space))
    # Every member of a front counts as a best point.
    n_best = len(run.history.ranking.front)
    ranks = rng.geometric(0.4 / max(n_best / 2, 1), _DRAWS)
    centres = best_first[np.minimum(ranks, len(best_first)) - 1]
    width = np.exp(rng.uniform(np.log(0.02), np.log(0.4), (_DRAWS, 1)))
    changed = rng.random(shape) < rng.uniform(1 / shape[1], 1, (_DRAWS, 1))
    near = centres + changed * width * rng.normal(size=shape)
    flipped = changed & (rng.random(shape) < 0.5)
    redrawn = np.isnan(centres) | (run.space.nominal & flipped)
    near = np.where(redrawn, rng.random(shape), np.where(run.space.nominal, centres, near))
    return np.vstack([rng.random(shape), near.clip(0, 1)])


def _is_near_duplicate(space: Space, gp: GP, codes: np.ndarray) -> bool:
    """Return whether a point is so near an earlier one that only noise separates their scores.

    On a flat, noisy surface the acquisition stays highest at the bounds however often they are
    tried, and the search would bounce between them.
    """
    x = space.imputed(space.encode(codes))
    gaps = np.where(space.nominal, gp.data.x != x, np.abs(gp.data.x - x)).max(axis=1)
    return bool(gaps.min() < 0.03 * min(gp.noise, 1) ** 0.5)


def _movable(space: Space) -> np.ndarray:
    """Return a mask of the dimensions for gradient ascent: ordered, and no other's parent."""
    movable = ~space.nominal
    movable[space.parents] = False
    return movable


def _uncertain(run: Run, gp: GP) -> Point | None:
    """Return a random point among the tenth with the largest predicted standard deviation."""
    codes = run.space.decode(run.rng.random((2 * _DRAWS, len(run.space))))
    order = np.argsort(-gp.predict(run.space.imputed(run.space.encode(codes)))[1], kind="stable")
    run.rng.shuffle(order[: len(order) // 10])
    return run.first_new(map(as_point, codes[order]))
