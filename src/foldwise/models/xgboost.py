"""XGBoost's scikit-learn models."""

import contextlib
import copy
import functools
import json
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from foldwise.models.adapter import (
    LARGE_FROM_ROWS,
    Adapter,
    Curve,
    Features,
    Predict,
    Ranges,
    Rows,
    RunningSums,
    Stop,
    for_both_tasks,
)
from foldwise.models.priors import Traits
from foldwise.space import Int, Real

#: XGBoost lists its param names, but not which are aliases. These pairs are from its manual.
_ALIASES = {
    "learning_rate": "eta",
    "reg_lambda": "lambda",
    "reg_alpha": "alpha",
    "gamma": "min_split_loss",
    "n_jobs": "nthread",
    "random_state": "seed",
}
#: The values that None stands for, from XGBoost's manual.
_DEFAULTS = {
    "learning_rate": 0.3,
    "max_depth": 6,
    "min_child_weight": 1,
    "subsample": 1,
    "colsample_bytree": 1,
    "reg_lambda": 1,
    "reg_alpha": 0,
}
_UNLIMITED_DEPTH = 64
_OCCASIONAL_PARAMS = {"max_bin": 256, "tweedie_variance_power": 1.5}
#: Callbacks, early stopping and updaters are left out: they may end the fit or change earlier
#: trees.
_SAFE_PARAMS = """
    aft_loss_distribution aft_loss_distribution_scale base_score booster colsample_bylevel
    colsample_bynode colsample_bytree device disable_default_eval_metric enable_categorical
    eval_metric feature_types feature_weights gamma grow_policy huber_slope importance_type
    interaction_constraints lambdarank_normalization lambdarank_num_pair_per_sample
    lambdarank_pair_method learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step
    max_depth max_leaves min_child_weight missing monotone_constraints multi_strategy n_estimators
    n_jobs ndcg_exp_gain num_class num_parallel_tree objective quantile_alpha random_state
    reg_alpha reg_lambda sampling_method scale_pos_weight subsample tree_method
    tweedie_variance_power validate_parameters verbosity
"""
#: Each of these settings brings parameters of its own into a booster's configuration.
_SETTINGS_WITH_PARAMETERS: list[dict[str, Any]] = [
    {},
    {"booster": "dart"},
    {"booster": "gblinear"},
    {"booster": "gblinear", "updater": "coord_descent"},
    {"tree_method": "exact"},
    {"objective": "count:poisson"},
    {"objective": "rank:ndcg"},
    {"objective": "reg:pseudohubererror"},
    {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
    {"objective": "reg:tweedie"},
    {"objective": "survival:aft"},
]


def _space(model: Any) -> Ranges:
    ranges = {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": Real(0.01, 0.3, log=True),
        "reg_lambda": Real(1e-3, 30, log=True),
        "reg_alpha": Real(1e-3, 10, log=True),
    }
    trees = {
        "max_depth": Int(2, 12),
        "min_child_weight": Real(0.03, 30, log=True),
        "subsample": Real(0.5, 1),
        "colsample_bytree": Real(0.3, 1),
    }
    if model.objective == "reg:tweedie":
        ranges["tweedie_variance_power"] = Real(1.1, 1.9)
    return ranges if model.booster == "gblinear" else ranges | trees


class XGBoost(Adapter):
    library = "xgboost"
    spaces = dict.fromkeys([*for_both_tasks("XGB"), "XGBRanker"], _space) | dict.fromkeys(
        for_both_tasks("XGBRF")
    )
    occasional_params = _OCCASIONAL_PARAMS
    rankers = ("XGBRanker",)
    sharing = stopping = (*for_both_tasks("XGB"), *rankers)
    safe_params = frozenset(_SAFE_PARAMS.split())
    stopping_names = ("early_stopping_rounds",)
    offset_name = "base_margin"

    def suited(self, model: Any, ranges: Ranges, features: Features) -> Ranges:
        has_bins = model.booster != "gblinear" and model.tree_method != "exact"
        if has_bins and model.max_bin is None and (features.n_rows or 0) >= LARGE_FROM_ROWS:
            # A search starts from the second of two choices, and fewer bins are faster.
            ranges["max_bin"] = [1024, 256]
        return ranges

    def prior_name(self, model: Any) -> str | None:
        is_plain = self.can_stop(model) and model.booster in (None, "gbtree")
        return "xgboost" if is_plain and not self.is_ranker(model) else None

    def as_number(self, model: Any, name: str, value: Any, traits: Traits) -> Any:
        if name == "max_depth" and value == 0:
            return _UNLIMITED_DEPTH
        return _DEFAULTS[name] if value is None else value

    def fits_at_once(self, model: Any) -> float:
        return np.inf if model.get_params(deep=False).get("device") in (None, "cpu") else 0

    def name_in_force(self, model: Any, name: str) -> str:
        # The booster takes its parameters in alphabetical order, so the last name prevails.
        given = model.get_params(deep=False)
        aliases = next((pair for pair in _ALIASES.items() if name in pair), ())
        return max([name, *(alias for alias in aliases if given.get(alias) is not None)])

    def known_names(self, model: Any) -> Collection[str] | None:
        return _booster_names() if self.is_own(model) else None

    def main_name(self, name: str) -> str:
        return next((main for main, alias in _ALIASES.items() if alias == name), name)

    def can_share(self, model: Any) -> bool:
        # Dart rescales its earlier trees, and a linear booster has none.
        return super().can_share(model) and model.booster in (None, "gbtree")

    def predict_with_offset(self, model: Any, method: str, X: Any, offset: Any) -> Any:
        return getattr(model, method)(X, base_margin=offset)

    def fit_shared(self, model: Any, rows: Rows, sizes: Sequence[int]) -> Predict:
        model.fit(rows.X, rows.y, **rows.keywords)
        return lambda method, X, size: getattr(model, method)(X, iteration_range=(0, size))

    def learning_rate(self, model: Any) -> float | None:
        rate = model.get_params()[self.name_in_force(model, "learning_rate")]
        return _DEFAULTS["learning_rate"] if rate is None else rate

    def fit_curve(self, model: Any, rows: Rows, curve: Curve) -> None:
        from xgboost.callback import TrainingCallback

        def add_trees(X: Any, start: int, end: int, margin: Any) -> Any:
            trees = start, end
            return model.predict(X, output_margin=True, iteration_range=trees, base_margin=margin)

        margins = RunningSums(add_trees)

        def predict(method: str, X: Any, size: int) -> Any:
            # The last tree is left to XGBoost, which then also applies the objective's link.
            margin = margins(X, size - 1)
            return getattr(model, method)(X, iteration_range=(size - 1, size), base_margin=margin)

        class Visitor(TrainingCallback):
            def after_iteration(self, booster: Any, epoch: int, evals_log: Any) -> bool:
                if epoch + 1 in curve.sizes:
                    # The model is given its booster only when the fit ends.
                    model.get_booster = lambda: booster
                    curve.visit(epoch + 1, predict)
                return False

        try:
            model.set_params(callbacks=[Visitor()]).fit(rows.X, rows.y, **rows.keywords)
        finally:
            # These refer back to the model, and would keep its data until a garbage collection.
            model.callbacks = None
            vars(model).pop("get_booster", None)

    def query_keywords(self, queries: np.ndarray, weights: Any) -> dict[str, Any]:
        if weights is None:
            return {"qid": queries}
        # XGBoost weights whole queries.
        by_query = pd.Series(np.asarray(weights)).groupby(queries)
        return {"qid": queries, "sample_weight": by_query.mean().to_numpy()}

    def fit_until_stopped(self, model: Any, rows: Rows, stop: Rows, patience: int) -> Stop:
        from xgboost.callback import EarlyStopping

        own = next(filter(_is_stopper, model.callbacks or []), None)
        if own is None:
            stopper = EarlyStopping(rounds=patience, maximize=_is_maximised(model, None, stop.y))
        else:
            # The options of the user's own callback can be read only from its attributes.
            stopper = copy.deepcopy(own)
            stopper.rounds = patience
            if getattr(stopper, "maximize", True) is None:
                name = getattr(stopper, "metric_name", None)
                stopper.maximize = _is_maximised(model, name, stop.y)
        others = [callback for callback in model.callbacks or [] if not _is_stopper(callback)]
        keywords: dict[str, Any] = {"verbose": False} | rows.keywords
        if self.is_ranker(model):
            if (queries := stop.keywords.get("qid")) is None:
                # A ranker reads queries from this column of its X, but not of an `eval_set`.
                stop, queries = stop._replace(X=stop.X.drop(columns="qid")), stop.X["qid"]
            keywords["eval_qid"] = [queries]
        model.set_params(early_stopping_rounds=None, callbacks=[*others, stopper]).fit(
            rows.X,
            rows.y,
            eval_set=[(stop.X, stop.y)],
            sample_weight_eval_set=[stop.weights],
            base_margin_eval_set=[stop.keywords.get("base_margin")],
            **keywords,
        )
        curve = next(iter(model.evals_result()["validation_0"].values()))
        at_ceiling = len(curve) == model.get_num_boosting_rounds()
        # A linear booster cannot go back to its best round.
        if model.booster == "gblinear":
            return Stop(len(curve), at_ceiling)
        # The best round counts the trees of any earlier model that the fit has continued.
        n_earlier = 0 if (earlier := keywords.get("xgb_model")) is None else _n_rounds(earlier)
        return Stop(max(int(model.best_iteration) + 1 - n_earlier, 1), at_ceiling)

    def params_without_stopping(self, model: Any) -> dict[str, Any]:
        params: dict[str, Any] = {}
        if model.early_stopping_rounds:
            params["early_stopping_rounds"] = None
        if any(map(_is_stopper, model.callbacks or [])):
            params["callbacks"] = [c for c in model.callbacks if not _is_stopper(c)] or None
        return params


def _n_rounds(earlier: Any) -> int:
    """Return the rounds of a model that a fit continues: a file, a booster or an estimator."""
    import xgboost

    if isinstance(earlier, xgboost.XGBModel):
        earlier = earlier.get_booster()
    if not isinstance(earlier, xgboost.Booster):
        earlier = xgboost.Booster(model_file=earlier)
    return int(earlier.num_boosted_rounds())


def _is_stopper(callback: Any) -> bool:
    from xgboost.callback import EarlyStopping

    return isinstance(callback, EarlyStopping)


def _is_maximised(model: Any, metric_name: str | None, y: Any) -> bool | None:
    """Return whether the user's `eval_metric` is higher for right predictions than wrong ones.

    XGBoost assumes that such a function is a loss. None leaves the choice to XGBoost.
    """
    given = model.eval_metric if isinstance(model.eval_metric, Sequence) else [model.eval_metric]
    metric: Any = next(filter(callable, given), None)
    if metric is None or metric_name not in (None, metric.__name__):
        return None
    truth = np.asarray(y, dtype=np.float32)
    right, wrong = truth, truth.max() + truth.min() - truth
    if is_classifier(model):
        right, wrong = 0.1 + 0.8 * truth, 0.9 - 0.8 * truth
    attempts = [(right, wrong)]
    if is_classifier(model) and truth.ndim == 1 and truth.max() > 1:
        # With several classes a metric gets probabilities, or with "multi:softmax", labels.
        n_classes = int(truth.max()) + 1
        right = 0.9 * np.eye(n_classes)[truth.astype(int)] + 0.1 / n_classes
        attempts = [(right, np.roll(right, 1, axis=1)), (truth, (truth + 1) % n_classes)]
    for right, wrong in attempts:
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            gain = metric(truth, right) - metric(truth, wrong)
            if gain > 0 or gain < 0:
                return bool(gain > 0)
    return None


@functools.cache
def _booster_names() -> frozenset[str] | None:
    """Return the param names in the configurations of untrained boosters, or None.

    The layout of a configuration is XGBoost's own, so it counts only if it has the usual names.
    """
    import xgboost

    names = set(xgboost.get_config())
    for settings in _SETTINGS_WITH_PARAMETERS:
        # A release may have dropped one of these settings, and its params with it.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            booster = xgboost.Booster({"num_feature": 1} | settings)
            # The hook is called with each nested dict, and so collects all their keys.
            json.loads(booster.save_config(), object_hook=names.update)
    return frozenset(names) if names >= {*_ALIASES.values(), *_DEFAULTS} else None
