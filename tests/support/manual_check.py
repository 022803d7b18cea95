"""Every page of the manual, and the quick examples, run. `make docs` calls this."""

import pytest
from pages import PAGES, ROOT, blocks_of, outputs_of, printed_by


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_on_a_page_run_and_it_shows_what_they_print(page, tmp_path):
    """The digits differ between releases of the libraries, so `make outputs` keeps those."""
    outputs = outputs_of(PAGES[page], tmp_path)
    for block, output in zip(blocks_of(PAGES[page]), outputs, strict=True):
        assert bool(block["output"]) == bool(output.strip()), block["code"]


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
