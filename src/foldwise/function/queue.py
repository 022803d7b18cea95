"""Record the results that a `Tuner` is told, and share them with other searches of its store."""

import math

from foldwise.core import amend, events
from foldwise.core.amend import Told
from foldwise.core.candidates import Fit
from foldwise.core.task import TaskOutput
from foldwise.core.view import View
from foldwise.search.search import IDS_PER_SEARCH, Search
from foldwise.space import Point
from foldwise.space.values import show


class Queue:
    """Shares told results between the searches of a lineage.

    Editing the space starts a new search, while running jobs still tell the earlier one. So each
    result also goes into the store's table `told`, which every search of the lineage reads.
    """

    def __init__(self, search: Search) -> None:
        self._search, self._store, self._view = search, search.store, search.view

    def catch_up(self) -> None:
        """Apply the results that the other searches have been told since the last call."""
        search, record = self._search, self._search.record
        if self._store is None or not search.is_open:
            return
        assert record.id is not None
        for number, told in self._store.told_since(record):
            record.checkpoint.n_told = number
            if new := amend.events_for_told(self._view, record.id, told, search.first_folds):
                is_in_turn = told.owner == record.id and told.replaces is None
                search.record_events(new, use_at_once=not is_in_turn)

    def tell(self, id: int, output: TaskOutput, seconds: float, overwrite: bool) -> None:
        search = self._search
        if self._store is not None and not 0 <= id - search.first_id < IDS_PER_SEARCH:
            self._tell_other_search(id, search.checked(output), overwrite)
        elif overwrite and (fit := search.fit_of(id)).result is not None:
            self._correct(fit, search.checked(output))
        elif not search.retry(id, output):
            self._record([search.result_of(id, output, seconds)], use_at_once=False)

    def add(self, point: Point, outputs: dict[int, TaskOutput], overwrite: bool) -> None:
        search, view, known = self._search, self._view, self._view.find(point)
        outputs = {fold: search.checked(output) for fold, output in outputs.items()}
        fits = {fit.fold: fit for fit in (known.fits if known else []) if fit.fold in outputs}
        if not overwrite and any(fit.result for fit in fits.values()):
            raise ValueError(
                f"The candidate ({show(view.space.params(point))}) has this result already. To "
                "correct it, pass overwrite=True."
            )
        for fold, fit in fits.items():
            if fit.result is None:
                result = search.result_of(search.first_id + fit.id, outputs[fold], math.nan)
                self._record([result], use_at_once=False)
            else:
                self._correct(fit, outputs[fold])
        if new := {fold: output for fold, output in outputs.items() if fold not in fits}:
            self._record(amend.addition(view, point, new, search.first_folds), point=point)

    def _correct(self, fit: Fit, output: TaskOutput) -> None:
        self._record(amend.correction(self._view, fit, output), replaces=fit.result)

    def _record(
        self,
        new: list[events.Event],
        use_at_once: bool = True,
        replaces: events.Result | None = None,
        point: Point | None = None,
    ) -> None:
        """Record events and share their results. Give `point` if the candidate may be new."""
        view, record = self._view, self._search.record
        for result in (event for event in new if isinstance(event, events.Result)):
            if self._store is not None and record.id is not None:
                params = _params(view, point or view.candidates[result.candidate].point)
                self._store.share_at_next_commit(Told(params, result, record.id, replaces))
        self._search.record_events(new, use_at_once)

    def _tell_other_search(self, id: int, output: TaskOutput, overwrite: bool) -> None:
        (place, number), own, store = divmod(id, IDS_PER_SEARCH), self._search.record, self._store
        assert store is not None
        self._search.check_open()
        with store.transaction():
            header = next((h for h in store.headers() if h.id == place + 1), None)
            if header and not (
                header.name == own.name and header.problem.goal.shares_scores_with(own.problem.goal)
            ):
                raise ValueError(
                    f"Task {id} belongs to search {header.id} of the store, which has the name "
                    f"{header.name!r} or another goal. Tell it to a Tuner for that search."
                )
            if header is None or number >= len((view := store.read(header).view).fits):
                raise ValueError(f"There is no task {id}. Tell only the tasks that ask() gave.")
            if (fit := view.fits[number]).result is not None and not overwrite:
                raise ValueError(
                    f"Task {id} has been told already. To correct its result, pass overwrite=True."
                )
            if isinstance(output, list):
                output = [view.goal.checked(score) for score in output]
            result = events.result_of(number, fit.candidate, fit.fold, output, math.nan, False)
            params = _params(view, view.candidates[fit.candidate].point)
            store.share(header.lineage, Told(params, result, header.id, fit.result, is_filed=False))
        self.catch_up()


def _params(view: View, point: Point) -> dict[str, object]:
    return view.space.shown(view.space.params(point))
