import ast
import base64
import html
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from helpers import MIXED, ODD, SCRIPT, loss, odd_search, python, wait_for
from lightgbm import LGBMClassifier
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from systems import needs_size_limit

import foldwise as fw
from foldwise.cli import main


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def drawings(self):
        prefix = "data:image/svg+xml;base64,"
        assert all(link.startswith(prefix) for link in self.links)
        return [ElementTree.fromstring(base64.b64decode(url[len(prefix) :])) for url in self.links]


def test_the_report_is_one_file_in_which_the_users_words_stay_text(tmp_path):
    results = odd_search()
    page = Page(results.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    for shown in (page, Page(results._repr_html_())):
        assert not shown.tags & {"script", "b", "link"}
        assert all(word in shown.text for word in (*ODD, SCRIPT, f"{results.best_score:.3f} ± "))
    lettering = "".join(text for drawing in page.drawings() for text in drawing.itertext())
    assert all(name in lettering for name in ODD[:3])


def titles_of(results, tmp_path):
    text = results.report(tmp_path / "r.html").read_text(encoding="utf-8")
    return set(re.findall("<figcaption>(.*)</figcaption>", text))


@pytest.mark.parametrize(
    ("strategy", "own"),
    [
        ("grid", set()),
        ("bayes", {"Races", "Surrogate"}),
        ("anneal", {"Races", "Scores", "Path", "Cooling"}),
        ("swarm", {"Races", "Path"}),
    ],
)
def test_the_report_has_only_the_panels_that_say_something(strategy, own, tmp_path):
    def bowl(params, fold):
        return params["a"] ** 2 + params["b"] ** 2 + fold

    space = {"a": fw.Real(-1, 2), "b": fw.Real(-1, 2)}
    results = fw.minimize(bowl, space, folds=3, strategy=strategy, n_iter=14, random_state=0)
    assert titles_of(results, tmp_path) == {"Progress", "Importance", "a", "b"} | own


def test_the_report_compares_each_fold_and_has_params_that_can_be_copied(tmp_path):
    X, y = load_iris(return_X_y=True)
    space = {"tol": fw.Real(1e-3, 0.1), "solver": ["newton-cg"], "class_weight": [{0: 1.5}]}
    model = LogisticRegression(tol=9)
    results = fw.SearchCV(model, space, n_iter=5, cv=3).fit(X, y).results_
    assert "Fold by fold" in titles_of(results, tmp_path)
    code = re.search("<pre>(.*)</pre>", (tmp_path / "r.html").read_text("utf-8"), re.DOTALL)[1]
    assert ast.literal_eval(html.unescape(code).removeprefix("params = ")) == results.best_params
    marks = {c.get_label(): c.get_offsets() for c in results.plot("folds").axes[0].collections}
    assert marks["untuned model"][:, 1].tolist() == cross_val_score(model, X, y, cv=3).tolist()
    assert marks["winner"][:, 1].mean() == pytest.approx(results.best_score)
    lines = {line.get_label(): line for line in results.plot("progress").axes[0].lines}
    assert lines["untuned model"].get_ydata()[0] == results.baseline_score
    assert lines["best so far"].get_xdata()[-1] >= results.folds().fit_time.sum()


def test_a_report_needs_no_winner_and_no_surrogate(tmp_path):
    with fw.Tuner(MIXED, direction="maximize", folds=2, strategy="anneal") as tuner:
        for _ in range(3):
            page = Page(tuner.results.report(tmp_path / "r.html").read_text(encoding="utf-8"))
            assert "No candidate has a score on every fold" in page.text
            tuner.tell(tuner.ask(), error=ValueError("no"))


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "search.db"
    fw.minimize(loss, MIXED, folds=3, n_iter=8, store=path, name="first", random_state=0)
    fw.maximize(lambda p: p["x"], {"x": [1, 2, 3]}, strategy="grid", store=path, name="second")
    return path


def test_a_bad_path_is_refused_and_a_store_is_never_overwritten(store):
    results, before = fw.load(store, "first"), store.read_bytes()
    for path, message in [(store, "is a database"), (store.parent / "no" / "r.html", "folder")]:
        with pytest.raises(ValueError, match=message):
            results.report(path)
    with pytest.raises(ValueError, match="must end in .gif"):
        results.animate(store.parent / "search.mp4")
    assert store.read_bytes() == before


def test_show_lists_every_search(store, capsys):
    assert main(["show", str(store)]) == 0
    text = capsys.readouterr().out
    assert all(repr(fw.load(store, name)) in text for name in ("first", "second"))
    assert main(["show", str(store), "--json", "--top", "2"]) == 0
    second, first = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert first["best_params"] == fw.load(store, "first").best_params
    assert [(row["params"], row["mean"], row["std_err"]) for row in second["leaders"]] == [
        ({"x": 3}, 3, None),
        ({"x": 2}, 2, None),
    ]


def test_show_passes_no_control_codes_to_the_terminal(tmp_path, capsys):
    odd_search(store=tmp_path / "s.db")
    main(["show", str(tmp_path / "s.db")])
    text = capsys.readouterr().out
    assert SCRIPT in text
    assert "\x1b" not in text


def test_another_process_reads_a_search_that_is_running(tmp_path):
    store = tmp_path / "s.db"
    with fw.Tuner(
        {"x": [1, 2, 3]}, direction="maximize", strategy="grid", store=store, name="lab"
    ) as tuner:
        tuner.tell(tuner.ask(), 0.25)
        command = [sys.executable, "-m", "foldwise", "report", "s.db", "-o", "r.html"]
        subprocess.run(command, cwd=tmp_path, check=True)
    text = Page((tmp_path / "r.html").read_text(encoding="utf-8")).text
    assert "Best score: 0.25" in text
    assert "has not ended" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["x"], "no store"), (["", "--name", "frist"], "first"), (["", "--top", "0"], "--top")],
)
def test_a_mistake_gets_one_line(store, arguments, message, capsys):
    assert main(["show", f"{store}{arguments[0]}", *arguments[1:]]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_users_words_stay_on_their_line_and_drive_no_terminal(tmp_path, capsys):
    odd = "a\x1b[2J\nBest score: 9\u202e"

    def objective(params):
        if params[odd] == 1:
            raise ValueError(odd)
        return {odd: 1}

    with pytest.warns(fw.FoldwiseWarning) as caught:
        options = {"strategy": "grid", "verbose": 2, "name": odd, "store": tmp_path / "s.db"}
        print(fw.maximize(objective, {odd: [odd, 1]}, **options), caught[0].message)
    main(["show", str(tmp_path / "s.db")])
    lines = capsys.readouterr().out.split("\n")
    assert all(line.isprintable() and not line.startswith("Best score") for line in lines)
    assert sum(r"a\x1b[2J\nBest" in line for line in lines) > 6


def test_verbose_and_show_give_the_winner_the_same_number(tmp_path, capsys):
    options = {"n_iter": 6, "verbose": 2, "store": tmp_path / "s.db", "cv": 2, "random_state": 0}
    model = LGBMClassifier(verbose=-1)
    fw.SearchCV(model, scoring="neg_log_loss", **options).fit(*load_iris(return_X_y=True))
    *_, starred = (line for line in capsys.readouterr().out.splitlines() if " * " in line)
    main(["show", str(tmp_path / "s.db")])
    _, *leaders = capsys.readouterr().out.partition("Leaders:\n")[2].splitlines()
    numbers = [line.split()[0] for line in leaders]
    assert numbers[0] == starred.split()[0]
    # Smaller ensembles do not crowd the leaders.
    assert len(set(numbers)) == len(numbers)


@needs_size_limit
def test_a_full_disk_leaves_the_earlier_report_whole(store):
    script = """
import resource, signal, foldwise as fw
results = fw.load(sys.argv[1], "second")
results.report(sys.argv[2])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
results.report(sys.argv[2])
"""
    process = python(script, store, store.parent / "r.html", stderr=subprocess.PIPE, text=True)
    assert "File too large" in process.communicate()[1]
    assert (store.parent / "r.html").read_text().endswith("</html>")
    assert sorted(path.name for path in store.parent.iterdir()) == ["r.html", "search.db"]


def test_the_report_opens_with_the_verdict_and_leaves_out_constant_params(tmp_path):
    model = Pipeline([("model", LogisticRegression(max_iter=500))])
    families = [LogisticRegression(max_iter=500), LGBMClassifier(verbose=-1, n_estimators=5)]
    space = {"model": families, "model__random_state": [0]}
    space["model__class_weight"] = [None, "balanced", {0: 2}]
    search = fw.SearchCV(model, space, n_iter=6, cv=3, random_state=0).fit(
        *load_iris(return_X_y=True)
    )
    page = Page(search.results_.report(tmp_path / "r.html").read_text(encoding="utf-8"))
    opening = " ".join(page.text.partition("The leaders")[0].split())
    assert re.search(r"Best accuracy: 0\.\d{3,4} ± 0\.0\d{2,3} ", opening)
    for words in (
        "Gain over the untuned model",
        "How sure",
        "150 rows and 4 columns",
        "started 20",
    ):
        assert words in opening
    lettering = [text for drawing in page.drawings() for text in drawing.itertext()]
    assert "LogisticRegression" in lettering
    leaders = page.text.partition("The leaders")[2].partition("Params to copy")[0]
    assert "random_state" not in leaders + "".join(lettering)


def test_a_live_report_follows_the_search_and_stops_reloading_at_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("foldwise.callbacks.live_report._PAUSE_IN_DRAWINGS", 0)
    path, seen = tmp_path / "live.html", []

    def objective(params):
        seen.append(path.read_text(encoding="utf-8"))
        return params["x"]

    fw.maximize(objective, {"x": [1, 2]}, strategy="grid", callbacks=[fw.LiveReport(path, every=0)])
    assert all('http-equiv="refresh"' in page for page in seen)
    assert "Best score: 1" in seen[1]
    assert "Best score: 2" in path.read_text(encoding="utf-8")
    assert "refresh" not in path.read_text(encoding="utf-8")


def test_a_live_report_that_cannot_be_written_ends_no_search(tmp_path):
    (tmp_path / "gone").mkdir()
    callbacks = [fw.LiveReport(tmp_path / "gone" / "live.html")]
    (tmp_path / "gone").rmdir()
    with pytest.warns(fw.FoldwiseWarning, match="could not be written") as caught:
        assert len(fw.minimize(loss, MIXED, n_iter=3, callbacks=callbacks)) == 3
    assert len(caught) == 1
    with pytest.raises(ValueError, match="folder that exists"):
        fw.LiveReport(tmp_path / "gone" / "live.html")


def test_watch_waits_for_a_search_follows_it_and_ends_with_it(tmp_path):
    command = [sys.executable, "-m", "foldwise", "show", "s.db", "--watch", "--every", "0.05"]
    shown = tmp_path / "shown.txt"
    with shown.open("w") as file:
        process = subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file)
    try:
        wait_for(lambda: "Waiting for a search" in shown.read_text())
        with fw.Tuner(
            {"x": [1, 2]},
            direction="maximize",
            strategy="grid",
            store=tmp_path / "s.db",
            name="lab",
        ) as tuner:
            while task := tuner.ask():
                tuner.tell(task, x := task.params["x"])
                wait_for(lambda x=x: f"Best score: {x}" in shown.read_text())
        assert process.wait(90) == 0
    finally:
        process.kill()
    assert "space is exhausted" in shown.read_text()


def test_a_report_is_written_while_a_reader_has_the_file_open(tmp_path):
    (path := tmp_path / "r.html").write_text("old")
    with path.open():
        fw.minimize(len, {"x": [1]}).report(path)
    assert path.read_text("utf-8").endswith("</html>") and os.listdir(tmp_path) == ["r.html"]


def test_output_that_is_redirected_may_lack_a_params_letters(tmp_path):
    script = """
import foldwise as fw, foldwise.cli
fw.minimize(len, {"\\u03bb": [1]}, verbose=2, store=sys.argv[1])
sys.exit(foldwise.cli.main(["show", sys.argv[1]]))
"""
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = python(script, tmp_path / "s.db", env=env, stdout=subprocess.PIPE)
    assert process.communicate()[0].count(rb"\u03bb") == 2 and process.returncode == 0
