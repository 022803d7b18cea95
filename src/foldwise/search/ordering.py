"""When a result that has arrived may be used, and when the search must wait for one."""

from abc import ABC, abstractmethod
from collections.abc import Container

from foldwise.core.candidates import Fit
from foldwise.core.view import View
from foldwise.search.options import Options


class Ordering(ABC):
    """A rule for using results. `blocked` means that no task can be issued without another."""

    #: Whether a worker may stay idle for the sake of a better decision.
    lets_workers_idle = True

    def __init__(self, window: int) -> None:
        #: How many tasks may be chosen without each other's results.
        self.window = window

    @abstractmethod
    def next_to_use(self, view: View, blocked: bool) -> Fit | None:
        """Return a result that has arrived and should be used now, if any."""

    def must_wait(self, view: View, blocked: bool) -> bool:
        """Return whether another result must be used before the next task is chosen."""
        return blocked or len(view.awaited) >= self.window

    def stragglers(self, view: View) -> Container[int]:
        """Return the candidates that a race should not wait for."""
        return ()


class InOrderOfIssue(Ordering):
    """Task k is chosen from exactly the results up to k - window, so timing decides nothing."""

    def next_to_use(self, view: View, blocked: bool) -> Fit | None:
        if not view.arrived or not self.must_wait(view, blocked):
            return None
        oldest = next(iter(view.awaited.values()))
        return oldest if oldest.result else None


class AsTheyArrive(Ordering):
    """Each result is used at once, and a slow fit takes up one place in the window, no more."""

    lets_workers_idle = False

    def next_to_use(self, view: View, blocked: bool) -> Fit | None:
        return next(iter(view.arrived.values()), None)

    def stragglers(self, view: View) -> Container[int]:
        """Return the candidates with a task that a whole window of later tasks has overtaken."""
        overtaken = set()
        for place, fit in enumerate(view.awaited.values(), start=1):
            later_issued, later_out = len(view.fits) - 1 - fit.id, len(view.awaited) - place
            if later_issued - later_out >= self.window:
                overtaken.add(fit.candidate)
        return overtaken


class WithoutWaiting(Ordering):
    """For a search that reads no scores, whose tasks are the same in any order of results.

    Only a failure changes them, as its candidate's other folds are skipped. How many are skipped
    depends on timing, so a repeatable search with several workers skips none.
    """

    def __init__(self, window: int, repeatable: bool) -> None:
        super().__init__(window)
        self._skips_folds = window == 1 or not repeatable

    def next_to_use(self, view: View, blocked: bool) -> Fit | None:
        for fit in view.arrived.values():
            holds_back = not self._skips_folds and any(score.error for score in fit.scores)
            if blocked or not (holds_back and fit.candidate in view.due):
                return fit
        return None

    def must_wait(self, view: View, blocked: bool) -> bool:
        return blocked


def ordering_for(options: Options, drops: bool, window: int) -> Ordering:
    """Return the ordering for a search. `drops` is whether racing or pruning is on."""
    # A stop from on_result is repeatable only if the results reach it in a fixed order.
    if not options.reads_scores(drops) and not (options.on_result and options.is_repeatable):
        return WithoutWaiting(window, options.is_repeatable)
    return InOrderOfIssue(window) if options.is_repeatable else AsTheyArrive(window)
