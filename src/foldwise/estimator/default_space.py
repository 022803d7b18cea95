"""Ranges that are worth searching, for the estimators that people tune most."""

from collections.abc import Callable
from typing import Any

from foldwise.estimator.models import last_step
from foldwise.space import Int, Ordinal, Real

Ranges = dict[str, Any]


def _log(low: float, high: float) -> Real:
    return Real(low, high, log=True)


def _svm(model: Any) -> Ranges:
    ranges: Ranges = {"C": _log(1e-2, 1e3), "nu": Real(0.02, 0.6)}
    kernel = getattr(model, "kernel", "linear")
    if kernel in ("rbf", "poly", "sigmoid"):
        ranges["gamma"] = _log(1e-5, 1)
    if kernel == "poly":
        ranges["degree"] = Int(2, 4)
    return ranges | {"epsilon": _log(1e-3, 1)}


def _logistic(model: Any) -> Ranges:
    # Only this solver can mix the two penalties.
    mixes = model.solver == "saga" and getattr(model, "penalty", "") not in ("l1", "l2", None)
    return {"C": _log(1e-4, 1e3)} | ({"l1_ratio": Real(0, 1)} if mixes else {})


def _sgd(model: Any) -> Ranges:
    mix = {"l1_ratio": Real(0, 1)} if model.penalty == "elasticnet" else {}
    return {"alpha": _log(1e-7, 1)} | mix


def _neighbours(model: Any) -> Ranges:
    power = {"p": [1, 2]} if model.metric == "minkowski" else {}
    return {"n_neighbors": Int(1, 50, log=True), "weights": ["uniform", "distance"]} | power


def _tree(model: Any) -> Ranges:
    return {"max_depth": Int(2, 30, log=True), "min_samples_leaf": Int(1, 60, log=True)}


def _forest(model: Any) -> Ranges:
    # A share of the features suits any table, and any number that preprocessing leaves.
    return {
        "n_estimators": Int(50, 500, log=True),
        "max_features": _log(0.05, 1),
        "min_samples_leaf": Int(1, 30, log=True),
    }


def _gradient_boosting(model: Any) -> Ranges:
    return {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": _log(0.01, 0.3),
        "max_depth": Int(1, 8),
        "min_samples_leaf": Int(1, 60, log=True),
        "subsample": Real(0.5, 1),
        "max_features": Real(0.2, 1),
    }


def _hist_gradient_boosting(model: Any) -> Ranges:
    return {
        "max_iter": Int(30, 1000, log=True),
        "learning_rate": _log(0.01, 0.3),
        "max_leaf_nodes": Int(4, 128, log=True),
        "min_samples_leaf": Int(2, 100, log=True),
        "l2_regularization": _log(1e-3, 30),
        "max_features": Real(0.2, 1),
    }


def _xgboost(model: Any) -> Ranges:
    ranges = {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": _log(0.01, 0.3),
        "reg_lambda": _log(1e-3, 30),
        "reg_alpha": _log(1e-3, 10),
    }
    trees = {
        "max_depth": Int(2, 10),
        "min_child_weight": _log(0.1, 30),
        "subsample": Real(0.5, 1),
        "colsample_bytree": Real(0.3, 1),
    }
    return ranges if model.booster == "gblinear" else ranges | trees


def _lightgbm(model: Any) -> Ranges:
    # LightGBM ignores `subsample` unless `subsample_freq` is set.
    rows = {"subsample": Real(0.5, 1), "subsample_freq": [model.subsample_freq or 1]}
    return {
        "n_estimators": Int(30, 1000, log=True),
        "learning_rate": _log(0.01, 0.3),
        "num_leaves": Int(4, 128, log=True),
        "min_child_samples": Int(2, 100, log=True),
        "colsample_bytree": Real(0.3, 1),
        "reg_lambda": _log(1e-3, 30),
        "reg_alpha": _log(1e-3, 10),
    } | ({} if model.boosting_type == "goss" else rows)


