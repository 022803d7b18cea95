import doctest
import importlib

import pytest
from helpers import ROOT

SOURCE = ROOT / "src"
WITH_EXAMPLES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_give_what_they_show(module):
    n_failed, n_run = doctest.testmod(importlib.import_module(module))
    assert n_run > 0
    assert n_failed == 0
