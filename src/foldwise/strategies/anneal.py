"""Generalized simulated annealing (Bohachevsky et al. 1986) over mixed spaces."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from foldwise import checks
from foldwise.core.candidates import Candidate
from foldwise.space import Point, as_point
from foldwise.strategies import steps
from foldwise.strategies.levels import first_new_proposal, free_levels, searched
from foldwise.strategies.protocol import Proposal, Run, State
from foldwise.strategies.start import Start
from foldwise.strategies.walk import Walk

_DRAWS = 200
#: A step prefers points that are far from this many of the latest candidates.
_MOST_AVOIDED = 500
#: With a `radius`, an ordered parameter with more values than this moves as a real one does.
_MOST_DISCRETE_VALUES = 30


class Anneal(Walk):
    """A random walk that accepts worse steps less and less often.

    Parameters
    ----------
    radius
        The shortest and longest step of the real parameters, in the unit cube. None moves a few
        parameters at a time, far at first and then less and less, as a learnt prior advises.
    flip
        The probability that each integer, ordinal or choice changes in a step. None means one over
        the number of active parameters, and moves the ordered ones along with the real ones; with
        a `radius`, only those with over 30 values.
    cooling_coef
        c in the acceptance probability exp(c * D * i), where D is the percentage change of the
        score and i the step.
    restart
        Return to the best candidate after this many steps without a new best. None never does.
    n_initial
        How many candidates the start is chosen from, as for `Bayes`.
    """

    drop_unit = "in % of the current score"

    def __init__(
        self,
        radius: tuple[float, float] | None = None,
        flip: float | None = None,
        cooling_coef: float = 0.5,
        restart: int | None = 8,
        n_initial: int | None = None,
    ) -> None:
        self.radius, self.flip, self.cooling_coef = radius, flip, cooling_coef
        self.restart, self.n_initial = restart, n_initial

    def acceptance(self, current: float, new: float, step: int, scale: float = 1.0) -> float:
        """Return the probability of accepting a step between two scores, where higher is better.

        A change is measured against `scale` when the current score is about zero.
        """
        if new >= current or new == -math.inf:
            return float(new >= current)
        return math.exp(self.cooling_coef * 100 * (new - current) / _base(current, scale) * step)

    def rates(self, n_steps: int) -> np.ndarray:
        return checks.number("cooling_coef", self.cooling_coef, 0) * np.arange(1, n_steps + 1)

    def start(self, run: Run) -> State:
        if (radius := self.radius) is not None:
            if np.shape(radius) != (2,):
                raise ValueError(f"radius must be a pair such as (0.05, 0.15); got {radius!r}.")
            shortest = checks.number("radius[0]", radius[0], 0, 1)
            checks.number("radius[1]", radius[1], max(shortest, 1e-9), 1)
        checks.number("cooling_coef", self.cooling_coef, 0)
        if self.flip is not None:
            checks.number("flip", self.flip, 0, 1)
        if self.restart is not None:
            checks.whole("restart", self.restart)
        return super().start(run)

    def _step_notes(self, state: State, run: Run, current: float, new: float) -> dict[str, float]:
        return {"acceptance": self.acceptance(current, new, state["step"], _spread(run, current))}

    def _drop_scale(self, state: State, run: Run, current: float) -> float:
        rate = self.cooling_coef * 100 * (state["step"] + 1)
        return _base(current, _spread(run, current)) / rate if rate else math.inf

    def _decide(self, state: State, run: Run, candidate: Candidate) -> None:
        super()._decide(state, run, candidate)
        if self.restart is not None and state["since_best"] >= self.restart:
            state.update(current=state["best"], since_best=0)
            run.note(candidate, outcome="restart")

    def _step(self, state: State, run: Run, current: Point, start: Start) -> list[Proposal] | None:
        for stretch in (1, 1, 1, 1, 2, 2, 2, 4, 4, 8):
            codes = self._draw_steps(run, current, state["step"], stretch)
            unit = run.space.encode(codes)
            # A step is drawn in proportion to its squared distance from the nearest earlier point.
            weights = np.log(_squared_gaps(run, unit, list(free_levels(run, current))) + 1e-300)
            if self.radius is None:
                weights += start.priors.log_weights(unit, state["step"] + 1)
            order = steps.in_weighted_order(weights, run.rng)[:40]
            if proposal := first_new_proposal(run, map(as_point, codes[order])):
                return [proposal]
        return start.anywhere({"outcome": "restart"})

    def _draw_steps(self, run: Run, point: Point, step: int, stretch: int) -> np.ndarray:
        """Return the codes of points near this one, which all differ in the same params."""
        space, rng = run.space, run.rng
        here = space.encode([point])[0]
        sizes = np.array([dimension.parameter.size or 0 for dimension in space.dimensions])
        active = searched(run, point)
        most_discrete = 0 if self.radius is None else _MOST_DISCRETE_VALUES
        fine = (sizes > most_discrete) & ~space.nominal & (self.flip is None)
        real = active & ((sizes == 0) | fine)
        discrete = active & ~real
        flip = 1 / max(active.sum(), 2) if self.flip is None else self.flip
        flips = discrete & (rng.random(len(space)) < flip * stretch)
        if discrete.any() and not (real.any() or flips.any()):
            flips[rng.choice(np.flatnonzero(discrete))] = True

        unit = np.tile(np.where(np.isnan(here), rng.random(len(space)), here), (_DRAWS, 1))
        if self.radius is None:
            moved = steps.some_of(real, rng)
            widths = steps.widths_of(space, steps.width_at(step, active.sum()))[moved] * stretch
            unit[:, moved] += rng.normal(0, widths, (_DRAWS, moved.sum()))
        else:
            direction = rng.normal(size=(_DRAWS, real.sum()))
            length = rng.uniform(*self.radius) * stretch
            unit[:, real] += direction * length / np.linalg.norm(direction, axis=1, keepdims=True)
        for i in np.flatnonzero(flips).tolist():
            unit[:, i] = _flipped(run, i, here[i], stretch)
        # Clipping lets a step land on a bound, where the optimum may be, and works in any corner.
        return space.decode(unit.clip(0, 1))


def _spread(run: Run, current: float) -> float:
    return float(np.nanstd(np.append(run.history.estimates(slice(-50, None)), current))) or 1.0


def _base(current: float, spread: float) -> float:
    """Return what a change in the score is a percentage of."""
    return abs(current) if abs(current) > 1e-6 * spread else spread


def _squared_gaps(run: Run, unit: np.ndarray, ignored: list[int]) -> np.ndarray:
    """Return each row's squared distance from the nearest of the latest candidates."""
    both = unit, run.history.unit[-_MOST_AVOIDED:]
    new, earlier = (np.delete(np.nan_to_num(rows, nan=0.5), ignored, axis=1) for rows in both)
    return cdist(new, earlier, "sqeuclidean").min(axis=1)


def _flipped(run: Run, i: int, here: float, stretch: int) -> np.ndarray:
    """Draw positions of other values: any choice, or an ordered one within 10% of the range."""
    parameter = run.space.dimensions[i].parameter
    size = parameter.size or 0
    if parameter.nominal:
        return np.full(_DRAWS, (here + run.rng.integers(1, size) / size) % 1)
    cells = run.rng.integers(1, ((size - 1) // 10 + 1) * stretch + 1, _DRAWS)
    sign = run.rng.choice([-1, 1], _DRAWS)
    code, shift = parameter.from_unit(np.array(here)), sign * cells / size
    # On a log scale the low values have wide cells, so leaving one takes a longer step.
    for _ in range(8):
        stuck = parameter.from_unit((here + shift).clip(0, 1)) == code
        if not stuck.any():
            break
        shift[stuck] *= -1.6
    return here + shift
