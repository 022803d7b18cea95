"""LightGBM's scikit-learn models."""

import contextlib
import inspect
import itertools
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.base import is_classifier
from sklearn.utils import check_array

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
    leaves_range,
)
from foldwise.models.lightgbm_names import ALIASES, listed_aliases
from foldwise.models.priors import Traits
from foldwise.space import Int, Real

_PLAIN_BOOSTING = ("gbdt", "gbrt", "goss")
#: These are main names, not aliases. The params for early stopping and predicting are left out.
_SAFE_PARAMS = """
    alpha bagging_by_query bagging_fraction bagging_freq bagging_seed bin_construct_sample_cnt
    boost_from_average boosting cat_l2 cat_smooth categorical_feature cegb_penalty_feature_coupled
    cegb_penalty_feature_lazy cegb_penalty_split cegb_tradeoff class_weight data_random_seed
    data_sample_strategy deterministic device_type enable_bundle eval_at extra_seed extra_trees
    fair_c feature_contri feature_fraction feature_fraction_bynode feature_fraction_seed
    feature_pre_filter force_col_wise force_row_wise gpu_device_id gpu_platform_id gpu_use_dp
    histogram_pool_size importance_type interaction_constraints is_enable_sparse is_unbalance
    label_gain lambda_l1 lambda_l2 lambdarank_norm lambdarank_truncation_level learning_rate
    linear_lambda linear_tree max_bin max_bin_by_feature max_cat_threshold max_cat_to_onehot
    max_delta_step max_depth metric min_data_in_bin min_data_in_leaf min_data_per_group
    min_gain_to_split min_sum_hessian_in_leaf monotone_constraints monotone_constraints_method
    monotone_penalty neg_bagging_fraction num_class num_grad_quant_bins num_iterations num_leaves
    num_threads objective objective_seed other_rate path_smooth poisson_max_delta_step
    pos_bagging_fraction quant_train_renew_leaf reg_sqrt scale_pos_weight seed sigmoid
    stochastic_rounding top_rate tweedie_variance_power use_missing use_quantized_grad verbosity
    zero_as_missing
"""
#: On larger tables, random thresholds gain nothing.
_MOST_ROWS_FOR_EXTRA_TREES = 10_000
_OCCASIONAL_PARAMS = {
    "extra_trees": False,
    "min_data_per_group": 100,
    "cat_smooth": 10.0,
    "max_bin": 255,
    "tweedie_variance_power": 1.5,
}


def _name_in_force(model: Any, name: str) -> str:
    params = model.get_params(deep=False)
    given = [alias for alias in ALIASES.get(name, []) if params.get(alias) is not None]
    # The Python package reads these three only when it finds no other name for them.
    strong = [alias for alias in given if alias not in ("n_estimators", "n_jobs", "objective")]
    return (strong or given or [name])[0]


def _value(model: Any, name: str) -> Any:
    return model.get_params(deep=False).get(_name_in_force(model, name))


def _space(model: Any) -> Ranges:
    ranges: Ranges = {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": Real(0.01, 0.3, log=True),
        **leaves_range("num_leaves", _value(model, "max_depth")),
        "min_child_samples": Int(2, 100, log=True),
        "colsample_bytree": Real(0.2, 1),
        "reg_lambda": Real(1e-3, 30, log=True),
        "reg_alpha": Real(1e-3, 10, log=True),
    }
    boosting = str(_value(model, "boosting_type")).lower()
    by_gradient = "goss" in (boosting, str(_value(model, "data_sample_strategy")).lower())
    shares = [_value(model, f"{side}_bagging_fraction") for side in ("pos", "neg")]
    by_class = any(share is not None and share < 1 for share in shares)
    if not (by_gradient or by_class):
        # LightGBM ignores `subsample` unless `subsample_freq` is set.
        ranges["subsample"] = Real(0.5, 1)
        ranges["subsample_freq"] = [_value(model, "subsample_freq") or 1]
    if _value(model, "objective") == "tweedie":
        ranges["tweedie_variance_power"] = Real(1.1, 1.9)
    if _is_forest(model):
        del ranges["learning_rate"]
    return ranges


