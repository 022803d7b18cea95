"""A trial's number, worker, environment and folder, and what an objective may return."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import NETWORK, train
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import foldwise as fw

ENVS = [{"DEVICE": "a"}, {"DEVICE": "b"}]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saving(params, trial):
    with (trial.dir / "model").open("x") as file:
        file.write(repr(params))
    return train(params, trial)


def test_a_trial_knows_its_candidate_and_fold_and_makes_no_folder_unasked(tmp_path):
    def objective(params, fold, *, trial):
        return {"score": 0, "id": trial.id, "own_fold": trial.fold, "worker": trial.worker}

    results = fw.minimize(objective, {"x": [1, 2]}, folds=2, metric="score", strategy="grid")
    folds = results.folds()
    assert folds[["id", "own_fold", "worker"]].to_numpy().tolist() == [
        [i, k, 0] for i in (0, 1) for k in (0, 1)
    ]
    assert results.best_dir is None
    assert list(tmp_path.iterdir()) == []


def test_a_first_parameter_named_trial_still_gets_the_params():
    assert fw.minimize(lambda trial: trial["x"], {"x": [1, 2]}).best_params == {"x": 1}
    with pytest.raises(ValueError, match=r"objective\(params, fold, trial\)"):
        fw.minimize(lambda params, trial: 0, {"x": [1]}, folds=2)


@pytest.mark.parametrize(
    ("options", "root"),
    [({}, "foldwise-trials"), ({"store": "a.db"}, "a.db-trials"), ({"trials_dir": "own"}, "own")],
)
def test_the_winners_folder_is_found_and_pruned_runs_keep_theirs(options, root, tmp_path):
    results = fw.minimize(saving, NETWORK, n_iter=8, random_state=0, **options)
    assert (results.best_dir / "model").read_text() == repr(results.best_params)
    assert results.best_dir.is_relative_to(tmp_path / root)
    assert results.table().pruned_at.notna().any()
    assert sorted(map(Path, results.folds().dir)) == sorted(
        p.parent for p in tmp_path.rglob("model")
    )


def test_nothing_is_overwritten_by_a_check_a_new_search_or_a_new_store(tmp_path):
    options = {"n_iter": 2, "store": "a.db", "random_state": 0, "error_score": "raise"}
    first = fw.minimize(saving, NETWORK, **options)
    assert fw.minimize(saving, NETWORK, **options).best_dir == first.best_dir
    fw.minimize(saving, NETWORK, resume="new", **options)
    os.remove("a.db")
    assert fw.minimize(saving, NETWORK, **options).best_dir != first.best_dir
    assert len(list(tmp_path.rglob("model"))) == 2 + 1 + 2 + 2


@pytest.mark.parametrize("place", ["archive/a.db", "b.db"])
def test_an_archived_store_keeps_its_own_folders_after_a_new_run(place, tmp_path):
    (tmp_path / "archive").mkdir()
    first = fw.minimize(saving, NETWORK, n_iter=1, store="a.db")
    shutil.move("a.db", place), shutil.move("a.db-trials", f"{place}-trials")
    fw.minimize(saving, NETWORK, n_iter=1, store="a.db")
    archived = fw.load(place)
    assert (archived.best_dir / "model").read_text() == repr(first.best_params)
    assert archived.folds().dir.tolist() == [str(archived.best_dir)]


def test_the_folders_move_with_their_store(tmp_path):
    (tmp_path / "old").mkdir()
    results = fw.minimize(saving, NETWORK, n_iter=2, store="old/a.db")
    shutil.move("old", "new")
    assert (fw.load("new/a.db").best_dir / "model").read_text() == repr(results.best_params)


def test_each_worker_starts_with_its_environment_also_when_it_is_replaced(tmp_path, monkeypatch):
    (tmp_path / "early.py").write_text("import os\nDEVICE = os.environ.get('DEVICE')\n")
    monkeypatch.syspath_prepend(tmp_path)

    def objective(params, trial):
        import early

        if params["x"] == 2 and not (crashed := tmp_path / "crashed").exists():
            crashed.touch()
            os._exit(1)
        (mark := tmp_path / f"busy-{trial.worker}").touch(exist_ok=False)
        time.sleep(0.05)
        mark.unlink()
        return {"score": 0, "seen": f"{trial.worker} {early.DEVICE}"}

    results = fw.minimize(
        objective, {"x": range(12)}, strategy="grid", worker_env=ENVS, pruning=None
    )
    assert set(results.table().status) == {"complete"}
    assert set(results.folds().seen) <= {"0 a", "1 b"}
    assert any(isinstance(event, fw.events.Retried) for event in results.record.view.log)
    assert "DEVICE" not in os.environ


def test_one_environment_gives_a_search_cv_a_process_of_its_own():
    def scorer(model, X, y):
        return float(os.environ["OMP_NUM_THREADS"])

    search = fw.SearchCV(SVC(), {"C": [1]}, scoring=scorer, worker_env=[{"OMP_NUM_THREADS": "7"}])
    assert search.fit(*load_iris(return_X_y=True)).best_score_ == 7


@pytest.mark.parametrize(
    "options",
    [
        {"worker_env": ENVS[0]},
        {"worker_env": [{"DEVICE": 0}]},
        {"worker_env": []},
        {"worker_env": ENVS, "n_jobs": 3},
        {"trials_dir": 3},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fw.minimize(saving, NETWORK, **options)


def test_values_that_are_not_numbers_are_kept_as_notes():
    notes = {
        "run": "<b>7</b>",
        "path": Path("a"),
        "sizes": (1, np.int64(2)),
        "model": SVC(),
        "fold": None,
    }
    results = fw.minimize(lambda p: {"loss": np.float32(1)} | notes, {"x": [1]}, store="a.db")
    expected = {
        "run": "<b>7</b>",
        "path": "a",
        "sizes": [1, 2],
        "model": "SVC()",
        "note_fold": None,
    }
    for each in (results, fw.load("a.db")):
        assert each.folds().iloc[0][list(expected)].to_dict() == expected
        assert each.metrics == ["loss"]


@pytest.mark.parametrize("returned", [None, "0.5", SVC(), [1, 2], {}, {"loss": "low", "size": 1}])
def test_a_value_that_can_never_be_a_score_ends_the_search_at_once(returned):
    calls = []
    with pytest.raises(TypeError, match="a number"):
        fw.minimize(lambda p: calls.append(p) or returned, NETWORK, metric="loss")
    assert len(calls) == 1


def test_once_there_is_a_score_such_a_value_only_fails_its_candidate():
    with pytest.warns(fw.FoldwiseWarning, match="1 of 2 candidates failed"):
        fw.minimize(lambda p: p["x"], {"x": [1, None]}, strategy="grid")


def test_a_failed_subprocess_gives_its_standard_error_as_the_cause():
    def objective(params):
        script = "import sys; print('loading', file=sys.stderr); sys.exit('no such dataset')"
        subprocess.run([sys.executable, "-S", "-c", script], check=True, capture_output=True)

    with pytest.raises(
        fw.NoWinnerError, match="(?s)CalledProcessError: no such dataset.*status 1.*loading"
    ):
        fw.minimize(objective, {"x": [1]})


@pytest.mark.parametrize("option", ["store", "initial"])
def test_a_new_search_finds_the_folders_of_a_store_that_has_been_moved(option, tmp_path):
    def objective(params, trial):
        (trial.dir / "model").write_text(str(params["x"]))
        return params["x"]

    (tmp_path / "old").mkdir()
    fw.minimize(objective, {"x": [1, 2]}, store=tmp_path / "old" / "s.db")
    (tmp_path / "old").rename(tmp_path / "new")
    options = {option: tmp_path / "new" / "s.db", "trials_dir": tmp_path / "more"}
    results = fw.minimize(objective, {"x": [1, 2, 3]}, **options)
    assert (results.best_dir / "model").read_text() == "1"
