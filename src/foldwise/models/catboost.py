"""CatBoost's scikit-learn models."""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import is_classifier

from foldwise import system
from foldwise.models.adapter import Adapter, Curve, Predict, Ranges, Rows, Stop, for_both_tasks
from foldwise.models.priors import Traits
from foldwise.space import Int, Real

#: CatBoost has no public list of its aliases. These are from its manual.
_ALIASES = {
    "iterations": ("n_estimators", "num_boost_round", "num_trees"),
    "learning_rate": ("eta",),
    "depth": ("max_depth",),
    "l2_leaf_reg": ("reg_lambda",),
    "loss_function": ("objective",),
}
#: The values of unset params. The learning rate is the one used when `l2_leaf_reg` is set.
_DEFAULTS = {"learning_rate": 0.03, "depth": 6, "l2_leaf_reg": 3, "random_strength": 1}
#: Unless they are set, CatBoost lowers these two for fewer trees than `_LEAST_LARGE`.
_LOWERED_WHEN_SMALL, _LEAST_LARGE = ("leaf_estimation_iterations", "max_ctr_complexity"), 200
#: Some other params make later trees rescale earlier ones, or validation rows change the fit.
_SAFE_PARAMS = """
    allow_const_label allow_writing_files approx_on_full_history auto_class_weights
    bagging_temperature boost_from_average boosting_type bootstrap_type border_count cat_features
    class_names class_weights colsample_bylevel combinations_ctr ctr_target_border_count depth
    eval_metric feature_border_type feature_weights fold_len_multiplier fold_permutation_block
    grow_policy has_time ignored_features iterations l2_leaf_reg leaf_estimation_backtracking
    leaf_estimation_iterations leaf_estimation_method learning_rate logging_level loss_function
    max_bin max_ctr_complexity max_leaves metric_period min_child_samples min_data_in_leaf
    model_size_reg mvs_reg name nan_mode num_leaves one_hot_max_size per_float_feature_quantization
    random_seed random_state random_strength rsm sampling_frequency scale_pos_weight score_function
    silent simple_ctr subsample task_type thread_count train_dir used_ram_limit verbose
"""
#: The losses with one target, each with a regressor's function from raw sums to predictions.
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(["Logloss", "MultiClass", "MultiClassOneVsAll"], np.asarray),
    **dict.fromkeys(["RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq"], np.asarray),
    **dict.fromkeys(["Poisson", "Tweedie"], np.exp),
}


def _space(model: Any) -> Ranges:
    return {
        "iterations": Int(100, 1000, log=True),
        "learning_rate": Real(0.01, 0.3, log=True),
        "depth": Int(3, 8),
        "l2_leaf_reg": Real(0.5, 30, log=True),
        "random_strength": Real(0.1, 10, log=True),
    }


