"""Start, finish and review a search, for `minimize`, `SearchCV` and `Tuner`."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from foldwise.backends.base import Evaluator
from foldwise.callbacks.progress import ProgressBar, progress_callbacks
from foldwise.core import events
from foldwise.core.events import Event
from foldwise.core.record import Problem, Record
from foldwise.errors import warn
from foldwise.results import Results
from foldwise.search.budget import check_length
from foldwise.search.driver import Workers, drive
from foldwise.search.interrupts import Interrupts
from foldwise.search.options import Callback, Options
from foldwise.search.plan import Plan
from foldwise.search.resume.evidence import Repeat
from foldwise.search.search import Search
from foldwise.space import Space


def start_search(
    problem: Problem, space: Space, options: Options, plan: Plan, repeat: Repeat | None = None
) -> Search:
    search = Search(problem, space, options, plan, repeat)

    def on_result(event: Event) -> None:
        # When a search that on_result had stopped is resumed, on_result may stop it again at once.
        resumes = isinstance(event, events.Started) and event.after == "on_result"
        wanted = resumes or isinstance(event, events.Finished | events.Dropped)
        if wanted and options.on_result and not search.halted:
            answer = options.on_result(Results(search.record))
            # Only True stops the search: a function ending in file.write(...) returns a count.
            if answer is True or answer is np.True_:
                search.halt()

    if options.on_result is not None:
        search.callbacks.append(on_result)
    return search


@contextlib.contextmanager
def results_on_errors(results: Callable[[], Results]) -> Iterator[None]:
    """Attach the results so far to any exception that leaves the block, as its `results`."""
    try:
        yield
    except BaseException as error:
        vars(error).setdefault("results", results())
        raise


@contextlib.contextmanager
def run_search(
    problem: Problem,
    space: Space,
    options: Options,
    plan: Plan,
    make_evaluator: Callable[[Problem], Evaluator],
    identify: Callable[[], str] | None = None,
    observe: Callable[[Search], Callback] | None = None,
) -> Iterator[Search]:
    """Run a search to its end, or to Ctrl-C. It is saved and closed after the block.

    `make_evaluator` is called with the search's problem, which has the stored splits on a resume.
    `identify` returns the fingerprint again at the end, for code that changes its own variables.
    `observe` returns a callback of the entry point's own.
    """
    check_length(options, space, problem.n_folds)
    with (
        Interrupts() as interrupts,
        contextlib.closing(Workers(options, space, make_evaluator, plan)) as workers,
    ):
        search = start_search(problem, space, options, plan, workers.repeat)
        with results_on_errors(lambda: Results(search.record)), contextlib.ExitStack() as at_end:
            at_end.callback(search.close)
            if identify is not None:
                at_end.callback(lambda: _add_fingerprint(search.record, identify()))
            try:
                progress = progress_callbacks(search)
                search.callbacks[:0] = [*progress, *([observe(search)] if observe else [])]
                search.followers[:0] = [each for each in progress if isinstance(each, ProgressBar)]
                drive(search, workers, interrupts)
            except KeyboardInterrupt:
                interrupts.is_pending = False
                search.stop("interrupted")
            finally:
                workers.close()
            interrupts.check_outer()
            yield search


def _add_fingerprint(record: Record, fingerprint: str) -> None:
    if fingerprint not in (known := record.problem.fingerprints):
        record.problem = replace(record.problem, fingerprints=(*known, fingerprint))


def interruption(results: Results) -> KeyboardInterrupt:
    """Return a `KeyboardInterrupt` that carries the results so far."""
    error = KeyboardInterrupt(f"Interrupted after {results.n_fits} fits; see this error's results.")
    vars(error)["results"] = results
    return error


def raise_or_warn(results: Results, options: Options) -> None:
    """Raise or warn about a finished search: a Ctrl-C, no winner, failed fits or a fallback."""
    if results.stop_reason == "interrupted":
        if options.on_interrupt == "raise":
            raise interruption(results)
        lack = "" if results.snapshot.front else " They have no winner yet."
        warn(f"Interrupted after {results.n_fits} fits; these are the results so far.{lack}")
        return
    view = results.record.view
    if not (view.winner or results.snapshot.front):
        results.require_winner()
    has_failed_levels = any(c.live_levels != c.levels.values for c in view.candidates)
    if has_failed_levels and (causes := results.failures()):
        n_tried = sum(row.status == "failed" or not row.is_extra for row in results.rows)
        warn(
            f"{sum(causes.values())} of {n_tried} candidates failed; results.folds() has each "
            f"cause. The first: {next(iter(causes))}"
        )
    # Only the last candidate matters here. Earlier fallbacks are just noted in the table.
    if cause := view.candidates[-1].notes.get("fallback"):
        warn(f"The strategy fell back on space-filling points, because {cause}.")
