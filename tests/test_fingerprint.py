import functools
import importlib
import subprocess
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import python
from scipy import sparse
from sklearn.svm import SVC

from foldwise.fingerprint import fingerprint

SCRIPT = """
import math, numpy as np
LIMIT = 3
DATA = np.arange(4.0)
calls = []
class Model:
    power = 2
    def predict(self, x): return x ** self.power
def helper(x, shift=1): return math.sin(x) + shift
def make(scale):
    def objective(params):
        calls.append(params)
        inner = [helper(x) for x in DATA if params["k"] in {"a", "b", "c"}]
        return scale * sum(inner) + Model().predict(LIMIT)
    return objective
objective = make(10)
"""


def objective_of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["objective"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 3", "LIMIT = 4"),
        ("arange(4.0)", "arange(5.0)"),
        ("power = 2", "power = 3"),
        ("x ** self", "x * self"),
        ("shift=1", "shift=2"),
        ("math.sin", "math.cos"),
        ("make(10)", "make(11)"),
        ('"c"}', '"d"}'),
        ("scale * sum", "scale + sum"),
    ],
)
def test_any_edit_that_the_objective_depends_on_shows(old, new):
    assert fingerprint(objective_of(SCRIPT.replace(old, new))) != fingerprint(objective_of(SCRIPT))


def test_comments_other_variables_and_its_own_log_do_not():
    moved = objective_of("# A comment.\nUNUSED = 1\n" + SCRIPT)
    moved({"k": "a"})
    assert fingerprint(moved) == fingerprint(objective_of(SCRIPT))


def test_another_process_gets_the_same_fingerprint():
    script = SCRIPT + "from foldwise.fingerprint import fingerprint as f; print(f(objective))"
    printed = python(script, stdout=subprocess.PIPE, text=True).communicate()[0]
    assert printed.strip() == fingerprint(objective_of(SCRIPT))


def test_an_edit_in_the_users_own_module_shows(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    seen = set()
    for value in (1, 22):
        (tmp_path / "own_training.py").write_text(f"def train(): return {value}")
        importlib.reload(importlib.import_module("own_training"))
        seen.add(
            fingerprint(objective_of("import own_training as m\nobjective = lambda p: m.train()"))
        )
    assert len(seen) == 2


@pytest.mark.parametrize(
    "wrap",
    [
        np.array,
        list,
        pd.Series,
        lambda v: pd.DataFrame({"a": v, "b": list(map(str, v))}),
        lambda v: pd.Categorical(v),
        lambda v: pl.DataFrame({"a": list(map(str, v))}),
        lambda v: sparse.csr_array([v]),
        lambda v: functools.partial(sum, v),
        lambda v: SVC(C=sum(v)),
        lambda v: {"lock": threading.Lock(), "data": v},
    ],
)
def test_one_changed_value_deep_in_the_data_shows(wrap):
    values = list(range(3000))
    changed = [*values[:1500], 7, *values[1501:]]
    assert (
        fingerprint(wrap(values)) == fingerprint(wrap(list(values))) != fingerprint(wrap(changed))
    )


def test_memory_layout_and_cycles_do_not_matter():
    array = np.arange(12.0).reshape(3, 4)
    assert fingerprint(array) == fingerprint(np.asfortranarray(array)) != fingerprint(array.T)
    first, second = [], []
    first.append(first)
    second.append(second)
    assert fingerprint(first) == fingerprint(second)
