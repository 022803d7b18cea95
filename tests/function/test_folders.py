"""Runs that go on from a checkpoint, `keep_dirs`, and the memory of earlier runs."""

import os
import shutil
import weakref
from pathlib import Path

import pytest
from helpers import NETWORK, losses, python, train

import foldwise as fw

STORED = {"n_iter": 6, "random_state": 0, "store": "a.db", "resume": "trust"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Resuming:
    """It saves each epoch, and raises `error` in the epochs of these numbers, over all runs."""

    fingerprint = "resuming"

    def __init__(self, *failing, error=KeyboardInterrupt, names_steps=True, reports_first=False):
        self.failing, self.error, self.epochs = failing, error, []
        self.names_steps, self.reports_first = names_steps, reports_first

    def __call__(self, params, trial):
        done = int((trial.previous_dir / "epoch").read_text()) if trial.previous_dir else 0
        assert list(trial.dir.iterdir()) == []
        (trial.dir / "log").touch()
        for epoch, value in list(enumerate(losses(params), start=1))[done:]:
            self.epochs.append((trial.id, epoch))
            if self.reports_first:
                trial.report(value, epoch)
            if len(self.epochs) in self.failing:
                raise self.error
            (trial.dir / "epoch").write_text(str(epoch))
            trial.report(value, epoch if self.names_steps else None)
        return losses(params)[-1]


def same_curves(results):
    return results.curves().equals(fw.minimize(train, NETWORK, n_iter=6, random_state=0).curves())


@pytest.mark.parametrize(
    ("failing", "options"),
    [
        ((12,), {}),
        ((12,), {"names_steps": False}),
        ((12,), {"reports_first": True}),
        ((12, 13), {}),
        ((12, 20, 22), {"names_steps": False}),
        ((12, 14), {"reports_first": True}),
    ],
)
def test_a_run_that_was_interrupted_goes_on_and_keeps_its_curve(failing, options):
    objective = Resuming(*failing, **options)
    for _ in failing:
        with pytest.raises(KeyboardInterrupt):
            fw.minimize(objective, NETWORK, on_interrupt="raise", **STORED)
    results = fw.minimize(objective, NETWORK, **STORED)
    assert same_curves(results)
    assert len(objective.epochs) == len(results.curves()) + len(failing)
    assert not list(Path().rglob("*.reports"))


def test_a_retry_goes_on_too_and_needs_no_store():
    objective = Resuming(12, error=ConnectionError)
    results = fw.minimize(objective, NETWORK, n_iter=6, random_state=0)
    assert same_curves(results) and len(objective.epochs) == len(results.curves()) + 1


@pytest.mark.parametrize("options", [{"resume": "new"}, {"random_state": 1}, {"store": "b.db"}])
def test_another_search_gets_no_previous_folder(options):
    objective, options = Resuming(12), STORED | {"trials_dir": "same"} | options
    with pytest.raises(KeyboardInterrupt):
        fw.minimize(objective, NETWORK, on_interrupt="raise", trials_dir="same", **STORED)
    fw.minimize(objective, NETWORK, **options)
    assert objective.epochs[12] == (0, 1)


def test_a_run_that_does_not_read_its_previous_folder_starts_its_curve_again():
    def objective(params, trial):
        (trial.dir / "model").touch()
        train(params, trial)
        if failures:
            raise failures.pop()
        return losses(params)[-1]

    failures = [ConnectionError()]
    assert same_curves(fw.minimize(objective, NETWORK, n_iter=6, random_state=0))


KILLED = """
import os, psutil, foldwise as fw
from helpers import NETWORK, losses
from pathlib import Path

def objective(params, trial):
    done = int((trial.previous_dir / "epoch").read_text()) if trial.previous_dir else 0
    for epoch, value in list(enumerate(losses(params), start=1))[done:]:
        with open("epochs", "a") as file:
            print(trial.id, epoch, file=file)
        if (trial.id, epoch) == (2, 20) and not Path("killed").exists():
            Path("killed").touch()
            psutil.Process(int(os.environ["SEARCH"])).kill()
            psutil.Process().kill()
        (trial.dir / "epoch").write_text(str(epoch))
        trial.report(value)
    return losses(params)[-1]

os.environ["SEARCH"] = str(os.getpid())
objective.fingerprint = "same"
options = {"store": "a.db", "resume": "trust", "pruning": None, "n_jobs": int(sys.argv[1])}
fw.minimize(objective, NETWORK, n_iter=4, **options)
"""


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_search_that_is_killed_in_a_run_repeats_one_epoch_of_it(n_jobs):
    assert python(KILLED, n_jobs).wait() != 0
    assert python(KILLED, n_jobs).wait() == 0
    own = [line for line in Path("epochs").read_text().splitlines() if line.startswith("2 ")]
    assert own == [f"2 {epoch}" for epoch in [*range(1, 21), *range(20, 31)]]
    assert fw.load("a.db").curves().query("candidate == 2").step.tolist() == list(range(1, 31))


def saving(params, fold=0, *, trial):
    (trial.dir / "model").write_text(repr(params))
    return train(params, trial)


def kept(results):
    folds = results.folds()
    return set(folds.candidate[list(map(os.path.exists, folds.dir))])


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"n_jobs": 2}, {"pruning": None}])
def test_keep_dirs_keeps_the_best_candidates_folders_and_changes_no_result(options):
    def count(results):
        counts.append(len({path.name.split("-")[1] for path in Path("a").glob("*/candidate-*")}))

    counts, options = [], {"n_iter": 25, "random_state": 0, "on_result": count} | options
    results = fw.minimize(saving, NETWORK, keep_dirs=2, trials_dir="a", **options)
    table = results.table().query("status == 'complete'")
    assert kept(results) == set(table.nsmallest(2, "mean").candidate)
    assert (results.best_dir / "model").read_text() == repr(results.best_params)
    assert max(counts) <= (12 if "folds" in options else 6 if "n_jobs" in options else 2)
    assert results.table().equals(fw.minimize(saving, NETWORK, trials_dir="b", **options).table())


