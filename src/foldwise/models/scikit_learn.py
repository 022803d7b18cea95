"""scikit-learn's own models."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_sample_weight

from foldwise.models.adapter import (
    Adapter,
    Curve,
    Features,
    Predict,
    Ranges,
    Rows,
    Stop,
    for_both_tasks,
    leaves_range,
)
from foldwise.models.priors import Traits
from foldwise.space import Int, Ordinal, Real
from foldwise.space.parameters import is_number

#: The range of an SVM's `gamma`, for features with a variance of 1.
_GAMMAS = 1e-5, 1


def _svm(model: Any) -> Ranges:
    ranges: Ranges = {"C": Real(1e-2, 1e3, log=True), "nu": Real(0.02, 0.6)}
    kernel = getattr(model, "kernel", "linear")
    if kernel in ("rbf", "poly", "sigmoid"):
        ranges["gamma"] = Real(*_GAMMAS, log=True)
    if kernel == "poly":
        ranges["degree"] = Int(2, 4)
    ranges["epsilon"] = Real(1e-3, 1, log=True)
    return {name: ranges[name] for name in ranges if name in model.get_params()}


def _logistic(model: Any) -> Ranges:
    if getattr(model, "penalty", "") is None:
        return {}
    # Only this solver can mix the two penalties.
    mixes = model.solver == "saga" and getattr(model, "penalty", "") not in ("l1", "l2")
    # From 1.10, the inverse of C replaces it, unless the user has still set C.
    has_alpha = hasattr(model, "alpha") and not is_number(getattr(model, "C", None))
    ranges = {"alpha": Real(1e-3, 1e4, log=True)} if has_alpha else {"C": Real(1e-4, 1e3, log=True)}
    return ranges | ({"l1_ratio": Real(0, 1)} if mixes else {})


def _ridge(model: Any) -> Ranges:
    return {"alpha": Real(1e-4, 1e4, log=True)}


def _lasso(model: Any) -> Ranges:
    return {"alpha": Real(1e-5, 1e2, log=True)}


def _elastic_net(model: Any) -> Ranges:
    return _lasso(model) | {"l1_ratio": Real(0.02, 1)}


def _sgd(model: Any) -> Ranges:
    if model.learning_rate in ("pa1", "pa2"):
        # These passive-aggressive updates have no penalty, and are bounded by `eta0`.
        return {"eta0": Real(1e-4, 10, log=True)}
    if model.penalty is None and model.learning_rate != "optimal":
        return {"eta0": Real(1e-4, 1, log=True)}
    mix = {"l1_ratio": Real(0, 1)} if model.penalty == "elasticnet" else {}
    return {"alpha": Real(1e-7, 1, log=True)} | mix


def _neighbours(model: Any) -> Ranges:
    ranges = {"n_neighbors": Int(1, 50, log=True), "weights": ["uniform", "distance"]}
    # A power among the metric's own parameters overrides `p`.
    if model.metric == "minkowski" and "p" not in (model.metric_params or {}):
        ranges["p"] = [1, 2]
    return ranges


def _tree(model: Any) -> Ranges:
    return {"max_depth": Int(2, 30, log=True), "min_samples_leaf": Int(1, 60, log=True)}


def _forest(model: Any) -> Ranges:
    # A share of the features suits any table, and any number that preprocessing leaves.
    return {
        "n_estimators": Int(50, 500, log=True),
        "max_features": Real(0.05, 1, log=True),
        "min_samples_leaf": Int(1, 30, log=True),
    }


def _gradient_boosting(model: Any) -> Ranges:
    return {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": Real(0.01, 0.3, log=True),
        "max_depth": Int(1, 8),
        "min_samples_leaf": Int(1, 60, log=True),
        "subsample": Real(0.5, 1),
        "max_features": Real(0.2, 1),
    }


def _hist_gradient_boosting(model: Any) -> Ranges:
    return {
        "max_iter": Int(30, 1000, log=True),
        "learning_rate": Real(0.01, 0.3, log=True),
        **leaves_range("max_leaf_nodes", model.max_depth),
        "min_samples_leaf": Int(2, 200, log=True),
        "l2_regularization": Real(1e-3, 30, log=True),
        "max_features": Real(0.1, 1),
    }


def _mlp(model: Any) -> Ranges:
    rate = {} if model.solver == "lbfgs" else {"learning_rate_init": Real(1e-4, 3e-2, log=True)}
    return {
        "hidden_layer_sizes": Ordinal([(16,), (32,), (64,), (128,), (128, 64), (256, 128)]),
        "activation": ["relu", "tanh"],
        "alpha": Real(1e-6, 10, log=True),
    } | rate


#: A warm start predicts all the rows again, so each one grows the ensemble by at least this factor.
_STRETCH = 1.5
_HISTOGRAM_BOOSTERS = for_both_tasks("HistGradientBoosting")
_LIBSVM = ("SVC", "SVR", "NuSVC", "NuSVR")
#: Each of libsvm's iterations passes over the rows, at about this rate if all goes well.
_ROWS_A_SECOND = 5e8
#: On standardised features, libsvm needs only a few iterations for each row.
_MIN_ITER_PER_ROW = 30
_SPACES: dict[str, Callable[[Any], Ranges] | None] = {
    **dict.fromkeys([*_LIBSVM, "LinearSVC", "LinearSVR"], _svm),
    "LogisticRegression": _logistic,
    "LogisticRegressionCV": None,
    **dict.fromkeys(["Ridge", "RidgeClassifier"], _ridge),
    **dict.fromkeys(["Lasso", "MultiTaskLasso"], _lasso),
    "ElasticNet": _elastic_net,
    **dict.fromkeys(for_both_tasks("SGD"), _sgd),
    **dict.fromkeys(for_both_tasks("KNeighbors"), _neighbours),
    **dict.fromkeys(for_both_tasks("DecisionTree"), _tree),
    **dict.fromkeys(for_both_tasks("RandomForest", "ExtraTrees"), _forest),
    **dict.fromkeys(for_both_tasks("GradientBoosting"), _gradient_boosting),
    **dict.fromkeys(_HISTOGRAM_BOOSTERS, _hist_gradient_boosting),
    **dict.fromkeys(for_both_tasks("MLP"), _mlp),
}
_PRIORS = {
    **dict.fromkeys(_HISTOGRAM_BOOSTERS, "hist_gradient_boosting"),
    **dict.fromkeys(for_both_tasks("RandomForest"), "random_forest"),
    **dict.fromkeys(for_both_tasks("ExtraTrees"), "extra_trees"),
    **dict.fromkeys(["SVC", "SVR"], "svm"),
}
_SAFE_PARAMS = """
    alpha bootstrap categorical_features ccp_alpha class_weight criterion early_stopping init
    interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter
    max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score quantile
    random_state scoring subsample tol validation_fraction verbose warm_start
