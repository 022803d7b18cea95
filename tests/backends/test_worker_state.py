"""A worker computes what the search's own process would, whatever was changed at run time."""

import importlib
import json
import os
import subprocess
import sys
import warnings

import pytest
from helpers import python
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import foldwise as fw

CONFIG = """
import contextvars, dataclasses, enum, functools, threading
import numpy as np

TARGET = 1
TABLE = np.zeros(100_000)
OPTIONS = {"depth": 1}
MIXED = {"lock": threading.Lock(), "value": 1}
MISSING = object()

class Colour(enum.Enum):
    RED = 1
    BLUE = 2

class Limits:
    most = 1
    @staticmethod
    def least():
        return 1

@dataclasses.dataclass
class Recipe:
    salt: int = 1

COLOUR, RECIPE = Colour.RED, Recipe()

__SCALE__ = OVERRIDE = 1
CONTEXT, LOCAL = contextvars.ContextVar("context", default=1), threading.local()

@functools.cache
def settings():
    return {"target": 1}

def make():
    value = 1
    def get():
        return value
    def put(new):
        nonlocal value
        value = new
    return get, put

get, put = make()

def helper():
    return 1

def edited():
    return 1

def with_defaults(options=OPTIONS, given=MISSING):
    return options["depth"] * (given is MISSING)
"""
TRAINING = """
import decimal, os, sys
import numpy as np, pandas as pd
import config
from config import RECIPE

def objective(params):
    import late, never_imported_by_the_owner
    return {
        "variable": config.TARGET,
        "new_variable": getattr(config, "NEW", 1),
        "deleted_variable": getattr(config, "OVERRIDE", 7),
        "underscores": config.__SCALE__,
        "cached_result": config.settings()["target"],
        "closure": config.get(),
        "context_variable": config.CONTEXT.get(),
        "thread_local": getattr(config.LOCAL, "value", 1),
        "array": config.TABLE[-1],
        "entry": config.OPTIONS["depth"],
        "entry_beside_a_lock": config.MIXED["value"],
        "default_and_sentinel": config.with_defaults(),
        "class_attribute": config.Limits.most,
        "static_method": config.Limits.least(),
        "enum": 7 * (config.COLOUR is config.Colour.BLUE),
        "instance": RECIPE.salt,
        "patched_function": config.helper(),
        "edited_function": config.edited() + 6,
        "imported_inside": late.VALUE,
        "read_at_import": never_imported_by_the_owner.TARGET,
        "argument": int(sys.argv[-1]),
        "environment": int(os.environ["SETTING"]),
        "numpy": 7 * (np.geterr()["divide"] == "raise"),
        "pandas": 7 * (not pd.get_option("compute.use_numexpr")),
        "decimal": decimal.getcontext().prec,
    }
"""
MAIN = """
import decimal, json, os, pathlib
import numpy as np, pandas as pd
import foldwise as fw
import config, late, training

config.TARGET = config.NEW = config.TABLE[-1] = config.OPTIONS["depth"] = 7
config.MIXED["value"] = config.Limits.most = config.RECIPE.salt = late.VALUE = 7
config.COLOUR, config.helper = config.Colour.BLUE, lambda: 7
config.Limits.least = staticmethod(lambda: 7)
config.__SCALE__ = config.settings()["target"] = config.LOCAL.value = 7
config.put(7), config.CONTEXT.set(7)
del config.OVERRIDE
os.environ["SETTING"], decimal.getcontext().prec = "7", 7
np.seterr(divide="raise")
pd.set_option("compute.use_numexpr", False)
file = pathlib.Path("config.py")
file.write_text(file.read_text().replace("edited():\\n    return 1", "edited():\\n    return 99"))
for options in (json.loads(sys.argv[1]), {}):
    results = fw.maximize(training.objective, {"x": [0]}, metric="variable", **options)
    print(results.folds()[results.metrics].iloc[0].to_json())
"""


@pytest.mark.parametrize("options", [{"n_jobs": 2}, {"fit_timeout": 60}])
def test_a_worker_sees_what_was_changed_at_run_time(options, tmp_path):
    files = {"config": CONFIG, "training": TRAINING, "late": "VALUE = 1"}
    files["never_imported_by_the_owner"] = "from config import TARGET"
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    process = python(MAIN, json.dumps(options), 7, cwd=tmp_path, stdout=subprocess.PIPE)
    in_worker, serial = map(json.loads, process.communicate()[0].splitlines())
    assert in_worker == serial == dict.fromkeys(serial, 7)
    assert len(serial) == 25


def test_a_warning_that_is_an_error_fails_the_same_candidates():
    def statuses(n_jobs):
        search = fw.SearchCV(LogisticRegression(), {"max_iter": [1, 999]}, n_jobs=n_jobs, cv=2)
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", ConvergenceWarning)
            search.set_params(strategy="grid").fit(*load_iris(return_X_y=True))
        return search.results_.table().status.tolist()

    assert statuses(2) == statuses(None) == ["failed", "complete"]


def test_a_silenced_warning_stays_silent(capfd):
    def objective(params):
        warnings.warn("silenced", stacklevel=1)
        warnings.warn("shown", stacklevel=1)
        return 0

    with warnings.catch_warnings(action="default"):
        warnings.filterwarnings("ignore", "silenced")
        fw.minimize(objective, {"x": [0]}, n_jobs=2)
    printed = capfd.readouterr().err
    assert "shown" in printed and "silenced" not in printed