def _catboost(model: Any) -> Ranges:
    def name(*synonyms: str) -> str:
        # CatBoost refuses two names for one thing, so keep the one that the model was given.
        return next((synonym for synonym in synonyms if synonym in model.get_params()), synonyms[0])

    return {
        name("iterations", "n_estimators", "num_boost_round", "num_trees"): Int(
            100, 1000, log=True
        ),
        name("learning_rate", "eta"): _log(0.01, 0.3),
        name("depth", "max_depth"): Int(3, 8),
        name("l2_leaf_reg", "reg_lambda"): _log(0.5, 30),
        "random_strength": _log(0.1, 10),
    }


def _mlp(model: Any) -> Ranges:
    step = {} if model.solver == "lbfgs" else {"learning_rate_init": _log(1e-4, 3e-2)}
    return {
        "hidden_layer_sizes": Ordinal([(16,), (32,), (64,), (128,), (128, 64), (256, 128)]),
        "activation": ["relu", "tanh"],
        "alpha": _log(1e-6, 10),
    } | step


_RANGES: dict[str, Callable[[Any], Ranges]] = {
    name: ranges
    for names, ranges in {
        "SVC SVR NuSVC NuSVR LinearSVC LinearSVR": _svm,
        "LogisticRegression": _logistic,
        "Ridge RidgeClassifier": lambda model: {"alpha": _log(1e-4, 1e4)},
        "Lasso MultiTaskLasso": lambda model: {"alpha": _log(1e-5, 1e2)},
        "ElasticNet": lambda model: {"alpha": _log(1e-5, 1e2), "l1_ratio": Real(0.02, 1)},
        "SGDClassifier SGDRegressor": _sgd,
        "KNeighborsClassifier KNeighborsRegressor": _neighbours,
        "DecisionTreeClassifier DecisionTreeRegressor": _tree,
        "RandomForestClassifier RandomForestRegressor": _forest,
        "ExtraTreesClassifier ExtraTreesRegressor": _forest,
        "GradientBoostingClassifier GradientBoostingRegressor": _gradient_boosting,
        "HistGradientBoostingClassifier HistGradientBoostingRegressor": _hist_gradient_boosting,
        "XGBClassifier XGBRegressor XGBRanker": _xgboost,
        "LGBMClassifier LGBMRegressor LGBMRanker": _lightgbm,
        "CatBoostClassifier CatBoostRegressor": _catboost,
        "MLPClassifier MLPRegressor": _mlp,
    }.items()
    for name in names.split()
}
#: These inherit from a model above, but set its parameters themselves.
_SELF_TUNING = ("LogisticRegressionCV", "XGBRFClassifier", "XGBRFRegressor")


def default_space(estimator: Any) -> dict[str, Any]:
    """A space for an estimator, or for the one that ends a pipeline or sits in a wrapper.

    It is a new plain dict, so edit it freely. Ranges for SVMs, linear models, k-NN and MLPs
    assume standardised features.

    >>> from sklearn.svm import SVC
    >>> default_space(SVC())
    {'C': Real(0.01, 1000.0, log=True), 'gamma': Real(1e-05, 1, log=True)}
    """
    prefix, model = last_step(estimator)
    kinds = [kind.__name__ for kind in type(model).__mro__]
    kind = next((kind for kind in kinds if kind in _RANGES or kind in _SELF_TUNING), None)
    if kind in _RANGES:
        ranges = _RANGES[kind](model)
        if _RANGES[kind] is _svm:
            ranges = {name: ranges[name] for name in ranges if name in model.get_params()}
        return {prefix + name: values for name, values in ranges.items()}
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    for inner in ("estimator", "regressor"):
        if hasattr(params.get(inner), "fit"):
            return {f"{prefix}{inner}__{n}": v for n, v in default_space(params[inner]).items()}
    example = prefix + next(iter(params), "alpha")
    raise ValueError(
        f"There is no default space for {type(model).__name__}. Pass space, a dict such as "
        f"{{{example!r}: fw.Real(0.001, 10, log=True)}}, with fw.Int(low, high) for whole numbers "
        f"and a list for choices. Its parameters are {[prefix + name for name in params]}."
    )