class CatBoost(Adapter):
    library = "catboost"
    spaces = dict.fromkeys(for_both_tasks("CatBoost"), _space)
    sharing = stopping = for_both_tasks("CatBoost")
    safe_params = frozenset(_SAFE_PARAMS.split())
    offset_name = "baseline"
    stopping_names = ("early_stopping_rounds", "od_type", "od_wait", "od_pval")
    plain_keywords = ("sample_weight", "cat_features", "verbose", "silent", "logging_level")

    def prior_name(self, model: Any) -> str | None:
        is_plain = model.get_params().get("grow_policy") in (None, "SymmetricTree")
        return "catboost" if self.can_stop(model) and is_plain else None

    def own_metric(self, model: Any) -> str | None:
        return ("accuracy" if is_classifier(model) else "r2") if self.is_own(model) else None

    def as_number(self, model: Any, name: str, value: Any, traits: Traits) -> Any:
        return _DEFAULTS[name] if value is None else value

    def default_size(self, model: Any) -> int:
        return 1000

    def size_name(self, model: Any) -> str:
        return self.name_in_force(model, "iterations")

    def _value(self, model: Any, name: str) -> Any:
        return model.get_params().get(self.name_in_force(model, name))

    def _loss(self, model: Any) -> str:
        """Return the loss's name without options, or "RMSE" for any default: all are in `LINKS`."""
        return str(self._value(model, "loss_function") or "RMSE").partition(":")[0]

    def name_in_force(self, model: Any, name: str) -> str:
        # CatBoost rejects two aliases of one param, and lists only the names that it was given.
        given = model.get_params()
        return next((alias for alias in _ALIASES.get(name, ()) if alias in given), name)

    def main_name(self, name: str) -> str:
        return next((main for main, aliases in _ALIASES.items() if name in aliases), name)

    def threads_name(self, model: Any) -> str:
        return "thread_count"

    def cap_threads(self, n_threads: int) -> None:
        """Limit the threads by making CatBoost count the cores under a narrow CPU affinity.

        CatBoost reads no environment variable, and counts its cores only once. So this caps every
        later fit and prediction, also inside an objective. Only Linux can set the affinity.
        """
        import catboost

        # A release that counts in another way only takes more threads.
        with system.on_few_cores(n_threads), contextlib.suppress(Exception):
            catboost.Pool([[0.0]])

    def unset_by_size(self, model: Any) -> list[str]:
        names = ("learning_rate", *_LOWERED_WHEN_SMALL)
        return [name for name in names if self._value(model, name) is None]

    def can_share(self, model: Any) -> bool:
        params = model.get_params()
        # CatBoost chooses a learning rate by the size, unless the penalty has been set.
        has_rate = any(self._value(model, n) is not None for n in ("learning_rate", "l2_leaf_reg"))
        return (
            super().can_share(model)
            and has_rate
            and self._loss(model) in LINKS
            and params.get("task_type") != "GPU"
        )

    def least_shared_size(self, model: Any) -> int:
        is_large = (self._value(model, "iterations") or self.default_size(model)) >= _LEAST_LARGE
        has_both = all(self._value(model, name) is not None for name in _LOWERED_WHEN_SMALL)
        return _LEAST_LARGE if is_large and not has_both else 1

    def fit_shared(self, model: Any, rows: Rows, sizes: Sequence[int]) -> Predict:
        model.fit(rows.X, rows.y, **rows.keywords)
        return _by_first_trees(model)

    def classes(self, model: Any, y: Any) -> np.ndarray:
        """Return the classes in CatBoost's own order, from a tiny fit on one row per class."""
        labels, params = np.unique(y), model.get_params()
        given = {name: params[name] for name in ("class_names", "class_weights") if name in params}
        if not given and labels.dtype.kind in "iu":
            return labels
        tiny = type(model)(
            iterations=1, depth=1, thread_count=1, allow_writing_files=False, **given
        )
        return tiny.fit(np.arange(len(labels))[:, None], labels, verbose=False).classes_

    def predict_with_offset(self, model: Any, method: str, X: Any, offset: Any) -> Any:
        from catboost import Pool

        columns = {
            "cat_features": model.get_cat_feature_indices(),
            "text_features": model.get_text_feature_indices(),
            "embedding_features": model.get_embedding_feature_indices(),
        }
        return getattr(model, method)(Pool(X, baseline=np.asarray(offset), **columns))

    def learning_rate(self, model: Any) -> float | None:
        return self._value(model, "learning_rate") or _DEFAULTS["learning_rate"]

    def fit_curve(self, model: Any, rows: Rows, curve: Curve) -> None:
        last_size = curve.sizes[-1]
        if curve.should_end is None:
            model.fit(rows.X, rows.y, **rows.keywords)
        else:
            classes = self.classes(model, rows.y) if is_classifier(model) else None
            last_size = _fit_until_end(model, rows, curve, self._loss(model), classes)
        for size in (size for size in curve.sizes if size <= last_size):
            curve.visit(size, _by_first_trees(model))

    def fit_within(self, model: Any, rows: Rows, seconds: float) -> None:
        """Fit with a callback, CatBoost's only way back to Python. On a GPU it allows none."""
        own = rows.keywords.get("callbacks")
        if own or not self.is_own(model) or model.get_params().get("task_type") == "GPU":
            super().fit_within(model, rows, seconds)
            return
        go_on = SimpleNamespace(after_iteration=lambda info: True)
        model.fit(rows.X, rows.y, **rows.keywords | {"callbacks": [go_on]})

    def fit_until_stopped(self, model: Any, rows: Rows, stop: Rows, patience: int) -> Stop:
        from catboost import Pool

        params, unset = model.get_params(), self.unset_by_size(model)
        kinds = ("cat_features", "text_features", "embedding_features")
        columns = {kind: rows.keywords.get(kind, params.get(kind)) for kind in kinds}
        baseline = stop.keywords.get("baseline")
        pool = Pool(stop.X, stop.y, weight=stop.weights, baseline=baseline, **columns)
        keywords = {"early_stopping_rounds": patience, "use_best_model": True}
        model.fit(rows.X, rows.y, eval_set=pool, **rows.keywords | keywords)
        used = model.get_all_params()
        # The fit has used all its rounds unless the patience ran out before the last.
        at_ceiling = model.tree_count_ + patience >= used["iterations"]
        return Stop(model.tree_count_, at_ceiling, {n: used[n] for n in unset if n in used})

    def params_without_stopping(self, model: Any) -> dict[str, Any]:
        # Without an `eval_set`, CatBoost ignores its patience but rejects `use_best_model`.
        return {"use_best_model": False} if model.get_params().get("use_best_model") else {}


