"""The events by which a user adds a result to a search, or corrects one."""

import math

from foldwise.core import events
from foldwise.core.candidates import Fit
from foldwise.core.events import Event
from foldwise.core.task import Outcome
from foldwise.core.view import View
from foldwise.space import Point


def correction(view: View, fit: Fit, outcome: Outcome) -> list[Event]:
    """Replace a fit's result. Those that lost a race to a wrong score are judged again."""
    old = fit.result
    assert old is not None
    new: list[Event] = [events.Retracted(fit.id)]
    new.append(events.result_of(fit.id, fit.candidate, fit.fold, outcome, old.fit_time, old.reused))
    since = next(i for i, event in enumerate(view.log) if event is old)
    dropped = {event.candidate for event in view.log[since:] if isinstance(event, events.Dropped)}
    for candidate in (view.candidates[id] for id in sorted(dropped - {fit.candidate})):
        if candidate.status == "dropped" and candidate.pruned_fit is None:
            new.append(events.Reopened(candidate.id, candidate.batch, len(candidate.folds)))
    return new


def addition(
    view: View, point: Point, outcomes: dict[int, Outcome], first_folds: int
) -> list[Event]:
    """Give a point its results on some folds that it has had no task for. They cost nothing."""
    new: list[Event] = []
    if known := view.find(point):
        id = known.id
    else:
        id = len(view.candidates)
        params = view.space.params(point)
        new.append(events.Proposed(id, point, params, "initial", 0, 0, first_folds))
    for task, (fold, outcome) in enumerate(outcomes.items(), start=len(view.fits)):
        new.append(events.Issued(task, id, fold))
        new.append(events.result_of(task, id, fold, outcome, math.nan, reused=True))
    return new