"""


class ScikitLearn(Adapter):
    library = "sklearn"
    spaces = _SPACES
    forests = for_both_tasks("RandomForest", "ExtraTrees")
    sharing = (*forests, *for_both_tasks("GradientBoosting", "HistGradientBoosting"))
    safe_params = frozenset(_SAFE_PARAMS.split())
    stopping = _HISTOGRAM_BOOSTERS
    stopping_names = ("early_stopping", "n_iter_no_change", "validation_fraction")

    def suited(self, model: Any, ranges: Ranges, features: Features) -> Ranges:
        if "max_leaf_nodes" in ranges:
            return ranges | leaves_range("max_leaf_nodes", model.max_depth, features.n_rows)
        if "gamma" not in ranges or model.gamma != "scale" or (scale := features.variance()) == 1:
            return ranges
        low, high = (float(f"{end / scale:g}") for end in _GAMMAS)
        return ranges | {"gamma": Real(low, high, log=True)}

    def prior_name(self, model: Any) -> str | None:
        is_plain = self.is_own(model) and getattr(model, "kernel", "rbf") == "rbf"
        return _PRIORS.get(type(model).__name__) if is_plain else None

    def as_number(self, model: Any, name: str, value: Any, traits: Traits) -> Any:
        n = traits.n_columns
        if name == "max_features":
            counts = {"sqrt": math.sqrt(n), "log2": math.log2(max(n, 2)), None: n}
            count: Any = counts.get(value) if isinstance(value, str | None) else value
            return count / n if type(value) is not float and is_number(count) else value
        if name == "min_samples_leaf" and isinstance(value, float):
            return value * traits.n_rows
        if name == "max_leaf_nodes" and value is None:
            return traits.n_rows
        if name == "gamma" and isinstance(value, str):
            return 1 / (n * traits.variance) if value == "scale" else 1 / n
        return value

    def fits_at_once(self, model: Any) -> float:
        # These grow their trees in Python, and reset the warning filters while they bin the data.
        return 1 if type(model).__name__ in _HISTOGRAM_BOOSTERS else 0

    def fit_within(self, model: Any, rows: Rows, seconds: float) -> None:
        if type(model).__name__ not in _LIBSVM or model.max_iter != -1:
            super().fit_within(model, rows, seconds)
            return
        n_rows = np.shape(rows.X)[0]
        model.max_iter = int(max(_ROWS_A_SECOND * seconds / n_rows, _MIN_ITER_PER_ROW * n_rows))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            super().fit_within(model, rows, seconds)
        if model.fit_status_:
            raise RuntimeError(f"A fit took over {model.max_iter:,} iterations, and was given up")

    def size_name(self, model: Any) -> str:
        return "max_iter" if type(model).__name__ in _HISTOGRAM_BOOSTERS else "n_estimators"

    def params_to_repeat(self, model: Any) -> dict[str, Any]:
        # A forest's threads add up their trees in any order.
        return {"random_state": 0} | ({"n_jobs": None} if hasattr(model, "n_jobs") else {})

    def fit_shared(self, model: Any, rows: Rows, sizes: Sequence[int]) -> Predict:
        model.fit(rows.X, rows.y, **rows.keywords)
        if type(model).__name__ in _HISTOGRAM_BOOSTERS:
            return _by_stages(model, sizes)
        return _by_first_members(model)

    def learning_rate(self, model: Any) -> float | None:
        return getattr(model, "learning_rate", None)

    def fit_curve(self, model: Any, rows: Rows, curve: Curve) -> None:
        """Fit in stretches with a warm start, since these models have no callback."""
        sizes, name = list(curve.sizes), self.size_name(model)
        least = sizes[-1] if _may_stop_itself(model, rows) else curve.earliest_end
        model.set_params(warm_start=True)
        while sizes:
            end = next((size for size in sizes if size >= least), sizes[-1])
            model.set_params(**{name: end}).fit(rows.X, rows.y, **rows.keywords)
            stretch, sizes = [s for s in sizes if s <= end], [s for s in sizes if s > end]
            predict = _by_stages(model, stretch)
            for size in stretch:
                curve.visit(size, predict)
            least = math.ceil(_STRETCH * end)

    def fit_until_stopped(self, model: Any, rows: Rows, stop: Rows, patience: int) -> Stop:
        model.set_params(early_stopping=True, n_iter_no_change=patience).fit(
            rows.X,
            rows.y,
            X_val=stop.X,
            y_val=stop.y,
            sample_weight_val=_stopping_weights(model, rows, stop),
            **rows.keywords,
        )
        return Stop(int(model.n_iter_), bool(model.n_iter_ == model.max_iter))

    def params_without_stopping(self, model: Any) -> dict[str, Any]:
        return {} if model.early_stopping is False else {"early_stopping": False}

    def needs_stopping_rows(self, model: Any) -> bool:
        # These models hold out rows by themselves.
        return False


def _may_stop_itself(model: Any, rows: Rows) -> bool:
    """Return whether the model's own early stopping is on, which a warm start would run past."""
    if type(model).__name__ not in _HISTOGRAM_BOOSTERS:
        return model.n_iter_no_change is not None
    return len(rows.y) > 10_000 if model.early_stopping == "auto" else model.early_stopping


