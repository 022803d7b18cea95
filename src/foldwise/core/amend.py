"""The events by which a user adds a result to a search, or corrects one.

The searches of a job queue share their results, so a result told to one reaches the others too.
"""

import math
from dataclasses import dataclass
from typing import Any

from foldwise.core import events
from foldwise.core.candidates import Fit
from foldwise.core.events import Event
from foldwise.core.task import EndedEarly, Failure, TaskOutput
from foldwise.core.view import View
from foldwise.space import Point


@dataclass(frozen=True)
class Told:
    """A result that a user has told, in the form that is shared with its whole lineage."""

    params: dict[str, Any]
    #: The task and candidate ids in the result are those of the search `owner`.
    result: events.Result
    owner: int
    #: The earlier result that this one corrects, if any.
    replaces: events.Result | None = None
    #: Whether the result was told to the owner itself, and so is already in the owner's log.
    is_filed: bool = True


def events_for_told(view: View, search: int, told: Told, first_folds: int) -> list[Event]:
    """Return the events that apply a shared result to the search with this id, often none."""
    result, output = told.result, _output_for(view, told.result)
    if told.owner == search:
        fit = None if told.is_filed else view.fits[result.task]
        if fit is not None and fit.result is None:
            return [result]
        return correction(view, fit, output) if fit and told.replaces else []
    if (point := view.space.locate_same(told.params)) is None:
        return []
    known, is_score = view.find(point), isinstance(output, list)
    fit = next((f for f in known.fits if f.fold == result.fold), None) if known else None
    if fit is None:
        return addition(view, point, {result.fold: output}, first_folds) if is_score else []
    # This search has a task out for the same point, and that task's own result will count.
    if fit.result is None:
        return []
    is_copy_of_failure = fit.result.reused and isinstance(fit.result, events.Failed)
    is_corrected = told.replaces and _content(fit.result) == _content(told.replaces)
    is_outdated = is_corrected or (is_copy_of_failure and is_score)
    return correction(view, fit, output) if is_outdated else []


def _output_for(view: View, result: events.Result) -> TaskOutput:
    if isinstance(result, events.Pruned):
        return EndedEarly(result.curve, result.folder)
    if isinstance(result, events.Failed):
        return Failure(result.error, result.from_outside)
    if not all(map(view.goal.covers, result.scores)):
        return Failure(f"The corrected result lacks one of {view.goal.metrics}")
    return [view.goal.checked(score, any_metric=True) for score in result.scores]


def _content(result: events.Result) -> str:
    """Return text that is equal for a result and its copies, even if they hold NaN."""
    if isinstance(result, events.Pruned):
        return repr(result.curve)
    return repr([score.metrics for score in result.scores if not score.error])


def correction(view: View, fit: Fit, output: TaskOutput) -> list[Event]:
    """Return the events that replace a fit's result, and reopen the candidates dropped since."""
    old = fit.result
    assert old is not None
    new: list[Event] = [events.Retracted(fit.id)]
    new.append(events.result_of(fit.id, fit.candidate, fit.fold, output, old.fit_time, old.reused))
    if view.n_folds == 1:
        return new
    since = next(i for i, event in enumerate(view.log) if event is old)
    dropped = {event.candidate for event in view.log[since:] if isinstance(event, events.Dropped)}
    for candidate in (view.candidates[id] for id in sorted(dropped - {fit.candidate})):
        if candidate.status == "dropped" and candidate.pruned_fit is None:
            new.append(events.Reopened(candidate.id, candidate.batch, len(candidate.folds)))
    return new


def addition(
    view: View, point: Point, outputs: dict[int, TaskOutput], first_folds: int
) -> list[Event]:
    """Return the events that add results, at no cost, for folds that a point had no task for."""
    new: list[Event] = []
    if known := view.find(point):
        id = known.id
    else:
        id = len(view.candidates)
        params = view.space.params(point)
        new.append(events.Proposed(id, point, params, "initial", 0, 0, first_folds))
    for task, (fold, output) in enumerate(outputs.items(), start=len(view.fits)):
        new.append(events.Issued(task, id, fold))
        new.append(events.result_of(task, id, fold, output, math.nan, reused=True))
    return new
