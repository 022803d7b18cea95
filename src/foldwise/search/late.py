"""File the result of a task that an earlier search in the same store handed out."""

import contextlib
import math
from typing import Any

from foldwise.core import events
from foldwise.core.task import Outcome
from foldwise.search import amend
from foldwise.search.search import IDS_PER_SEARCH, Search
from foldwise.store import Store


def tell_earlier_search(
    search: Search, id: int, outcome: Outcome, overwrite: bool
) -> tuple[dict[str, Any], int] | None:
    """Return the task's params and fold, if its score counts for the present search too."""
    assert search.options.store is not None
    (place, number), own = divmod(id, IDS_PER_SEARCH), search.record
    with contextlib.closing(Store(search.options.store, write=True)) as store:
        with store.transaction():
            header = next((h for h in store.headers() if h.id == place + 1), None)
        if header is None:
            raise ValueError(f"There is no task {id}. Tell only the tasks that ask() gave.")
        if header.name != own.name or not header.problem.goal.shares_scores_with(own.problem.goal):
            raise ValueError(
                f"Task {id} belongs to search {header.id} of the store, which has the name "
                f"{header.name!r} or another goal. Tell it to a Tuner for that search."
            )
        store.wait_and_claim(header.id)
        with store.transaction():
            record = store.read(header)
            view = record.view
            if number >= len(view.fits):
                raise ValueError(f"There is no task {id}. Tell only the tasks that ask() gave.")
            fit, outcome = view.fits[number], search.checked(outcome)
            if fit.result is not None and not overwrite:
                raise ValueError(
                    f"Task {id} has been told already. To correct its result, pass overwrite=True."
                )
            told = [events.result_of(number, fit.candidate, fit.fold, outcome, math.nan, False)]
            for event in amend.correction(view, fit, outcome) if fit.result else told:
                view.apply(event)
            store.append(record)
    params = view.space.params(view.candidates[fit.candidate].point)
    return (params, fit.fold) if header.lineage == own.lineage else None
