"""The first points of every adaptive strategy: a prior's portfolio, then space-filling points.

The user's own points have been tried by then. They count towards the start, and the rest of it
stays near the values that they name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.space import Point
from foldwise.space.lattice import Lattice
from foldwise.strategies.levels import GROWTH, CoveredPoints, at_free_level, propose_successor
from foldwise.strategies.priors import Priors
from foldwise.strategies.protocol import Proposal, Run, State
from foldwise.strategies.sampling import spread

#: The space-filling points cover this share of each range, around its middle. Above 1, some values
#: lie on the bounds.
WIDTH_WITH_FOLDS, WIDTH_WITHOUT_FOLDS = 0.7, 1.3
#: Near a value that the user has named, the start keeps within this share of the range.
NEAR = 0.15
_LEAST_POINTS, _MOST_POINTS, _MOST_IN_BATCH = 5, 10, 32
_DRAWS_FOR_NEW = 4096


def favours_middle(run: Run) -> bool:
    """Return whether good values are likelier in the middle of a range than at its ends.

    They are for cross-validated models, and where a prior already covers the good ends. The public
    benchmarks of objectives with one score have many of their optima on a bound.
    """
    view = run.history
    return view.n_folds > 1 or bool(view.priors) or not view.goal.is_plain


class Start:
    """Proposes the start of one search. `lattice` has the only values allowed, if there is one."""

    def __init__(
        self, state: State, run: Run, notes: dict[str, Any], lattice: Lattice | None = None
    ) -> None:
        self._state, self._run, self._notes, self._lattice = state, run, notes, lattice
        self.priors = Priors(run)

    def usual_size(self) -> int:
        """Return the size of a start. Space-filling points follow a prior in case it is wrong."""
        run, priors = self._run, self.priors
        usual = min(max(len(run.space) + 2, _LEAST_POINTS), _MOST_POINTS)
        n_first = priors.n_members + len(run.history.family_defaults)
        if not n_first:
            return usual
        fewest = n_first + min(1 + priors.n_not_covered, usual)
        return fewest if run.has_slow_fits else max(usual, fewest, n_first + _LEAST_POINTS)

    def n_missing(self, size: int) -> int:
        view = self._run.history
        n_tried = len(view.candidates) + len(view.guides.points)
        if view.provisional:
            n_tried -= sum(c.notes.get("source") == GROWTH for c in view.candidates)
        return size - n_tried

    def next_points(self, n_missing: int, is_uniform: bool = False) -> list[Proposal] | None:
        """Return the next of the start's points, as `Strategy.propose` does.

        With `is_uniform`, the space-filling points favour neither the middle nor the bounds.
        """
        run = self._run
        if member := self._from_portfolio():
            member.notes |= self._notes
            member.point = self._on_lattice(member.point)
            return [member]
        # A lone first candidate gets every fold at once, so there is soon a winner.
        is_lone = run.has_slow_fits and not run.history.candidates
        count = 1 if is_lone else min(n_missing, _MOST_IN_BATCH)
        width = WIDTH_WITH_FOLDS if favours_middle(run) else WIDTH_WITHOUT_FOLDS
        untried = _untried_branches(run)
        if run.given and not run.space.is_complete(run.given[0]):
            # The sequence starts with its centre, which would repeat the user's own point.
            self._state.setdefault("spread", 0)

        def place(unit: np.ndarray, number: int) -> np.ndarray:
            centre, widths = self._region(number, 1.0 if is_uniform else width)
            unit = (centre + widths * (unit - 0.5)).clip(0, 1)
            if untried and not run.given and number:
                unit = _in_branch(run, unit, untried[0])
            is_active = ~np.isnan(run.space.decode(unit[None])[0])
            untried[:] = [axis for axis in untried if not is_active[axis]]
            return unit

        return self._proposals(spread(self._state, run, count, place, self._lattice), {})

    def anywhere(self, notes: dict[str, Any]) -> list[Proposal] | None:
        """Return the next space-filling point of the whole space, as `Strategy.propose` does."""
        return self._proposals(spread(self._state, self._run, 1, lattice=self._lattice), notes)

    def _on_lattice(self, point: Point) -> Point:
        return self._lattice.nearest(point) if self._lattice else point

    def _region(self, number: int, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and widths of a box in the unit cube. The user's points take turns."""
        space, given = self._run.space, self._run.given
        widths = np.where(space.nominal, 1.0, width)
        turn, which = divmod(number, len(given) or 1)
        # A complete point fixes every param. In case it is poor, half of the start ignores it.
        if not given or (turn % 2 == 0 and space.is_complete(given[which])):
            return np.full(len(space), 0.5), widths
        named = space.encode([given[which]])[0]
        is_fixed = space.nominal.copy()
        # A param that has conditional ones keeps its value, or they could become inactive.
        is_fixed[space.parents] = True
        widths = np.where(np.isnan(named), widths, np.where(is_fixed, 0, 2 * NEAR))
        return np.nan_to_num(named, nan=0.5), widths

    def _from_portfolio(self) -> Proposal | None:
        """Each family gets its best point, or its default, before any gets a second."""
        run, priors, number = self._run, self.priors, self._state.get("n_members", 0)
        defaults = map(self._on_lattice, run.history.family_defaults)
        if number >= len(priors.all) and (point := run.first_new(defaults)):
            return Proposal(point, {"source": "default"}, levels=[])
        if number >= priors.n_members:
            return None
        self._state["n_members"] = number + 1
        centre, widths = self._region(number, 1.0)
        return priors.member(number, centre - widths / 2, centre + widths / 2)

    def _proposals(self, points: Sequence[Point], notes: dict[str, Any]) -> list[Proposal] | None:
        """Propose these points, or a random one if they all repeat ensembles at other sizes."""
        run, covered = self._run, CoveredPoints(self._run.history)
        new = [point for point in points if point not in covered]
        if points and not new:
            draws = run.space.points(run.rng.random((_DRAWS_FOR_NEW, len(run.space))))
            draws = map(self._on_lattice, draws)
            new = list(filter(None, [run.first_new(p for p in draws if p not in covered)]))
        if new or not run.history.provisional:
            notes = {"source": "space_filling"} | self._notes | notes
            return [at_free_level(run, point, notes) for point in new] or None
        if run.busy():
            return []
        grown = propose_successor(self._state, run, at_once=True)
        return [grown] if grown else None


def _untried_branches(run: Run) -> list[int]:
    """Return the conditional dimensions that no candidate has had, the most deeply nested first."""
    never_active = np.isnan(run.history.unit).all(axis=0)
    dimensions = run.space.dimensions
    return [i for i in reversed(range(len(dimensions))) if dimensions[i].needs and never_active[i]]


def _in_branch(run: Run, unit: np.ndarray, axis: int) -> np.ndarray:
    """Return a row of the unit cube with the values that make a conditional dimension active."""
    for parent, codes in run.space.dimensions[axis].needs.items():
        unit, parameter = _in_branch(run, unit, parent), run.space.dimensions[parent].parameter
        if parameter.from_unit(unit[[parent]])[0] not in codes:
            unit[parent] = parameter.to_unit(run.rng.choice(codes, 1))[0]
    return unit
