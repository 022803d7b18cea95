"""What an entry point knows of its model, and of what the results will be used for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.backends.threads import Cores
from foldwise.core.events import BaselineSet
from foldwise.core.levels import ONE_LEVEL, Levels
from foldwise.core.record import Problem
from foldwise.core.view import View
from foldwise.search.options import Options
from foldwise.space import Point

Params = dict[str, Any]


@dataclass(frozen=True)
class FollowUp:
    """Folds that some use of the results needs, for candidates that racing has dropped."""

    #: Returns the candidates that need another fold, the most pressing first.
    wanted: Callable[[View, Problem], Sequence[int]]
    #: Whether the folds come out of the budget's last share. If not, they come on top of it.
    is_within_budget: bool = False


@dataclass(frozen=True)
class Plan:
    #: Returns the level that a candidate's params stand for, as an object of its level policy.
    own_level: Callable[[Params], Levels] = lambda params: ONE_LEVEL
    #: Turns the params that an earlier search reported for a model into those of its candidate.
    as_candidate: Callable[[Params], Params] = lambda params: params
    #: Returns the model's own params, which complete a point that names only some.
    own_params: Callable[[], Params] = dict
    #: Whether the first of several metrics is the objective when none is named.
    any_metric: bool = False
    #: The extra folds that a selection rule, a blend or the corrected score needs.
    follow_ups: tuple[FollowUp, ...] = ()
    #: Whether the winner may be a simpler model than the best, such as a smaller ensemble.
    prefers_simpler: bool = False
    #: Whether the scores of a stored search of another problem may guide this one, or be trusted.
    may_guide: Callable[[Problem], bool] = lambda problem: True
    #: Whether fits are slow enough for the wait for a first complete candidate to matter.
    has_slow_fits: bool = False
    #: Returns the learnt priors of the models in the space.
    priors: Callable[[], Sequence[dict[str, Any]]] = tuple
    #: Returns the default point of each model that has no prior, in a space of several models.
    family_defaults: Callable[[], Sequence[Point]] = tuple
    #: How the estimator as it was given is to be scored, if it is.
    baseline: BaselineSet | None = None
    #: False if the follow-up work is all that the search is for.
    has_budget: bool = True
    #: Whether the objective takes a `Trial`, and so may report its steps and read its worker.
    has_trials: bool = False
    #: Returns the objects that the problem's fingerprint was made from.
    identity: Callable[[], Sequence[Any]] = tuple
    #: The folders that fits are given to write in.
    outputs: tuple[Path, ...] = ()
    #: Returns whether the splitter draws new splits each time, so that stored ones may be used.
    has_random_splits: Callable[[], bool] = bool
    #: Whether the search is a job queue, which many processes open for one task each.
    is_queue: bool = False
    #: Whether a search with no budget may stop once it has ceased to gain.
    may_converge: bool = False
    #: How the cores are divided, if fits run side by side in this process.
    cores: Cores | None = None

    def n_workers(self, options: Options) -> int:
        return self.cores.n_fits if self.cores else options.n_workers

    def prunes(self, options: Options) -> bool:
        return self.has_trials and options.pruner is not None
