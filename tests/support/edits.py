"""Edits that a user may make between two runs of a script with a store.

`python tests/support/edits.py FOLDER...` runs each folder's `main.py` in a process of its own.
"""

import json
import os
import runpy
import sys
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from systems import IS_WINDOWS, PROCESSES, shell_script

SCRIPT, RUN_SCRIPT = shell_script("script")
MINIMIZE = {
    "main.py": """
import argparse, json, os, pathlib, subprocess, sys
import numpy as np
import foldwise as fw
import config, package
from helper import offset

args = argparse.Namespace(shift=0.0, n_trials=6)
TABLE = np.zeros(3)
SCALE = 1.0
calls = []

class Penalty:
    weight = 0.0

def make(scaled):
    doubled = scaled * 2
    def objective(params):
        import lazy
        calls.append(params)
        target = config.TARGET + offset() + lazy.value() + package.value() + args.shift
        target += float(pathlib.Path("target.txt").read_text()) + float(sys.argv[1])
        target += float(os.environ.get("TARGET", 0)) + TABLE.sum() + Penalty.weight
        target += float(subprocess.check_output(RUN_SCRIPT))
        return SCALE * sum([(params["x"] - target - doubled) ** 2 for _ in range(1)])
    return objective

objective, space = make(0.0), {"x": fw.Real(-9, 9)}
results = fw.minimize(objective, space, n_iter=args.n_trials, random_state=0, store="s.db")
n_calls, true_score = len(calls), objective(results.best_params)
""".replace("RUN_SCRIPT", repr(RUN_SCRIPT)),
    "config.py": "TARGET = 1.0\nUNUSED = 1\n",
    "helper.py": "def offset():\n    return 0.0\n",
    "lazy.py": "def value():\n    return 0.0\n",
    "target.txt": "0.0",
    SCRIPT: "@echo 0.0" if IS_WINDOWS else "echo 0.0",
    "argument": "0.0",
    "site/package.py": "__version__ = '1.0'\ndef value():\n    return 0.0\n",
    "site/package-1.0.dist-info/RECORD": "package.py,,\n",
}
SEARCH_CV = {
    "main.py": """
import os, pathlib, sys
import numpy as np
import foldwise as fw
import package
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

X, y = make_regression(60, 3, noise=9, random_state=0)
POWER = 1.0

def features(X):
    with open("calls", "a") as file:
        file.write("." * (len(X) == 40))
    scale = float(pathlib.Path("target.txt").read_text()) + float(os.environ.get("TARGET", 0))
    return X * (1 + scale + package.value()) * POWER

def error(y, predicted):
    return -np.abs(y - predicted).mean()

pathlib.Path("calls").write_text("")
model = make_pipeline(FunctionTransformer(features), Ridge(fit_intercept=True))
options = {"cv": KFold(3, shuffle=True), "scoring": make_scorer(error), "random_state": 0}
space = {"ridge__alpha": fw.Real(0.1, 99, log=True)}
search = fw.SearchCV(model, space, n_iter=4, store="s.db", **options).fit(X, y)
results, n_calls = search.results_, len(pathlib.Path("calls").read_text())
model.set_params(**search.best_params_)
true_score = cross_val_score(model, X, y, cv=search.splits_, scoring=options["scoring"]).mean()
""",
    **{name: text for name, text in MINIMIZE.items() if name != "main.py"},
}


@dataclass
class Edit:
    file: str
    old: str
    new: str
    #: What the warning must name; None if the search must resume.
    named: str | None
    environment: dict = field(default_factory=dict)


def in_main(old, new, named):
    return Edit("main.py", old, new, named)