def _is_on_cpu(model: Any) -> bool:
    return _value(model, "device_type") in (None, "cpu")


def _is_forest(model: Any) -> bool:
    return str(_value(model, "boosting_type")).lower() in ("rf", "random_forest")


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
    occasional_params = _OCCASIONAL_PARAMS
    rankers = ("LGBMRanker",)
    sharing = stopping = (*for_both_tasks("LGBM"), *rankers)
    safe_params = frozenset(_SAFE_PARAMS.split())
    offset_name = "init_score"
    stopping_names = (
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    )

    def default_space(self, model: Any, features: Features) -> Ranges | None:
        ranges = super().default_space(model, features)
        if ranges and _is_forest(model):
            # LightGBM rejects a random forest unless its trees see different data.
            name = _name_in_force(model, "colsample_bytree")
            ranges[name] = Real(ranges[name].low, 0.99)
        return ranges

    def suited(self, model: Any, ranges: Ranges, features: Features) -> Ranges:
        """`python -m benchmarks extra_params` shows what these params add."""
        is_small = features.n_rows is not None and features.n_rows < _MOST_ROWS_FOR_EXTRA_TREES
        if is_small and _value(model, "extra_trees") is None:
            ranges["extra_trees"] = [False, True]
        ranges |= leaves_range("num_leaves", _value(model, "max_depth"), features.n_rows)
        # A GPU takes at most 255 bins.
        may_have_more_bins = _value(model, "max_bin") is None and _is_on_cpu(model)
        if may_have_more_bins and (features.n_rows or 0) >= LARGE_FROM_ROWS:
            # A search starts from the second of two choices, and fewer bins are faster.
            ranges["max_bin"] = [1023, 255]
        # LightGBM's defaults for categories suit large tables. Up to four are split one at a time.
        if features.most_categories() > 4:
            ranges["min_data_per_group"] = Int(2, 200, log=True)
            ranges["cat_smooth"] = Real(1, 100, log=True)
        return ranges

    def prior_name(self, model: Any) -> str | None:
        is_plain = self.can_stop(model) and _value(model, "boosting_type") in _PLAIN_BOOSTING
        return "lightgbm" if is_plain and not self.is_ranker(model) else None

    def as_number(self, model: Any, name: str, value: Any, traits: Traits) -> Any:
        return int(value in (True, "true")) if name == "extra_trees" else value

    def fits_at_once(self, model: Any) -> float:
        return np.inf if _is_on_cpu(model) else 0

    def name_in_force(self, model: Any, name: str) -> str:
        return _name_in_force(model, name)

    def known_names(self, model: Any) -> Collection[str] | None:
        listed = listed_aliases() if self.is_own(model) else None
        # The Python package adds this name to those of the library.
        return {*listed, *itertools.chain(*listed.values()), "eval_at"} if listed else None

    def main_name(self, name: str) -> str:
        return ALIASES.get(name, [name])[0]

    def can_share(self, model: Any) -> bool:
        # Dart rescales its earlier trees, and a forest averages over all of them.
        return super().can_share(model) and _value(model, "boosting_type") in _PLAIN_BOOSTING

    def params_to_repeat(self, model: Any) -> dict[str, Any]:
        # By default LightGBM chooses by a timing test, and may sum in another order on each fit.
        return {} if _value(model, "force_row_wise") else {"force_col_wise": True}

    def params_for_silence(self, model: Any) -> dict[str, Any]:
        return {"verbose": -1} if self.is_own(model) and _value(model, "verbose") is None else {}

    def predict_with_offset(self, model: Any, method: str, X: Any, offset: Any) -> Any:
        """Add the offset to the margins and apply the link, as `predict` takes no offset."""
        margins = model.predict(X, raw_score=True)
        margins = margins + np.reshape(np.asarray(offset), margins.shape)
        objective = model.booster_.dump_model(num_iteration=1).get("objective")
        if method == "decision_function" or objective is None:
            return margins
        classes = model.classes_ if is_classifier(model) else None
        return as_wrapper_returns(method, _apply_link(objective, margins), classes)

    def fit_shared(self, model: Any, rows: Rows, sizes: Sequence[int]) -> Predict:
        trees = _TreeCounter()
        model.fit(rows.X, rows.y, callbacks=[trees], **rows.keywords)

        def predict(method: str, X: Any, size: int) -> Any:
            return getattr(model, method)(X, num_iteration=trees.after_round[size - 1])

        return predict

    def learning_rate(self, model: Any) -> float | None:
        # With either of these, the wrapper's predictions are not those of a validation set.
        if callable(_value(model, "objective")) or _value(model, "linear_tree"):
            return None
        return _value(model, "learning_rate")

    def fit_curve(self, model: Any, rows: Rows, curve: Curve) -> None:
        classes = self.classes(model, rows.y) if is_classifier(model) else None
        # LightGBM's own metric would be computed after every round, and changes no tree.
        model.set_params(**{_name_in_force(model, "metric"): "None"})
        model.fit(rows.X, rows.y, callbacks=[CurveCallback(curve, classes)], **rows.keywords)

    def query_keywords(self, queries: np.ndarray, weights: Any) -> dict[str, Any]:
        return {"group": np.unique(queries, return_counts=True)[1]}

    def fit_until_stopped(self, model: Any, rows: Rows, stop: Rows, patience: int) -> Stop:
        trees, callbacks = _TreeCounter(), rows.keywords.get("callbacks") or []
        # Given as a parameter, the patience is combined with LightGBM's other options for
        # stopping. A callback of the user's own carries such options itself.
        own = any(map(_is_stopper, callbacks))
        model.set_params(**{_name_in_force(model, "early_stopping_round"): 0 if own else patience})
        keywords = rows.keywords | {"callbacks": [*callbacks, trees]}
        if self.is_ranker(model):
            keywords["eval_group"] = [stop.keywords["group"]]
        elif model.class_weight is not None:
            keywords["eval_class_weight"] = [_class_weight_among(model.class_weight, stop.y)]
        with _rows_to_stop_on(model, rows, stop) as validation:
            model.fit(
                rows.X,
                rows.y,
                eval_sample_weight=[stop.weights],
                eval_init_score=[stop.keywords.get("init_score")],
                **validation,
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
            name: [c for c in value if not _is_stopper(c)]
            if value is not None and name.rpartition("__")[2] == "callbacks"
            else value
            for name, value in keywords.items()
        }


