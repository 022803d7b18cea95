"""Callbacks that show a running search: a progress bar, or a line per candidate."""

import math
import sys
import time

from tqdm.auto import tqdm

from foldwise.analysis.provenance import metric_name
from foldwise.core import events
from foldwise.core.events import Event
from foldwise.core.record import Record
from foldwise.search.options import Callback
from foldwise.search.search import Search
from foldwise.space import values as plain
from foldwise.text import print_line, printable

_COUNTED = events.Result | events.BaselineScored | events.Finished | events.Dropped | events.Stopped
_LAYOUT_IN_SECONDS = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"


def progress_callbacks(search: Search) -> list[Callback]:
    """Return the callbacks that the option `verbose` asks for."""
    verbose = search.options.verbose
    if verbose is None:
        verbose = int("ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty()))
    if verbose == 1:
        return [ProgressBar(search)]
    return [CandidateLines(search.record)] if verbose else []


class ProgressBar:
    """Shows the best score and the latest report. It counts in the unit of the budget."""

    def __init__(self, search: Search) -> None:
        self._search, self._view, options = search, search.view, search.options
        self._best, self._shown_at = "", -math.inf
        self._unit = "candidate" if options.n_iter else "step" if options.max_steps else "fit"
        total = options.n_iter or options.max_steps or search.budget.most_fits
        layout = None
        if total == math.inf and options.max_time:
            self._unit, total, layout = "second", options.max_time, _LAYOUT_IN_SECONDS
        self._bar = tqdm(
            total=None if total == math.inf else total,
            initial=self._done(),
            unit=self._unit,
            bar_format=layout,
        )

    def _done(self) -> float:
        view = self._view
        if self._unit == "second":
            return min(self._search.chooser.seconds, self._search.options.max_time or 0)
        if self._unit != "candidate":
            return view.n_fits if self._unit == "fit" else round(view.n_steps)
        unfinished = sum(view.candidates[id].iteration > 0 for id in view.pending)
        return max(view.iteration - view.iterations_before - unfinished, 0)

    def __call__(self, event: Event) -> None:
        if isinstance(event, events.Reported):
            self._show_report(event)
        elif isinstance(event, _COUNTED):
            self._show_best()
            # The final full-size forest may be one candidate more than `n_iter`.
            self._bar.update(min(self._done(), self._bar.total or math.inf) - self._bar.n)
            if isinstance(event, events.Stopped):
                self._bar.close()

    def _show_best(self) -> None:
        view = self._view
        if view.goal.other_objectives:
            self._best = f"front of {len(view.ranking.front)}"
        elif view.leader:
            # Adding zero turns a negative zero into a plain one.
            score = view.goal.sign * view.scores[view.leader.id].mean() + 0.0
            self._best = f"best {printable(metric_name(self._search.record))} {score:.6g}"
        self._bar.set_postfix_str(self._best, refresh=False)

    def _show_report(self, event: events.Reported) -> None:
        if (now := time.monotonic()) - self._shown_at >= self._bar.mininterval:
            self._shown_at, latest = now, f"{event.value:.6g} at step {event.step:g}"
            if self._unit == "second":
                self._bar.update(self._done() - self._bar.n)
            self._bar.set_postfix_str(", ".join(filter(None, [self._best, latest])))


class CandidateLines:
    def __init__(self, record: Record) -> None:
        self._record, self._view = record, record.view

    def __call__(self, event: Event) -> None:
        if not isinstance(event, events.Finished | events.Dropped):
            return
        view = self._view
        candidate = view.candidates[event.candidate]
        status: str = candidate.status
        if status == "failed":
            errors = (score.error for fit in candidate.fits for score in fit.scores)
            result = next(filter(None, errors)).partition("\n")[0]
        else:
            outcomes = view.outcomes_of(candidate.id)
            if status == "complete" and view.goal.shortfall(outcomes):
                status = "infeasible"
            about = "about " if status == "dropped" else ""
            means = view.goal.by_metric(outcomes)
            names = [metric_name(self._record), *list(means)[1:]]
            pairs = zip(names, means.values(), strict=True)
            result = ", ".join(f"{name} {about}{mean + 0.0:.6g}" for name, mean in pairs)
            if candidate.pruned_fit and (curve := candidate.pruned_fit.curve):
                result = f"{curve.values[-1]:.6g} when pruned at step {curve.steps[-1]}"
            elif view.n_folds > 1:
                n_scored = len(candidate.scores_at(candidate.best_level))
                result += f" ({n_scored}/{view.n_folds} folds)"
        if candidate in view.leaders:
            result += " *"
        notes = {name: note for name, note in candidate.notes.items() if note is not None}
        params = view.space.shown(view.space.params(view.best_point(candidate)))
        parts = filter(None, [result, plain.show(params), plain.show(notes)])
        print_line(f"{candidate.id:>4} {status:<8} {printable(' | '.join(parts))}")
