"""Grids: every combination, or one group of parameters at a time."""

import math
from collections.abc import Mapping, Sequence

from foldwise import checks
from foldwise.space import Point, Space, with_codes
from foldwise.space.lattice import Cursor, Lattice, grid_levels, most_points
from foldwise.space.parameters import MAX_CHOICES
from foldwise.strategies.protocol import Proposal, Run, State, Strategy

Levels = int | Mapping[str, int]

_MOST_SKIPS = 1_000_000


def grid_codes(space: Space, levels: Levels, default: int) -> list[list[float]]:
    """Return the codes that a grid tries in each dimension, given its `levels` option."""
    if isinstance(levels, Mapping):
        for name in levels:
            checks.one_of("parameter in levels", name, space.names)
        counts = [levels.get(dimension.name or "", default) for dimension in space.dimensions]
    else:
        counts = [levels] * len(space)
    return grid_levels(space, [checks.whole("levels", n, 1, MAX_CHOICES) for n in counts])


class Grid(Strategy):
    """Every combination, in the order of `GridSearchCV`, generated one at a time.

    Listed values are all used. A range is cut into `levels` values, evenly spaced on its scale,
    ends included; a dict sets the number per parameter.
    """

    default_racing = None
    adaptive = False
    finite = True

    def __init__(self, levels: Levels = 3) -> None:
        self.levels = levels

    def size(self, space: Space) -> float:
        """Return an upper bound on the number of candidates."""
        return most_points(space, list(map(len, grid_codes(space, self.levels, 3))))

    def start(self, run: Run) -> State:
        self._levels(run)
        return {"cursor": [0] * len(run.space)}

    def _levels(self, run: Run) -> list[list[float]]:
        return run.cached("levels", lambda: grid_codes(run.space, self.levels, 3))

    def position(self, run: Run, point: Point) -> tuple[int, ...]:
        def make_places() -> list[dict[float | None, int]]:
            # An inactive dimension has index 0.
            return [{None: 0} | {c: i for i, c in enumerate(codes)} for codes in self._levels(run)]

        pairs = list(zip(run.cached("places", make_places), point, strict=True))
        if any(code not in places for places, code in pairs):
            return ()
        return tuple(places[code] for places, code in pairs)

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        return _advance(state, run, Lattice(run.space, self._levels(run)))


class SequentialGrid(Strategy):
    """A grid over one group of parameters at a time; each stage keeps the winner so far.

    `stages` lists names or groups of names, as in `[["max_depth", "gamma"], "subsample"]`. By
    default each parameter is a stage. Until its stage, a parameter keeps its value in the best
    earlier candidate, or else the middle of its range. Interactions between stages are missed.
    `levels` is as for `Grid`.
    """

    default_racing = None
    finite = True

    def __init__(
        self, stages: Sequence[str | Sequence[str]] | None = None, levels: Levels = 3
    ) -> None:
        self.stages, self.levels = stages, levels

    def _groups(self, space: Space) -> list[list[str]]:
        stages = space.names if self.stages is None else self.stages
        if isinstance(stages, str) or not isinstance(stages, Sequence) or not stages:
            raise ValueError(f"stages must be a list such as [['a', 'b'], 'c']; got {stages!r}.")
        groups = [list(stage) if isinstance(stage, list | tuple) else [stage] for stage in stages]
        return [[checks.one_of("parameter in stages", n, space.names) for n in g] for g in groups]

    def start(self, run: Run) -> State:
        self._groups(run.space)
        grid_codes(run.space, self.levels, 3)
        return {"stage": 0, "cursor": None, "base": None}

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        groups = self._groups(run.space)
        levels = run.cached("levels", lambda: grid_codes(run.space, self.levels, 3))
        while True:
            if state["cursor"] is None:
                if state["stage"] == len(groups):
                    return None
                if run.busy():
                    return []
                state.update(stage=state["stage"] + 1, cursor=[0] * len(run.space))
                state["base"] = self._base(run, levels)
            # The first stage also chooses the model family.
            names = {*groups[state["stage"] - 1], *([None] if state["stage"] == 1 else [])}
            codes = [
                levels[i] if dimension.name in names else [state["base"][i]]
                for i, dimension in enumerate(run.space.dimensions)
            ]
            # A stage is proposed as one batch, of a limited size since waiting proposals are saved.
            batch: list[Proposal] = []
            while len(batch) < 64 and (more := _advance(state, run, Lattice(run.space, codes))):
                batch += more
            for proposal in batch:
                proposal.notes["stage"] = state["stage"]
            if batch:
                return batch

    def _base(self, run: Run, levels: list[list[float]]) -> list[float]:
        middle = [codes[(len(codes) - 1) // 2] for codes in levels]
        best = next(map(run.history.best_point, run.ranking()), None)
        if best is None:
            centre = Lattice(run.space, [[code] for code in middle]).point([0] * len(middle))
            best = centre if run.space.feasible(centre) else run.relocate(levels) or centre
        return [m if code is None else code for code, m in zip(best, middle, strict=True)]


def _advance(state: State, run: Run, lattice: Lattice) -> list[Proposal] | None:
    """Propose the next feasible point, with the ensemble sizes that share its fits."""
    for _ in range(_MOST_SKIPS):
        cursor: Cursor | None = state["cursor"]
        if cursor is None:
            return None
        state["cursor"] = lattice.after(cursor)
        point = lattice.point(cursor)
        known = run.history.find(point)
        # A candidate that an earlier search dropped still needs its other folds.
        if (known is None or known.status == "dropped") and run.space.feasible(point):
            return [_with_sizes(run, lattice, point)]
    run.stalled = True
    return None


def _with_sizes(run: Run, lattice: Lattice, point: Point) -> Proposal:
    """Propose a point at its largest untried ensemble size, with the smaller sizes as levels."""
    axis = run.own_level(point).axis(run.space, point)
    if axis is None or run.history.find(point):
        return Proposal(point, levels=[])
    value = run.space.dimensions[axis].parameter.value
    by_size = {value(code): with_codes(point, {axis: code}) for code in lattice.levels[axis]}
    new = sorted(size for size in by_size if run.first_new([by_size[size]]))
    least = run.own_level(by_size[new[-1]]).least or -math.inf
    is_below = value(point[axis] or 0.0) < least
    *smaller, largest = (size for size in new if (size < least) == is_below)
    return Proposal(by_size[largest], levels=smaller)
