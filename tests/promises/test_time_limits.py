"""How a search spends `max_time`, on a clock that only its fits advance."""

import types

import pytest
from helpers import MIXED, Calls, loss

import foldwise as fw

NOW = [0.0]


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    NOW[0] = 0.0
    fake = types.SimpleNamespace(monotonic=lambda: NOW[0], perf_counter=lambda: NOW[0])
    for module in ("search.budget", "backends.base"):
        monkeypatch.setattr(f"foldwise.{module}.time", fake)


def one_second(params, fold):
    NOW[0] += 1
    return loss(params, fold)


@pytest.mark.parametrize("strategy", ["bayes", "random", "swarm", "grid"])
@pytest.mark.parametrize("racing", [None, "paired", "anova"])
@pytest.mark.parametrize("seconds", [7.5, 22.5, 31.5])
def test_the_time_limit_is_overrun_by_one_fit_at_most(strategy, racing, seconds):
    options = {"strategy": strategy, "racing": racing, "random_state": 0}
    results = fw.minimize(one_second, MIXED, folds=5, max_time=seconds, **options)
    assert results.stop_reason == "max_time" and results.has_winner
    assert seconds - 5 < results.n_fits < seconds + 1


@pytest.mark.parametrize("racing", [None, "paired", "anova"])
def test_however_short_the_time_one_candidate_is_finished(racing):
    objective = Calls(one_second)
    results = fw.minimize(objective, MIXED, folds=5, racing=racing, max_time=0.001)
    assert len(results) == 1 and results.has_winner and len(objective.calls) == 5
