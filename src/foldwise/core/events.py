"""What can happen in a search. The log of these events is the search, and is what a store keeps.

An event records what was decided, so reading a log never makes a decision again. The names of the
events and of their fields are part of the store's format.
"""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from foldwise.core.levels import ONE_LEVEL, Levels, LevelScore
from foldwise.core.stop_rules import StopRule
from foldwise.core.task import EndedEarly, Failure, TaskOutput
from foldwise.core.training_curves import TrainingCurve
from foldwise.space import Point

#: "initial" comes from earlier work, and "baseline" is the estimator as it was given. "free" is a
#: smaller ensemble in a store of format 1 or 2.
Origin = Literal["proposed", "initial", "baseline", "free"]


@dataclass(frozen=True, slots=True)
class Event:
    #: The share of its fold's training rows that a task is fitted on, which is all of them.
    share: ClassVar[float] = 1.0


@dataclass(frozen=True, slots=True)
class Started(Event):
    """A run of the search has begun, at `time` in seconds since the epoch.

    `after` is the previous run's stop reason. With `new_budget`, the fits so far no longer count
    against the budget. `n_unlisted` fits then count although they have no event in the log.
    """

    time: float | None
    after: str | None = None
    new_budget: bool = False
    n_unlisted: int = 0


@dataclass(frozen=True, slots=True)
class Guided(Event):
    """The search has been given scores of another problem. They suggest points, but cannot win.

    Higher is better if `direction_known`. Otherwise this search's own scores decide the direction.
    `winner` is the point that won the other search, which gets every fold here. It may also be this
    search's baseline, or lie outside this space.
    """

    points: tuple[Point, ...]
    scores: tuple[float, ...]
    direction_known: bool = True
    winner: Point | Literal["baseline", "outside"] | None = None


@dataclass(frozen=True, slots=True)
class Primed(Event):
    """The search has been given learnt priors for some of its models.

    The log keeps them, so that the search resumes the same way under a release with other priors.
    In a space of several models, those without a prior start from their points in `defaults`.
    """

    priors: tuple[dict[str, Any], ...]
    defaults: tuple[Point, ...] = ()


@dataclass(frozen=True, slots=True)
class BaselineSet(Event):
    """The estimator as it was given is to be scored. `point` is None if it is outside the space.

    `test_to_train` is a fold's ratio of validation to training rows, which the comparison needs.
    `levels` are the thresholds that the search tunes, if any. `can_win` is True with a default
    space. `params` has the estimator's own values for those thresholds, or for all of that space.
    `is_named` means that `initial` lists it, so that even a small budget scores it.
    `is_champion` means that it wins unless it is clearly beaten, so that it is scored first.
    """

    point: Point | None
    test_to_train: float
    levels: Levels = ONE_LEVEL
    can_win: bool = False
    params: dict[str, Any] = field(default_factory=dict)
    is_named: bool = False
    is_champion: bool = False


@dataclass(frozen=True, slots=True)
class BaselineScored(Event):
    """The baseline has a score or an error on a fold, from a fit of its own.

    With thresholds, `score` is that of the highest, and `lower_scores` has the others.
    """

    fold: int
    score: LevelScore
    fit_time: float
    reused: bool = False
    from_outside: bool = False
    lower_scores: tuple[LevelScore, ...] = ()

    @property
    def scores(self) -> tuple[LevelScore, ...]:
        return *self.lower_scores, self.score


@dataclass(frozen=True, slots=True)
class Proposed(Event):
    """There is a new candidate, which gets `n_folds` folds before it is judged.

    `positions` holds each level's place in a grid, which orders the table and settles ties.
    """

    candidate: int
    point: Point
    params: dict[str, Any]
    origin: Origin
    iteration: int
    batch: int
    n_folds: int
    levels: Levels = ONE_LEVEL
    positions: tuple[tuple[int, ...], ...] = ()
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Noted(Event):
    """The strategy has added notes to a candidate's row in the table."""

    candidate: int
    notes: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Promoted(Event):
    """A candidate has survived a round, and gets `n_folds` folds in all before the next.

    `tied_rounds` counts the rounds in which it has had exactly one rival left.
    """

    candidate: int
    n_folds: int
    tied_rounds: int = 0


@dataclass(frozen=True, slots=True)
class Reopened(Event):
    """A dropped candidate is pending again, and gets `n_folds` folds in all."""

    candidate: int
    batch: int
    n_folds: int


@dataclass(frozen=True, slots=True)
class MadeFinalist(Event):
    """The search is about to end, and only this candidate may still get its remaining folds."""

    candidate: int


@dataclass(frozen=True, slots=True)
class Issued(Event):
    """A task has been handed out: score a candidate on a fold, at these levels.

    A `stop_rule` may end a boosted fit below its last level, or prune a training run.
    """

    task: int
    candidate: int
    fold: int
    levels: tuple[float, ...] = ONE_LEVEL.values
    stop_rule: StopRule | None = None


