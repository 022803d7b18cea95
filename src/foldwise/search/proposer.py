"""Call the strategy, and turn its proposals into the events that make candidates."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foldwise.core.candidates import Candidate, Rival
from foldwise.core.events import Noted, Origin, Proposed, Reopened
from foldwise.core.levels import LevelContext, Levels
from foldwise.core.record import Record
from foldwise.schedulers import scheduler_for
from foldwise.search.budget import LEAST_CANDIDATES_FOR_BASELINE
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.space import Point, as_point
from foldwise.strategies import Proposal, Run
from foldwise.strategies.levels import propose_successor

#: After this many useless proposals in a row, a point is drawn at random instead.
_MOST_REPEATS = 1000


class Proposer:
    """Takes proposals from the queue, and asks the strategy for more when that is empty.

    It reads the view, and keeps its own state and the strategy's in the checkpoint.
    """

    def __init__(self, record: Record, options: Options, plan: Plan) -> None:
        view, seed = record.view, record.checkpoint.seed
        self._view, self._checkpoint, self._plan = view, record.checkpoint, plan
        self._strategy, self._prunes = options.proposing_strategy, plan.prunes(options)
        scheduler = scheduler_for(options.rule, view, seed)
        self._races, self.first_folds = scheduler.races, scheduler.first_folds
        self.level_context = LevelContext(
            view.space,
            view.goal,
            lambda point: self.run.first_new([point]) is not None,
            options.rule is not None,
            plan.prefers_simpler,
            affords_two=(options.max_fits or math.inf) >= 2 * view.n_folds,
        )
        # Finding a level builds a model, and a strategy asks about the same points many times.
        self._own_level = functools.lru_cache(maxsize=8)(
            lambda point: plan.own_level(view.space.params(point))
        )
        self.run = Run(view, seed, plan.n_workers(options), self._own_level, self.level_context)
        self.run.has_slow_fits = plan.has_slow_fits
        self.run.given = list(map(as_point, record.checkpoint.given))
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
            run = self._advance_rng() if self._strategy.adaptive else self.run
            self._strategy.observe(self._checkpoint.strategy_state, run, candidate)

    def rival(self, candidate: Candidate) -> Rival | None:
        return self._strategy.rival(self._checkpoint.strategy_state, self.run, candidate)

    def take_notes(self) -> list[Noted]:
        """Return the notes that the strategy has made since the last call."""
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
        # The pruner needs a complete candidate to compare with, so the first batch has size 1.
        is_single = self._prunes and self._checkpoint.batch == 1 and self._races
        return self.batch_is_open and more and not is_single

    def close_batch(self) -> None:
        self._checkpoint.open_batch_size = 0

    def next_candidate(self, may_propose: bool) -> Proposed | Reopened | None:
        """Return the event for another candidate, or None if the batch is full or none is ready."""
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

    def leaders_successor(self, seconds_a_fit: float | None) -> Proposed | Reopened | None:
        """Return the event for the successor of a leader that cannot win, even beyond `n_iter`."""
        state = self._checkpoint.strategy_state
        if not (proposal := propose_successor(state, self.run, True, seconds_a_fit)):
            return None
        # The counter advances as if the strategy had proposed this point, so that a continued
        # search draws the same random numbers as an uninterrupted one.
        self._advance_rng()
        # Other strategies get such a leader only from earlier work, and must observe only the
        # points that they proposed.
        is_own = self._strategy.uses_priors
        event = self._admit(_queued(proposal, "proposed" if is_own else "initial"))
        self.close_batch()
        return event

    def is_on_grid(self, point: Point) -> bool:
        return bool(self._strategy.position(self.run, point))

    def positions(self, point: Point, levels: Levels) -> tuple[tuple[int, ...], ...]:
        """Return the grid position of each of a point's levels, or () if there is no grid."""
        space = self._view.space
        points = (levels.point_at(space, point, level) for level in levels.values[:-1])
        positions = tuple(self._strategy.position(self.run, each) for each in (*points, point))
        return positions if any(positions) else ()

    def _baseline(self) -> Proposed | Reopened | None:
        """Propose a baseline in the space, at a fixed iteration that small budgets never reach."""
        view = self._view
        point = view.baseline.point if view.baseline and self._plan.baseline else None
        if point is None or view.iteration + 1 < LEAST_CANDIDATES_FOR_BASELINE or view.find(point):
            return None
        if self._strategy.finite:
            return None
        assert view.baseline is not None
        has_levels = view.baseline.setup.levels.parameter is not None
        return self._admit(_queued(Proposal(point, levels=None if has_levels else []), "baseline"))

    def _advance_rng(self) -> Run:
        self._checkpoint.step += 1
        self.run.begin(self._checkpoint.step)
        return self.run

    def _fill_queue(self, n_useless: int) -> bool:
        checkpoint = self._checkpoint
        if checkpoint.ended:
            return False
        run = self._advance_rng()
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
            if known.status == "dropped" and not (self._races or known.pruned_fit):
                return Reopened(known.id, self._join_batch(), view.n_folds)
            return None
        if not view.space.feasible(point):
            return None
        iteration = 0 if proposal["origin"] == "initial" else view.iteration + 1
        asked, is_preferred = proposal["levels"], proposal.get("is_preferred", False)
        context = self.level_context
        is_compared = proposal["origin"] == "baseline" or point == view.guides.winner
        if is_compared:
            # A model that the winner is compared with must be scored with all its trees.
            context = replace(context, races=False)
        levels = self._own_level(point).planned(point, asked, is_preferred, context)
        if len(levels.values) > 1:
            # A candidate's point is that of its highest level, whichever one was proposed.
            point = levels.point_at(view.space, point, levels.values[-1])
        n_folds = view.n_folds if is_compared else self.first_folds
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


def _queued(proposal: Proposal, origin: Origin) -> dict[str, Any]:
    """Return a proposal as the plain data that the checkpoint's queue holds."""
    levels = None if proposal.levels is None else list(proposal.levels)
    plain = {"point": proposal.point, "notes": proposal.notes, "levels": levels, "origin": origin}
    return plain | {"is_preferred": True} if proposal.is_preferred else plain
