import doctest
import importlib

import pytest
from pages import PAGES, ROOT, blocks_of, outputs_of, printed_by

SOURCE = ROOT / "src"
WITH_EXAMPLES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_on_a_page_run_and_it_shows_what_they_print(page, tmp_path):
    """The digits differ between releases of the libraries, so `make outputs` keeps those."""
    outputs = outputs_of(PAGES[page], tmp_path)
    for block, output in zip(blocks_of(PAGES[page]), outputs, strict=True):
        assert bool(block["output"]) == bool(output.strip()), block["code"]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_give_what_they_show(module):
    n_failed, n_run = doctest.testmod(importlib.import_module(module))
    assert n_run > 0
    assert n_failed == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo", "demo-report.html"),
        ("levels", "levels.png"),
        ("swarm", "30 candidates"),
        ("xgboost_anneal", "tuned"),
    ],
)
def test_the_quick_examples_run(name, expected, tmp_path):
    code = (ROOT / "examples" / f"{name}.py").read_text(encoding="utf-8")
    assert expected in printed_by(code, tmp_path, {"__name__": "__main__"})
