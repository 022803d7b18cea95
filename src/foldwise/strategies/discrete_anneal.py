"""Simulated annealing on a lattice: one parameter moves to an adjacent value."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from foldwise import checks
from foldwise.space import Point
from foldwise.space.lattice import Lattice
from foldwise.strategies.grid import Levels, grid_codes
from foldwise.strategies.protocol import Proposal, Run, State
from foldwise.strategies.walk import Walk

_LEVELS = 17
#: `t0="auto"` averages the first so many drops in the score.
_CALIBRATION_DROPS = 5
#: A walk with no new neighbour restarts beside one of this many best candidates.
_RESTART_CANDIDATES = 3


class DiscreteAnneal(Walk):
    """A walk over adjacent values that never revisits a candidate.

    A step that lowers the score by `drop` is taken with probability exp(-beta * drop / T).

    Parameters
    ----------
    t0
        The first temperature. "auto" sets it so that the mean of the first drops would be accepted
        98% of the time.
    alpha, update_every
        T is multiplied by `alpha` after every `update_every` steps.
    beta
        Scales drops; only its ratio to a numeric `t0` matters.
    levels
        How many values a range is cut into; a dict sets the number per parameter.
    momentum
        Whether an improving step is tried again in the same direction.
    n_initial
        How many random candidates the start is chosen from.
    """

    def __init__(
        self,
        t0: float | Literal["auto"] = "auto",
        alpha: float = 0.2,
        beta: float = 1.3,
        update_every: int = 1,
        levels: Levels = _LEVELS,
        momentum: bool = True,
        n_initial: int = 5,
    ) -> None:
        self.t0, self.alpha, self.beta, self.update_every = t0, alpha, beta, update_every
        self.levels, self.momentum, self.n_initial = levels, momentum, n_initial

    def first_temperature(self, typical_drop: float) -> float:
        """Return `t0`, or for "auto" the temperature that accepts 98% of typical drops."""
        if isinstance(self.t0, str):
            return self.beta * typical_drop / -math.log(0.98)
        return self.t0

    def temperature(self, step: int, typical_drop: float = math.nan) -> float:
        """Return the temperature at a step, counted from 1."""
        n_updates = (step - 1) // self.update_every
        return self.first_temperature(typical_drop) * self.alpha**n_updates

    def acceptance(self, drop: float, temperature: float) -> float:
        """Return the probability of accepting a step that lowers the score by `drop`."""
        if drop <= 0:
            return 1.0
        return math.exp(-self.beta * drop / temperature) if temperature > 0 else 0.0

    def _levels(self, run: Run) -> list[list[float]]:
        return run.cached("levels", lambda: grid_codes(run.space, self.levels, _LEVELS))

    @property
    def drop_unit(self) -> str:
        return "in typical drops" if self.t0 == "auto" else "in the metric's units"

    def rates(self, n_steps: int) -> np.ndarray:
        self._check()
        with np.errstate(divide="ignore", over="ignore"):
            return self.beta / np.array([self.temperature(i + 1, 1.0) for i in range(n_steps)])

    def _check(self) -> None:
        if self.t0 != "auto":
            checks.number('t0, unless "auto",', self.t0, 0, ends="(]")
        checks.number("alpha", self.alpha, 0, 1, "(]")
        checks.number("beta", self.beta, 0, ends="(]")
        checks.whole("update_every", self.update_every)

    def start(self, run: Run) -> State:
        self._check()
        self._levels(run)
        return super().start(run) | {"drops": [], "previous": None}

    def _starts(self, state: State, run: Run, count: int) -> list[Proposal]:
        points = (run.relocate(self._levels(run)) for _ in range(count))
        return [Proposal(point, {"outcome": "initial"}) for point in points if point]

    def _step_notes(self, state: State, run: Run, current: float, new: float) -> dict[str, float]:
        drops = state["drops"]
        if -math.inf < new < current and len(drops) < _CALIBRATION_DROPS:
            drops.append(current - new)
        typical_drop = sum(drops) / len(drops) if drops else math.nan
        temperature = self.temperature(state["step"], typical_drop)
        if new > current:
            state["previous"] = state["current"]
        acceptance = self.acceptance(current - new, temperature)
        return {"temperature": temperature, "acceptance": acceptance}

    def _step(self, state: State, run: Run, current: Point) -> list[Proposal] | None:
        previous, state["previous"] = state["previous"], None
        if self.momentum and previous is not None:
            before = run.history.best_point(run.history.candidates[previous])
            if point := run.first_new(self._in_same_direction(run, before, current)):
                return [Proposal(point)]
        if point := run.first_new(self._neighbours(run, current)):
            return [Proposal(point)]
        if run.busy() and run.may_wait:
            return []
        # Every neighbour has been tried: go on beside one of the best, or else anywhere.
        for candidate in itertools.islice(run.ranking(), _RESTART_CANDIDATES):
            centre = run.history.best_point(candidate)
            if point := run.first_new(self._neighbours(run, centre)):
                return [Proposal(point, {"outcome": "restart"})]
        point = run.relocate(self._levels(run))
        return [Proposal(point, {"outcome": "restart"})] if point else None

    def _adjacent(self, run: Run, point: Point, i: int) -> list[float]:
        """Return the codes next to a point's in dimension i. An `initial` may be off the grid."""
        code, levels = point[i], self._levels(run)[i]
        if code is None:
            return []
        if run.space.nominal[i]:
            return [level for level in levels if level != code]
        below, above = bisect.bisect_left(levels, code), bisect.bisect_right(levels, code)
        return [*levels[max(below - 1, 0) : below], *levels[above : above + 1]]

    def _moved(self, run: Run, point: Point, i: int, code: float) -> Point:
        """Return the point with one code changed. A newly active parameter gets a random one."""
        codes = [
            levels if own is None else [own]
            for own, levels in zip(point, self._levels(run), strict=True)
        ]
        codes[i] = [code]
        return Lattice(run.space, codes).point(run.rng.integers(list(map(len, codes))).tolist())

    def _neighbours(self, run: Run, point: Point) -> Iterator[Point]:
        for i in run.rng.permutation(len(point)):
            for code in run.rng.permutation(self._adjacent(run, point, i)).tolist():
                yield self._moved(run, point, i, code)

    def _in_same_direction(self, run: Run, before: Point, now: Point) -> Iterator[Point]:
        for i, (old, new) in enumerate(zip(before, now, strict=True)):
            if old is not None and new is not None and not run.space.nominal[i]:
                for code in self._adjacent(run, now, i):
                    if (code - new) * (new - old) > 0:
                        yield self._moved(run, now, i, code)
