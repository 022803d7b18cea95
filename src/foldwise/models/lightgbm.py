"""LightGBM's scikit-learn models."""

import ctypes
import ctypes.util
import functools
import json
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.models.adapter import (
    Adapter,
    Ranges,
    Rows,
    Stop,
    for_both_tasks,
    leaves_range,
    log_range,
)
from foldwise.models.curves import Curve, Predict
from foldwise.models.lightgbm_curves import CurveCallback
from foldwise.space import Int, Real

_PLAIN_BOOSTING = ("gbdt", "gbrt", "goss")


@functools.cache
def _aliases() -> dict[str, list[str]]:
    """For every name that LightGBM knows, all the names of that parameter, strongest first.

    Only its C API tells them. The shared library lies in the package, or, where conda has
    installed it, among the environment's libraries.
    """
    import lightgbm

    in_package = next(Path(lightgbm.__file__).parent.glob("*/lib_lightgbm.*"), None)
    library = ctypes.CDLL(str(in_package or ctypes.util.find_library("_lightgbm")))
    text, length = ctypes.create_string_buffer(1 << 20), ctypes.c_int64()
    library.LGBM_DumpParamAliases(ctypes.c_int64(len(text)), ctypes.byref(length), text)
    groups = [[main, *others] for main, others in json.loads(text.value).items()]
    return {name: group for group in groups for name in group}


def _name_in_force(model: Any, name: str) -> str:
    params = model.get_params(deep=False)
    given = [alias for alias in _aliases().get(name, []) if params.get(alias) is not None]
    # The Python package reads these three only when it finds no other name for them.
    strong = [alias for alias in given if alias not in ("n_estimators", "n_jobs", "objective")]
    return (strong or given or [name])[0]


def _value(model: Any, name: str) -> Any:
    return model.get_params(deep=False).get(_name_in_force(model, name))


def _space(model: Any) -> Ranges:
    ranges: Ranges = {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": log_range(0.01, 0.3),
        **leaves_range("num_leaves", _value(model, "max_depth")),
        "min_child_samples": Int(2, 100, log=True),
        "colsample_bytree": Real(0.2, 1),
        "reg_lambda": log_range(1e-3, 30),
        "reg_alpha": log_range(1e-3, 10),
    }
    boosting = str(_value(model, "boosting_type")).lower()
    by_gradient = "goss" in (boosting, str(_value(model, "data_sample_strategy")).lower())
    shares = [_value(model, f"{side}_bagging_fraction") for side in ("pos", "neg")]
    by_class = any(share is not None and share < 1 for share in shares)
    if not (by_gradient or by_class):
        # LightGBM ignores `subsample` unless `subsample_freq` is set.
        ranges["subsample"] = Real(0.5, 1)
        ranges["subsample_freq"] = [_value(model, "subsample_freq") or 1]
    if boosting in ("rf", "random_forest"):
        # A forest has no learning rate, and is refused unless its trees see different data.
        del ranges["learning_rate"]
        ranges["colsample_bytree"] = Real(0.2, 0.99)
    return ranges


class _TreeCounter:
    """A callback that notes how many iterations the model holds after each round.

    LightGBM discards a round that finds no split and carries on, so the two counts can differ.
    """

    def __init__(self) -> None:
        self.after_round: list[int] = []

    def __call__(self, environment: Any) -> None:
        self.after_round.append(environment.model.current_iteration())


