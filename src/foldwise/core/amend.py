"""The events by which a user adds a result to a search, or corrects one.

The searches of a queue share their results, so each also hears what the others were told.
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
    """A result that a user has given, as every search of its lineage learns of it."""

    params: dict[str, Any]
    #: Its task and its candidate are those of the search `owner`.
    result: events.Result
    owner: int
    #: The result that it corrects.
    replaces: events.Result | None = None
    #: Whether the owner's log had it from the start, since it was told to the owner itself.
    is_filed: bool = True


def hearing(view: View, search: int, told: Told, first_folds: int) -> list[Event]:
    """What a result means for the search with this id and view. Often that is nothing."""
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
    # This search may have handed the same point to a job of its own, whose result stands.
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
    """Text that is the same for a result and its copies, even if they hold NaN."""
    if isinstance(result, events.Pruned):
        return repr(result.curve)
    return repr([score.metrics for score in result.scores if not score.error])


def correction(view: View, fit: Fit, output: TaskOutput) -> list[Event]:
    """Replace a fit's result. Those that lost a race to a wrong score are judged again."""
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
    """Give a point its results on some folds that it has had no task for. They cost nothing."""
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