@dataclass(frozen=True, slots=True)
class Reported(Event):
    """A training run that is still going on has reported a value. `others` are of other objectives.

    This is the one event that is not in the log, since the run's result has its curve.
    """

    task: int
    candidate: int
    fold: int
    step: float
    value: float
    others: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Scored(Event):
    """A task has come back with a score for each level that it reached.

    A `reused` result was taken from an earlier search, and cost nothing.
    """

    task: int
    candidate: int
    fold: int
    scores: tuple[LevelScore, ...]
    fit_time: float
    reused: bool = False


@dataclass(frozen=True, slots=True)
class Failed(Event):
    """A task has come back with no usable score. `scores` is empty if the fit itself failed.

    A failure `from_outside`, such as a kill or a lost connection, is tried again on resuming.
    """

    task: int
    candidate: int
    fold: int
    error: str
    fit_time: float
    scores: tuple[LevelScore, ...] = ()
    reused: bool = False
    from_outside: bool = False
    #: The steps that a training run had taken when it raised an error.
    n_steps: float | None = None


@dataclass(frozen=True, slots=True)
class Pruned(Event):
    """A task has come back with no score, because its training run was pruned."""

    task: int
    candidate: int
    fold: int
    curve: TrainingCurve
    fit_time: float
    folder: str | None = None
    reused: bool = False


@dataclass(frozen=True, slots=True)
class Retried(Event):
    """A task has failed for a reason that may be temporary, and is retried once at no cost."""

    task: int
    error: str
    out_of_memory: bool = False


@dataclass(frozen=True, slots=True)
class Retracted(Event):
    """A task's result no longer counts. The task is out again, and its candidate is pending."""

    task: int


@dataclass(frozen=True, slots=True)
class LeftOut(Event):
    """A `Tuner` has been closed while these tasks were out, so they are not handed out again."""

    tasks: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Released(Event):
    """A task that was left out is to be handed out again."""

    task: int


@dataclass(frozen=True, slots=True)
class Used(Event):
    """From now on, decisions take a task's result into account."""

    task: int


@dataclass(frozen=True, slots=True)
class Dropped(Event):
    """A candidate has lost its race, and gets no further fold."""

    candidate: int


@dataclass(frozen=True, slots=True)
class Finished(Event):
    """A candidate has a score on every fold, or has failed."""

    candidate: int
    status: Literal["complete", "failed"]


@dataclass(frozen=True, slots=True)
class Stopped(Event):
    """A run has ended, for the `reason` that `Results.stop_reason` gives."""

    reason: str
    time: float | None = None


@dataclass(frozen=True, slots=True)
class Chosen(Event):
    """`SearchCV` has made this level of this candidate the winner.

    `candidate` is -1 for a baseline that lies outside the space. `changes` holds the params in
    which the refitted model differs from the candidate.
    """

    candidate: int
    level: float
    changes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Blended(Event):
    """`SearchCV` has made its blend, of `members` that are each a candidate, a level and a weight.

    With no members it is the winner alone. `scores` has a mix's score on each fold, for weights
    that were chosen without that fold, and `single_scores` has that of the candidate so chosen.
    The times are the seconds that the blend, and the winner alone, take to predict 1,000 rows.
    `obstacle` says why no mix could be tried.
    """

    members: tuple[tuple[int, float, float], ...] = ()
    scores: tuple[float, ...] = ()
    single_scores: tuple[float, ...] = ()
    predict_time: float | None = None
    winner_predict_time: float | None = None
    obstacle: str | None = None


Result = Scored | Failed | Pruned


def copied(event: Event) -> Event:
    """Return a copy of an event and its dicts, so that a callback cannot change the log."""
    match event:
        case Scored() | Failed():
            return replace(event, scores=tuple(map(_copied_score, event.scores)))
        case BaselineScored():
            *lower, score = map(_copied_score, event.scores)
            return replace(event, score=score, lower_scores=tuple(lower))
        case BaselineSet():
            return replace(event, params=dict(event.params))
        case Proposed():
            return replace(event, params=dict(event.params), notes=dict(event.notes))
        case Noted():
            return replace(event, notes=dict(event.notes))
        case Primed():
            return copy.deepcopy(event)
        case Chosen():
            return replace(event, changes=dict(event.changes))
    return event


def _copied_score(score: LevelScore) -> LevelScore:
    train_metrics = score.train_metrics and dict(score.train_metrics)
    notes = copy.deepcopy(score.notes)
    return replace(score, metrics=dict(score.metrics), train_metrics=train_metrics, notes=notes)


def result_of(
    task: int, candidate: int, fold: int, output: TaskOutput, fit_time: float, reused: bool
) -> Result:
    """Return the event that records a task's output: its scores, failure or pruned curve."""
    if isinstance(output, Failure):
        cause, from_outside, n_steps = output.cause, output.from_outside, output.n_steps
        return Failed(task, candidate, fold, cause, fit_time, (), reused, from_outside, n_steps)
    if isinstance(output, EndedEarly):
        return Pruned(task, candidate, fold, output.curve, fit_time, output.folder, reused)
    scores = tuple(output)
    if all(score.error for score in scores):
        return Failed(task, candidate, fold, str(scores[-1].error), fit_time, scores, reused)
    return Scored(task, candidate, fold, scores, fit_time, reused)
