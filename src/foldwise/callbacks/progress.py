"""Callbacks that show a running search: a progress bar, or a line per candidate."""

import math
import sys

from tqdm.auto import tqdm

from foldwise.core import events
from foldwise.core.events import Event
from foldwise.core.view import View
from foldwise.search.options import Callback
from foldwise.search.search import Search
from foldwise.space import values as plain
from foldwise.text import printable


def progress_callbacks(search: Search) -> list[Callback]:
    """Return the callbacks that the option `verbose` asks for."""
    verbose = search.options.verbose
    if verbose is None:
        verbose = int("ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty()))
    if verbose == 1:
        return [ProgressBar(search.view, search.options.n_iter, search.budget.most_fits)]
    return [CandidateLines(search.view)] if verbose else []


class ProgressBar:
    """Shows the best score, and counts candidates if `n_iter` is given, and otherwise fits."""

    def __init__(self, view: View, n_iter: int | None, most_fits: float) -> None:
        self._view, self._by_candidate = view, n_iter is not None
        total = n_iter or most_fits
        self._bar = tqdm(
            total=None if total == math.inf else total,
            initial=self._done(),
            unit="candidate" if self._by_candidate else "fit",
        )

    def _done(self) -> int:
        view = self._view
        if not self._by_candidate:
            return view.n_fits
        unfinished = sum(view.candidates[id].iteration > 0 for id in view.pending)
        return max(view.iteration - view.iterations_before - unfinished, 0)

    def __call__(self, event: Event) -> None:
        counted = events.Result | events.BaselineScored | events.Finished | events.Dropped
        if not isinstance(event, counted | events.Stopped):
            return
        if self._view.goal.other_objectives:
            self._bar.set_postfix_str(f"front of {len(self._view.ranking.front)}", refresh=False)
        elif leader := self._view.leader:
            best = self._view.goal.sign * self._view.scores[leader.id].mean()
            self._bar.set_postfix_str(f"best {best:.6g}", refresh=False)
        # The final full-size forest may be one candidate more than `n_iter`.
        self._bar.update(min(self._done(), self._bar.total or math.inf) - self._bar.n)
        if isinstance(event, events.Stopped):
            self._bar.close()


class CandidateLines:
    def __init__(self, view: View) -> None:
        self._view = view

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
            result = ", ".join(f"{name} {about}{mean:.6g}" for name, mean in means.items())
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
        print(f"{candidate.iteration:>4} {status:<8}", printable(" | ".join(parts)))
