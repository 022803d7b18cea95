"""Begin a run: resume a search from its store, continue earlier results, or start afresh."""

import contextlib
import copy
import time
import uuid
from dataclasses import replace
from typing import Any

from foldwise.core import events
from foldwise.core.record import Checkpoint, Problem, Record, StrategyInfo
from foldwise.core.view import View
from foldwise.errors import warn
from foldwise.fingerprint.files import current_stamps
from foldwise.redaction import redact
from foldwise.schedulers import scheduler_for
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.proposer import Proposer
from foldwise.search.resume.evidence import Evidence, Repeat
from foldwise.search.resume.stored import Finder, Found, may_trust
from foldwise.search.warm_start.initial import guides_from, read_initial
from foldwise.search.warm_start.reuse import Importer, baseline_results_for, holds_all_of
from foldwise.space import Space
from foldwise.space.parameters import is_number
from foldwise.space.values import native
from foldwise.store import Present, Store
from foldwise.strategies import Run

#: The checkpoint keeps this many of the user's points. A longer list leaves little of a start.
_MOST_GIVEN = 20


def begin(
    problem: Problem, space: Space, options: Options, plan: Plan, repeat: Repeat | None
) -> tuple[Record, Store | None, list[View]]:
    """Return the record to work on, its store if any, and the views of related searches.

    The record's last event is `Started`. The other searches are of the same problem, and may have
    results that it lacks. `repeat` makes a fit to check stored scores; without it, none is checked.
    """
    _check(problem, space, options)
    beginning = _Beginning(problem, space, options, plan, repeat)
    if options.store is None:
        record, others = beginning.new(Found())
        return record, None, others
    store = Store(options.store, beginning.present)
    with contextlib.ExitStack() as on_error:
        on_error.callback(store.close)
        record, others = beginning.in_store(store)
        on_error.pop_all()
    return record, store, others


def _check(problem: Problem, space: Space, options: Options) -> None:
    """Refuse bad options and an impossible constraint before a store is touched."""
    # A grid reads a tuple as a list, because GridSearchCV does.
    if not options.proposing_strategy.finite:
        space.refuse_pairs()
    run = Run(View(space, problem.n_folds, problem.goal), options.seed)
    options.proposing_strategy.start(run)
    scheduler_for(options.rule, run.history, options.seed)
    if space.constraint and options.initial is None and run.relocate() is None:
        raise ValueError(
            "The constraint rejects every candidate that was drawn. Loosen it, or narrow the "
            "ranges to where it holds."
        )