_WITHOUT_LINK = (
    *("regression", "regression_l1", "huber", "fair", "quantile", "mape"),
    *("lambdarank", "rank_xendcg"),
)


def _apply_link(objective: str, margins: np.ndarray) -> np.ndarray:
    """Return the outputs for margins. `objective` is a dumped model's, as in "binary sigmoid:1"."""
    name, *options = objective.split()
    if name in ("binary", "multiclassova", "cross_entropy"):
        slopes = [float(o.removeprefix("sigmoid:")) for o in options if o.startswith("sigmoid:")]
        return special.expit(margins * (slopes or [1.0])[0])
    if name == "multiclass":
        return special.softmax(margins, axis=1)
    if name in ("poisson", "gamma", "tweedie"):
        return np.exp(margins)
    if name == "cross_entropy_lambda":
        return np.logaddexp(0, margins)
    if name in _WITHOUT_LINK:
        return np.sign(margins) * margins**2 if "sqrt" in options else margins
    raise ValueError(f"init_score cannot be added under the objective {name!r}; leave it out.")


@contextlib.contextmanager
def _rows_to_stop_on(model: Any, rows: Rows, stop: Rows) -> Iterator[dict[str, Any]]:
    """Yield the keywords that give `fit` its validation rows, in this release's own names."""
    declared = inspect.signature(model.fit).parameters
    labels = np.unique(rows.y) if is_classifier(model) else np.arange(0)
    # LightGBM 4.7 deprecates `eval_set` for `eval_y`, but encodes class labels only in the first.
    needs_no_encoding = np.array_equal(labels, np.arange(len(labels)))
    if "eval_y" in declared and (needs_no_encoding or "eval_set" not in declared):
        yield {"eval_X": (stop.X,), "eval_y": (stop.y,)}
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        yield {"eval_set": [(stop.X, stop.y)]}


