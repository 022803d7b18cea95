"""A failure from outside is not held against its candidate."""

import errno
import os
import signal
import subprocess
import urllib.error
import warnings

import pytest
from helpers import Calls, assert_same
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import foldwise as fw
from foldwise.errors import is_from_outside

SPACE = {"x": [3, 1, 2]}
GRID = {"strategy": "grid", "folds": 2}


def caused_by(cause):
    error = RuntimeError("the request failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "outside"),
    [
        (ConnectionResetError(), True),
        (MemoryError(), True),
        (TimeoutError(), True),
        (OSError(errno.ENOSPC, "full"), True),
        (type("OutOfMemoryError", (RuntimeError,), {})(), True),
        (RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"), True),
        (subprocess.CalledProcessError(-9, "train"), True),
        (caused_by(ConnectionRefusedError()), True),
        (subprocess.CalledProcessError(1, "train"), False),
        (subprocess.TimeoutExpired("train", 9), False),
        (urllib.error.HTTPError("", 404, "", None, None), False),
        (FileNotFoundError(errno.ENOENT, "gone"), False),
        (caused_by(ValueError()), False),
    ],
)
def test_what_counts_as_outside(error, outside):
    assert is_from_outside(error) == outside


def score(params, fold):
    return params["x"] + fold


def failing(times, error=ConnectionError):
    """The best candidate fails on its second fold, this many times."""

    def objective(params, fold):
        if (params["x"], fold) == (1, 1) and left:
            raise left.pop()
        return score(params, fold)

    left, objective = [error() for _ in range(times)], Calls(objective)
    objective.fingerprint = "same"
    return objective


@pytest.mark.parametrize("error_score", [float("nan"), "raise"])
def test_it_is_retried_once_at_the_time_at_no_cost(error_score):
    objective = failing(1)
    results = fw.minimize(objective, SPACE, max_fits=6, error_score=error_score, **GRID)
    assert_same(results, fw.minimize(score, SPACE, max_fits=6, **GRID))
    assert (len(objective.calls), results.n_fits) == (7, 6)


@pytest.mark.parametrize("how", ["store", "initial", "wider space"])
def test_it_is_retried_again_on_resuming(how, tmp_path):
    objective, options = failing(3), GRID | {"store": None if how == "initial" else tmp_path / "s"}
    with pytest.warns(fw.FoldwiseWarning, match="1 of 3 candidates failed.*ConnectionError"):
        first = fw.minimize(objective, SPACE, **options)
    assert first.best_params == {"x": 2} and len(objective.calls) == 7
    space = {"x": [3, 1, 2, 4]} if how == "wider space" else SPACE
    results = fw.minimize(objective, space, initial=first if how == "initial" else None, **options)
    assert results.best_params == {"x": 1} and not results.failures()
    assert objective.calls.count(({"x": 1}, 0)) == 1
    assert first.best_params == {"x": 2}


def test_a_failure_of_its_own_stands_until_the_point_is_named_in_initial(tmp_path):
    objective, options = failing(1, ValueError), GRID | {"store": tmp_path / "s.db"}
    for _ in range(2):
        with pytest.warns(fw.FoldwiseWarning, match="1 of 3 candidates failed"):
            assert fw.minimize(objective, SPACE, **options).best_params == {"x": 2}
    results = fw.minimize(objective, SPACE, initial=[{"x": 1}], **options)
    assert (results.best_params, results.n_fits, results.id) == ({"x": 1}, 6, 1)
    assert_same(fw.load(tmp_path / "s.db"), results)


def test_a_scorer_that_loses_its_connection_is_retried_too():
    def scorer(model, X, y):
        if not calls:
            calls.append(None)
            raise ConnectionError
        return model.score(X, y)

    calls = []
    assert (
        fw.SearchCV(SVC(), {"C": [1]}, scoring=scorer).fit(*load_iris(return_X_y=True)).best_score_
    )


def test_a_worker_that_is_killed_costs_its_candidate_nothing(tmp_path):
    signals = [signal.SIGTERM, 9]

    def objective(params):
        while params["x"] == 1 and (n := len(list(tmp_path.glob("killed*")))) < 2:
            (tmp_path / f"killed{n}").touch()
            os.kill(os.getpid(), signals[n])
        return params["x"]

    options = {"strategy": "grid", "fit_timeout": 60, "store": tmp_path / "s.db"}
    with pytest.warns(fw.FoldwiseWarning, match="died.*(SIGKILL|exit code 9)"):
        assert fw.minimize(objective, SPACE, **options).best_score == 2
    assert fw.minimize(objective, SPACE, **options).best_score == 1


def test_the_summary_tells_of_retried_candidates_that_the_budget_cannot_finish(tmp_path):
    def objective(params, fold):
        if (tmp_path / "down").exists() and params["x"] > 0:
            raise ConnectionError
        return fold - params["x"]

    def search(max_fits):
        options = {"strategy": "random", "random_state": 0, "store": tmp_path / "s.db"}
        return fw.minimize(objective, {"x": fw.Real(-5, 5)}, folds=3, max_fits=max_fits, **options)

    (tmp_path / "down").touch()
    with pytest.warns(fw.FoldwiseWarning, match="failed"):
        search(12)
    (tmp_path / "down").unlink()
    assert "4 unfinished candidates ahead of the winner" in str(search(12))
    assert search(20).best_params["x"] > 0


@pytest.mark.parametrize(
    ("errors", "is_own"),
    [
        ([MemoryError(), RuntimeError("CUDA out of memory")], True),
        ([caused_by(MemoryError()), OSError(errno.ENOMEM, "")], True),
        ([MemoryError(), ConnectionError()], False),
        ([ConnectionError(), MemoryError()], False),
    ],
)
def test_running_out_of_memory_twice_in_a_row_is_the_candidates_own_failure(
    errors, is_own, tmp_path
):
    objective, options = failing(2, iter(errors).__next__), GRID | {"store": tmp_path / "s.db"}
    with warnings.catch_warnings(action="ignore"):
        winners = [fw.minimize(objective, SPACE, **options).best_params["x"] for _ in range(2)]
    assert winners == [2, 2 if is_own else 1]
