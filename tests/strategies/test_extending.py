"""A user's own adapter or strategy, and the contract tests that come for them."""

import random

import numpy as np
import pytest
from helpers import NAMES
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor as Boosting

import foldwise as fw
from foldwise import models
from foldwise.strategies import STRATEGIES
from foldwise.testing import check_adapter, check_strategy

X, y = (data[:60] for data in load_diabetes(return_X_y=True))


class GradientBoostingRegressor(RegressorMixin, BaseEstimator):
    """Gradient descent, under a name that scikit-learn also has."""

    def __init__(self, n_estimators=10, rate=1.0):
        self.n_estimators, self.rate = n_estimators, rate

    def fit(self, X, y):
        self.mean_, self.path_ = y.mean(), [np.zeros(X.shape[1])]
        for _ in range(self.n_estimators):
            self.path_.append(self.path_[-1] + self.rate * X.T @ (y - self.predict(X)))
        return self

    def predict(self, X, step=-1):
        return self.mean_ + X @ self.path_[step]


RANGES = {"n_estimators": fw.Int(2, 60), "rate": fw.Real(0.1, 1)}
MODEL = GradientBoostingRegressor()


class Descent(fw.Adapter):
    library = __name__
    spaces = {"GradientBoostingRegressor": lambda model: RANGES}  # noqa: RUF012
    sharing, safe_params = tuple(spaces), tuple(RANGES)

    def __init__(self, error=0):
        self.error = error

    def fit_shared(self, model, rows, sizes):
        model.fit(rows.X, rows.y)
        return lambda method, X, size: model.predict(X, size - self.error)


@pytest.fixture(autouse=True)
def unregistered():
    yield
    models.REGISTERED.clear()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_an_adapter_gives_a_space_and_shared_fits_also_in_workers(n_jobs):
    fw.register_adapter(Descent())
    assert fw.default_space(MODEL) == RANGES != fw.default_space(Boosting())
    results = fw.SearchCV(MODEL, n_iter=3, cv=2, n_jobs=n_jobs, random_state=0).fit(X, y).results_
    assert "free" in set(results.table().origin)
    assert not any(s.without_short_cut for row in results.rows for _, s in row.folds.values())


def test_the_contract_test_tells_a_sound_adapter_from_a_faulty_one():
    with pytest.raises(AssertionError, match="Register the adapter"):
        check_adapter(Descent(), MODEL, X, y)
    fw.register_adapter(sound := Descent())
    check_adapter(sound, MODEL, X, y)
    fw.register_adapter(faulty := Descent(error=1))
    with pytest.raises(AssertionError, match="other outputs than a plain fit"):
        check_adapter(faulty, MODEL, X, y)


def test_a_built_in_adapter_passes_it():
    model = LGBMRegressor(verbose=-1, n_jobs=1)
    check_adapter(models.adapter_for(model), model, X, y, n_iter=1)


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        (Descent, "with the brackets"),
        (fw.Adapter(), "needs a library"),
        (type("Typo", (Descent,), {"sharing": "Descent"})(), "sharing must be a list"),
    ],
)
def test_a_bad_adapter_is_refused(adapter, message):
    with pytest.raises(ValueError, match=message):
        fw.register_adapter(adapter)


@pytest.mark.parametrize("name", NAMES)
def test_a_built_in_strategy_passes_the_contract_test(name):
    check_strategy(STRATEGIES[name]())


class Unseeded(fw.Strategy):
    def propose(self, state, run):
        unit = [random.SystemRandom().random() for _ in range(len(run.space))]
        return [fw.Proposal(point) for point in run.space.points(np.array(unit))]


class Forgetful(fw.Strategy):
    def propose(self, state, run):
        self.step = getattr(self, "step", 0) + 1
        unit = np.random.default_rng(self.step).random(len(run.space))
        return [fw.Proposal(point) for point in run.space.points(unit)]


@pytest.mark.parametrize(("kind", "message"), [(Unseeded, "run.rng"), (Forgetful, "not in self")])
def test_a_faulty_strategy_fails_it(kind, message):
    with pytest.raises(AssertionError, match=message):
        check_strategy(kind())


@pytest.mark.parametrize(
    "change",
    [
        lambda history: history.apply(fw.events.Dropped(0)),
        lambda history: history.candidates.pop(),
        lambda history: history.pending.add(0),
        lambda history: history.scores.fill(0),
        lambda history: history.ranking.front.clear(),
        lambda history: setattr(history, "iteration", 0),
        lambda history: setattr(history.leader, "status", "failed"),
        lambda history: history.leader.notes.update(n=1),
    ],
)
def test_a_strategy_cannot_change_the_history(change):
    class Meddling(fw.Strategy):
        def propose(self, state, run):
            if run.history.leader:
                change(run.history)
            return [fw.Proposal(run.relocate())]

    with pytest.raises((AttributeError, ValueError), match="read-only|no attribute|cannot assign"):
        fw.minimize(lambda params: params["x"], {"x": fw.Real(0, 1)}, strategy=Meddling(), n_iter=3)


def test_the_contract_test_fails_an_adapter_that_shares_no_fit():
    fw.register_adapter(adapter := Descent())
    adapter.safe_params = ("n_estimators",)
    with pytest.raises(AssertionError, match="No fit was shared"):
        check_adapter(adapter, MODEL, X, y)
