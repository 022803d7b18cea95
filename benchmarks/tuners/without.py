"""Patches that each take one mechanism out of foldwise, or spoil it."""

import contextlib
import json
from unittest import mock

import numpy as np

from foldwise.core.forecast import Forecast
from foldwise.core.levels import ONE_LEVEL
from foldwise.estimator.pipeline import preprocessing
from foldwise.estimator.setup import plan
from foldwise.estimator.setup.levels import ModelLevels
from foldwise.levels import Forest, Rounds, RoundsAndThresholds, Sizes, Thresholds
from foldwise.schedulers.best_first import BestFirst
from foldwise.schedulers.racing import Racing
from foldwise.search.resume import begin
from foldwise.strategies import priors, start
from foldwise.strategies.bayes import strategy

_own_level, _priors_for = ModelLevels.own_level, plan.priors_for
_is_near_duplicate = strategy._is_near_duplicate


def _as_plain_sizes(kind):
    def own_level(self, params):
        levels = _own_level(self, params)
        if isinstance(levels, RoundsAndThresholds):
            return Thresholds(levels.values[0][1:], levels.parameter)
        return levels.as_kind(Sizes) if isinstance(levels, kind) else levels

    return mock.patch.object(ModelLevels, "own_level", own_level)


@contextlib.contextmanager
def other_constants(changes):
    """Each change is `module.NAME=VALUE`, for a module of foldwise and a value in JSON."""
    with contextlib.ExitStack() as stack:
        for name, _, value in (change.partition("=") for change in changes):
            stack.enter_context(mock.patch(f"foldwise.{name}", json.loads(value)))
        yield


def _upside_down(*arguments):
    return [p | {"score": (-np.array(p["score"])).tolist()} for p in _priors_for(*arguments)]


def _is_near_the_best(space, gp, codes):
    """Return whether a point is within half a lengthscale of the best, or repeats any other."""
    steps = (space.imputed(space.encode(codes)) - gp.data.x[0]) / gp.scale
    return np.linalg.norm(steps) < 0.5 or _is_near_duplicate(space, gp, codes)


def _as_at_last_step(forecast, ids):
    return np.array([forecast._run(id).at_last_step for id in ids]), np.ones(len(ids))


SHARING = mock.patch.object(ModelLevels, "own_level", lambda self, params: ONE_LEVEL)
CACHE = mock.patch.object(preprocessing, "CACHE_BYTES", 0)
CURVES = _as_plain_sizes(Rounds)
PREVIEWS = _as_plain_sizes(Forest)
TARGET = mock.patch.object(Racing, "score_to_survive", lambda *arguments: None)
PRIOR = mock.patch.object(plan, "priors_for", lambda *arguments: [])
#: The prior then favours what is worst.
TRUE_PRIOR = mock.patch.object(plan, "priors_for", _upside_down)
COST = mock.patch.object(priors, "COST_POWER", 0)
CHEAP_START = mock.patch.object(priors, "FIRST_COST_WEIGHT", 0)
EARLY_ANSWER = mock.patch.object(plan, "_SLOW_FROM_ROWS", np.inf)
NEAR_COPIES = mock.patch.object(strategy, "_is_near_duplicate", _is_near_the_best)
RIVALS = mock.patch.object(BestFirst, "_is_undecided", lambda *arguments: False)
BRANCHES = mock.patch.object(start, "_untried_branches", lambda run: [])
NEAR_THE_USERS = mock.patch.object(begin, "_MOST_GIVEN", 0)
#: A pruned run is then taken to end as far behind as it was, wherever it stopped.
ESTIMATED_ENDS = mock.patch.object(Forecast, "ends", _as_at_last_step)
LEARNING_TO_PRUNE = mock.patch("foldwise.core.forecast.PRIOR_RUNS", 1e9)
UNPRUNED_RUNS = mock.patch("foldwise.schedulers.pruners.UNPRUNED", 10**9)
