"""The files that fits read are part of the problem, and those that they write are not."""

import os
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import joblib
import pyarrow
import pytest
from systems import shell_script, showing

import foldwise as fw
from benchmarks.suites.resume_check import has_stale_winner
from foldwise.backends import inputs

PYTHON = [sys.executable, "-S", "-B"]
FILES = {
    "data/0.txt": "1",
    "data/1.txt": "1",
    "code/train.py": "import helper\nprint(helper.VALUE + len(open('data/1.txt').read()))",
    "code/helper.py": "VALUE = 1",
    shell_script("run")[0]: showing("data/0.txt"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    with closing(sqlite3.connect("rows.db")) as db:
        db.execute("CREATE TABLE t (x)")


def search(use, **options):
    """Only the winner uses files, so no repeated fit can see a change. Gives id and warnings."""

    def objective(params):
        if params["x"] == 0:
            use()
        return params["x"]

    with warnings.catch_warnings(record=True, action="always") as caught:
        options |= {"strategy": "grid", "store": "s.db", "error_score": "raise"}
        results = fw.minimize(objective, {"x": [0, 1]}, **options)
    return results.id, " ".join(str(warning.message) for warning in caught)


def read():
    # The path is no constant, so only the call can give it away.
    Path("data", os.extsep.join(["1", "txt"])).read_text()


def run_script():
    subprocess.run([*PYTHON, "code/train.py"], check=True, capture_output=True)


def query():
    with closing(sqlite3.connect("rows.db")) as db:
        db.execute("SELECT * FROM t")


def append(name, text):
    with open(name, "a") as file:
        file.write(text)


@pytest.mark.parametrize(
    ("use", "edited", "named"),
    [
        (read, "data/1.txt", "data/1.txt"),
        (run_script, "code/train.py", "code/train.py"),
        (run_script, "code/helper.py", "code/helper.py"),
        (run_script, "data/1.txt", "data/1.txt"),
        (lambda: os.system(showing(os.extsep.join(["data/0", "txt"]))), "data/0.txt", "data/0.txt"),
        (
            lambda: subprocess.run([*PYTHON, "-m", "helper"], cwd="code"),
            "code/helper.py",
            "helper.py",
        ),
        (
            lambda: subprocess.run([*PYTHON, "-c", "", "--in=data/0.txt"]),
            "data/0.txt",
            "data/0.txt",
        ),
        (lambda: list(Path("data").glob("*.txt")), "data/2.txt", "data changed"),
        (query, "rows.db", "rows.db"),
        (lambda: os.system(" ".join(shell_script("run")[1])), "data/0.txt", "data/0.txt"),
        (lambda: os.system("cd code && " + showing("helper.py")), "code/helper.py", "helper.py"),
        (lambda: subprocess.run([*PYTHON, "-c", "", "--in=data"]), "data/1.txt", "data/1.txt"),
        (lambda: pyarrow.OSFile("data/1.txt").close(), "data/1.txt", "data/1.txt"),
    ],
)
def test_an_edit_is_named(use, edited, named):
    assert search(use) == search(use) == (1, "")
    append(edited, "\n7")
    id, warning = search(use)
    assert id == 2 and named in warning.replace(os.sep, "/") and "the file" in warning


def test_a_worker_tells_what_it_has_read():
    search(read, fit_timeout=60)
    append("data/1.txt", "7")
    assert search(read)[0] == 2


def test_a_comment_a_new_time_or_an_undone_edit_is_no_change():
    search(run_script)
    append("code/train.py", "\n# A note.")
    Path("data/1.txt").write_text("2")
    assert search(run_script)[0] == 2
    Path("data/1.txt").write_text("1")
    assert search(run_script) == (1, "")


def test_trust_takes_the_files_as_they_are_now():
    search(read)
    append("data/1.txt", "7")
    assert search(read, resume="trust") == search(read) == (1, "")
    append("data/1.txt", "7")
    assert search(read)[0] == 2


def test_a_new_search_keeps_the_files_of_the_scores_that_it_takes():
    search(read, random_state=1)
    assert search(read, random_state=2) == (2, "")
    append("data/1.txt", "7")
    assert "data/1.txt" in search(read, random_state=2)[1].replace(os.sep, "/")


def test_what_fits_write_is_no_input():
    def objective(params):
        append("count", str(len(Path("count").read_text()) % 10))
        code = (
            f"import sys; open(sys.argv[1], 'w').write('{params['x']}'); open('b', 'w').write('0')"
        )
        subprocess.run([*PYTHON, "-c", code, "a"], check=True)
        warnings.warn("This shows a line of the source.", stacklevel=1)
        return int(Path("a").read_text()) + int(Path("b").read_text())

    for name in ("count", "a", "b"):
        Path(name).write_text("9")
    with warnings.catch_warnings(action="default"):
        fw.minimize(objective, {"x": [1, 2, 3]}, store="s.db")
    assert fw.load("s.db").record.problem.files == {}


@pytest.mark.filterwarnings("ignore:Search 1 .* changed")
def test_an_edit_in_the_middle_of_a_search_is_noticed_even_if_it_is_undone():
    def objective(params):
        return params["x"] + len(Path("data/1.txt").read_text())

    fw.minimize(
        objective, {"x": [1, 2]}, store="s.db", on_result=lambda _: append("data/1.txt", "7")
    )
    Path("data/1.txt").write_text("1")
    assert fw.minimize(objective, {"x": [1, 2]}, store="s.db").id == 2


@pytest.mark.parametrize("limit", ["_MOST_BYTES_OF_ONE", "_MOST_FILES"])
def test_large_files_and_many_files_are_known_by_size_and_time(limit, monkeypatch):
    def use():
        Path("data/0.txt").read_text(), read()

    monkeypatch.setattr(inputs, limit, int(limit == "_MOST_FILES"))
    assert search(use) == search(use) == (1, "")
    assert sum("time" in stamp for stamp in fw.load("s.db").record.problem.files.values()) >= 1
    Path("data/1.txt").write_text("2")
    assert search(use)[0] == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_small_edit_that_accuracy_hides_leaves_no_stale_winner(seed):
    assert not has_stale_winner(seed)


def test_a_change_that_is_still_in_a_databases_log_is_noticed():
    with closing(sqlite3.connect("rows.db", isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        assert search(query) == search(query) == (1, "")
        writer.execute("INSERT INTO t VALUES (1)")
        assert search(query)[0] == 2


def test_a_cache_that_was_warm_can_be_cleared():
    memory = joblib.Memory("cache", verbose=0)

    def objective(params):
        return cached(params["x"])

    objective.fingerprint, cached = "same", memory.cache(os.path.getsize)
    cached("data/0.txt")
    for _ in range(2):
        assert fw.minimize(objective, {"x": ["data/0.txt"]}, store="s.db").id == 1
        memory.clear(warn=False)


def test_older_files_in_a_folder_for_outputs_can_be_removed():
    def save():
        Path("data/", "model").write_text("weights")

    search(save)
    os.remove("data/0.txt")
    assert search(save) == (1, "")


def test_a_file_whose_name_begins_like_the_stores_is_an_input():
    Path("s.db.csv").write_text("1")
    search(lambda: Path("s.db.csv").read_text())
    assert [Path(path).name for path in fw.load("s.db").record.problem.files] == ["s.db.csv"]