class LightGBM(Adapter):
    library = "lightgbm"
    spaces = dict.fromkeys([*for_both_tasks("LGBM"), "LGBMRanker"], _space)
    rankers = ("LGBMRanker",)
    sharing = stopping = (*for_both_tasks("LGBM"), *rankers)
    stopping_names = (
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    )

    def prior_name(self, model: Any) -> str | None:
        is_plain = self.can_stop(model) and _value(model, "boosting_type") in _PLAIN_BOOSTING
        return "lightgbm" if is_plain and not self.is_ranker(model) else None

    def name_in_force(self, model: Any, name: str) -> str:
        return _name_in_force(model, name)

    def known_names(self, model: Any) -> Collection[str] | None:
        # The Python package adds this name to those of the library.
        return {*_aliases(), "eval_at"} if self.is_own(model) else None

    def can_share(self, model: Any) -> bool:
        # Dart rescales its earlier trees, and a forest averages over all of them.
        return (
            super().can_share(model)
            and _value(model, "boosting_type") in _PLAIN_BOOSTING
            and not _value(model, "early_stopping_round")
        )

    def fit_shared(self, model: Any, rows: Rows, sizes: Sequence[int]) -> Predict:
        trees = _TreeCounter()
        model.fit(rows.X, rows.y, callbacks=[trees], **rows.keywords)

        def predict(method: str, X: Any, size: int) -> Any:
            return getattr(model, method)(X, num_iteration=trees.after_round[size - 1])

        return predict

    def learning_rate(self, model: Any) -> float | None:
        # With any of these, the wrapper's predictions are not those of a validation set.
        own_objective = callable(_value(model, "objective"))
        params = model.get_params(deep=False)
        for_predicting = any(name.startswith("pred") for name in params)
        if own_objective or for_predicting or _value(model, "linear_tree"):
            return None
        return _value(model, "learning_rate")

    def fit_curve(self, model: Any, rows: Rows, curve: Curve) -> None:
        callback = CurveCallback(curve, np.unique(rows.y) if is_classifier(model) else None)
        # Its own metric would be worked out after every round, and changes no tree.
        model.set_params(**{_name_in_force(model, "metric"): "None"})
        model.fit(rows.X, rows.y, callbacks=[callback], **rows.keywords)

    def query_keywords(self, queries: np.ndarray, weights: Any) -> dict[str, Any]:
        return {"group": np.unique(queries, return_counts=True)[1]}

    def fit_until_stopped(self, model: Any, rows: Rows, stop: Rows, patience: int) -> Stop:
        trees, callbacks = _TreeCounter(), rows.keywords.get("callbacks") or []
        # Given as a parameter, the patience is combined with LightGBM's other options for
        # stopping. A callback of the user's own carries such options itself.
        own = any(map(_stops, callbacks))
        model.set_params(**{_name_in_force(model, "early_stopping_round"): 0 if own else patience})
        keywords = rows.keywords | {"callbacks": [*callbacks, trees]}
        if self.is_ranker(model):
            keywords["eval_group"] = [stop.keywords["group"]]
        elif model.class_weight is not None:
            keywords["eval_class_weight"] = [_class_weight_among(model.class_weight, stop.y)]
        with warnings.catch_warnings():
            # Its successor in LightGBM 4.7, eval_y, does not encode class labels.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            model.fit(
                rows.X,
                rows.y,
                eval_set=[(stop.X, stop.y)],
                eval_sample_weight=[stop.weights],
                eval_init_score=[stop.keywords.get("init_score")],
                **keywords,
            )
        # The model keeps as many iterations as the number of its best round. After a discarded
        # round, that many were reached only in a later round.
        fitted = len(trees.after_round)
        kept = model.booster_.current_iteration()
        rounds = trees.after_round.index(kept) + 1 if model.best_iteration_ else fitted
        return Stop(rounds, fitted == _value(model, "n_estimators"))

    def params_without_stopping(self, model: Any) -> dict[str, Any]:
        name = _name_in_force(model, "early_stopping_round")
        return {name: 0} if _value(model, name) else {}

    def keywords_without_stopping(self, keywords: dict[str, Any]) -> dict[str, Any]:
        return {
            name: [c for c in value if not _stops(c)]
            if value is not None and name.rpartition("__")[2] == "callbacks"
            else value
            for name, value in keywords.items()
        }


def _stops(callback: Any) -> bool:
    import lightgbm

    return isinstance(callback, type(lightgbm.early_stopping(1)))


def _class_weight_among(class_weight: Any, y: Any) -> Any:
    """A dict of weights is refused if it names a class that the rows lack."""
    if not isinstance(class_weight, dict):
        return class_weight
    return {label: class_weight.get(label, 1) for label in np.unique(y).tolist()}
