import contextlib
import os
import sqlite3
import subprocess
from pathlib import PureWindowsPath

import numpy as np
import pytest
from helpers import MIXED, Calls, assert_same, loss, python, query
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from systems import IS_WINDOWS, needs_size_limit

import foldwise as fw
from foldwise.store import database

X, y = load_iris(return_X_y=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / ("a #1%20.db" if IS_WINDOWS else "a #1?.db")


def tree(path, **options):
    estimator = DecisionTreeClassifier(random_state=0)
    return fw.SearchCV(estimator, {"max_depth": [1, 2, 3]}, strategy="grid", store=path, **options)


def test_a_finished_search_only_makes_its_check_even_without_a_seed(path):
    objective = Calls(loss)
    first = fw.minimize(objective, MIXED, folds=3, n_iter=10, store=path)
    assert_same(fw.minimize(objective, MIXED, folds=3, n_iter=10, store=path), first)
    assert (len(objective.calls), objective.repeats()) == (first.n_fits + 1, 1)
    assert os.listdir(path.parent) == [path.name]


def test_values_keep_their_types_and_objects_come_back_as_labels(path):
    scalers = [StandardScaler(), MinMaxScaler()]
    space = {"layers": [(3,), (3, 3)], "weights": [None, {0: 1, 1: 2.5}], "scale": scalers}

    def objective(p):
        return len(p["layers"]) + bool(p["weights"]) + isinstance(p["scale"], MinMaxScaler)

    fw.maximize(objective, space, strategy="grid", store=path)
    expected = {"layers": (3, 3), "weights": {0: 1, 1: 2.5}, "scale": "MinMaxScaler()"}
    assert fw.load(path).best_params == expected
    assert fw.load(path, space=space).best_params["scale"] is scalers[1]
    assert (
        fw.maximize(objective, space, strategy="grid", store=path).best_params["scale"]
        is scalers[1]
    )
    with pytest.raises(ValueError, match="has this space"):
        fw.load(path, space={"layers": [1]})


def test_an_edited_objective_starts_its_own_search(path):
    fw.minimize(lambda p: p["x"], {"x": [1, 2]}, store=path)
    with pytest.warns(fw.FoldwiseWarning, match="the function <lambda> changed"):
        assert fw.minimize(lambda p: -p["x"], {"x": [1, 2]}, store=path).best_score == -2
    assert fw.minimize(lambda p: p["x"], {"x": [1, 2]}, store=path).best_score == 1
    assert query(path, "SELECT count(*) FROM searches") == [(2,)]


def test_an_objective_that_counts_its_calls_still_resumes(path):
    tally = {"calls": 0}

    def objective(params):
        tally["calls"] += 1
        return loss(params)

    for n_iter in (3, 5, 8):
        fw.minimize(objective, MIXED, n_iter=n_iter, store=path)
    assert tally["calls"] == 8 + 2, "one check for each resume"


@pytest.mark.parametrize(
    ("options", "data"),
    [
        ({}, (X, y[::-1])),
        ({}, (X + 1, y)),
        ({"cv": 4}, (X, y)),
        ({"cv": KFold(5, shuffle=True, random_state=1)}, (X, y)),
        ({"scoring": "f1_macro"}, (X, y)),
        ({"estimator__criterion": "entropy"}, (X, y)),
    ],
)
def test_a_store_never_answers_for_another_problem(path, options, data):
    tree(path).fit(X, y)
    with pytest.warns(fw.FoldwiseWarning, match="is not resumed"):
        stored = tree(path).set_params(**options).fit(*data)
    assert_same(stored.results_, tree(None).set_params(**options).fit(*data).results_)


def test_changed_weights_are_another_problem(path):
    tree(path).fit(X, y, sample_weight=np.ones(150))
    with pytest.warns(fw.FoldwiseWarning, match="is not resumed"):
        tree(path).fit(X, y, sample_weight=np.arange(150))


def test_unseeded_splits_are_saved(path):
    first = tree(path, cv=KFold(3, shuffle=True), n_iter=1).fit(X, y)
    resumed = tree(path, cv=KFold(3, shuffle=True)).fit(X, y)
    np.testing.assert_array_equal(first.splits_[1][1], resumed.splits_[1][1])
    assert_same(resumed.results_, tree(None, cv=first.splits_).fit(X, y).results_)


def test_a_changed_space_reuses_matching_scores_and_reports_the_rest(path):
    objective = Calls(lambda p: len(p["k"]) * p["n"])
    fw.minimize(objective, {"k": ["a", "bb"], "n": [1, 2]}, strategy="grid", store=path)
    with pytest.warns(fw.FoldwiseWarning, match="2 earlier candidates lie outside"):
        results = fw.minimize(objective, {"k": ["ccc", "bb", "a"], "n": [2]}, store=path)
    assert (results.n_fits, len(objective.calls), results.best_score) == (1, 6, 2)


def test_pipeline_steps_are_storable(path):
    pipeline = Pipeline([("scale", "passthrough"), ("model", LogisticRegression())])

    def run():
        space = {"scale": [StandardScaler(), MinMaxScaler()], "model__C": [0.1, 1]}
        return fw.SearchCV(pipeline, space, store=path, baseline=False).fit(X, y)

    assert run().score(X, y) == run().score(X, y)
    assert query(path, "SELECT count(*) FROM searches") == [(1,)]


def test_searches_are_found_by_name(path):
    for name, score in (("a'; DROP TABLE fits; --", 1), ("été", 2)):
        fw.minimize(lambda p, score=score: score, {"x": [0]}, store=path, name=name)
    assert fw.load(path, "a'; DROP TABLE fits; --").best_score == 1
    with pytest.warns(fw.FoldwiseWarning, match="Pass name="):
        assert fw.load(path).name == "été"
    with pytest.raises(fw.StoreError, match="no search named 'b'"):
        fw.load(path, "b")


@pytest.mark.filterwarnings("ignore:Search .* is not resumed")
def test_parallel_outer_folds_share_a_file_and_no_scores(path):
    stored = cross_val_score(tree(path), X, y, cv=4, n_jobs=2, error_score="raise")
    np.testing.assert_array_equal(stored, cross_val_score(tree(None), X, y, cv=4))
    assert (
        query(path, "SELECT count(*) FROM events WHERE kind = 'Scored' GROUP BY search")
        == [(15,)] * 4
    )


@pytest.mark.parametrize(("local", "journal"), [(True, "wal"), (False, "delete")])
def test_each_result_is_committed_and_other_searches_can_write(path, monkeypatch, local, journal):
    monkeypatch.setattr(database, "is_local", lambda path: local)
    with fw.Tuner(MIXED, direction="maximize", folds=3, store=path, name="a") as tuner:
        for told in range(1, 5):
            tuner.tell(tuner.ask(), told)
            assert fw.load(path).folds()["score"].max() == told
        assert query(path, "PRAGMA journal_mode") == [(journal,)]
        fw.Tuner(MIXED, direction="maximize", folds=3, store=path, name="another").close()
    assert query(path, "PRAGMA journal_mode") == [("delete",)]
    assert os.listdir(path.parent) == [path.name]


def test_a_reader_that_holds_the_file_cannot_break_the_run(path, monkeypatch):
    monkeypatch.setattr(database, "is_local", lambda path: False)
    monkeypatch.setattr("foldwise.store.store._COMMIT_TIMEOUT", 0.01)
    with fw.Tuner(MIXED, direction="maximize", store=path, name="a") as tuner:
        with contextlib.closing(sqlite3.connect(path)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM searches").fetchall()
            tuner.tell(tuner.ask(), 1)
            tuner.tell(tuner.ask(), 2)
        tuner.tell(tuner.ask(), 3)
        assert fw.load(path).folds()["score"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(("kind", "local"), [("ext4", True), ("nfs4", False), ("lustre", False)])
def test_a_network_file_system_is_recognised(tmp_path, monkeypatch, kind, local):
    mount = type(database.psutil.disk_partitions(all=True)[0])
    mounts = [mount("a", "/", "xfs", ""), mount("b", str(tmp_path), kind, "")]
    monkeypatch.setattr(database.psutil, "disk_partitions", lambda all: mounts)
    assert database.is_local(tmp_path / "home" / "s.db") == local


def test_a_search_in_which_everything_failed_is_tried_again(path, tmp_path):
    def objective(params):
        return float((tmp_path / "data").read_text())

    with pytest.raises(fw.NoWinnerError, match="FileNotFoundError"):
        fw.minimize(objective, {"x": [0]}, store=path)
    (tmp_path / "data").write_text("4")
    assert fw.minimize(objective, {"x": [0]}, store=path).best_score == 4


@pytest.mark.filterwarnings("ignore:.*candidates failed")
def test_failures_stand_until_the_terms_of_failing_change(path):
    objective = Calls(lambda params: 1 / params["x"])
    for _ in range(2):
        fw.minimize(objective, {"x": [1, 0]}, strategy="grid", store=path)
    assert objective.calls.count(({"x": 0},)) == 1
    with pytest.raises(ZeroDivisionError):
        fw.minimize(objective, {"x": [1, 0]}, strategy="grid", store=path, error_score="raise")
    assert objective.calls.count(({"x": 0},)) == 2


def test_a_resumed_search_repeats_no_fit_of_a_later_one(path):
    objective, space = Calls(lambda params: params["n"]), {"n": range(12)}
    fw.minimize(objective, space, strategy="random", n_iter=2, store=path)
    fw.minimize(objective, space, strategy="grid", store=path)
    results = fw.minimize(objective, space, strategy="random", n_iter=8, store=path)
    assert (len(objective.calls), len(results), results.n_fits) == (12 + 2, 8, 2)
    assert_same(fw.load(path), results)


def test_a_resumed_search_takes_in_what_is_new_in_initial(path):
    objective, space = Calls(lambda params: params["x"]), {"x": fw.Real(0, 1)}
    options = {"strategy": "random", "store": path}
    fw.minimize(objective, space, n_iter=2, **options)
    grid = fw.minimize(objective, space, strategy="grid")
    for _ in range(2):
        results = fw.minimize(objective, space, n_iter=3, initial=grid, **options)
        assert (results.best_score, len(results), results.n_fits) == (0, 6, 3)


def test_a_tuner_that_is_dropped_lets_go_of_its_search(path):
    task = fw.Tuner(MIXED, direction="maximize", store=path, name="a").ask()
    assert fw.Tuner(MIXED, direction="maximize", store=path, name="a").ask() == task


def test_an_error_while_resuming_leaves_no_lock(path):
    fw.minimize(loss, MIXED, store=path, on_result=lambda results: True)
    with pytest.raises(ZeroDivisionError) as kept:
        fw.minimize(loss, MIXED, store=path, on_result=lambda results: 1 / 0)
    assert kept.traceback and fw.minimize(loss, MIXED, store=path, n_iter=2).n_fits == 2


def test_a_widened_grid_keeps_its_order_and_its_winner_of_a_tie(path):
    fw.minimize(len, {"n": [3]}, strategy="grid", store=path)
    results = fw.minimize(len, {"n": [1, 2, 3]}, strategy="grid", store=path)
    assert (results.table().param_n.tolist(), results.best_params) == ([1, 2, 3], {"n": 1})
    assert fw.load(path).best_params == {"n": 1}


def test_settings_that_change_no_score_keep_the_problem(path):
    for verbose, scoring in ((0, ["accuracy", "f1_macro"]), (False, ["f1_macro", "accuracy"])):
        model = LogisticRegression(max_iter=999, verbose=verbose)
        fw.SearchCV(model, {"C": [1]}, scoring=scoring, refit="accuracy", store=path).fit(X, y)
    assert query(path, "SELECT count(*) FROM searches") == [(1,)]


def good(path):
    fw.minimize(loss, MIXED, n_iter=60, strategy="random", store=path)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2\n" * 99), "not a foldwise store"),
        (lambda path: path.write_text("x"), "not a foldwise store"),
        (lambda path: query(path, "CREATE TABLE mine (a)"), "not a foldwise store"),
        (lambda path: path.write_bytes(good(path)[:9000]), "damaged"),
        (
            lambda path: path.write_bytes((b := good(path))[:4096] + b"?" * (len(b) - 4096)),
            "damaged",
        ),
        (lambda path: good(path) and query(path, "UPDATE events SET data = '['"), "damaged"),
        (lambda path: good(path) and query(path, "DELETE FROM events WHERE number = 3"), "damaged"),
        (lambda path: good(path) and query(path, "PRAGMA user_version = 99"), "Upgrade foldwise"),
    ],
)
def test_a_bad_file_is_refused_and_left_as_it_was(path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    for use in (good, fw.load):
        with pytest.raises(fw.StoreError, match=message):
            use(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("windows_path", "uri"),
    [(r"\\server\share\a b.db", "file:////server/share/a%20b.db"), (r"C:\s.db", "file:///C:/s.db")],
)
def test_a_windows_path_becomes_a_uri_without_a_host(windows_path, uri):
    assert database.file_uri(PureWindowsPath(windows_path)) == uri


def test_sqlite_opens_a_path_that_starts_as_a_share_does(path):
    good(path)
    as_share = f"//./{path}" if IS_WINDOWS else f"/{path}"
    connection, _ = database.connect(type(path)(as_share), write=False)
    with contextlib.closing(connection):
        assert connection.execute("SELECT count(*) FROM searches").fetchall() == [(1,)]


def test_a_missing_file_or_folder_is_explained(tmp_path):
    with pytest.raises(fw.StoreError, match="no store at"):
        fw.load(tmp_path / "s.db")
    with pytest.raises(fw.StoreError, match="folder exists"):
        good(tmp_path / "missing" / "s.db")
    assert not os.listdir(tmp_path)


def test_a_read_only_store_can_be_loaded_but_not_written(path, monkeypatch):
    before = good(path)
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        # Permissions do not bind the superuser.
        monkeypatch.setattr(database.os, "access", lambda *_: False)
    with pytest.raises(fw.StoreError, match="read-only"):
        good(path)
    assert fw.load(path).n_fits == 60 and path.read_bytes() == before


FULL_DISK = """
import resource, signal, foldwise as fw, helpers
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
try:
    fw.minimize(helpers.loss, helpers.MIXED, strategy="random", n_iter=999, store=sys.argv[1])
except fw.StoreError as error:
    print(error.results.n_fits, error)
"""


@needs_size_limit
def test_a_full_disk_keeps_the_results_and_the_search_resumes(path):
    printed = python(FULL_DISK, path, stdout=subprocess.PIPE, text=True).communicate()[0]
    assert "disk" in printed
    in_memory = int(printed.split()[0])
    assert 1 < in_memory - 1 <= fw.load(path).n_fits
    assert fw.minimize(loss, MIXED, strategy="random", n_iter=99, store=path).n_fits == 99


BACKED_UP = """
import os, shutil, subprocess, foldwise as fw
def search(**options):
    fw.minimize(len, {"x": fw.Real(0, 1)}, strategy="random", store=sys.argv[1], **options)
def on_result(results):
    if len(results) == 3:
        shutil.copytree(os.path.dirname(sys.argv[1]), sys.argv[2])
        print("copied", flush=True)
        input()
    if len(results) == 9:
        os.kill(os.getpid(), 9)
search(on_result=on_result)
"""


def test_a_backup_from_a_callback_costs_neither_results_nor_the_lock(
    path, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr("foldwise.store.store.QUEUE_TIMEOUT", 0.05)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = python(BACKED_UP, path, tmp_path_factory.mktemp("backup") / "copy", **pipes)
    process.stdout.readline()
    assert fw.load(path).n_fits == 3
    with pytest.raises(fw.StoreError, match="already running"):
        fw.minimize(len, {"x": fw.Real(0, 1)}, strategy="random", store=path)
    process.communicate(b"\n")
    assert fw.load(path).n_fits == 9


def test_a_resumed_search_no_longer_needs_its_file(path):
    for _ in range(2):
        search = fw.SearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1]})
        search.set_params(save_predictions=True, store=path, baseline=False).fit(X, y)
    path.unlink()
    assert len(search.results_.predictions()) == len(y) == sum(len(s[1]) for s in search.splits_)


def test_the_store_of_a_pruned_front_grows_in_proportion(tmp_path):
    def train(params, trial):
        for step in range(1, 10):
            trial.report(scores := {"a": params["x"] + 1 / step, "b": -params["x"]})
        return scores

    options = {"metric": ["a", "b"], "strategy": "random", "random_state": 0}
    for n in (40, 160):
        fw.minimize(train, {"x": fw.Real(0, 1)}, n_iter=n, store=tmp_path / str(n), **options)
    assert (tmp_path / "160").stat().st_size < 4 * (tmp_path / "40").stat().st_size
