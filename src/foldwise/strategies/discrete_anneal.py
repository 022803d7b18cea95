"""Simulated annealing on a lattice: one parameter moves to another of its values."""

import bisect
import itertools
import math
from typing import Literal

import numpy as np

from foldwise import checks
from foldwise.core.candidates import Candidate
from foldwise.space import Point
from foldwise.space.lattice import Lattice
from foldwise.strategies import steps
from foldwise.strategies.grid import Levels, grid_codes
from foldwise.strategies.levels import comparable_ranking, first_new_proposal, free_levels
from foldwise.strategies.priors import Priors
from foldwise.strategies.protocol import Proposal, Run, State
from foldwise.strategies.start import Start
from foldwise.strategies.walk import Walk

_LEVELS = 17
#: With long strides, each earlier move of a parameter counts this much against its next.
TURN_WEIGHT = 1.0
#: With no `t0`, the first step accepts a typical drop with this probability.
COLD_ACCEPTANCE = 0.05
#: A typical drop is the mean of the first so many drops in the score.
_CALIBRATION_DROPS = 5
#: A walk with no new neighbour restarts beside one of this many best candidates.
_RESTART_CANDIDATES = 3


class DiscreteAnneal(Walk):
    """A walk that changes one parameter at a time, and never revisits a candidate.

    A step that lowers the score by `drop` is taken with probability exp(-beta * drop / T).

    Parameters
    ----------
    t0
        The first temperature. None sets it so that the mean of the first drops would be accepted 5%
        of the time, and "auto" 98% of the time.
    alpha, update_every
        T is multiplied by `alpha` after every `update_every` steps.
    beta
        Scales drops; only its ratio to a numeric `t0` matters.
    levels
        How many values a range is cut into; a dict sets the number per parameter.
    momentum
        Whether an improving step is tried again in the same direction, and a discarded one in the
        opposite direction.
    n_initial
        How many candidates the start is chosen from, as for `Bayes`.
    long_strides
        Whether the first steps pass over many values, and the parameters take turns as a learnt
        prior advises. Otherwise a random parameter moves to an adjacent value. None means that they
        do unless `t0` is given.
    """

    def __init__(
        self,
        t0: float | Literal["auto"] | None = None,
        alpha: float = 0.8,
        beta: float = 1.3,
        update_every: int = 1,
        levels: Levels = _LEVELS,
        momentum: bool = True,
        n_initial: int | None = None,
        long_strides: bool | None = None,
    ) -> None:
        self.t0, self.alpha, self.beta, self.update_every = t0, alpha, beta, update_every
        self.levels, self.momentum, self.n_initial = levels, momentum, n_initial
        self.long_strides = long_strides

    def first_temperature(self, typical_drop: float) -> float:
        """Return `t0`, or the temperature that accepts 5% or 98% of typical drops."""
        if self.t0 is None or isinstance(self.t0, str):
            return self.beta * typical_drop / -math.log(0.98 if self.t0 else COLD_ACCEPTANCE)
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
        return "in typical drops" if self.t0 in (None, "auto") else "in the metric's units"

    def rates(self, n_steps: int) -> np.ndarray:
        self._check()
        with np.errstate(divide="ignore", over="ignore"):
            return self.beta / np.array([self.temperature(i + 1, 1.0) for i in range(n_steps)])

    def _check(self) -> None:
        if self.t0 not in (None, "auto"):
            checks.number('t0, unless None or "auto",', self.t0, 0, ends="(]")
        checks.number("alpha", self.alpha, 0, 1, "(]")
        checks.number("beta", self.beta, 0, ends="(]")
        checks.whole("update_every", self.update_every)
        checks.switch("long_strides", self.long_strides)

    def start(self, run: Run) -> State:
        self._check()
        self._levels(run)
        return super().start(run) | {"drops": [], "previous": None}

    def _lattice(self, run: Run) -> Lattice:
        return Lattice(run.space, self._levels(run))

    def _drop_scale(self, state: State, run: Run, current: float) -> float:
        return self.temperature(state["step"] + 1, _typical_drop(state)) / self.beta

    def _step_notes(self, state: State, run: Run, current: float, new: float) -> dict[str, float]:
        drops = state["drops"]
        if -math.inf < new < current and len(drops) < _CALIBRATION_DROPS:
            drops.append(current - new)
        temperature = self.temperature(state["step"], _typical_drop(state))
        if new > current:
            state["previous"] = state["current"]
        acceptance = self.acceptance(current - new, temperature)
        return {"temperature": temperature, "acceptance": acceptance}

    def _decide(self, state: State, run: Run, candidate: Candidate) -> None:
        super()._decide(state, run, candidate)
        # The opposite of a step that came from momentum has already been tried.
        is_discarded = state["current"] != candidate.id and "move" not in candidate.notes
        state["discarded"] = candidate.id if is_discarded else None

    @property
    def _has_long_strides(self) -> bool:
        return self.t0 is None if self.long_strides is None else self.long_strides

    def _step(self, state: State, run: Run, current: Point, start: Start) -> list[Proposal] | None:
        if self.momentum and (proposal := self._by_momentum(state, run, current)):
            return [proposal]
        if proposal := self._to_neighbour(state, run, current, start.priors):
            return [proposal]
        if run.busy() and run.may_wait:
            return []
        # Every neighbour has been tried: go on beside one of the best, or else anywhere.
        for candidate in itertools.islice(comparable_ranking(run), _RESTART_CANDIDATES):
            centre = run.history.best_point(candidate)
            if proposal := self._to_neighbour(state, run, centre, start.priors):
                proposal.notes["outcome"] = "restart"
                return [proposal]
        return start.anywhere({"outcome": "restart"})

    def _by_momentum(self, state: State, run: Run, current: Point) -> Proposal | None:
        """Propose the last step again if it gained, or its opposite if it was discarded."""
        previous, state["previous"] = state["previous"], None
        discarded = state.pop("discarded", None)
        if (other := discarded if previous is None else previous) is None:
            return None
        # Both moves lead away from the other point.
        away_from, free = run.history.candidates[other].point, free_levels(run, current)
        width = self._width(state, run, current)
        points = (
            self._moved(run, current, i, code)
            for i, (old, new) in enumerate(zip(away_from, current, strict=True))
            if old is not None and new is not None and not (run.space.nominal[i] or i in free)
            for code in self._codes_beside(run, current, i, width)
            if (code - new) * (new - old) > 0
        )
        move = "opposite" if previous is None else "again"
        return first_new_proposal(run, points, {"move": move})

    def _width(self, state: State, run: Run, point: Point) -> float:
        """Return a stride's length as a share of a parameter's values. At 0, it is one value."""
        n_params = sum(code is not None for code in point) - len(free_levels(run, point))
        return steps.width_at(state["step"], n_params) if self._has_long_strides else 0

    def _to_neighbour(
        self, state: State, run: Run, point: Point, priors: Priors
    ) -> Proposal | None:
        """Propose a new point that differs in one parameter, by a shorter stride if need be."""
        width, free = self._width(state, run, point), free_levels(run, point)
        most_values = max(map(len, self._levels(run)))
        while True:
            moves = [
                (i, code)
                for i in range(len(point))
                if i not in free
                for code in self._codes_beside(run, point, i, width)
            ]
            for i, code in self._in_order(state, run, point, moves, priors):
                if proposal := first_new_proposal(run, [self._moved(run, point, i, code)]):
                    state.setdefault("n_moves", [0] * len(point))[i] += 1
                    return proposal
            if width * most_values < 1.5:
                return None
            width /= 2

    def _in_order(
        self, state: State, run: Run, point: Point, moves: list[tuple[int, float]], priors: Priors
    ) -> list[tuple[int, float]]:
        """Sort moves at random. With long strides, the least moved parameters tend to be first."""
        axes = np.array([i for i, _ in moves], dtype=int)
        merits = run.rng.random(len(point))[axes] + 1e-9 * run.rng.random(len(moves))
        if self._has_long_strides and moves:
            merits -= TURN_WEIGHT * np.array(state.get("n_moves", [0] * len(point)))[axes]
            if priors.all:
                unit = run.space.encode([self._moved(run, point, *move) for move in moves])
                merits += priors.log_weights(unit, state["step"] + 1)
        return [moves[i] for i in np.argsort(-merits, kind="stable")]

    def _codes_beside(self, run: Run, point: Point, i: int, width: float) -> list[float]:
        """Return the codes a stride away in dimension i. An `initial` may be off the lattice."""
        code, levels = point[i], self._levels(run)[i]
        if code is None:
            return []
        if run.space.nominal[i]:
            return [level for level in levels if level != code]
        stride = max(round(width * (len(levels) - 1)), 1)
        below = levels[: bisect.bisect_left(levels, code)][-stride:]
        above = levels[bisect.bisect_right(levels, code) :][:stride]
        return [*below[:1], *above[-1:]]

    def _moved(self, run: Run, point: Point, i: int, code: float) -> Point:
        """Return the point with one code changed. A newly active parameter gets a random one."""
        codes = [
            levels if own is None else [own]
            for own, levels in zip(point, self._levels(run), strict=True)
        ]
        codes[i] = [code]
        return Lattice(run.space, codes).point(run.rng.integers(list(map(len, codes))).tolist())


def _typical_drop(state: State) -> float:
    return sum(state["drops"]) / len(state["drops"]) if state["drops"] else math.nan