def _is_stopper(callback: Any) -> bool:
    import lightgbm

    return isinstance(callback, type(lightgbm.early_stopping(1)))


def _class_weight_among(class_weight: Any, y: Any) -> Any:
    """Return the weights of only the classes in `y`, as LightGBM rejects any others."""
    if not isinstance(class_weight, dict):
        return class_weight
    return {label: class_weight.get(label, 1) for label in np.unique(y).tolist()}


#: Up to this many rows are predicted directly, as a validation set would not pay off.
_FEW_ROWS = 16


class CurveCallback:
    """A callback that visits each size of a `Curve` as the fit reaches it.

    The scikit-learn wrapper cannot predict until its fit has ended, so this class imitates it. Rows
    to predict become a validation set, whose predictions the booster keeps up to date.
    """

    def __init__(self, curve: Curve, classes: np.ndarray | None) -> None:
        self._curve, self._classes = curve, classes
        self._margins = RunningSums(self._add_trees)
        self._validation_sets: dict[int, tuple[Any, Any]] = {}

    def __call__(self, environment: Any) -> None:
        self._booster = environment.model
        if (size := environment.iteration + 1) in self._curve.sizes:
            self._curve.visit(size, self._predict)

    def _predict(self, method: str, X: Any, size: int) -> Any:
        if method == "decision_function":
            # LightGBM discards a round that finds no split, so there may be fewer trees than that.
            return self._margins(X, self._booster.current_iteration()).copy()
        return as_wrapper_returns(method, self._output(X), self._classes)

    def _output(self, X: Any) -> np.ndarray:
        if id(X) not in self._validation_sets:
            # Holding X keeps its id from being reused by other rows.
            self._validation_sets[id(X)] = X, self._as_validation_set(_as_the_wrapper_passes(X))
        data = self._validation_sets[id(X)][1]
        return self._ask_booster(X) if data is None else self._read(data)

    def _as_validation_set(self, rows: Any) -> Any:
        """Return the rows as a validation set, or None if it would differ from `predict`."""
        if rows.shape[0] <= _FEW_ROWS or _has_infinity(rows):
            return None
        data = self._booster.train_set.create_valid(rows, params=self._booster.params)
        # If the first round found no split, a set that is added later misses a tree.
        first_rows = self._read(data)[:_FEW_ROWS]
        return data if np.array_equal(first_rows, self._ask_booster(rows[:_FEW_ROWS])) else None

    def _read(self, data: Any) -> np.ndarray:
        outputs = []

        def keep(output: np.ndarray, data: Any) -> list[Any]:
            outputs.append(output.copy())
            return []

        self._booster.eval(data, "curve", keep)
        return outputs[0]

    def _add_trees(self, X: Any, start: int, end: int, total: Any) -> np.ndarray:
        count = end - start
        more = self._ask_booster(X, raw_score=True, start_iteration=start, num_iteration=count)
        return more if total is None else total + more

    def _ask_booster(self, X: Any, **keywords: Any) -> np.ndarray:
        # A prediction sets the number of threads for the whole library, and so for the training.
        threads = self._booster.params["num_threads"]
        return self._booster.predict(_as_the_wrapper_passes(X), num_threads=threads, **keywords)


def as_wrapper_returns(method: str, output: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Return what the wrapper's `predict` or `predict_proba` makes of the booster's output."""
    if classes is None:
        return output
    proba = output if output.ndim == 2 else np.column_stack([1 - output, output])
    return classes[proba.argmax(axis=1)] if method == "predict" else proba


def _as_the_wrapper_passes(X: Any) -> Any:
    is_table = hasattr(X, "columns")
    return X if is_table else check_array(X, accept_sparse="csr", ensure_all_finite=False)


def _has_infinity(X: Any) -> bool:
    # At a split on missing values, a validation set and `predict` send infinity different ways.
    values = X.tocsr().data if sparse.issparse(X) else X
    return bool(pd.DataFrame(values).eq(np.inf).any(axis=None))