class _Beginning:
    def __init__(
        self, problem: Problem, space: Space, options: Options, plan: Plan, repeat: Repeat | None
    ) -> None:
        self.problem, self.space, self.options, self.plan = problem, space, options, plan
        self.evidence = Evidence(space, repeat) if repeat and options.resume != "trust" else None
        methods = [m for m in (options.proposing_strategy, options.rule) if m is not None]
        settings: list[Any] = [_settings(method) for method in methods]
        # The default is left out, so that a search which was stored without one keeps its setup.
        if (plan.has_trials or plan.is_queue) and options.pruning != "auto":
            settings.append(options.pruner and _settings(options.pruner))
        if problem.goal.limits:
            settings.append(list(map(tuple, problem.goal.limits)))
        setup = space.identity(), space.constraint, settings
        self.present = Present(space, problem, plan.identity, setup, plan.is_queue)
        self.earlier = read_initial(self.present, options, plan, self.evidence)

    def in_store(self, store: Store) -> tuple[Record, list[View]]:
        problem, space, setup = self.problem, self.space, self.present.setup
        finder = Finder(store, problem, space, self.options, self.plan, setup, self.evidence)
        while True:
            found, considered = finder.find()
            with store.transaction():
                # A job queue is opened for every job, and must not get a new budget each time.
                if found.own and (self.plan.is_queue or not self._has_stale_failures(found.own)):
                    self._resume(found.own)
                    store.resume(found.own)
                    return found.own, [record.view for record in found.others]
                store.release()
                # Another process may have begun this very search in the meantime.
                if {header.id for header in finder.matches()} <= set(considered):
                    record, views = self.new(found)
                    sources = self._sources(found)
                    superseded = [s for s in sources if holds_all_of(record.view, s.view)]
                    store.create(record, next(iter(sources), None), superseded)
                    return record, views

    def _has_stale_failures(self, record: Record) -> bool:
        """Return whether a search has failed fits that might succeed now.

        They may succeed under another time limit. And if all fits failed, the cause was probably
        not the candidates.
        """
        other_terms = record.checkpoint.failure_terms not in ("", self.options.failure_terms)
        may_be_stale = other_terms or record.view.stop_reason == "failed"
        return may_be_stale and any(score.error for fit in record.view.fits for score in fit.scores)

    def _resume(self, record: Record) -> None:
        """Resume a stored search, and import whatever `initial` holds that is new to it."""
        stored, own = record.problem, self.problem
        record.problem = replace(
            own,
            fingerprints=tuple(dict.fromkeys([*stored.fingerprints, *own.fingerprints])),
            # What this process has in memory need not be read from the file.
            splits=own.splits if own.splits == stored.splits else stored.splits,
            provenance=stored.provenance or own.provenance,
        )
        sources = [r for r in self.earlier.records if r.problem.splits == stored.splits]
        problems = [stored, *(source.problem for source in sources)]
        record.problem = self._with_files_of(record.problem, problems)
        self._import(record, sources)
        self._start_run(record, new_budget=False)

    def _with_files_of(self, problem: Problem, sources: list[Problem]) -> Problem:
        """Return the problem with the sources' file stamps, renewed under `resume="trust"`."""
        for source in sources:
            is_trusted = self.options.resume == "trust"
            problem = problem.with_files(
                current_stamps(source.files) if is_trusted else source.files
            )
        return problem

    def _sources(self, found: Found) -> list[Record]:
        """Return the searches whose scores count, which are those on the splits of the first."""
        sources = [*self.earlier.records, *filter(None, [found.own]), *found.others]
        return [s for s in sources if s.problem.splits == sources[0].problem.splits]

    def new(self, found: Found) -> tuple[Record, list[View]]:
        """Return a new search that has the results of earlier ones, and those searches' views."""
        problem, options, sources = self.problem, self.options, self._sources(found)
        if sources and sources[0].problem.splits != problem.splits:
            problem = replace(problem, splits=sources[0].problem.splits)
        record = Record(
            options.name,
            self._with_files_of(problem, [source.problem for source in sources]),
            self.present.setup,
            _describe(options),
            View(self.space, problem.n_folds, problem.goal),
            Checkpoint(options.seed),
            lineage=sources[-1].lineage if sources else uuid.uuid4().hex,
            store=sources[0].store if sources else None,
        )
        if found.changed:
            self._explain_change(record, found.changed, found.difference)
        given = self.earlier.records[0] if self.earlier.records else None
        if given and given.setup == self.present.setup and not self._has_stale_failures(given):
            self._continue(record, given)
        else:
            self._start_afresh(record, sources)
        self._start_run(record, new_budget=True)
        return record, [source.view for source in sources]

    def _explain_change(self, record: Record, old: Record, difference: str) -> None:
        """Warn that a stored search is not resumed, and use its scores as guides if allowed."""
        record.after_change = True
        is_related = self.plan.may_guide(old.problem)
        message = (
            f"Search {old.id} in the store {self.options.store} is not resumed: {difference}. "
            "A new search starts"
        )
        takes_guides = self.options.initial is None and not self.options.proposing_strategy.finite
        if is_related and takes_guides:
            self.earlier = replace(
                guides_from(old, self.space, self.problem, self.plan), left_out=0
            )
            message += ", in which the old scores suggest points to try but cannot win"
        message += f"; fw.load(path, id={old.id}) reads the old one."
        can_trust = may_trust(old.problem, self.plan) and self.problem.is_comparable(old.problem)
        if can_trust and self.options.resume != "trust":
            message += ' If its scores still hold, pass resume="trust".'
        warn(message)

    def _continue(self, record: Record, source: Record) -> None:
        """Copy the log and the strategy's state of the search in `initial`, to continue it."""
        for event in source.view.log:
            record.view.apply(event)
        for task in sorted(record.view.left_out):
            record.view.apply(events.Released(task))
        record.checkpoint = replace(copy.deepcopy(source.checkpoint), seconds=0.0, n_told=0)
        if self.options.random_state is not None:
            record.checkpoint.seed = self.options.seed

    def _start_afresh(self, record: Record, sources: list[Record]) -> None:
        view, guides = record.view, self.earlier.guides
        if left_out := self.earlier.left_out + self._import(record, sources):
            warn(
                f"{left_out} earlier candidates lie outside this space and are left out; "
                f"{view.n_levels + len(guides.points)} fit it."
            )
        if guides.points or guides.winner:
            view.apply(guides)
        if self.options.proposing_strategy.uses_priors:
            primed = events.Primed(tuple(self.plan.priors()), tuple(self.plan.family_defaults()))
            if primed.priors or primed.defaults:
                view.apply(primed)
        if self.plan.baseline:
            self._set_baseline(view, self.plan.baseline, sources)
        proposer = Proposer(record, self.options, self.plan)
        proposer.start()
        for note in proposer.take_notes():
            view.apply(note)

    def _set_baseline(self, view: View, setup: events.BaselineSet, sources: list[Record]) -> None:
        view.apply(setup)
        # A search that is only trusted may have been given another estimator.
        for source in (s for s in sources if s.problem.has_fingerprint_of(self.problem)):
            for result in baseline_results_for(setup, source.view):
                is_usable = all(not s.error and view.goal.covers(s) for s in result.scores)
                if is_usable and result.fold not in view.baseline_scores():
                    view.apply(result)

    def _import(self, record: Record, sources: list[Record]) -> int:
        """Copy the sources' results, and return how many of their points lie outside the space."""
        importer = Importer(record.view, Proposer(record, self.options, self.plan))
        for source in sources:
            importer.copy_from(source.view, not self._has_stale_failures(source))
            if self.options.pruner is not None:
                importer.copy_pruned(source.view)
        return len(importer.outside)

    def _start_run(self, record: Record, new_budget: bool) -> None:
        view = record.view
        named = filter(None, map(view.find, self.earlier.named))
        fits = (fit for candidate in named for fit in candidate.fits)
        failed = {fit.id for fit in fits if isinstance(fit.result, events.Failed)}
        # A job queue is resumed for every job, so a task that always fails is retried only once.
        given_up = view.retracted if self.plan.is_queue else set()
        for task in sorted((failed | view.failed_from_outside) - given_up):
            view.apply(events.Retracted(task))
        if setup := self._changed_baseline(view):
            view.apply(setup)
        record.checkpoint.failure_terms = self.options.failure_terms
        record.checkpoint.given = self.earlier.given[:_MOST_GIVEN] or record.checkpoint.given
        proposer = Proposer(record, self.options, self.plan)
        proposer.try_first([*self.earlier.named, *self.earlier.first])
        view.apply(events.Started(time.time(), view.stop_reason, new_budget))

    def _changed_baseline(self, view: View) -> events.BaselineSet | None:
        """Return the baseline's set-up, if this run has another `initial`, `refit` or default."""
        old, new = view.baseline.setup if view.baseline else None, self.plan.baseline
        if old is None:
            return new if new and new.is_champion else None
        if new is None:
            return replace(old, can_win=False, is_champion=False) if old.is_champion else None
        if self.earlier.names_baseline and not old.is_named:
            return replace(new, is_named=True)
        # A default space that is passed explicitly does not let the baseline win.
        return new if (old.can_win, old.is_champion) != (new.can_win, new.is_champion) else None


def _settings(method: Any) -> tuple[str, dict[str, Any]]:
    return type(method).__qualname__, method.get_params()


def _describe(options: Options) -> StrategyInfo:
    strategy = options.proposing_strategy
    given = strategy.get_params(deep=False)
    numbers = {name: native(v) for name, v in given.items() if v is None or is_number(v)}
    return StrategyInfo(type(strategy).__name__, numbers, redact(repr(strategy)))
