import contextlib
import http.server
import io
import os
import shutil
import socket
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import MIXED, ODD, loss, odd_search, python, run_shuffled, wait_for
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
pytestmark = pytest.mark.xdist_group("mlflow")
X, Y = load_iris(return_X_y=True)


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    """MLflow takes seconds to make its tables."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("mlflow") / "empty.db"
    with contextlib.chdir(path.parent):
        MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def mlflow(empty_database, tmp_path, monkeypatch):
    """MLflow itself, set to a new database and an experiment whose files lie beside that."""
    import mlflow

    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_EXPERIMENT_ID", "MLFLOW_TRACKING_URI"):
        monkeypatch.setenv(name, "")
    mlflow.set_tracking_uri(f"sqlite:///{shutil.copy(empty_database, tmp_path)}")
    mlflow.create_experiment("tests", artifact_location=(tmp_path / "files").as_uri())
    mlflow.set_experiment("tests")
    return mlflow


def callback(**options):
    return [fw.MLflow(**{"wait": 90, "log_model": False} | options)]


def parents_and_children(mlflow, **where):
    runs = mlflow.search_runs(output_format="list", order_by=["start_time ASC"], **where)
    return [
        [run for run in runs if tag in run.data.tags]
        for tag in ("foldwise.search", "foldwise.candidate")
    ]


def test_a_search_is_a_parent_run_with_its_model_and_a_child_for_each_candidate(mlflow):
    model, space = LogisticRegression(max_iter=500), {"C": fw.Real(1e-4, 10, log=True)}
    options = {"n_iter": 8, "random_state": 0, "callbacks": callback(log_model=True)}
    search = fw.SearchCV(model, space, **options).fit(X, Y)
    (parent,), children = parents_and_children(mlflow)
    assert parent.info.status == "FINISHED"
    assert parent.data.metrics["best_cv_score"] == search.best_score_
    assert parent.data.params == {"best_C": str(search.best_params_["C"])}
    place = f"runs:/{parent.info.run_id}"
    table = pd.read_csv(io.StringIO(mlflow.artifacts.load_text(f"{place}/cv_results.csv")))
    assert list(table["status"]) == list(search.results_.table()["status"])
    logged = mlflow.sklearn.load_model(f"{place}/best_estimator")
    np.testing.assert_array_equal(logged.coef_, search.best_estimator_.coef_)
    signature = mlflow.models.get_model_info(f"{place}/best_estimator").signature
    assert signature.inputs.inputs[0].shape == (-1, 4)
    assert all(child.info.end_time >= child.info.start_time for child in children)

    assert {child.data.tags["mlflow.parentRunId"] for child in children} == {parent.info.run_id}
    by_c = {float(child.data.params["C"]): child.data for child in children}
    assert len(children) == len(by_c) == 8
    assert "dropped" in set(table["status"])
    for row in search.results_.table().itertuples():
        key = "mean_test_score" if row.status == "complete" else "partial_mean_test_score"
        means = {k: v for k, v in by_c[row.param_C].metrics.items() if "mean_test" in k}
        assert (means, by_c[row.param_C].tags["status"]) == ({key: row.mean}, row.status)


def test_children_arrive_while_the_search_runs(mlflow):
    def objective(params):
        if params["x"] == 3:
            wait_for(lambda: len(parents_and_children(mlflow)[1]) == 2)
            assert parents_and_children(mlflow)[0][0].info.status == "RUNNING"
        return params["x"]

    options = {"strategy": "grid", "error_score": "raise", "callbacks": callback()}
    fw.maximize(objective, {"x": [1, 2, 3]}, **options)
    assert len(parents_and_children(mlflow)[1]) == 3


def test_a_resume_continues_the_same_run_and_sends_what_is_lacking(mlflow):
    def run(n_iter, **options):
        options |= {"strategy": "grid", "store": "s.db", "n_iter": n_iter}
        return fw.maximize(lambda params: params["x"], {"x": range(9)}, **options)

    def interrupt(results):
        if len(results) == 4:
            raise KeyboardInterrupt

    run(2)
    with pytest.warns(fw.FoldwiseWarning, match="Interrupted"):
        run(6, callbacks=callback(), on_result=interrupt)
    (parent,), children = parents_and_children(mlflow)
    assert (parent.info.status, parent.data.params, len(children)) == ("KILLED", {}, 4)
    for n_iter in (6, 6, 8):
        run(n_iter, callbacks=callback())
        (again,), children = parents_and_children(mlflow)
        assert (again.info.run_id, again.info.status) == (parent.info.run_id, "FINISHED")
        assert [child.data.params["x"] for child in children] == list(map(str, range(n_iter)))
        assert again.data.metrics["best_cv_score"] == int(again.data.tags["best_x"]) == n_iter - 1
        assert again.data.params["best_x"] == "5"
        assert ("OUTDATED" in again.data.params.get("best", "")) == (n_iter == 8)
    run(2, callbacks=callback(), resume="new")
    assert len(parents_and_children(mlflow)[0]) == 2


def test_a_queue_that_is_opened_for_each_job_has_one_run(mlflow):
    for _ in range(3):
        tuner = fw.Tuner(
            MIXED,
            direction="maximize",
            store="s.db",
            name="queue",
            callbacks=callback(),
            random_state=0,
        )
        run_shuffled(tuner, loss, 0, tells=1, most_out=1)
    (parent,), children = parents_and_children(mlflow)
    assert (parent.info.run_name, len(children)) == ("queue", 3)


def test_a_corrected_score_replaces_its_child_and_notes_are_tags(mlflow):
    options = {"store": "s.db", "name": "lab", "callbacks": callback()}
    options["direction"] = "maximize"
    with fw.Tuner(MIXED, **options) as tuner:
        tuner.tell(tuner.ask(), 5.0)
        tuner.add(tuner.ask().params, {"score": 6.0, "url": "run/6"})
    with fw.Tuner(MIXED, **options) as tuner:
        tuner.tell(0, 9.0, overwrite=True)
    _, children = parents_and_children(mlflow)
    found = {c.data.metrics["mean_test_score"]: c.data.tags.get("url") for c in children}
    assert (len(children), found) == (2, {9.0: None, 6.0: "run/6"})


def test_searches_nest_under_the_active_run(mlflow):
    search = fw.SearchCV(LogisticRegression(max_iter=500), {"C": [0.1, 1]}, callbacks=callback())
    with mlflow.start_run() as outer:
        cross_val_score(search, X, Y, cv=2)
        assert mlflow.active_run().info.run_id == outer.info.run_id
    parents, children = parents_and_children(mlflow)
    assert [run.data.tags["mlflow.parentRunId"] for run in parents] == [outer.info.run_id] * 2
    assert len(children) == 4


def test_odd_names_long_values_and_many_params_fit_mlflows_limits(mlflow):
    odd_search(callbacks=tuple(callback(experiment="odd")))
    space = {f"p{i}": [i] for i in range(150)} | {"../a b": ["x" * 7000], "../a+b": [ODD[1], "\0"]}
    fw.minimize(lambda params: 1, space, strategy="grid", callbacks=callback(experiment="odd"))
    parents, children = parents_and_children(mlflow, experiment_names=["odd"])
    assert [run.info.status for run in parents] == ["FINISHED"] * 2
    assert "FAILED" in {child.info.status for child in children}
    assert len(children) == 22
    assert len(children[-1].data.params) == len(parents[-1].data.params) == 152


def test_a_front_is_logged_as_a_table(mlflow):
    options = {"metric": ["a", "b"], "strategy": "grid", "callbacks": callback()}
    fw.minimize(lambda params: (params["x"], -params["x"]), {"x": [1, 2]}, **options)
    (parent,), children = parents_and_children(mlflow)
    assert "best_cv_score" not in parent.data.metrics
    assert [child.data.metrics["mean_test_b"] for child in children] == [-1, -2]
    text = mlflow.artifacts.load_text(f"runs:/{parent.info.run_id}/pareto.csv")
    assert list(pd.read_csv(io.StringIO(text))["a"]) == [1, 2]


def test_with_autolog_on_a_search_makes_no_stray_runs(mlflow):
    script = """
