"""A worker computes what the search's own process would, whatever was changed at run time."""

import json
import subprocess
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
