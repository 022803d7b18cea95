import functools
import re
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from helpers import python
from scipy import sparse
from sklearn.svm import SVC
from systems import PROCESSES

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


@pytest.mark.parametrize(
    "source",
    [
        "BASE = [{}]\nobjective = lambda p: BASE.append(p)",
        "SCALE = {}\ndef objective(p):\n    global SCALE\n    SCALE *= 2\n    return SCALE",
        "def make(a):\n    b = a * 2\n    return lambda p: [b for _ in p]\nobjective = make({})",
    ],
)
def test_no_variable_is_taken_for_a_counter_or_a_log(source):
    first, second = (objective_of(source.format(n)) for n in (1, 2))
    assert fingerprint(first) != fingerprint(second)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import math", "# A comment.\nUNUSED = 1\nimport math"),
        ("class Model:", '# Above.\nclass Model:\n    """A docstring."""'),
        ("def objective(params):", 'def objective(params):\n        """A docstring."""'),
        ("def helper(x, shift=1): return", 'def helper(x, shift=1):\n    "Text."\n    return'),
        ("    class Local:", '    # Above.\n    class Local:\n        "A docstring."'),
        ("inner", "renamed"),
    ],
)
def test_comments_docstrings_and_other_variables_do_not(old, new):
    source = SCRIPT.replace(
        "class Model:", "def local():\n    class Local:\n        a: int = 1\nclass Model:"
    )
    source = source.replace("power = 2", "power: int = 2; make = local")
    assert old in source
    assert fingerprint(objective_of(source.replace(old, new))) == fingerprint(objective_of(source))


def test_another_process_gets_the_same_fingerprint():
    script = SCRIPT + "from foldwise.fingerprint import fingerprint as f; print(f(objective))"
    printed = python(script, stdout=subprocess.PIPE, text=True).communicate()[0]
    assert printed.strip() == fingerprint(objective_of(SCRIPT))


def fingerprint_in(folder, script):
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    return fingerprint(objective_of(script))


@pytest.mark.parametrize(
    "script",
    [
        "import own.training\nobjective = lambda p: own.training.train()",
        "from own import training\nobjective = lambda p: print(training)",
        "from own.lazy import objective",
        "def objective(p):\n    from own.training import train\n    return train()",
    ],
)
def test_an_edit_in_the_users_own_package_shows(script, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "lazy.py").write_text("def objective(p):\n    from .training import train")
    seen = []
    for value in (1, 22, 1):
        (tmp_path / "own" / "training.py").write_text(f"def train(): return {value}")
        # Another process has none of the package's modules.
        with PROCESSES.Pool(1) as pool:
            seen.append(pool.apply(fingerprint_in, (tmp_path, script)))
    assert seen[0] == seen[2] != seen[1]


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


@pytest.mark.parametrize(
    "make",
    [
        lambda n: re.compile("a" * n).findall,
        lambda n: functools.update_wrapper(functools.partial(round, ndigits=n), round),
        lambda n: SVC(random_state=np.random.RandomState(n)),
        np.random.default_rng,
        lambda n: xgboost.DMatrix(np.eye(2), [0, n]),
        lambda n: np.ma.masked_equal([1, 2], n),
        lambda n: (lambda y: lambda: y.add(1))(pd.Series([n])),
        lambda n: [np.sqrt, np.log1p][n % 2],
    ],
)
def test_what_hides_inside_other_objects_shows(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_unseeded_generators_and_the_order_of_sparse_indices_do_not():
    assert fingerprint(np.random.default_rng()) == fingerprint(np.random.default_rng())
    unsorted = sparse.csr_array(([1, 2], [1, 0], [0, 2]))
    assert fingerprint(unsorted) == fingerprint(unsorted.sorted_indices())


def test_memory_layout_and_cycles_do_not_matter():
    array = np.arange(12.0).reshape(3, 4)
    assert fingerprint(array) == fingerprint(np.asfortranarray(array)) != fingerprint(array.T)
    first, second = [], []
    first.append(first)
    second.append(second)
    assert fingerprint(first) == fingerprint(second)
    node = SVC()
    node.neighbours = {node}
    assert fingerprint(node) != fingerprint(SVC())