def payload(tmp_path, files, script):
    """What a script's search writes for its workers, and what the script prints."""
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    prelude = (
        "import os, pathlib, tempfile, foldwise as fw\n"
        "tempfile.tempdir = os.getcwd()\n"
        "def keep(results):\n"
        "    parts = pathlib.Path().glob('foldwise-*/part*')\n"
        "    pathlib.Path('sent').write_bytes(b''.join(p.read_bytes() for p in parts))\n"
        "options = dict(fit_timeout=60, on_result=keep)\n"
    )
    arguments = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed = python(prelude + script, "DUMMY-ARGUMENT", text=True, **arguments).communicate()[0]
    return (tmp_path / "sent").read_bytes() if (tmp_path / "sent").exists() else b"", printed


def test_a_worker_gets_only_what_the_fit_can_reach(tmp_path):
    files = {
        "billing": "KEY = 'DUMMY-' + 'UNRELATED'",
        "config": "import sqlite3\nKEY, RATE, SCALE, PATH = 'DUMMY-' + 'UNUSED', 1, 1, None\n"
        "db = sqlite3.connect(':memory:')\nFIRST = SECOND = 0",
        "data": "import config\ndef load(): return open(config.PATH).read()\nTEXT = load()",
        "steps": "import config\ndef first(): return config.FIRST",
        "training": "from os import environ\nfrom config import KEY, db\nimport config, data\n"
        "def loss(p): return (getattr(config, 'RATE') + int(environ['N']) + len(data.TEXT)"
        " + p['step']())",
    }
    script = """
import billing, config
os.environ |= {"N": "20", "OTHER": "DUMMY-" + "ENVIRON"}
config.RATE, config.PATH, config.FIRST = 100, "billing.py", 1000
import steps, training
print(fw.minimize(training.loss, {"step": [steps.first]}, **options).best_score)
"""
    sent, printed = payload(tmp_path, files, script)
    assert float(printed) == 1120 + len(files["billing"])
    assert b"RATE" in sent and b"DUMMY-U" not in sent and b"DUMMY-E" not in sent


def test_a_script_sends_neither_its_environment_nor_its_arguments(tmp_path):
    script = """
from os import environ
environ["OTHER"] = "DUMMY-" + "ENVIRON"
print(fw.minimize(lambda p: len(environ["OTHER"]), {"x": [1]}, **options).best_score)
"""
    sent, printed = payload(tmp_path, {}, script)
    assert float(printed) == 13 and sent and b"DUMMY" not in sent


STATEFUL = """
import concurrent.futures, importlib, logging, sqlite3, sys, threading
db, LOCKS, log = sqlite3.connect(":memory:"), [threading.Lock()], logging.getLogger("own")
pool, DBS, out = concurrent.futures.ThreadPoolExecutor(), {"a": db}, open("log", "a")
A = B = 1
class Holder:
    def __init__(self, db): self.db, self.size = db, 1
holder = Holder(db)
def direct(p): return db.total_changes
def by_key(p): return DBS[p["x"]].total_changes
def by_attribute(p): return holder.db.total_changes
def harmless(p):
    with LOCKS[0]:
        log.info("fit"), out.write("fit")
        return pool.submit(abs, holder.size).result()
"""


@pytest.fixture
def stateful(tmp_path, monkeypatch):
    (tmp_path / "stateful.py").write_text(STATEFUL)
    (tmp_path / "constants.py").write_text("a = make_a = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield importlib.import_module("stateful")
    module = sys.modules.pop("stateful")
    module.db.close(), module.out.close(), sys.modules.pop("constants", None)


@pytest.mark.parametrize(
    ("function", "name"), [("direct", "db"), ("by_key", "DBS.a"), ("by_attribute", "holder.db")]
)
def test_a_connection_that_the_fit_reaches_is_an_error_that_names_it(stateful, function, name):
    with pytest.raises(ValueError, match=f"The variable stateful.{name} cannot be sent"):
        fw.minimize(getattr(stateful, function), {"x": ["a"]}, fit_timeout=60)


def test_locks_loggers_and_a_connection_out_of_reach_pass(stateful):
    stateful.holder.size = 7
    assert fw.minimize(stateful.harmless, {"x": ["a"]}, fit_timeout=60).best_score == 7


def test_a_name_that_is_computed_reaches_the_whole_module(stateful):
    constants = importlib.import_module("constants")
    constants.make_a = 7
    results = fw.minimize(lambda p: getattr(constants, "make_" + p["x"]), {"x": ["a"]}, n_jobs=2)
    assert results.best_score == 7


def test_what_a_worker_prints_cannot_fail_it(tmp_path, monkeypatch):
    def objective(params):
        print("\u2501")
        return 1

    (tmp_path / "sitecustomize.py").write_text("print('Loaded', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert fw.minimize(objective, {"x": [1]}, fit_timeout=60).best_score == 1


INDIRECT = """
import functools
A = B = C = 0
class Base:
    @functools.cached_property
    def a(self): return A
class Child(Base):
    def b(): return B
def __getattr__(name):
    if name == "c": return C
    raise AttributeError(name)
def loss(p):
    import indirect
    return Base().a + Base.__subclasses__()[0].b() + indirect.c
"""


def test_a_variable_is_reached_through_descriptors_subclasses_and_lazy_modules(tmp_path):
    script = "import indirect as m\nm.A, m.B, m.C = 1, 10, 100\n"
    script += "print(fw.minimize(m.loss, {'x': [1]}, **options).best_score)"
    assert float(payload(tmp_path, {"indirect": INDIRECT}, script)[1]) == 111


def test_a_fit_of_a_script_without_a_file_can_inspect_all_modules_as_pytorch_does():
    script = """
import inspect, sys, foldwise as fw
def objective(params, trial):
    script = sys.modules["__main__"]
    return len(inspect.getfile(script)) if hasattr(script, "__file__") else 0
fw.minimize(objective, {"x": [1]}, fit_timeout=60, error_score="raise")
"""
    assert python(script).wait() == 0
