"""Tidy the folders of runs that have ended, and delete those beyond `keep_dirs`."""

from pathlib import Path

import numpy as np

from foldwise.core import events
from foldwise.core.candidates import Candidate
from foldwise.function.folders import Folders
from foldwise.search.search import Search


class Keeper:
    """A callback. It finds folders by their tasks' keys, so it never meets another search's."""

    def __init__(self, search: Search, folders: Folders, n_kept: int | None) -> None:
        self._search, self._view, self._folders, self._n_kept = search, search.view, folders, n_kept
        #: The candidates that may have folders.
        self._holders = set(range(len(self._view.candidates))) if n_kept else set()
        # A related search of the store may have taken its winner over from this one.
        leaders = (candidate for view in search.related for candidate in view.leaders)
        scores = (score for candidate in leaders for fit in candidate.fits for score in fit.scores)
        self._of_other_winners = {Path(score.folder).name for score in scores if score.folder}

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Result):
            fit = self._view.fits[event.task]
            # A fit that failed from outside is tried again, and may then go on from its folder.
            if not fit.failed_from_outside and self._folders.end(self._search.task_for(fit)):
                self._holders.add(event.candidate)
        elif isinstance(event, events.Finished | events.Dropped | events.Stopped):
            store = self._search.store
            # Until the store has the better run's result, a kill could make the worse one win.
            if self._n_kept and not (store and store.has_unsaved):
                self._delete_the_worst(self._n_kept)

    def _delete_the_worst(self, n_kept: int) -> None:
        view = self._view
        ended = [view.candidates[id] for id in sorted(self._holders - view.pending)]
        merits = np.nan_to_num(view.merits([candidate.id for candidate in ended]), nan=-np.inf)
        ranks = {
            candidate: (candidate not in view.leaders, candidate.status != "complete", -merit)
            for candidate, merit in zip(ended, merits, strict=True)
        }
        for candidate in sorted(ended, key=ranks.__getitem__)[n_kept:]:
            if not self._may_win(candidate):
                self._holders.discard(candidate.id)
                for fit in candidate.fits:
                    self._folders.delete(self._search.task_for(fit))

    def _may_win(self, candidate: Candidate) -> bool:
        view, fits = self._view, candidate.fits
        # Without a leader, a candidate that racing has dropped may be taken up again.
        may_return = view.leader is None and candidate.status == "dropped"
        names = (Path(score.folder or "").name for fit in fits for score in fit.scores)
        return (
            candidate in (view.best_complete, *view.leaders)
            or (may_return and candidate.pruned_fit is None)
            or any(fit.result is None or fit.failed_from_outside for fit in fits)
            or not self._of_other_winners.isdisjoint(names)
        )
