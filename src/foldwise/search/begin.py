"""Begin a run: resume a search from its store, continue earlier results, or start afresh."""

import contextlib
import copy
import time
from dataclasses import dataclass, replace

from foldwise.core import events
from foldwise.core.problem import Problem
from foldwise.core.record import Checkpoint, Record, StrategyInfo
from foldwise.core.view import View
from foldwise.errors import warn
from foldwise.fingerprint import fingerprint
from foldwise.schedulers import scheduler_for
from foldwise.search.initial import Earlier, read_initial
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.proposer import Proposer
from foldwise.search.reuse import Importer
from foldwise.space import Space
from foldwise.space.parameters import is_number
from foldwise.space.values import native
from foldwise.store import Header, Store
from foldwise.strategies import Run


def begin(
    problem: Problem, space: Space, options: Options, plan: Plan
) -> tuple[Record, Store | None, list[View]]:
    """The record to work on, whose last event is `Started`, and its store if it has one.

    The views are those of other searches of the problem, which may have results that it lacks.
    """
    _check(problem, space, options)
    earlier = read_initial(options.initial, space, problem, options.name, plan)
    beginning = _Beginning(problem, space, options, plan, earlier)
    if options.store is None:
        record, others = beginning.new(earlier.records)
        return record, None, others
    store = Store(options.store, write=True)
    with contextlib.ExitStack() as on_error:
        on_error.callback(store.close)
        with store.transaction():
            record, others = beginning.in_store(store)
        on_error.pop_all()
    return record, store, others


def _check(problem: Problem, space: Space, options: Options) -> None:
    """Refuse bad options and an impossible constraint before a store is touched."""
    run = Run(View(space, problem.n_folds, problem.goal), options.seed)
    options.proposing_strategy.start(run)
    scheduler_for(options.rule, problem.n_folds, options.seed)
    if space.constraint and options.initial is None and run.relocate() is None:
        raise ValueError(
            "The constraint rejects every candidate that was drawn. Loosen it, or narrow the "
            "ranges to where it holds."
        )


@dataclass
class _Beginning:
    problem: Problem
    space: Space
    options: Options
    plan: Plan
    earlier: Earlier

    def __post_init__(self) -> None:
        methods = [m for m in (self.options.proposing_strategy, self.options.rule) if m is not None]
        self.setup = fingerprint(
            self.space.identity(),
            self.space.constraint,
            [(type(method).__qualname__, method.get_params()) for method in methods],
        )

    def in_store(self, store: Store) -> tuple[Record, list[View]]:
        named = [header for header in store.headers() if header.name == self.options.name]
        same = [header for header in named if self.problem.same_as(header.problem)]
        if named and not same:
            warn(
                f"The store {store.path} has a search of this name for other data, code, splits, "
                "metric or save_predictions. This one starts on its own, and leaves that one as "
                "it is."
            )
        if own := next(filter(self._is_own, same), None):
            store.claim(own.id)
            record = store.read(own, self.space)
            if not self._has_doubtful_failures(record):
                self._resume(record)
                store.resume(record)
                splits = own.problem.splits
                others = [h for h in same if h is not own and h.problem.splits == splits]
                return record, [store.read(header).view for header in others]
            store.release()
        record, views = self.new(self.earlier.records + [store.read(header) for header in same])
        store.create(record)
        return record, views

    def _is_own(self, header: Header) -> bool:
        same_seed = self.options.random_state is None or header.seed == self.options.seed
        return header.setup == self.setup and same_seed

    def _has_doubtful_failures(self, record: Record) -> bool:
        """Whether a search has failures that might not be failures now.

        They need not stand under another time limit; and if all failed, the cause was likely
        outside the candidates.
        """
        other_terms = record.checkpoint.failure_terms not in ("", self.options.failure_terms)
        doubtful = other_terms or record.view.stop_reason == "failed"
        return doubtful and any(score.error for fit in record.view.fits for score in fit.scores)

    def _resume(self, record: Record) -> None:
        """Go on with a stored search, and take in whatever `initial` holds that is new to it."""
        splits = record.problem.splits
        # What this process has in memory need not be read from the file.
        own_splits = self.problem.splits if self.problem.splits == splits else splits
        record.problem = replace(record.problem, splits=own_splits, truth=self.problem.truth)
        self._import(record, [r for r in self.earlier.records if r.problem.splits == splits])
        self._start_run(record, new_budget=False)

    def new(self, sources: list[Record]) -> tuple[Record, list[View]]:
        """A new search, with the results of these earlier ones of the same problem."""
        problem, options = self.problem, self.options
        if sources and sources[0].problem.splits != problem.splits:
            problem = replace(problem, splits=sources[0].problem.splits)
        sources = [source for source in sources if source.problem.splits == problem.splits]
        view = View(self.space, problem.n_folds, problem.goal)
        record = Record(
            options.name, problem, self.setup, _describe(options), view, Checkpoint(options.seed)
        )
        given = self.earlier.records[0] if self.earlier.records else None
        if given and given.setup == self.setup and not self._has_doubtful_failures(given):
            self._continue(record, given)
        else:
            self._start_afresh(record, sources)
        self._start_run(record, new_budget=True)
        return record, [source.view for source in sources]

    def _continue(self, record: Record, source: Record) -> None:
        """The same search as the one in `initial`, with the state that its strategy was in."""
        for event in source.view.log:
            record.view.apply(event)
        record.checkpoint = replace(copy.deepcopy(source.checkpoint), seconds=0.0)
        if self.options.random_state is not None:
            record.checkpoint.seed = self.options.seed

    def _start_afresh(self, record: Record, sources: list[Record]) -> None:
        view, guides = record.view, self.earlier.guides
        if guides.points:
            view.apply(guides)
        if left_out := self.earlier.left_out + self._import(record, sources):
            kept = view.n_levels + len(guides.points)
            warn(
                f"{left_out} earlier candidates lie outside this space and are left out; "
                f"{kept} fit it."
            )
        proposer = self._proposer(record)
        proposer.start()
        for note in proposer.take_notes():
            view.apply(note)

    def _import(self, record: Record, sources: list[Record]) -> int:
        """Copy the sources' results, and return how many of their points lie outside the space."""
        scheduler = scheduler_for(self.options.rule, self.problem.n_folds, self.options.seed)
        importer = Importer(record.view, self._proposer(record).positions, scheduler.first_folds)
        for source in sources:
            importer.copy_from(source.view, not self._has_doubtful_failures(source))
        return len(importer.outside)

    def _start_run(self, record: Record, new_budget: bool) -> None:
        record.checkpoint.failure_terms = self.options.failure_terms
        self._proposer(record).try_first(self.earlier.first)
        record.view.apply(events.Started(time.time(), record.view.stop_reason, new_budget))

    def _proposer(self, record: Record) -> Proposer:
        scheduler = scheduler_for(self.options.rule, self.problem.n_folds, record.checkpoint.seed)
        return Proposer(record.view, record.checkpoint, self.options, self.plan, scheduler)


def _describe(options: Options) -> StrategyInfo:
    strategy = options.proposing_strategy
    given = strategy.get_params(deep=False)
    numbers = {name: native(value) for name, value in given.items() if is_number(value)}
    return StrategyInfo(type(strategy).__name__, numbers, repr(strategy))