import foldwise as fw, mlflow, mlflow.sklearn
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

mlflow.sklearn.autolog(log_models=False, log_datasets=False)
X, y = load_iris(return_X_y=True)
model = make_pipeline(StandardScaler(), LogisticRegression())
logged = [fw.MLflow(log_model=False, wait=90)]
options = {"n_iter": 6, "blend": True, "save_predictions": True, "scoring": "accuracy"}
search = fw.SearchCV(model, **options).fit(X, y, sample_weight=1 + y)
search.corrected_score()
assert mlflow.search_runs().empty
with mlflow.start_run() as run:
    fw.SearchCV(model, n_iter=2).fit(X, y)
assert not mlflow.get_run(run.info.run_id).data.params
objective = lambda params: LogisticRegression(**params).fit(X, y).score(X, y)
fw.maximize(objective, {"C": [1, 2]}, callbacks=logged)
assert len(mlflow.search_runs()) == 4
LogisticRegression().fit(X[:, :1], y)
assert len(mlflow.search_runs()) == 5
"""
    assert python(script).wait() == 0


def test_what_the_search_did_not_wait_for_is_sent_before_python_exits(mlflow):
    script = """
import foldwise as fw
fw.minimize(lambda p: p["x"], {"x": range(9)}, strategy="grid", callbacks=[fw.MLflow(wait=0)])
"""
    assert python(script).wait() == 0
    (parent,), children = parents_and_children(mlflow)
    assert (parent.info.status, len(children)) == ("FINISHED", 9)


def test_a_server_that_is_down_ends_no_search(mlflow, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        callbacks = callback(tracking_uri=f"http://127.0.0.1:{bound.getsockname()[1]}")
        with pytest.warns(fw.FoldwiseWarning, match="not all in MLflow.*running the search again"):
            assert len(fw.minimize(loss, MIXED, n_iter=5, callbacks=callbacks)) == 5


def test_a_server_that_never_answers_holds_up_no_search(mlflow, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    is_over = threading.Event()

    class Silent(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            is_over.wait()

        do_GET = do_POST

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Silent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        callbacks = callback(tracking_uri=f"http://127.0.0.1:{server.server_port}", wait=0.1)
        try:
            with pytest.warns(fw.FoldwiseWarning, match="MLflow"):
                assert len(fw.minimize(loss, MIXED, n_iter=5, callbacks=callbacks)) == 5
        finally:
            is_over.set()
            server.shutdown()


def test_a_server_that_fails_now_and_then_gets_each_candidate_once(mlflow, monkeypatch):
    log_batch, calls = mlflow.MlflowClient.log_batch, []

    def flaky(*arguments, **keywords):
        calls.append(1)
        if len(calls) in (1, 3):
            raise ConnectionError
        return log_batch(*arguments, **keywords)

    monkeypatch.setattr(mlflow.MlflowClient, "log_batch", flaky)

    def objective(params):
        return params["x"] if params["x"] < 3 else wait_for(lambda: len(calls) > 3)

    fw.minimize(objective, {"x": range(4)}, strategy="grid", callbacks=callback())
    (_,), children = parents_and_children(mlflow)
    assert sorted(child.data.params["x"] for child in children) == list("0123")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fw.MLflow(experiment=3), "experiment must be a string"),
        (lambda: fw.MLflow("sqlite:///runs.db"), "Pass tracking_uri="),
        (lambda: fw.MLflow(tracking_uri="runs.db"), "must start with its scheme"),
        (lambda: fw.MLflow(wait=-1), "wait, in seconds"),
        (
            lambda: fw.minimize(loss, MIXED, callbacks=[fw.MLflow]),
            r"fw.MLflow\(\), with the brackets",
        ),
    ],
)
def test_mistakes_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_parent_ends_even_if_its_files_cannot_be_written(mlflow, tmp_path):
    (tmp_path / "file").touch()
    mlflow.create_experiment("full", artifact_location=str(tmp_path / "file" / "below"))
    with pytest.warns(fw.FoldwiseWarning, match="not all in MLflow"):
        fw.minimize(len, {"x": [1]}, callbacks=callback(experiment="full"))
    (parent,), _ = parents_and_children(mlflow, experiment_names=["full"])
    assert parent.info.status == "FINISHED"


def test_a_search_that_names_its_experiment_nests_under_the_active_run(mlflow):
    with mlflow.start_run() as outer:
        fw.minimize(len, {"x": [1]}, callbacks=callback(experiment="tests"))
    (parent,), _ = parents_and_children(mlflow)
    assert parent.data.tags["mlflow.parentRunId"] == outer.info.run_id


def test_no_cell_is_a_formula_and_no_secret_is_sent(mlflow, tmp_path):
    embed = FunctionTransformer(lambda X, **_: X, kw_args={"api_key": "DUMMY-KEY"})
    pipeline = Pipeline([("embed", embed), ("model", LogisticRegression(max_iter=500))])
    space = {"embed": [embed], "embed__inv_kw_args": [None], "model__C": [1.0]}
    with pytest.warns(fw.FoldwiseWarning, match="embed__kw_args holds a secret"):
        fw.SearchCV(pipeline, space, cv=2, callbacks=callback(log_model=True)).fit(X, Y)
    fw.minimize(lambda p: -1.5, {"x": ["=1+1"], "y": [-2]}, callbacks=callback())
    assert not any(b"DUMMY" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    place = f"runs:/{parents_and_children(mlflow)[0][-1].info.run_id}"
    assert ",'=1+1,-2,complete,-1.5," in mlflow.artifacts.load_text(f"{place}/cv_results.csv")


def test_a_curve_is_sent_while_its_run_goes_on_and_each_step_once(mlflow):
    def objective(params, trial):
        trial.report(3, 10)
        wait_for(lambda: history(trial.id) == [(10, 3)])
        statuses.append(parents_and_children(mlflow)[1][trial.id].info.status)
        if params["x"] == 2:
            raise KeyboardInterrupt
        trial.report(2, 20)
        return 2

    def history(i):
        runs, client = parents_and_children(mlflow)[1][i:], mlflow.MlflowClient()
        metrics = client.get_metric_history(runs[0].info.run_id, "reported") if runs else []
        return sorted((metric.step, metric.value) for metric in metrics)

    statuses = []
    with pytest.warns(fw.FoldwiseWarning, match="Interrupted"):
        fw.minimize(objective, {"x": [1, 2]}, strategy="grid", callbacks=callback())
    statuses += [run.info.status for run in parents_and_children(mlflow)[1]]
    assert statuses == ["RUNNING", "RUNNING", "FINISHED", "KILLED"]
    assert history(0) == [(10, 3), (20, 2)]