def _by_first_trees(model: Any) -> Predict:
    def predict(method: str, X: Any, size: int) -> Any:
        # A fit that finds no more splits ends by itself.
        return getattr(model, method)(X, ntree_end=min(size, model.tree_count_))

    return predict


def _fit_until_end(
    model: Any, rows: Rows, curve: Curve, loss: str, classes: np.ndarray | None
) -> int:
    """Fit until `curve.should_end` says so, and return the size that was reached.

    A custom metric receives the trees' running sums. They round differently from `predict`, so they
    only decide where the fit ends, and the scores are computed afterwards.
    """
    latest: dict[str, Any] = {"size": curve.sizes[-1]}

    def predict(method: str, X: Any, size: int) -> np.ndarray:
        sums = latest["sums"]
        if classes is None:
            return LINKS[loss](sums[:, 0])
        if sums.shape[1] == 1:
            sums = np.column_stack([np.zeros(len(sums)), sums])
        if method == "predict":
            return classes[sums.argmax(axis=1)]
        return (special.softmax if method == "predict_proba" else special.log_softmax)(sums, 1)

    # CatBoost copies this object, so its state is kept outside it.
    class Metric:
        def evaluate(self, sums: Any, target: Any, weights: Any) -> tuple[float, float]:
            # In each round the validation rows come last.
            if latest.get("round", 0) + 1 in curve.sizes:
                latest["sums"] = np.column_stack(sums)
            return 0.0, 1.0

        def get_final_error(self, error: float, weight: float) -> float:
            return error

        def is_max_optimal(self) -> bool:
            return True

    class Callback:
        def after_iteration(self, info: Any) -> bool:
            size = latest["round"] = info.iteration
            if size in curve.sizes and curve.should_end and curve.should_end(size, predict):
                latest["size"] = size
            return bool(size < latest["size"])

    # The labels are needed only for CatBoost's own metrics, so the true ones stay out of the fit.
    labels = np.repeat(np.ravel(rows.y)[:1], np.shape(curve.validation_X)[0])
    model.set_params(eval_metric=Metric(), metric_period=1)
    with warnings.catch_warnings():
        # CatBoost tries to compile the metric, and warns when it cannot.
        warnings.filterwarnings("ignore", "(?s).*(numba|optimiz)")
        model.fit(
            rows.X,
            rows.y,
            eval_set=(curve.validation_X, labels),
            use_best_model=False,
            callbacks=[Callback()],
            **rows.keywords,
        )
    return int(latest["size"])
