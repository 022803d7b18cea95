"""Begin a search: resume it from its store, continue earlier results, or start afresh."""

import copy
import dataclasses

from foldwise.errors import warn
from foldwise.fingerprint import fingerprint
from foldwise.history import Candidate, Fit, History
from foldwise.record import Problem, Progress, Record
from foldwise.space import Space
from foldwise.store import Store
from foldwise.strategies import Proposal, Run
from foldwise.tuner.initial import Earlier
from foldwise.tuner.intake import buffered
from foldwise.tuner.options import Options


def begin(
    problem: Problem, space: Space, options: Options, earlier: Earlier, store: Store | None
) -> Record:
    """The record to work on. With a store, call this inside its transaction."""
    methods = [m for m in (options.proposer, options.rule) if m is not None]
    setup = fingerprint(
        space.identity(),
        space.constraint,
        [(type(method).__qualname__, method.get_params()) for method in methods],
    )
    sources = list(earlier.records)
    if store is not None:
        named = [header for header in store.headers() if header.name == options.name]
        # When every candidate failed, the cause was likely outside the search and may be gone.
        same = [h for h in named if problem.same_as(h.problem) and h.stop_reason != "failed"]
        for header in same:
            if header.setup == setup and (
                options.random_state is None or header.seed == options.seed
            ):
                store.claim(header.id)
                return _try_first(store.read(header, space), earlier)
        if named and not any(problem.same_as(header.problem) for header in named):
            warn(
                f"The store {store.path} has a search of this name for other data, code, splits or "
                "metric. This one starts on its own, and leaves that one as it is."
            )
        sources += [store.read(header) for header in same]

    if sources:
        problem = dataclasses.replace(problem, splits=sources[0].problem.splits)
    if earlier.records and earlier.records[0].setup == setup:
        history, progress = _continued(earlier.records[0], space, options)
    else:
        history = History(space, problem.n_folds, problem.direction, problem.metric)
        history.guides = earlier.guides
        usable = [source for source in sources if source.problem.splits == problem.splits]
        progress = _started(history, usable, earlier.left_out, options)
    record = Record(options.name, problem, setup, repr(options.proposer), history, progress)
    _try_first(record, earlier)
    if store is not None:
        store.create(record)
    return record


def _try_first(record: Record, earlier: Earlier) -> Record:
    waiting = {tuple(proposal["point"]) for proposal in record.progress.buffer}
    new = [p for p in earlier.first if p not in waiting and record.history.find(p) is None]
    record.progress.buffer[:0] = [buffered(Proposal(point, smaller=[]), "initial") for point in new]
    return record


def _continued(source: Record, space: Space, options: Options) -> tuple[History, Progress]:
    """The same search, with a budget that starts from nothing."""
    history, progress = source.history.copy(space), copy.deepcopy(source.progress)
    progress.iterations_before, progress.fits_before = progress.iteration, history.n_told
    progress.seconds = 0.0
    if options.random_state is not None:
        progress.seed = options.seed
    return history, progress


def _started(history: History, sources: list[Record], left_out: int, options: Options) -> Progress:
    outside: set[tuple[str, ...]] = set()
    for source in sources:
        outside |= _import(history, source.history)
    if left_out := left_out + len(outside):
        kept = len(history.candidates) + len(history.guides)
        warn(
            f"{left_out} earlier candidates lie outside this space and are left out; {kept} fit it."
        )
    progress = Progress(options.seed, fits_before=len(history.fits))
    progress.strategy = options.proposer.start(Run(history, options.seed, options.n_workers))
    return progress


def _import(history: History, source: History) -> set[tuple[str, ...]]:
    """Copy the results that lie in this space, and return the keys of those that do not."""
    history.metric = history.metric or source.metric
    outside = set()
    for old in sorted(source.candidates, key=lambda candidate: candidate.order):
        told: list[Fit] = [fit for fit in old.fits.values() if fit.arrival]
        if not told:
            continue
        point = history.space.locate(source.space.params(old.point))
        if point is None:
            outside.add(source.space.key(old.point))
            continue
        id = len(history.candidates)
        new = history.find(point) or history.add(Candidate(id, point, "initial", 0, id))
        for fit in told:
            if fit.fold not in new.fits:
                history.tell(history.issue(fit.fold, [new.id]), [old.outcome(fit)], fit.fit_time)
                history.absorb()
        failed = any(new.outcome(fit).error for fit in new.fits.values())
        whole = len(new.fits) == history.n_folds
        history.update(new, status="failed" if failed else "complete" if whole else "dropped")
    return outside
