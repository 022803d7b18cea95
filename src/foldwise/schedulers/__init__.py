"""Which candidate gets which fold next, and which get no more.

A scheduler reads a view and returns decisions. It changes nothing and remembers nothing.
"""

from foldwise.core.view import View
from foldwise.schedulers.best_first import BestFirst, ByOutcomes
from foldwise.schedulers.racing import LockStep
from foldwise.schedulers.rules import Rule
from foldwise.schedulers.scheduler import Decision, EveryFold, RunFold, Scheduler, SchedulerContext


def scheduler_for(rule: Rule | None, view: View, seed: int) -> Scheduler:
    if rule is None or view.n_folds == 1:
        return EveryFold(view.n_folds)
    if not view.goal.is_plain:
        return ByOutcomes(rule, view.n_folds, seed)
    return (LockStep if rule.lock_step else BestFirst)(rule, view.n_folds, seed)
