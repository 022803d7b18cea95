"""Call the strategy, and turn its proposals into the events that make candidates."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foldwise.core.candidates import Candidate
from foldwise.core.events import Noted, Origin, Proposed, Reopened
from foldwise.core.levels import Levels
from foldwise.core.record import Checkpoint
from foldwise.core.view import View, point_at
from foldwise.schedulers import Scheduler
from foldwise.search.budget import LEAST_CANDIDATES_FOR_BASELINE
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.sizes import shared_dimension, sizes_on_curve, smaller_sizes, thresholds
from foldwise.space import Point, as_point
from foldwise.strategies import Bayes, Proposal, Run
from foldwise.strategies.ensembles import can_be_grown, growth

#: After this many useless proposals in a row, a point is drawn at random instead.
_MOST_REPEATS = 1000


class Proposer:
    """Draws on the queue, and on the strategy when that is empty.

    It reads the view, and keeps its own memory and the strategy's in the checkpoint.
    """

    def __init__(
        self, view: View, checkpoint: Checkpoint, options: Options, plan: Plan, scheduler: Scheduler
    ) -> None:
        self._view, self._checkpoint, self._plan = view, checkpoint, plan
        self._strategy, self._scheduler = options.proposing_strategy, scheduler
        self._prunes = plan.prunes(options)
        self._can_afford_growth = (options.max_fits or math.inf) >= 2 * view.n_folds
        # Finding a level builds a model, and a strategy asks about the same points many times.
        self._own_level = functools.lru_cache(maxsize=8)(
            lambda point: plan.own_level(view.space.params(point))
        )
        self.run = Run(
            view,
            checkpoint.seed,
            options.n_workers,
            self._size_dimension,
            self._can_preview,
        )
        self.run.has_slow_fits = plan.has_slow_fits
        self.run.least_size = lambda point: plan.least_level(view.space.params(point))
        # No candidate of a racing batch can lead before the batch is closed. A batch longer than
        # n_iter_no_change would therefore overrun that limit.
        self._most_in_batch = min(
            options.rule.batch_size if options.rule else math.inf,
            options.n_iter_no_change or math.inf,
        )

    def start(self) -> None:
        self._checkpoint.strategy_state = self._strategy.start(self.run)

    def try_first(self, points: Sequence[Point]) -> None:
        """Put those of the user's points that are new at the front of the queue."""
        queue = self._checkpoint.queue
        waiting = {as_point(proposal["point"]) for proposal in queue}
        new = [p for p in points if p not in waiting and self._view.find(p) is None]
        queue[:0] = [_queued(Proposal(point, levels=[]), "initial") for point in new]

    def observe(self, candidate: Candidate) -> None:
        """Tell the strategy that one of its candidates is complete, dropped or failed."""
        if candidate.origin == "proposed":
            # A strategy that ignores scores must draw the same numbers whenever its results come.
            run = self._next_step() if self._strategy.adaptive else self.run
            self._strategy.observe(self._checkpoint.strategy_state, run, candidate)

    def take_notes(self) -> list[Noted]:
        """What the strategy has noted since this was last called."""
        notes, self.run.notes = self.run.notes, []
        return notes

    @property
    def batch_is_open(self) -> bool:
        return self._checkpoint.open_batch_size > 0

    @property
    def batch_can_grow(self) -> bool:
        """Whether the open batch has a candidate to come that needs no result to choose it."""
        has_room = self._checkpoint.open_batch_size < self._most_in_batch
        more = bool(self._checkpoint.queue) or (has_room and not self._strategy.adaptive)
        # Pruning waits for a leader, so the first candidate goes alone and gets every fold.
        goes_alone = self._prunes and self._checkpoint.batch == 1 and self._scheduler.races
        return self.batch_is_open and more and not goes_alone

    def close_batch(self) -> None:
        self._checkpoint.open_batch_size = 0

    def next_candidate(self, may_propose: bool) -> Proposed | Reopened | None:
        """One more candidate. None if the batch is full, or there is nothing to try just now."""
        n_useless = 0
        while not self.batch_is_open or self.batch_can_grow:
            queue = self._checkpoint.queue
            if may_propose and (event := self._baseline()):
                return event
            if queue and (may_propose or queue[0]["origin"] == "initial"):
                if event := self._admit(queue.pop(0)):
                    return event
                n_useless += 1
            elif not (may_propose and self._fill_queue(n_useless)):
                break
        return None

    def grown_leader(self) -> Proposed | Reopened | None:
        """The leading preview with all its trees, whatever the budget of candidates."""
        if (proposal := growth(self._checkpoint.strategy_state, self.run, at_once=True)) is None:
            return None
        # A search that is continued then draws the numbers of one that grew it in its turn.
        self._next_step()
        # Other strategies only inherit previews, and must not hear of a point that is not theirs.
        is_own = isinstance(self._strategy, Bayes)
        event = self._admit(_queued(proposal, "proposed" if is_own else "initial"))
        self.close_batch()
        return event

    def stays_preview(self, point: Point) -> bool:
        """Whether an earlier search's preview is one here. A grid may ask for that very size."""
        return can_be_grown(self.run, point) and not self._strategy.position(self.run, point)

    def positions(self, point: Point, levels: Levels) -> tuple[tuple[int, ...], ...]:
        """The place in the strategy's grid of each of a point's levels; empty if it has no grid."""
        space = self._view.space
        points = (point_at(space, point, levels, i) for i in range(len(levels.values)))
        positions = tuple(self._strategy.position(self.run, point) for point in points)
        return positions if any(positions) else ()

    def _baseline(self) -> Proposed | Reopened | None:
        """A baseline in the space has a fixed turn, which a small budget never reaches."""
        view = self._view
        point = view.baseline.point if view.baseline and self._plan.baseline else None
        if point is None or view.iteration + 1 < LEAST_CANDIDATES_FOR_BASELINE or view.find(point):
            return None
        assert view.baseline is not None
        has_thresholds = view.baseline.setup.levels.are_thresholds
        return self._admit(
            _queued(Proposal(point, levels=None if has_thresholds else []), "baseline")
        )

    def _size_dimension(self, point: Point) -> int | None:
        return shared_dimension(self._view.space, self._own_level(point), point)

    def _can_preview(self, point: Point) -> bool:
        may_preview = self._races_on_one_score and self._can_afford_growth
        return may_preview and self._own_level(point).is_forest

    @property
    def _races_on_one_score(self) -> bool:
        """Previews and watched curves judge a size by one score, where more trees seldom hurt."""
        return self._scheduler.races and self._view.goal.is_plain

    def _next_step(self) -> Run:
        self._checkpoint.step += 1
        self.run.begin(self._checkpoint.step)
        return self.run

    def _fill_queue(self, n_useless: int) -> bool:
        checkpoint = self._checkpoint
        if checkpoint.ended:
            return False
        run = self._next_step()
        if n_useless < _MOST_REPEATS or self._strategy.finite:
            proposals = self._strategy.propose(checkpoint.strategy_state, run)
        elif point := run.relocate():
            proposals = [Proposal(point, {"fallback": "it kept repeating itself"})]
        else:
            proposals = None
        if proposals is None:
            checkpoint.ended = "stalled" if run.stalled else "exhausted"
        checkpoint.queue = [_queued(proposal, "proposed") for proposal in proposals or []]
        return bool(proposals)

    def _admit(self, proposal: dict[str, Any]) -> Proposed | Reopened | None:
        view, point = self._view, as_point(proposal["point"])
        if known := view.find(point):
            # Without racing, a point that an earlier search dropped is due its other folds.
            if known.status == "dropped" and not (self._scheduler.races or known.pruned_fit):
                return Reopened(known.id, self._join_batch(), view.n_folds)
            return None
        if not view.space.feasible(point):
            return None
        iteration = 0 if proposal["origin"] == "initial" else view.iteration + 1
        levels = self._levels(point, proposal)
        if levels.are_thresholds and len(levels.values) > 1:
            # A candidate's point is that of its highest level, whichever one was proposed.
            point = view.space.with_value(point, str(levels.parameter), levels.values[-1])
        n_folds = view.n_folds if proposal["origin"] == "baseline" else self._scheduler.first_folds
        return Proposed(
            len(view.candidates),
            point,
            view.space.params(point),
            proposal["origin"],
            iteration,
            self._join_batch(),
            n_folds,
            levels,
            self.positions(point, levels),
            dict(proposal["notes"]),
        )

    def _join_batch(self) -> int:
        if not self.batch_is_open:
            self._checkpoint.batch += 1
        self._checkpoint.open_batch_size += 1
        return self._checkpoint.batch

    def _levels(self, point: Point, proposal: dict[str, Any]) -> Levels:
        allowed, space, asked = self._own_level(point), self._view.space, proposal["levels"]
        own = replace(allowed, is_curve=False, is_preview=proposal.get("is_preview", False))
        if asked == [] or (axis := shared_dimension(space, own, point)) is None:
            return own
        wants_small = self._plan.prefers_simpler or not self._view.goal.is_plain
        if own.is_forest and asked is None and not wants_small:
            # More trees do not hurt a forest, so fewer could only win by luck.
            return own
        assert own.parameter is not None
        is_curve = allowed.is_curve and asked is None and self._races_on_one_score
        if asked is not None:
            wanted = asked
        elif own.are_thresholds:
            wanted = thresholds(space, axis, bool(self._view.goal.limits))
        else:
            wanted = (sizes_on_curve if is_curve else smaller_sizes)(space, point, axis)
        least, most = self.run.least_size(point), math.inf if own.are_thresholds else own.values[-1]
        new = {
            value
            for value in wanted
            if least <= value < most
            and space.dimensions[axis].parameter.code(value) is not None
            and self.run.first_new([space.with_value(point, own.parameter, value)])
        }
        values = tuple(sorted({*own.values, *new}))
        return replace(
            own, values=values, required=asked is not None, is_curve=is_curve and bool(new)
        )


def _queued(proposal: Proposal, origin: Origin) -> dict[str, Any]:
    """A proposal as the plain data that waits in the queue."""
    levels = None if proposal.levels is None else list(proposal.levels)
    plain = {"point": proposal.point, "notes": proposal.notes, "levels": levels, "origin": origin}
    return plain | {"is_preview": True} if proposal.is_preview else plain
