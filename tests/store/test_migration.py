"""Stores that earlier releases wrote. Those in `stores/` must never be made again."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import MIXED, ROOT, SKLEARN, Calls, assert_same, loss, python, query
from old_searches import (
    SEARCHES,
    STOP_AFTER,
    bowl_search,
    queue_tuner,
    screened_search,
    search_with_unseeded_splits,
    tuner,
)
from sequences import COARSE
from sklearn.tree import DecisionTreeRegressor
from systems import DIED

import foldwise as fw
from foldwise.store import database
from foldwise.store.lock import Lock
from foldwise.strategies import sampling

STORES = ROOT / "tests" / "stores"
pytestmark = pytest.mark.filterwarnings("ignore:.*candidates failed")


@pytest.fixture
def old(tmp_path):
    return shutil.copy(STORES / "format2_unfinished.db", tmp_path / "s.db")


@pytest.mark.parametrize("written_to", [False, True])
@pytest.mark.parametrize("csv", sorted(STORES.glob("*.csv")), ids=lambda csv: csv.stem)
def test_a_store_of_each_format_opens_whole(tmp_path, csv, written_to):
    store, name, kind = csv.stem.split("-")
    copy = shutil.copy(STORES / f"{store}.db", tmp_path)
    if written_to:
        fw.minimize(loss, MIXED, n_iter=1, store=copy, name="new")
    frame, expected = getattr(fw.load(copy, name), kind)(), csv.read_text()
    columns = expected.partition("\n")[0].split(",")
    text = frame[columns].to_csv(index=False, float_format="%.12g", lineterminator="\n")
    assert text == expected
    version = database.FORMAT if written_to else int(store[len("format")])
    assert query(copy, "PRAGMA user_version") == [(version,)]


def test_the_current_format_has_a_store_to_hold_later_releases_to():
    assert (STORES / f"format{database.FORMAT}.db").exists()


def test_a_search_of_format_1_resumes(tmp_path):
    copy = shutil.copy(STORES / "format1.db", tmp_path)
    before = fw.load(copy, "swarm").folds()
    with fw.Tuner(
        MIXED, direction="maximize", folds=3, strategy="swarm", n_iter=20, store=copy, name="swarm"
    ) as tuner:
        while (task := tuner.ask()) is not None:
            tuner.tell(task, -loss(task.params, task.fold))
    assert len(pd.merge(before, tuner.results.folds())) == len(before) < tuner.results.n_fits
    assert len(tuner.results) == 20


def assert_goes_on(before, resumed, n_candidates):
    """For a strategy whose steps have changed: the same search, with its results and its budget."""
    assert (resumed.id, len(resumed)) == (before.id, n_candidates)
    assert len(pd.merge(before.folds(), resumed.folds())) == len(before.folds()) < resumed.n_fits


@pytest.mark.parametrize("name", ["anneal", "swarm"])
def test_a_search_of_format_2_resumes_although_its_defaults_have_changed(name, old):
    before = fw.load(old, name)
    assert_goes_on(before, SEARCHES[name](old), 20)
    assert len(query(old, "SELECT id FROM searches")) == len(SEARCHES)


@pytest.mark.parametrize("strategy", ["anneal", "discrete_anneal", "swarm", "adaptive_swarm"])
def test_a_search_of_format_3_resumes_although_its_defaults_have_changed(strategy, tmp_path):
    store = shutil.copy(STORES / "format3_strategies.db", tmp_path)
    before = fw.load(store, strategy)
    assert_goes_on(before, tuner(strategy, strategy=strategy)(store), 20)


@pytest.fixture
def former_start(monkeypatch):
    """The stored searches began at the middle value of each choice."""
    monkeypatch.setattr(sampling, "centre", lambda space: np.full(len(space), 0.5))


@pytest.mark.usefixtures("former_start")
@pytest.mark.parametrize("name", sorted(SEARCHES.keys() - {"anneal", "swarm"}))
def test_a_search_of_format_2_resumes_to_the_table_of_one_that_was_never_stopped(name, old):
    assert fw.load(old, name).n_fits == STOP_AFTER[name]
    if name in ("sizes", "stages") and SKLEARN < (1, 9):
        pytest.skip("GradientBoosting had another default criterion, and so is another model")
    resumed, whole = SEARCHES[name](old), SEARCHES[name](None)
    assert len(query(old, "SELECT id FROM searches")) == len(SEARCHES)
    assert resumed.best_params == whole.best_params == fw.load(old, name).best_params
    if name == "stopping":
        # Format 2 did not keep the name of the parameter that early stopping sets.
        pd.testing.assert_frame_equal(
            *(r.folds().drop(columns="fit_time") for r in (resumed, whole))
        )
    else:
        # The stored scores come from other releases of the libraries, which round in their own way.
        assert_same(resumed, whole, rtol=1e-12)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the store has Python 3.11's bytecode")
def test_a_function_of_format_2_resumes_only_if_its_old_fingerprint_agrees(tmp_path):
    store = shutil.copy(STORES / "format2_function.db", tmp_path / "s.db")
    before, objective = fw.load(store), Calls(loss)
    with pytest.warns(fw.FoldwiseWarning, match="its code or data changed.*cannot win"):
        assert bowl_search(lambda params: loss(params) + (params["x"] > 9), store, 8).id == 2
    results = bowl_search(objective, store, 8)
    assert (results.id, len(objective.calls)) == (1, 1 + 8 - before.n_fits)
    assert_goes_on(before, results, 8)


def test_a_changed_function_of_format_2_can_still_be_trusted(tmp_path):
    store = shutil.copy(STORES / "format2_function.db", tmp_path / "s.db")
    space = fw.Space(COARSE, constraint=lambda params: params["n"] > 1)
    results = fw.minimize(lambda p: loss(p), space, n_iter=6, store=store, resume="trust")
    assert results.n_fits < len(results) or results.id == 1


def test_a_migrated_annealer_keeps_its_options(old):
    assert fw.load(old, "anneal").record.strategy.numbers == {"cooling_coef": 0.25}


KILLED_WHILE_MIGRATING = """
import os, foldwise as fw
from foldwise.store import tables
write, calls = tables.write_search, []
def write_and_die(db, *arguments):
    # A cache of one page makes the unfinished migration reach the file itself.
    db.execute("PRAGMA cache_size = 1")
    write(db, *arguments)
    calls.append(None)
    if len(calls) == 4:
        os.kill(os.getpid(), 9)
