"""What a strategy is, and what it may see of a search. The protocol is provisional."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator

from foldwise.core.candidates import Candidate
from foldwise.core.events import Noted
from foldwise.core.levels import ONE_LEVEL, LevelContext, Levels
from foldwise.core.view import View
from foldwise.space import Point
from foldwise.space.lattice import Lattice, most_points
from foldwise.strategies.history import ReadOnly

#: A strategy's memory. It is saved with every result, so keep it small and fit for JSON.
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
    """A strategy's view of a search. Higher scores are better."""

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
        #: Gives a point's level policy, which knows the other values that its fits can score.
        self.own_level = own_level
        self._level_context = level_context or LevelContext(history.space, history.goal)
        #: Whether `relocate` gave up on a space that may still hold new points.
        self.stalled = False
        #: False while a worker is idle and the search would rather not wait for a slow fit.
        self.may_wait = True
        #: Whether fits are slow enough for the wait for a first complete candidate to matter.
        self.has_slow_fits = False
        #: What `note` has been given, until the search records it.
        self.notes: list[Noted] = []
        self._cache: dict[str, Any] = {}
        self.begin(0)

    def begin(self, step: int) -> None:
        """Start a step: the search calls this before each call of the strategy."""
        self._step = step
        self._rng: np.random.Generator | None = None

    @property
    def rng(self) -> np.random.Generator:
        """This step's random numbers. A resumed search gets the same ones."""
        if self._rng is None:
            self._rng = np.random.default_rng([self.seed, self._step])
        return self._rng

    def preferred_level(self, point: Point) -> dict[int, float]:
        """Return the code at which a point is best fitted, for each dimension of its levels."""
        return self.own_level(point).preferred(point, self._level_context)

    def cached(self, name: str, make: Callable[[], T]) -> T:
        """Keep, without saving it, something that the strategy could work out again."""
        if name not in self._cache:
            self._cache[name] = make()
        return self._cache[name]

    def score(self, candidate: Candidate) -> float:
        """A candidate's mean, estimated if it was dropped; -inf if it failed.

        One that misses a limit scores below all the others, and the lower the more it misses.
        """
        if candidate.status == "failed":
            return -math.inf
        estimate = float(self.history.merits(candidate.id))
        return -math.inf if math.isnan(estimate) else estimate

    def note(self, candidate: Candidate, **notes: Any) -> None:
        """Add to a candidate's row in the table."""
        self.notes.append(Noted(candidate.id, notes))

    def ranking(self) -> Iterable[Candidate]:
        """The leader, then the other finished candidates with a score, best first."""
        leader = self.history.leader
        if leader is not None:
            yield leader
        for index in np.argsort(-self.history.merits(), kind="stable"):
            candidate = self.history.candidates[index]
            if candidate is not leader and candidate.status in ("complete", "dropped"):
                yield candidate

    def busy(self) -> bool:
        """Whether some candidate is still being scored."""
        return bool(self.history.pending)

    def first_new(self, points: Iterable[Point]) -> Point | None:
        """The first point that is feasible and has not been tried."""
        for point in points:
            if self.history.find(point) is None and self.space.feasible(point):
                return point
        return None

    def relocate(self, levels: Sequence[Sequence[float]] | None = None) -> Point | None:
        """A new point at random, from the given codes or the whole space; None if there is none."""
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
    In return it gets racing, parallel runs and exact resumption. It does not know the budget,
    so that a search continued with a larger one takes the path of a search that always had it.
    """

    #: What `racing="auto"` means for this strategy: a rule's name, or None for every fold.
    default_racing: str | None = "paired"
    #: False if proposals do not depend on scores. Such candidates race in larger batches.
    adaptive: bool = True
    #: True if the strategy ends by itself, and so needs no default budget.
    finite: bool = False
    #: True if it reads `history.priors`, which is otherwise left empty.
    uses_priors: bool = False
    #: True if it is adaptive, and can follow several objectives at once.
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
        """A point's place in a grid, which orders the table and settles ties; empty if none."""
        return ()

    def observe(self, state: State, run: Run, candidate: Candidate) -> None:
        """Learn that a proposed candidate is complete, dropped or failed."""
        return
