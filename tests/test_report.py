import base64
import json
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from helpers import MIXED, ODD, SCRIPT, loss, odd_search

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
        assert all(word in shown.text for word in (*ODD, SCRIPT, f"{results.best_score:.6g}"))
    lettering = "".join(text for drawing in page.drawings() for text in drawing.itertext())
    assert all(name in lettering for name in ODD[:3])


def test_a_report_needs_no_winner_and_no_surrogate(tmp_path):
    with fw.Tuner(MIXED, folds=2, strategy="anneal") as tuner:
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
    with fw.Tuner({"x": [1, 2, 3]}, strategy="grid", store=store, name="lab") as tuner:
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
