"""The base class of strategies, and what they may see of a search. The protocol is provisional."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator

from foldwise.core.candidates import Candidate, Rival
from foldwise.core.events import Noted
from foldwise.core.levels import ONE_LEVEL, LevelContext, Levels
from foldwise.core.view import View
from foldwise.space import Point
from foldwise.space.lattice import Lattice, most_points
from foldwise.strategies.history import ReadOnly

#: A strategy's memory. It is saved with every result, so keep it small and JSON-serialisable.
State = dict[str, Any]

T = TypeVar("T")

_MOST_TO_LIST = 200_000


@dataclass
class Proposal:
    """A point to try. `notes` become columns of `Results.table()`."""

    point: Point
    notes: dict[str, Any] = field(default_factory=dict)
    #: Smaller ensemble sizes, or lower thresholds, to score from the same fits. None leaves the
    #: choice to the search.
    levels: Sequence[float] | None = None
    #: Whether the strategy took its level from `Run.preferred_level`.
    is_preferred: bool = False


class Run:
    """What a strategy can see of a search, and its helpers. Higher scores are better."""

    def __init__(
        self,
        history: View,
        seed: int,
        n_workers: int = 1,
        own_level: Callable[[Point], Levels] = lambda point: ONE_LEVEL,
        level_context: LevelContext | None = None,
    ) -> None:
        #: The candidates and their scores. It is read-only.
        self.history, self.space = cast(View, ReadOnly(history)), history.space
        self.seed, self.n_workers = seed, n_workers
        #: Returns a point's level policy, which knows the other values that its fits can score.
        self.own_level = own_level
        self._level_context = level_context or LevelContext(history.space, history.goal)
        #: Whether `relocate` gave up on a space that may still hold new points.
        self.stalled = False
        #: False while a worker is idle and the strategy should not wait for a slow fit.
        self.may_wait = True
        #: Whether fits are so slow that the time to the first complete candidate matters.
        self.has_slow_fits = False
        #: The points that the user listed in `initial`, with None for each param not named.
        self.given: Sequence[Point] = ()
        #: The notes that were passed to `note`, and that the search has not recorded yet.
        self.notes: list[Noted] = []
        self._cache: dict[str, Any] = {}
        self.begin(0)

    def begin(self, step: int) -> None:
        """Reseed `rng`. The search calls this before each call of the strategy."""
        self._step = step
        self._rng: np.random.Generator | None = None

    @property
    def rng(self) -> np.random.Generator:
        """The random generator for this call. A resumed search gets the same numbers."""
        if self._rng is None:
            self._rng = np.random.default_rng([self.seed, self._step])
        return self._rng

    def preferred_level(self, point: Point) -> dict[int, float]:
        """Return the code at which a point is best fitted, for each dimension of its levels."""
        return self.own_level(point).preferred(point, self._level_context)

    def cached(self, name: str, make: Callable[[], T]) -> T:
        """Return `make()`, computed once and kept under `name`. The cache is not saved."""
        if name not in self._cache:
            self._cache[name] = make()
        return self._cache[name]

    def score(self, candidate: Candidate) -> float:
        """Return a candidate's mean score, estimated if it was dropped, or -inf if it failed.

        An infeasible candidate scores below all others, and lower the more it misses its limits.
        """
        if candidate.status == "failed":
            return -math.inf
        estimate = float(self.history.merits(candidate.id))
        return -math.inf if math.isnan(estimate) else estimate

    def note(self, candidate: Candidate, **notes: Any) -> None:
        """Add columns to a candidate's row in `Results.table()`."""
        self.notes.append(Noted(candidate.id, notes))

    def ranking(self) -> Iterable[Candidate]:
        """Yield the leader, then the other finished candidates that have a score, best first."""
        leader = self.history.leader
        if leader is not None:
            yield leader
        for index in np.argsort(-self.history.merits(), kind="stable"):
            candidate = self.history.candidates[index]
            if candidate is not leader and candidate.status in ("complete", "dropped"):
                yield candidate

    def busy(self) -> bool:
        """Return whether some candidate is still being scored."""
        return bool(self.history.pending)

    def first_new(self, points: Iterable[Point]) -> Point | None:
        """Return the first point that is feasible and has not been tried, or None."""
        for point in points:
            if self.history.find(point) is None and self.space.feasible(point):
                return point
        return None

    def relocate(self, levels: Sequence[Sequence[float]] | None = None) -> Point | None:
        """Return a random new point, from the codes in `levels` if given; None if none is found."""
        for count in (1, 16, 256, 4096):
            if point := self.first_new(self._draw(count, levels)):
                return point
        parameters = [dimension.parameter for dimension in self.space.dimensions]
        sizes = list(map(len, levels)) if levels else [p.size or math.inf for p in parameters]
        if most_points(self.space, sizes) <= _MOST_TO_LIST:
            lattice = Lattice(self.space, levels or [p.levels(p.size or 0) for p in parameters])
            return self.first_new(lattice)
        for _ in range(25):
            if point := self.first_new(self._draw(4096, levels)):
                return point
        self.stalled = True
        return None

    def _draw(self, count: int, levels: Sequence[Sequence[float]] | None) -> Iterable[Point]:
        if levels is None:
            return self.space.points(self.rng.random((count, len(self.space))))
        cursors = self.rng.integers(list(map(len, levels)), size=(count, len(levels)))
        return map(Lattice(self.space, levels).point, cursors.tolist())


class Strategy(BaseEstimator, ABC):
    """Decides what to try next. The object holds options only; a search keeps its `state`.

    A strategy never fits, prints or reads a clock, and takes randomness from `run.rng` alone.
    In return it gets racing, parallel workers and exact resumption. It does not know the budget,
    so a search that is resumed with a larger budget proposes what it would have from the start.
    """

    #: What `racing="auto"` means for this strategy: a rule's name, or None for every fold.
    default_racing: str | None = "paired"
    #: False if proposals do not depend on scores. Such candidates race in larger batches.
    adaptive: bool = True
    #: True if the strategy ends by itself, and so needs no default budget.
    finite: bool = False
    #: True if the strategy reads `history.priors`, which is otherwise left empty.
    uses_priors: bool = False
    #: True if the strategy is adaptive, and can optimise several objectives at once.
    seeks_fronts: bool = False

    def start(self, run: Run) -> State:
        """Check the options and return the first state. The history may hold earlier work."""
        return {}

    @abstractmethod
    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        """Return points to try, `[]` to wait for a pending result, or None when done.

        Points that are infeasible or already tried are skipped at no cost. Those that the budget
        does not reach are kept, and run first when it is raised.
        """

    def position(self, run: Run, point: Point) -> tuple[int, ...]:
        """Return a point's index in a grid, which orders the table and breaks ties, or `()`."""
        return ()

    def rival(self, state: State, run: Run, candidate: Candidate) -> Rival | None:
        """Return what a pending candidate is to be compared with, apart from the leader."""
        return None

    def observe(self, state: State, run: Run, candidate: Candidate) -> None:
        """Update `state` when a proposed candidate is complete, dropped or failed."""
        return
