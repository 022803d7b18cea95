"""Choose the simplest candidate whose score is near the best."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.analysis.rows import Row
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import standard_error
from foldwise.analysis.ties import within_reach
from foldwise.core.view import View
from foldwise.space import Space
from foldwise.space.parameters import Listed, is_number

#: Names, each with "-" before it if larger is simpler; or a function of the params.
Order = str | Sequence[str] | Callable[[dict[str, Any]], Any]


class RefitRule(ABC):
    """A rule for `refit=`, which chooses the winner among the complete rows."""

    @abstractmethod
    def check(self, space: Space, n_folds: int) -> None:
        """Raise if the rule cannot be used for such a search."""

    @abstractmethod
    def apply(self, snapshot: Snapshot) -> tuple[int, list[int]]:
        """Return the chosen complete row, and the rows lacking folds that could displace it."""


@dataclass(frozen=True)
class Selection(RefitRule):
    """A rule that prefers simpler models: `select_one_std_err` or `select_pct_loss`."""

    order: tuple[str, ...] | Callable[[dict[str, Any]], Any]

    @abstractmethod
    def margin(self, best: np.ndarray) -> float:
        """Return how far below the best a mean may lie, given the best row's fold scores."""

    def check(self, space: Space, n_folds: int) -> None:
        for name in () if callable(self.order) else self.order:
            checks.one_of("parameter in order", _bare(space, name), space.names)

    def _simplicity(self, space: Space, row: Row) -> Any:
        if callable(self.order):
            return self.order(dict(row.params))
        return [_rank(space, row, name) for name in self.order]

    def apply(self, snapshot: Snapshot) -> tuple[int, list[int]]:
        assert snapshot.best is not None
        space, rows, means = snapshot.space, snapshot.rows, snapshot.scores.mean(axis=1)
        best, margin = means[snapshot.best], self.margin(snapshot.scores[snapshot.best])

        def simplest_first(mask: np.ndarray) -> list[tuple[Any, int]]:
            # The last key keeps the choice independent of the order of the rows.
            places = sorted(
                np.flatnonzero(mask).tolist(),
                key=lambda i: (-np.nan_to_num(means[i]), space.key(rows[i].point)),
            )
            pairs = [(self._simplicity(space, rows[i]), i) for i in places]
            return sorted(pairs, key=lambda pair: pair[0])

        # A baseline outside the space has no simplicity, so any row within the margin wins.
        in_space = np.array([row.is_in_space for row in rows])
        if not (near := simplest_first((means >= best - margin) & snapshot.can_win & in_space)):
            return snapshot.best, [i for _, i in simplest_first(within_reach(snapshot, margin))]
        simplest, chosen = near[0]
        # An equally simple row can displace the choice only with a better score.
        could_beat_it = within_reach(snapshot, best - means[chosen])
        return chosen, [
            i
            for simplicity, i in simplest_first(within_reach(snapshot, margin))
            if simplicity < simplest or (simplicity == simplest and could_beat_it[i])
        ]

    def needs_folds(self, view: View) -> list[int]:
        """Return the candidates that must be finished before the rule's choice is certain."""
        snapshot = Snapshot(view)
        return snapshot.candidates_of(self.apply(snapshot)[1])


def _bare(space: Space, name: str) -> str:
    return name if name in space.names else name.removeprefix("-")


def _rank(space: Space, row: Row, name: str) -> float:
    """Return a sort key: a number's size, with None (no limit) last, or else the list order."""
    i = space.index(row.point).get(_bare(space, name))
    if i is None or (code := row.point[i]) is None:
        return -math.inf
    parameter = space.dimensions[i].parameter
    if row.rounds and row.candidate.levels.rounds_parameter == _bare(space, name):
        code = row.rounds
    elif isinstance(parameter, Listed) and all(v is None or is_number(v) for v in parameter.values):
        value = parameter.value(code)
        code = 1e308 if value is None else value
    return code if name in space.names else -code


class OneStdErr(Selection):
    def check(self, space: Space, n_folds: int) -> None:
        super().check(space, n_folds)
        if n_folds < 2:
            raise ValueError(
                "One fold gives no standard error. Use select_pct_loss, or more folds."
            )

    def margin(self, best: np.ndarray) -> float:
        return standard_error(best)


@dataclass(frozen=True)
class PctLoss(Selection):
    limit: float

    def margin(self, best: np.ndarray) -> float:
        # A loss of exactly the limit is too much, whichever way it was rounded.
        return abs(float(best.mean())) * self.limit / 100 * (1 - 1e-9)


def _order(given: tuple[Order, ...]) -> Any:
    if len(given) == 1 and callable(given[0]):
        return given[0]
    names = tuple(n for part in given for n in (part if isinstance(part, list | tuple) else [part]))
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(
            "order must say what is simpler: names such as 'max_depth' (smaller is simpler) and "
            f"'-alpha' (larger is), or one function of the params; got {given!r}."
        )
    return names


def select_one_std_err(*order: Order) -> Selection:
    """Return a `refit=` rule: the simplest candidate within one standard error of the best.

    `order` is parameter names, the most important first. A smaller value is simpler, or with "-"
    before the name, a larger one. It may also be a function of the params, where lower is simpler.
    The search first finishes any simpler candidate that racing dropped and that could qualify.
    """
    return OneStdErr(_order(order))


def select_pct_loss(*order: Order, limit: float = 2.0) -> Selection:
    """Return a `refit=` rule: the simplest candidate under `limit` percent worse than the best.

    See `select_one_std_err` for `order`.
    """
    return PctLoss(_order(order), checks.number("limit, in percent,", limit, 0))