tables.write_search = write_and_die
fw.Tuner({"x": [0]}, direction="minimize", store=sys.argv[1], name="new")
"""


def test_a_kill_in_the_middle_of_a_migration_does_no_harm(old, former_start):
    before, untouched = fw.load(old, "bayes"), old.read_bytes()
    assert python(KILLED_WHILE_MIGRATING, old).wait() == DIED
    assert old.read_bytes() != untouched
    assert_same(fw.load(old, "bayes"), before)
    assert query(old, "PRAGMA user_version") == [(2,)]
    assert_same(SEARCHES["bayes"](old), SEARCHES["bayes"](None))


def test_a_damaged_old_store_is_refused_and_left_as_it_was(old):
    query(old, "DELETE FROM fits WHERE search = 3 AND id = 2")
    before = old.read_bytes()
    with pytest.raises(fw.StoreError, match="damaged"):
        SEARCHES["bayes"](old)
    assert old.read_bytes() == before


def test_a_store_that_an_older_release_is_writing_to_is_not_migrated(old):
    lock = Lock(old, 2)
    assert lock.take()
    with pytest.raises(fw.StoreError, match="older foldwise is running"):
        SEARCHES["bayes"](old)
    assert fw.load(old, "bayes").n_fits == STOP_AFTER["bayes"]
    lock.release(remove=True)


def test_a_task_keeps_the_id_that_format_2_gave_it(tmp_path):
    store = shutil.copy(STORES / "format2_ids.db", tmp_path)
    with queue_tuner(store, 100) as tuner:
        tuner.tell(1, 42)
    assert tuner.results.best_params["x"] == pytest.approx(8.08, abs=0.01)
    assert not fw.load(store, id=1).has_winner


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the store has Python 3.11's bytecode")
def test_unseeded_splits_of_format_2_resume_beside_a_function_of_the_users(tmp_path):
    store = shutil.copy(STORES / "format2_ids.db", tmp_path)
    assert search_with_unseeded_splits(store).results_.id == 3


def test_a_queue_of_format_3_goes_on_with_what_its_other_search_was_told(tmp_path):
    store = shutil.copy(STORES / "format3_features.db", tmp_path)
    with queue_tuner(store, 100) as tuner:
        assert [task.id % 10**9 for task in tuner.pending] == [1]
        assert sorted(tuner.results.table()["mean"].dropna()) == [1, 2]
        tuner.tell(2, 3)
        tuner.tell(0, 9, overwrite=True)
    for id in (1, 2):
        assert sorted(fw.load(store, id=id).table()["mean"].dropna()) == [2, 3, 9]


@pytest.mark.filterwarnings("ignore:The winner scores")
def test_a_search_with_screenings_keeps_its_count_of_fits_and_goes_on(tmp_path):
    store = shutil.copy(STORES / "format3_screened.db", tmp_path)
    before = fw.load(store, "whole")
    assert before.n_fits == 22
    if SKLEARN < (1, 9):
        pytest.skip("the diabetes table had other last digits, and so is other data")
    # A tree of scikit-learn 1.10 has a new param, and so is another model unless it is trusted.
    resume = "trust" if "categorical_features" in DecisionTreeRegressor().get_params() else "check"
    assert_same(screened_search(store, "whole", resume=resume), before)
    resumed = screened_search(store, "cut", resume=resume)
    assert (resumed.id, len(resumed), resumed.stop_reason) == (2, 12, "n_iter")
    assert_same(fw.load(store, "cut"), resumed)
