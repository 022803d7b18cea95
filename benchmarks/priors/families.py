"""The models that get a prior, the ranges that it is learnt on, and how one fit is recorded.

The ranges are wider than the default spaces, so that the fits can show where those should end.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier, XGBRegressor

import foldwise as fw
from benchmarks.runs import RESULTS
from foldwise.models import Rows, adapter_for
from foldwise.models.adapter import Curve

STORED = RESULTS / "priors"
#: The sizes at which a booster's curve is recorded.
SIZES = np.geomspace(10, 1000, 22).round().astype(int).tolist()
#: A curve goes on this many sizes past its best, which is further than a search would take it.
_SIZES_PAST_BEST = 5
_TREES = 32


class _Turned(Exception):
    pass


def _short(number):
    return float(f"{number:.6g}")


def record_curve(model, table, has_classes):
    """At each size, the log loss and the count of wrong labels, or the root mean squared error."""
    adapter, losses, rough_losses, errors = adapter_for(model), [], [], []
    model.set_params(**{adapter.size_name(model): SIZES[-1]})

    def loss_at(size, predict):
        if not has_classes:
            residuals = predict("predict", table.X_valid, size) - table.y_valid
            return _short(np.mean(residuals**2) ** 0.5), None
        proba = predict("predict_proba", table.X_valid, size)
        of_truth = proba[np.arange(len(proba)), table.y_valid]
        loss = _short(-np.log(np.maximum(of_truth, 1e-15)).mean())
        return loss, int((proba.argmax(axis=1) != table.y_valid).sum())

    def visit(size, predict):
        loss, n_wrong = loss_at(size, predict)
        losses.append(loss)
        errors.append(n_wrong)
        if has_turned(size, losses):
            raise _Turned

    def should_end(size, predict):
        rough_losses.append(loss_at(size, predict)[0])
        return has_turned(size, rough_losses)

    def has_turned(size, losses):
        return size >= earliest and len(losses) - 1 - np.argmin(losses) >= _SIZES_PAST_BEST

    earliest = max(60, int(5 / adapter.learning_rate(model)), adapter.least_shared_size(model))
    curve = Curve(SIZES, visit, earliest, table.X_valid, should_end)
    with contextlib.suppress(_Turned):
        adapter.fit_curve(model, Rows(table.X, table.y, {}), curve)
    return {"losses": losses} | ({"errors": errors} if has_classes else {})


def record_forest(model, table, has_classes):
    """The squared error of an endless forest; that of n trees is `variance` / n higher."""
    model.fit(table.X, table.y)
    method = "predict_proba" if has_classes else "predict"
    trees = np.array([getattr(tree, method)(table.X_valid) for tree in model.estimators_])
    truth = np.eye(trees.shape[2])[table.y_valid] if has_classes else table.y_valid
    variance = trees.var(axis=0, ddof=1).mean()
    loss = np.mean((trees.mean(axis=0) - truth) ** 2) - variance / _TREES
    return {"losses": [_short(loss)], "variance": _short(variance)}


def record_svm(model, table, has_classes):
    """Gamma is recorded as a multiple of one over the number of columns."""
    model.set_params(gamma=model.gamma / table.n_columns)
    if not has_classes:
        predictions = model.fit(table.X, table.y).predict(table.X_valid)
        loss = np.mean((predictions - table.y_valid) ** 2) ** 0.5
    elif table.y.max() == 1:
        margins = model.fit(table.X, table.y).decision_function(table.X_valid)
        loss = 1 - roc_auc_score(table.y_valid, margins)
    else:
        loss = 1 - model.fit(table.X, table.y).score(table.X_valid, table.y_valid)
    return {"losses": [_short(loss)]}


class Family(NamedTuple):
    regressor: type
    classifier: type
    fixed: dict
    ranges: dict
    record: Callable
    #: The settings to fit on a small table. A larger one gets fewer.
    n_settings: int
    most_rows: int | None = None
    one_hot: bool = False
    #: A param that is off in those settings, and on in a third as many more.
    switch: str | None = None

    @property
    def all_ranges(self):
        return self.ranges | ({self.switch: fw.Int(0, 1)} if self.switch else {})


def _log(low, high):
    return fw.Real(low, high, log=True)


_RATE, _LAMBDA, _ALPHA = _log(0.008, 0.35), _log(1e-3, 100), _log(1e-3, 20)
_LEAVES, _LEAF_ROWS = fw.Int(3, 200, log=True), fw.Int(2, 200, log=True)
_FOREST = {"max_features": _log(0.05, 1), "min_samples_leaf": fw.Int(1, 60, log=True)}
_FEW_TREES = {"n_estimators": _TREES, "random_state": 0}

FAMILIES = {
    "xgboost": Family(
        XGBRegressor,
        XGBClassifier,
        {"n_jobs": 1, "random_state": 0},
        {
            "learning_rate": _RATE,
            "max_depth": fw.Int(2, 12, log=True),
            "min_child_weight": _log(0.03, 60),
            "subsample": fw.Real(0.4, 1),
            "colsample_bytree": fw.Real(0.2, 1),
            "reg_lambda": _LAMBDA,
            "reg_alpha": _ALPHA,
        },
        record_curve,
        48,
    ),
    "lightgbm": Family(
        LGBMRegressor,
        LGBMClassifier,
        {"n_jobs": 1, "random_state": 0, "verbose": -1, "subsample_freq": 1},
        {
            "learning_rate": _RATE,
            "num_leaves": _LEAVES,
            "min_child_samples": _LEAF_ROWS,
            "subsample": fw.Real(0.4, 1),
            "colsample_bytree": fw.Real(0.2, 1),
            "reg_lambda": _LAMBDA,
            "reg_alpha": _ALPHA,
        },
        record_curve,
        48,
        switch="extra_trees",
    ),
    "catboost": Family(
        CatBoostRegressor,
        CatBoostClassifier,
        {"thread_count": 1, "verbose": False, "allow_writing_files": False},
        {
            "learning_rate": _RATE,
            "depth": fw.Int(2, 9),
            "l2_leaf_reg": _log(0.2, 60),
            "random_strength": _log(0.03, 20),
        },
        record_curve,
        12,
        most_rows=10_000,
    ),
    "hist_gradient_boosting": Family(
        ensemble.HistGradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        {"early_stopping": False, "random_state": 0},
        {
            "learning_rate": _RATE,
            "max_leaf_nodes": _LEAVES,
            "min_samples_leaf": _LEAF_ROWS,
            "max_features": fw.Real(0.1, 1),
            "l2_regularization": _LAMBDA,
        },
        record_curve,
        24,
    ),
    "random_forest": Family(
        ensemble.RandomForestRegressor,
        ensemble.RandomForestClassifier,
        _FEW_TREES,
        _FOREST,
        record_forest,
        16,
        most_rows=16_000,
    ),
    "extra_trees": Family(
        ensemble.ExtraTreesRegressor,
        ensemble.ExtraTreesClassifier,
        _FEW_TREES,
        _FOREST,
        record_forest,
        16,
        most_rows=16_000,
    ),
    "svm": Family(
        SVR,
        SVC,
        {"max_iter": 300_000},
        {"C": _log(1e-2, 1e3), "gamma": _log(1e-4, 20)},
        record_svm,
        32,
        most_rows=2500,
        one_hot=True,
    ),
}