BY_EVIDENCE = "and now scores"
EITHER = {
    "nothing": in_main("", "", None),
    "a comment": in_main("import numpy", "# A note.\nimport numpy", None),
    "a file": Edit("target.txt", "0.0", "2.0", "the file target.txt"),
    "the environment": Edit("main.py", "", "", BY_EVIDENCE, {"TARGET": "2"}),
    "a package": Edit(
        "site/package.py",
        "'1.0'\ndef value():\n    return 0.0",
        "'2.0'\ndef value():\n    return 2.5",
        "package 1.0 is now 2.0",
    ),
}
EDITS = {
    "minimize": EITHER
    | {
        "a docstring": in_main(
            "        import lazy", '        "A docstring."\n        import lazy', None
        ),
        "a comment above a class": in_main("class Penalty", "# A note.\nclass Penalty", None),
        "a docstring in a helper": Edit("helper.py", ":\n", ':\n    "A docstring."\n', None),
        "a docstring in a late import": Edit("lazy.py", ":\n", ':\n    "A docstring."\n', None),
        "a setting that is not read": Edit("config.py", "UNUSED = 1", "UNUSED = 22", None),
        "an argument": Edit("argument", "0.0", "2.0", BY_EVIDENCE),
        "a script": Edit(SCRIPT, "0.0", "2.0", f"the file {SCRIPT}"),
        "a module's setting": Edit("config.py", "1.0", "3.25", "the variable config.TARGET"),
        "a helper": Edit("helper.py", "0.0", "2.25", "the function offset"),
        "a late import": Edit("lazy.py", "0.0", "2.25", "the file lazy.py"),
        "an array": in_main("np.zeros(3)", "np.ones(3)", "the variable TABLE"),
        "a global": in_main("SCALE = 1.0", "SCALE = 1.0\nSCALE *= 2", "the variable SCALE"),
        "a closure": in_main("make(0.0)", "make(1.0)", "the variable doubled"),
        "a class": in_main("weight = 0.0", "weight = 2.0", "the variable Penalty.weight"),
        "a print": in_main(
            "        import lazy", "        print()\n        import lazy", "the function objective"
        ),
        "a budget beside the settings": in_main("n_trials=6", "n_trials=7", "args.n_trials"),
        "the direction": in_main("fw.minimize", "fw.maximize", "the direction"),
    },
    "SearchCV": EITHER
    | {
        "a docstring": in_main("def features(X):", 'def features(X):\n    "A docstring."', None),
        "workers": in_main("n_iter=4,", "n_iter=4, fit_timeout=99,", None),
        "the rows": in_main("POWER = 1.0", "POWER = 1.0\nX[7, 1] += 1", "the data X"),
        "the labels": in_main("POWER = 1.0", "POWER = 1.0\ny[7] += 1", "the data y"),
        "a setting": in_main("=True))", "=False))", "the estimator's ridge__fit_intercept"),
        "a step's function": in_main("(1 + scale", "(3 + scale", "the function features"),
        "a step's variable": in_main("POWER = 1.0", "POWER = 0.1", "the variable POWER"),
        "the metric's function": in_main("np.abs", "np.square", "the scorer score"),
        "the splitter": in_main("shuffle=True", "shuffle=False", "the splitter cv"),
        "the seed of the splits": in_main('"random_state": 0', '"random_state": 1', "the splits"),
    },
}
FILES = {"minimize": MINIMIZE, "SearchCV": SEARCH_CV}


def run(folder):
    os.chdir(folder)
    os.environ.update(json.loads(Path("environment").read_text()))
    sys.path[:0], sys.argv = [folder, f"{folder}/site"], ["main.py", Path("argument").read_text()]
    sys.dont_write_bytecode = True
    with warnings.catch_warnings(record=True, action="always") as caught:
        variables = runpy.run_path("main.py", run_name="__main__")
    results = variables["results"]
    report = {name: variables[name] for name in ("n_calls", "true_score")}
    report |= {"id": results.id, "best_score": results.best_score}
    report["guides"] = len(results.record.view.guides.points)
    report["warnings"] = [str(w.message) for w in caught if "Foldwise" in w.category.__name__]
    Path("report").write_text(json.dumps(report))


def run_or_explain(folder):
    try:
        run(folder)
    except BaseException:
        Path(folder, "report").write_text(json.dumps({"error": traceback.format_exc()}))


if __name__ == "__main__":
    import foldwise  # noqa: F401

    for folder in sys.argv[1:]:
        (process := PROCESSES.Process(target=run_or_explain, args=[folder])).start()
        process.join()
