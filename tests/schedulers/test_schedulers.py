"""Each scheduler alone, deciding from a table of scores."""

import copy

import numpy as np
import pytest

import foldwise as fw
from foldwise.core import events
from foldwise.core.events import Dropped, MadeFinalist, Promoted, Reopened
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.task import Failure
from foldwise.core.view import View
from foldwise.schedulers import RunFold, SchedulerContext, scheduler_for

#: No score yet, a task that is out, and a failure.
_, OUT, FAILED = None, "out", "failed"


def made(rule, table, dropped=()):
    """A scheduler, and a view of candidates by folds. The columns are in the scheduler's order."""
    n_folds, space = len(table[0]), fw.Space({"row": range(len(table))})
    view = View(space, n_folds, Goal("maximize"))
    scheduler = scheduler_for(rule, view, seed=0)
    for id, row in enumerate(table):
        point = (float(id),)
        view.apply(events.Proposed(id, point, {}, "proposed", id + 1, 1, scheduler.first_folds))
        for fold, score in zip(scheduler.fold_order, row, strict=True):
            if score is not None:
                task = len(view.fits)
                view.apply(events.Issued(task, id, fold))
            if score not in (None, OUT):
                outcome = (
                    Failure(score) if score == FAILED else [LevelScore(metrics={"score": score})]
                )
                view.apply(events.result_of(task, id, fold, outcome, 0.0, False))
                view.apply(events.Used(task))
        if finished := view.finished_event(view.candidates[id]):
            view.apply(finished)
    for id in dropped:
        view.apply(Dropped(id))
    return scheduler, view


def decisions(rule, table, method="decide", dropped=(), **context):
    """What it decides, with each fold given as its column of the table."""
    scheduler, view = made(rule, table, dropped)
    before = copy.deepcopy(vars(scheduler) | {"rule": None}), list(view.log), view.scores.copy()
    decided = getattr(scheduler, method)(view, SchedulerContext(batch=1, **context))
    np.testing.assert_equal((vars(scheduler) | {"rule": None}, view.log, view.scores), before)
    return [
        RunFold(d.candidate, scheduler.fold_order.index(d.fold)) if isinstance(d, RunFold) else d
        for d in decided
    ]


def test_every_fold_takes_the_oldest_candidate_that_lacks_one():
    table = [[1, 1, 1], [FAILED, _, _], [0, OUT, _], [_, _, _]]
    assert decisions(None, table) == decisions(None, table, "wind_up") == [RunFold(2, 2)]
    assert decisions(None, table, remaining_fits=0) == []
    assert decisions(None, [[1, OUT, OUT]]) == []


def test_best_first_waits_for_the_first_batch_and_then_finishes_its_best():
    rule = fw.Paired()
    assert decisions(rule, [[1, _, _], [_, _, _]]) == [RunFold(1, 0)]
    assert decisions(rule, [[1, _, _], [2, _, _]], batch_is_open=True) == []
    table = [[1, _, _], [2, _, _], [OUT, _, _]]
    assert decisions(rule, table) == []
    assert decisions(rule, table, stragglers={2}) == [Promoted(1, 3), RunFold(1, 1)]


def test_best_first_drops_the_hopeless_and_runs_the_most_promising():
    table = [[5, 5, 5, 5], [4, 5, 4, 5], [0, _, _, _], [4.9, _, _, _], [6, _, _, _], [OUT, _, _, _]]
    assert decisions(fw.Paired(), table) == [Dropped(2), RunFold(4, 1)]
    assert decisions(fw.Paired(), table, stride=2) == [Dropped(2), Promoted(4, 3), RunFold(4, 1)]


def test_best_first_starts_candidates_on_different_folds_once_there_is_a_leader():
    complete, new = [5, 5, 5], [_, _, _]
    assert decisions(fw.Paired(), [complete, new]) == [RunFold(1, 1)]
    assert decisions(fw.Paired(), [complete, complete, new]) == [RunFold(2, 2)]


def test_the_last_fits_go_to_the_best_candidate_that_they_can_finish():
    table = [[9, _, _, _], [1, 1, _, _], [2, 2, _, _]]
    assert decisions(fw.Paired(), table, remaining_fits=2) == [RunFold(2, 2)]
    assert decisions(fw.Paired(), table, remaining_fits=3) == [RunFold(0, 1)]


@pytest.mark.parametrize("rule", [fw.Paired(), fw.Anova(burn_in=2)])
def test_after_a_deadline_one_finalist_is_finished(rule):
    table = [[1, 1, _, _], [2, 2, _, _]]
    assert decisions(rule, table, "wind_up") == [MadeFinalist(1), RunFold(1, 2)]
    scheduler, view = made(rule, [[1, 1, _, _], [2, 2, 2, 2]])
    view.apply(MadeFinalist(1))
    assert scheduler.wind_up(view, SchedulerContext()) == []


LOCK_STEP = [[5.0, 5.2, _, _], [5.1, 5.0, _, _], [0.0, 0.1, _, _], [5.2, 5.1, _, _]]


@pytest.mark.parametrize("rule", [fw.Anova(burn_in=2), fw.WinLoss(burn_in=2)])
def test_lock_step_judges_a_whole_batch_and_promotes_the_survivors_together(rule):
    survivors = [Promoted(0, 3), Promoted(1, 3), Promoted(3, 3), RunFold(0, 2)]
    assert decisions(rule, LOCK_STEP) == [Dropped(2), *survivors]
    table = [*LOCK_STEP, [5, OUT, _, _]]
    assert decisions(rule, table) == []
    assert decisions(rule, table, stragglers={4}) == [Dropped(2), *survivors]


def test_lock_step_judges_a_latecomer_on_its_own_folds_and_the_others_on_theirs():
    table = [[5, 5.1, 5, 5.1, _], [5, 5.0, 0, 0.1, _], [5.1, 5, 5.1, 5, _], [5, 5.1, _, _, _]]
    decided = decisions(fw.Anova(burn_in=2, alpha=0.2), table)
    assert decided[:-1] == [Dropped(1), Promoted(0, 5), Promoted(2, 5), Promoted(3, 3)]


def test_lock_step_counts_a_tie_of_two_and_then_parts_them_by_their_means():
    scheduler, view = made(fw.Anova(burn_in=2, num_ties=1), [[1, 0, _, _], [0, 1.1, _, _]])
    assert scheduler.decide(view, SchedulerContext())[:2] == [Promoted(0, 3, 1), Promoted(1, 3, 1)]
    view.apply(Promoted(0, 2, tied_rounds=1))
    assert scheduler.decide(view, SchedulerContext())[:2] == [Dropped(0), Promoted(1, 4, 2)]


def test_the_best_dropped_candidate_is_revived_only_if_nobody_can_win():
    table = [[1, _, _], [2, _, _], [3, FAILED, _]]
    assert decisions(fw.Paired(), table, "revive", dropped=[0, 1]) == [Reopened(1, 1, 3)]
    assert decisions(fw.Paired(), table, "revive", dropped=[0]) == []
    assert decisions(fw.Paired(), [*table, [0, 0, 0]], "revive", dropped=[0, 1]) == []
