"""Generalized simulated annealing (Bohachevsky et al. 1986) over mixed spaces."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from foldwise import checks
from foldwise.core.candidates import Candidate
from foldwise.space import Point, as_point
from foldwise.strategies.protocol import Proposal, Run, State
from foldwise.strategies.walk import Walk

_DRAWS = 200
#: A step prefers points that are far from this many of the latest candidates.
_MOST_AVOIDED = 500
#: By default, an ordered parameter with more values than this moves as a real one does.
_MOST_DISCRETE_VALUES = 30


class Anneal(Walk):
    """A random walk that accepts worse steps less and less often.

    Parameters
    ----------
    radius
        The shortest and longest step of the real parameters, in the unit cube.
    flip
        The probability that each integer, ordinal or choice changes in a step. None means one over
        the number of active parameters, and moves those with over 30 ordered values along with the
        real ones.
    cooling_coef
        c in the acceptance probability exp(c * D * i), where D is the percentage change of the
        score and i the step.
    restart
        Return to the best candidate after this many steps without a new best. None never does.
    n_initial
        How many space-filling candidates the start is chosen from.
    """

    drop_unit = "in % of the current score"

    def __init__(
        self,
        radius: tuple[float, float] = (0.01, 0.2),
        flip: float | None = None,
        cooling_coef: float = 0.5,
        restart: int | None = 8,
        n_initial: int = 5,
    ) -> None:
        self.radius, self.flip, self.cooling_coef = radius, flip, cooling_coef
        self.restart, self.n_initial = restart, n_initial

    def acceptance(self, current: float, new: float, step: int, scale: float = 1.0) -> float:
        """Return the probability of accepting a step between two scores, where higher is better.

        A change is measured against `scale` when the current score is about zero.
        """
        if new >= current or new == -math.inf:
            return float(new >= current)
        base = abs(current) if abs(current) > 1e-6 * scale else scale
        return math.exp(self.cooling_coef * 100 * (new - current) / base * step)

    def rates(self, n_steps: int) -> np.ndarray:
        return checks.number("cooling_coef", self.cooling_coef, 0) * np.arange(1, n_steps + 1)

    def start(self, run: Run) -> State:
        if np.shape(self.radius) != (2,):
            raise ValueError(f"radius must be a pair such as (0.05, 0.15); got {self.radius!r}.")
        shortest = checks.number("radius[0]", self.radius[0], 0, 1)
        checks.number("radius[1]", self.radius[1], max(shortest, 1e-9), 1)
        checks.number("cooling_coef", self.cooling_coef, 0)
        if self.flip is not None:
            checks.number("flip", self.flip, 0, 1)
        if self.restart is not None:
            checks.whole("restart", self.restart)
        return super().start(run)

    def _step_notes(self, state: State, run: Run, current: float, new: float) -> dict[str, float]:
        recent = run.history.estimates(slice(-50, None))
        scale = float(np.nanstd(np.append(recent, current))) or 1.0
        return {"acceptance": self.acceptance(current, new, state["step"], scale)}

    def observe(self, state: State, run: Run, candidate: Candidate) -> None:
        super().observe(state, run, candidate)
        if self.restart is not None and state["since_best"] >= self.restart:
            state.update(current=state["best"], since_best=0)
            run.note(candidate, outcome="restart")

    def _step(self, state: State, run: Run, current: Point) -> list[Proposal] | None:
        for stretch in (1, 1, 1, 1, 2, 2, 2, 4, 4, 8):
            if point := self._nearby(run, current, stretch):
                return [Proposal(point)]
        point = run.relocate()
        return [Proposal(point, {"outcome": "restart"})] if point else None

    def _nearby(self, run: Run, point: Point, stretch: int) -> Point | None:
        """Return a new point near this one, favouring those far from every earlier point."""
        space, rng = run.space, run.rng
        here = space.encode([point])[0]
        sizes = np.array([dimension.parameter.size or 0 for dimension in space.dimensions])
        active = ~np.isnan(here) & (sizes != 1)
        fine = (sizes > _MOST_DISCRETE_VALUES) & ~space.nominal & (self.flip is None)
        real = active & ((sizes == 0) | fine)
        discrete = active & ~real
        flip = 1 / max(active.sum(), 2) if self.flip is None else self.flip
        flips = discrete & (rng.random(len(space)) < flip * stretch)
        if discrete.any() and not (real.any() or flips.any()):
            flips[rng.choice(np.flatnonzero(discrete))] = True

        unit = np.tile(np.where(np.isnan(here), rng.random(len(space)), here), (_DRAWS, 1))
        direction = rng.normal(size=(_DRAWS, real.sum()))
        length = rng.uniform(*self.radius) * stretch
        unit[:, real] += direction * length / np.linalg.norm(direction, axis=1, keepdims=True)
        for i in np.flatnonzero(flips).tolist():
            unit[:, i] = _flipped(run, i, here[i], stretch)
        # Clipping lets a step land on a bound, where the optimum may be, and works in any corner.
        codes = space.decode(unit.clip(0, 1))
        unit = space.encode(codes)
        earlier = run.history.unit[-_MOST_AVOIDED:]
        gap = cdist(np.nan_to_num(unit, nan=0.5), np.nan_to_num(earlier, nan=0.5), "sqeuclidean")
        # Sorting exponential times by rate draws without replacement, in proportion to the gap.
        order = np.argsort(rng.exponential(size=_DRAWS) / (gap.min(axis=1) + 1e-300))
        return run.first_new(map(as_point, codes[order[:40]]))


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