def _by_first_members(model: Any) -> Predict:
    def predict(method: str, X: Any, size: int) -> Any:
        smaller = copy.copy(model)
        smaller.estimators_, smaller.n_estimators = model.estimators_[:size], size
        return getattr(smaller, method)(X)

    return predict


def _by_stages(model: Any, sizes: Sequence[int]) -> Predict:
    """Return a `Predict` that keeps every size's output from one pass over the stages."""
    fitted = model.n_iter_ if type(model).__name__ in _HISTOGRAM_BOOSTERS else model.n_estimators_
    wanted = {min(size, fitted) for size in sizes}
    passes: dict[tuple[str, int], tuple[Any, dict[int, Any]]] = {}

    def predict(method: str, X: Any, size: int) -> Any:
        if method == "predict_log_proba":
            return np.log(predict("predict_proba", X, size))
        if (method, id(X)) not in passes:
            stages = getattr(model, f"staged_{method}")(X)
            numbered = zip(range(1, max(wanted) + 1), stages, strict=False)
            # Holding X keeps its id from being reused by other rows.
            passes[method, id(X)] = X, {k: stage for k, stage in numbered if k in wanted}
        # A metric may write to the predictions that it is given, so it gets a copy.
        output = np.array(passes[method, id(X)][1][min(size, fitted)], ndmin=1)
        # GradientBoosting's stages give a column of margins, where the model itself gives a vector.
        return output.ravel() if output.shape[1:] == (1,) else output

    return predict


def _stopping_weights(model: Any, rows: Rows, stop: Rows) -> Any:
    """Return the weights that the model would give `stop` if it had held the rows out itself.

    The model applies `class_weight` to its rows by their encoded labels, but never to `X_val`.
    """
    if getattr(model, "class_weight", None) is None:
        return stop.weights
    labels = np.concatenate([np.ravel(stop.y), np.ravel(rows.y)])
    encoded = np.unique(labels, return_inverse=True)[1]
    by_class = compute_sample_weight(model.class_weight, encoded)[: len(stop.y)]
    return by_class if stop.weights is None else by_class * np.asarray(stop.weights)
