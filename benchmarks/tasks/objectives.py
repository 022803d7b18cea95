"""Real tuning problems with one score and no folds. Each returns a loss and a space for a seed.

The tables are those of the package simple-hpo-bench. LCBench (Zimmer et al. 2021) is used through
the surrogate of YAHPO Gym (Pfisterer et al. 2022), whose folder `lcbench` has `model.onnx` and
`encoding.json`.
"""

import functools
import json
from pathlib import Path

import numpy as np
import onnxruntime
from hpo_benchmarks import HPOBench, HPOLib, NASBench201
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from benchmarks.tasks import small
from benchmarks.tasks.task import encoded

LCBENCH_EPOCHS = 52
LCBENCH_SPACE = {
    "batch_size": fw.Int(16, 512, log=True),
    "learning_rate": fw.Real(1e-4, 0.1, log=True),
    "momentum": fw.Real(0.1, 0.99),
    "weight_decay": fw.Real(1e-5, 0.1),
    "num_layers": fw.Int(1, 5),
    "max_units": fw.Int(64, 1024, log=True),
    "max_dropout": fw.Real(0, 1),
}
_MODELS = {
    "linear": functools.partial(LogisticRegression, max_iter=50),
    "neighbours": KNeighborsClassifier,
    "svm": functools.partial(SVC, max_iter=5000),
    "tree": functools.partial(DecisionTreeClassifier, random_state=0),
}
#: The polynomial kernel is one draw in twelve.
_BRANCHED_SPACE = {
    "model": list(_MODELS),
    "class_weight": fw.Choice([None, "balanced"], when={"model": ["linear", "svm", "tree"]}),
    "C": fw.Real(1e-3, 1e3, log=True, when={"model": ["linear", "svm"]}),
    "kernel": fw.Choice(["linear", "rbf", "poly"], when={"model": "svm"}),
    "gamma": fw.Real(1e-4, 10, log=True, when={"kernel": ["rbf", "poly"]}),
    "degree": fw.Int(2, 5, when={"kernel": "poly"}),
    "coef0": fw.Real(0, 2, when={"kernel": "poly"}),
    "n_neighbors": fw.Int(1, 60, log=True, when={"model": "neighbours"}),
    "max_depth": fw.Int(1, 20, when={"model": "tree"}),
    "min_samples_leaf": fw.Int(1, 50, log=True, when={"model": "tree"}),
}


@functools.cache
def _table(kind, dataset):
    return kind(dataset_name=dataset)


def _tabulated(kind, dataset, seed):
    bench = _table(kind, dataset)
    bench.reseed(seed)
    (metric,) = bench.metric_names
    sign = 1 if bench.directions[metric] == "minimize" else -1
    space = {
        name: fw.Choice(values) if bench.param_types[name] is str else fw.Ordinal(values)
        for name, values in bench.search_space.items()
    }
    return lambda params: sign * bench(params)[metric], space


@functools.cache
def _surrogate(folder):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)


def lcbench_codes(folder):
    codes = json.loads(Path(folder, "encoding.json").read_text())["OpenML_task_id"]
    return {f"LCBench {name}": code for name, code in codes.items()}


def lcbench_losses(folder, code, rows):
    """Return minus the accuracy for each row, which has an epoch and then the params."""
    inputs = {"x_cat": np.full((len(rows), 1), code, np.int32), "x_cont": np.float32(rows)}
    return (-_surrogate(folder).run(None, inputs)[0][:, 1]).tolist()


def _last_epoch(folder, code, seed):
    def loss(params):
        return lcbench_losses(folder, code, [[LCBENCH_EPOCHS, *map(params.get, LCBENCH_SPACE)]])[0]

    return loss, LCBENCH_SPACE


@functools.cache
def _encoded_rows(make_task):
    task = make_task()
    encode = encoded(SVC())[0].fit(task.X)
    X, X_held = encode.transform(task.X[:400]), encode.transform(task.X_held[:600])
    return X, task.y[:400], X_held, task.y_held[:600]


def _branched(make_task, seed):
    X, y, X_held, y_held = _encoded_rows(make_task)

    def loss(params):
        own = {name: value for name, value in params.items() if name != "model"}
        predicted = _MODELS[params["model"]](**own).fit(X, y).predict(X_held)
        return -balanced_accuracy_score(y_held, predicted)

    return loss, _BRANCHED_SPACE


def tabulated():
    return {
        f"{kind.__name__} {dataset}": functools.partial(_tabulated, kind, dataset)
        for kind in (HPOBench, HPOLib, NASBench201)
        for dataset in kind.available_dataset_names
    }


def lcbench(folder):
    codes = lcbench_codes(folder)
    return {name: functools.partial(_last_epoch, folder, code) for name, code in codes.items()}


def branched():
    """A choice among four classifiers, with nested conditions, on 400 rows."""
    tasks = small.cells, small.email, small.mlc_churn, small.hpc_data, small.attrition
    tasks += small.wa_churn, small.credit_data
    return {f"branched {task.__name__}": functools.partial(_branched, task) for task in tasks}


def development(problems):
    """Every other problem of a collection guided the defaults."""
    return dict(list(problems.items())[::2])


def set_aside(problems):
    return dict(list(problems.items())[1::2])
