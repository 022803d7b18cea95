"""A real Dask cluster on loopback."""

import os
import signal
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import MIXED, NETWORK, assert_same, loss, python, train, wait_for
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import foldwise as fw

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def leftovers(client):
    def look(dask_worker):
        plugins = [name for name in dask_worker.plugins if name.startswith("foldwise")]
        children = [child.cmdline() for child in psutil.Process().children()]
        return plugins + [c for c in children if "janitor" in str(c) or "child.py" in str(c)]

    return [item for items in client.run(look).values() for item in items]


def test_a_cluster_gives_the_local_results(client):
    X, y = load_iris(return_X_y=True)
    options = {"n_iter": 12, "random_state": 0}
    pipeline = make_pipeline(StandardScaler(), SVC())
    remote = fw.SearchCV(pipeline, backend="dask", **options).fit(X, y)
    assert_same(remote.results_, fw.SearchCV(pipeline, n_jobs=2, **options).fit(X, y).results_)
    assert not leftovers(client)


def test_workers_die_and_join_without_changing_the_results(client):
    weights, seen = np.ones(100_000), []

    def objective(params, fold):
        time.sleep(0.05)
        return {"loss": loss(params, fold) * weights.mean(), "host": psutil.Process().ppid()}

    def disturb(results):
        seen.append(results)
        if len(seen) == 2:
            psutil.Process(min(client.run(os.getpid).values())).kill()
        if len(seen) == 12:
            client.cluster.scale(3)
            client.wait_for_workers(3)
            client.retire_workers(list(client.nthreads())[:1])

    options = {"folds": 3, "n_iter": 40, "n_jobs": 2, "random_state": 0, "metric": "loss"}
    results = fw.minimize(
        objective, MIXED, backend=client.scheduler.address, on_result=disturb, **options
    )
    assert results.folds()["host"].nunique() >= 3
    local = fw.minimize(loss, MIXED, **options).table()
    assert results.table()[local.columns].equals(local)


def test_a_crash_is_blamed_only_when_it_recurs_and_a_hang_is_ended(client, tmp_path):
    def objective(params):
        first = not (tmp_path / params["do"]).exists()
        (tmp_path / params["do"]).touch()
        if params["do"] == "always" or (params["do"] == "once" and first):
            signal.raise_signal(signal.SIGSEGV)
        time.sleep(3600 * (params["do"] == "hang"))
        return 1

    space = {"do": ["once", "always", "hang"]}
    with pytest.warns(fw.FoldwiseWarning, match="2 of 3.*died"):
        results = fw.maximize(objective, space, strategy="grid", backend="dask", fit_timeout=3)
    assert results.table().status.tolist() == ["complete", "failed", "failed"]


def test_data_of_several_chunks_arrives_whole(client, monkeypatch):
    monkeypatch.setattr("foldwise.backends.cluster._CHUNK_BYTES", 300_000)
    data = np.arange(100_000.0)
    results = fw.maximize(lambda p: data @ data, {"x": [0, 1]}, backend="dask")
    assert results.best_score == data @ data and not leftovers(client)


def test_an_adaptive_cluster_grows_from_nothing():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **options) as cluster:
        cluster.adapt(minimum=0, maximum=3, interval="100ms")
        results = fw.minimize(
            lambda p: time.sleep(0.2) or p["x"],
            {"x": fw.Real(0, 1)},
            n_iter=300,
            backend=cluster.scheduler_address,
            on_result=lambda results: len(cluster.scheduler.workers) == 3,
        )
        assert results.stop_reason == "on_result"
        wait_for(lambda: not cluster.scheduler.tasks)


OWNER = """
import pathlib, time, foldwise as fw
def objective(params):
    pathlib.Path(started).touch()
    time.sleep(3600)
started = sys.argv[2]
fw.minimize(objective, {"x": [0]}, backend=sys.argv[1])
"""


def test_a_killed_client_leaves_nothing_on_the_workers(client, tmp_path):
    with python(OWNER, client.scheduler.address, tmp_path / "started") as owner:
        try:
            wait_for((tmp_path / "started").exists)
            assert leftovers(client)
        finally:
            owner.kill()
    wait_for(lambda: not leftovers(client))


def test_trials_are_pruned_as_they_are_locally_and_have_a_worker_each(client, tmp_path):
    def objective(params, trial):
        # A second fit with this number would find the file there.
        (mark := tmp_path / f"busy-{trial.worker}").touch(exist_ok=False)
        try:
            loss = train(params, trial)
        finally:
            mark.unlink()
        return {"loss": loss, "seen": f"{trial.worker} {os.environ['DEVICE']}"}

    options = {"n_iter": 14, "random_state": 0, "worker_env": [{"DEVICE": "a"}, {"DEVICE": "b"}]}
    remote = fw.minimize(objective, NETWORK, backend="dask", **options)
    pd.testing.assert_frame_equal(
        remote.table(), fw.minimize(objective, NETWORK, **options).table()
    )
    assert "pruned_at" in remote.table()
    assert set(remote.folds().seen.dropna()) == {"0 a", "1 b"}


IN_PROCESS = """
import logging, foldwise as fw
from distributed import Client, LocalCluster
options = dict(n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None)
cluster = LocalCluster(silence_logs=logging.CRITICAL, **options)
client = Client(cluster)
def search(**more):
    return fw.minimize(lambda p: p["x"], {"x": fw.Real(0, 1)}, n_iter=4, backend="dask", **more)
"""


def test_a_search_inside_a_task_frees_its_thread():
    script = "assert client.submit(lambda: search().n_fits).result(timeout=90) == 4"
    assert python(IN_PROCESS + script).wait() == 0


def test_a_cluster_that_ends_between_results_is_a_search_error():
    script = """
import pytest, time
def end(results):
    cluster.close()
    time.sleep(1.2)
with pytest.raises(fw.SearchError, match="cluster is gone") as caught:
    search(on_result=end)
assert caught.value.results.n_fits
"""
    assert python(IN_PROCESS + script).wait() == 0


def test_reports_arrive_while_their_run_goes_on(client, tmp_path):
    def objective(params, trial):
        trial.report(params["x"], 5)
        while not (tmp_path / str(trial.id)).exists():
            time.sleep(0.01)
        return params["x"]

    def answer(event):
        if isinstance(event, fw.events.Reported):
            (tmp_path / str(event.candidate)).write_text(f"{event.step} {event.value}")

    fw.minimize(
        objective,
        {"x": [1, 2]},
        strategy="grid",
        backend="dask",
        callbacks=[answer],
        fit_timeout=60,
    )
    assert [(tmp_path / id).read_text() for id in "01"] == ["5 1.0", "5 2.0"]
