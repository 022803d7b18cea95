"""Stop boosting on rows held out from the training fold."""

import inspect
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from foldwise.estimator.ensembles import LIGHTGBM_OVERRIDES
from foldwise.estimator.folds import Split
from foldwise.estimator.models import class_name


def in_time_order(splits: list[Split]) -> bool:
    """Whether every fold validates on rows that come after all its training rows."""
    return all(train.max() < test.min() for train, test in splits)


def hold_out(
    train: np.ndarray, fraction: float, labels: Any, groups: Any, ordered: bool, seed: int
) -> Split:
    """Part a fold's training rows into those to fit and those to stop on.

    `labels` (None for regression) and `groups` are for those rows. Whole groups are held out;
    in time order, the latest rows are; otherwise each class gives its share.
    """
    rng, n = np.random.default_rng(seed), len(train)
    classes = np.zeros(n, int) if labels is None else pd.factorize(labels)[0]
    units = np.arange(n) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    n_units, stop = units.max() + 1, np.zeros(n, dtype=bool)
    if ordered:
        stop = np.isin(units, units[np.argsort(train)[-max(1, round(fraction * n)) :]])
    elif groups is None:
        for label in range(classes.max() + 1):
            rows = rng.permutation(np.flatnonzero(classes == label))
            stop[rows[: max(1, round(fraction * len(rows)))]] = True
    elif n_units > 1:
        count = int(np.clip(round(1 / fraction), 2, min(n_units, np.bincount(classes).max())))
        splitter = StratifiedGroupKFold(max(count, 2), shuffle=True, random_state=seed)
        parts = (rows for _, rows in splitter.split(train, classes, units) if len(rows))
        stop[max(parts, key=lambda rows: len(np.unique(classes[rows])))] = True
    # The model must see every class, even at the cost of the stopping rows.
    stop &= ~np.isin(units, units[~np.isin(classes, classes[~stop])])
    if not stop.any():
        raise ValueError(
            f"early_stopping_rounds finds no rows to hold out among a fold's {n} training rows "
            "without splitting a group or losing a class. Use fewer folds, or no early stopping."
        )
    return train[~stop], train[stop]


class Stopper(ABC):
    """How one library stops early."""

    size = "n_estimators"

    @abstractmethod
    def keywords(self, model: Any, patience: int, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        """Set the model to stop early, and return what its `fit` needs for that."""

    @abstractmethod
    def rounds(self, model: Any) -> int:
        """The rounds that the fitted model predicts with."""

    def fixed(self, model: Any, rounds: int) -> dict[str, Any]:
        """The params that make a model run for just so many rounds."""
        return {self.size: rounds}


class _XGBoost(Stopper):
    def keywords(self, model: Any, patience: int, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        model.set_params(early_stopping_rounds=patience)
        weighted = {} if weights is None else {"sample_weight_eval_set": [weights]}
        return {"eval_set": [(X, y)], "verbose": False} | weighted

    def rounds(self, model: Any) -> int:
        if model.booster == "gblinear":
            return int(model.get_booster().num_boosted_rounds())
        return int(model.best_iteration) + 1

    def fixed(self, model: Any, rounds: int) -> dict[str, Any]:
        return {self.size: rounds, "early_stopping_rounds": None}


class _LightGBM(Stopper):
    def keywords(self, model: Any, patience: int, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        import lightgbm

        # LightGBM 4.7 renamed the argument, and warns of the old name.
        renamed = "eval_X" in inspect.signature(model.fit).parameters
        return ({"eval_X": (X,), "eval_y": (y,)} if renamed else {"eval_set": [(X, y)]}) | {
            "eval_sample_weight": None if weights is None else [weights],
            "callbacks": [lightgbm.early_stopping(patience, verbose=False)],
        }

    def rounds(self, model: Any) -> int:
        return int(model.best_iteration_ or model.n_estimators_)

    def fixed(self, model: Any, rounds: int) -> dict[str, Any]:
        aliases = LIGHTGBM_OVERRIDES - {"boosting", "boost"}
        return {self.size: rounds} | dict.fromkeys(aliases & model.get_params().keys())


class _HistGradientBoosting(Stopper):
    size = "max_iter"

    def keywords(self, model: Any, patience: int, X: Any, y: Any, weights: Any) -> dict[str, Any]:
        model.set_params(early_stopping=True, n_iter_no_change=patience)
        return {"X_val": X, "y_val": y, "sample_weight_val": weights}

    def rounds(self, model: Any) -> int:
        return int(model.n_iter_)

    def fixed(self, model: Any, rounds: int) -> dict[str, Any]:
        return {self.size: rounds, "early_stopping": False}


_STOPPERS: dict[str, Stopper] = {
    f"{family}{task}": stopper
    for family, stopper in {
        "xgboost.XGB": _XGBoost(),
        "lightgbm.LGBM": _LightGBM(),
        "sklearn.HistGradientBoosting": _HistGradientBoosting(),
    }.items()
    for task in ("Classifier", "Regressor")
}


def stopper_for(model: Any) -> Stopper | None:
    return _STOPPERS.get(class_name(model))
