"""Strategies that spread points over the space without looking at scores."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy.stats import qmc

from foldwise.space import Point, Space
from foldwise.space.lattice import Lattice
from foldwise.strategies.protocol import Proposal, Run, State, Strategy

_BLOCK = 256


class Random(Strategy):
    """Independent draws from the space, on each parameter's own scale, without repeats."""

    adaptive = False

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        point = run.relocate()
        return [Proposal(point)] if point else None


class SpaceFilling(Strategy):
    """The centre of the space, then a scrambled Sobol sequence, for even coverage at any budget."""

    adaptive = False

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        return [Proposal(point) for point in spread(state, run, 1)] or None


def spread(
    state: State,
    run: Run,
    count: int,
    place: Callable[[np.ndarray, int], np.ndarray] = lambda unit, number: unit,
    lattice: Lattice | None = None,
) -> list[Point]:
    """Return up to `count` new points of the space-filling sequence, and advance it in `state`.

    `place` moves a row of the unit cube, given its number in the sequence. With a `lattice`, the
    nearest of its points is taken.
    """
    points: dict[tuple[str, ...], Point] = {}

    def sequence() -> Iterator[Point]:
        for _ in range(_BLOCK):
            index = state["spread"] = state.get("spread", -1) + 1
            block, row = divmod(index - 1, _BLOCK)
            unit = _sobol(len(run.space), run.seed, block)[row] if index else centre(run.space)
            point = next(run.space.points(place(unit, index)))
            point = lattice.nearest(point) if lattice else point
            if run.space.key(point) not in points:
                yield point

    for _ in range(count):
        point = run.first_new(sequence()) or run.relocate(lattice.levels if lattice else None)
        if point is None:
            break
        points[run.space.key(point)] = point
    return list(points.values())


def centre(space: Space) -> np.ndarray:
    """Return the middle of each range. Choices have no middle, so each has its first value."""
    return np.where(space.nominal, 0.0, 0.5)


@functools.lru_cache(maxsize=4)
def _sobol(d: int, seed: int, block: int) -> np.ndarray:
    engine = qmc.Sobol(d, rng=seed)
    return (engine.fast_forward(block * _BLOCK) if block else engine).random(_BLOCK)