def test_keep_dirs_keeps_a_whole_front_and_the_winner_under_a_limit():
    def objective(params, trial):
        (trial.dir / "model").touch()
        return {"loss": abs(params["x"]), "size": -params["x"]}

    options = {"strategy": "grid", "keep_dirs": 1}
    space = {"x": [-1, 0, 1, 2]}
    assert kept(fw.minimize(objective, space, metric=["loss", "size"], **options)) == {1, 2, 3}
    assert kept(fw.minimize(objective, space, subject_to={"size": (None, -2)}, **options)) == {3}


def test_keep_dirs_deletes_nothing_of_another_search_or_of_the_user():
    options = {"strategy": "grid", "trials_dir": "same"}
    first = fw.minimize(saving, {"x": [2, 1.5], "rate": [1]}, **options)
    (own := Path("same/search-1/candidate-2-00000000")).mkdir()
    space = {"x": [2, 1.5, 1, 0.5], "rate": [1]}
    assert kept(fw.minimize(saving, space, initial=first, keep_dirs=1, **options)) == {0, 1, 3}
    assert own.exists()


def test_keep_dirs_on_resuming_tidies_its_own_folders_and_not_those_of_the_stores_original():
    fw.minimize(saving, NETWORK, **STORED)
    shutil.copy("a.db", "b.db")
    options = STORED | {"n_iter": 9, "keep_dirs": 1, "resume": "check"}
    fw.minimize(saving, NETWORK, **options | {"store": "b.db"})
    assert len(list(Path("a.db-trials").rglob("model"))) == 6
    results = fw.minimize(saving, NETWORK, **options)
    assert list(Path("a.db-trials").resolve().rglob("model")) == [results.best_dir / "model"]


@pytest.mark.filterwarnings("ignore:.*outside this space")
def test_keep_dirs_spares_the_winner_of_a_related_search():
    options = {"strategy": "grid", "store": "a.db"}
    fw.minimize(saving, wide := {"x": [0.5, 1, 2], "rate": [1]}, **options)
    narrow = fw.minimize(saving, {"x": [1, 2], "rate": [1]}, **options)
    assert kept(fw.minimize(saving, wide, keep_dirs=1, **options)) == {0, 1}
    assert narrow.best_dir.exists()


@pytest.mark.filterwarnings("ignore:.*candidates failed")
@pytest.mark.parametrize("n_objects", [1, 500_000])
def test_no_earlier_model_is_alive_when_a_trial_starts(n_objects):
    class Model:
        pass

    def objective(params, trial):
        n_alive.append(len(models))
        models.add(model := Model())
        # So many objects set off collections, which move the model to the oldest generation.
        model.parts = [model, *([] for _ in range(n_objects))]
        if trial.id == 1:
            raise ValueError
        return train(params, trial)

    models, n_alive = weakref.WeakSet(), []
    fw.minimize(objective, NETWORK, n_iter=5, random_state=0)
    assert n_alive == [0] * 5


def test_an_objective_may_work_in_its_folder(tmp_path):
    def objective(params, trial):
        os.chdir(trial.dir)
        return train(params, trial)

    assert len(kept(fw.minimize(objective, NETWORK, keep_dirs=1, **STORED))) == 1
    assert Path.cwd() == tmp_path
