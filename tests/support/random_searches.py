"""Draw a search at random: a model, its params, a table, a space, a metric and the folds."""

import copy
from dataclasses import dataclass

import imblearn.pipeline
import library_params as pools
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, make_scorer, r2_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

import foldwise as fw
from foldwise.estimator.pipeline.cloning import cloneable
from foldwise.estimator.scoring.stand_ins import METHODS
from foldwise.models import adapter_for
from foldwise.models.adapter import changed_params

SEEDED = {"random_state": 0}
# Left to choose by a timing test, LightGBM may sum in another order on each run.
LIGHTGBM = SEEDED | {"verbose": -1, "n_jobs": 1, "force_col_wise": True}
XGBOOST = SEEDED | {"n_jobs": 1, "verbosity": 0}
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "border_count": 8}


def both(module, name):
    return getattr(module, f"{name}Classifier"), getattr(module, f"{name}Regressor")


#: Each family's classifier and regressor, the settings that all its models get, and its params.
FAMILIES = {
    "lightgbm": (LGBMClassifier, LGBMRegressor, LIGHTGBM, pools.LIGHTGBM),
    "xgboost": (XGBClassifier, XGBRegressor, XGBOOST, pools.XGBOOST),
    "catboost": (CatBoostClassifier, CatBoostRegressor, CATBOOST, pools.CATBOOST),
    **{
        name: (*both(ensemble, name), SEEDED, pools.SCIKIT_LEARN)
        for name in ("HistGradientBoosting", "GradientBoosting", "RandomForest", "ExtraTrees")
    },
    "xgboost_ranker": (None, XGBRanker, XGBOOST, pools.XGBOOST),
    "lightgbm_ranker": (None, LGBMRanker, LIGHTGBM, pools.LIGHTGBM),
    "svm": (svm.SVC, svm.SVR, {"max_iter": 2000}, pools.SCIKIT_LEARN),
    "linear": (linear_model.LogisticRegression, linear_model.ElasticNet, {}, pools.SCIKIT_LEARN),
    "sgd": (*both(linear_model, "SGD"), SEEDED, pools.SCIKIT_LEARN),
    "neighbours": (*both(neighbors, "KNeighbors"), {}, pools.SCIKIT_LEARN),
    "tree": (*both(tree, "DecisionTree"), SEEDED, pools.SCIKIT_LEARN),
}
#: The boosters have the most short cuts, so they come up most often.
ORDER = ["lightgbm", "xgboost", "catboost", "HistGradientBoosting", "GradientBoosting"] * 3
ORDER += list(FAMILIES)


class Noise(TransformerMixin, BaseEstimator):
    """Seeded, but each call of transform draws other numbers."""

    def fit(self, X, y=None):
        self.rng_ = np.random.default_rng(0)
        return self

    def transform(self, X):
        return X + self.rng_.normal(0, 0.1, X.shape)


def own_scorer(model, X, y, sample_weight=None):
    metric = accuracy_score if is_classifier(model) else r2_score
    return metric(y, model.predict(X), sample_weight=sample_weight)


def by_place(y, outputs):
    """A metric that changes with any value, with the order of columns, and with the shape."""
    outputs = np.asarray(outputs)
    if outputs.dtype.kind not in "iuf":
        return np.mean(outputs.ravel() == np.asarray(y)) + outputs.ndim
    values = np.tanh(outputs.ravel() / 10)
    return float(values @ np.linspace(1, 2, len(values))) / len(values) + outputs.ndim


@dataclass
class Case:
    search: fw.SearchCV
    X: object
    y: np.ndarray
    #: Rows that the search never sees.
    X_new: object
    weights: np.ndarray | None
    #: The keyword of an offset, and the offsets of X and then of the new rows.
    offset_name: str | None
    offsets: np.ndarray | None
    #: Of the last step's parameters, and of its keywords.
    prefix: str
    fit_prefix: str
    by_class: bool
    queries: np.ndarray | None


class Draws:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, *options):
        return options[self.rng.integers(len(options))]


def make_case(seed):
    pick, family = Draws(seed), ORDER[seed % len(ORDER)]
    is_ranker = FAMILIES[family][0] is None
    by_class = pick(True, False) and not is_ranker
    X, y = make_table(pick, by_class, any_labels=family != "xgboost")
    n, queries = len(y) - N_NEW, None
    y = y[:n]
    if is_ranker:
        queries = np.sort(pick.rng.integers(n // 5, size=n))
        y = np.digitize(y, np.quantile(y, [0.5, 0.8]))
    model = make_model(pick, family, by_class, X[:n], y, queries)

    steps = pick([], [], [StandardScaler()], [Noise()], [StandardScaler(), PCA(3, random_state=0)])
    if steps and pick(True, False):
        X[pick.rng.random(X.shape) < 0.1] = np.nan
        steps = [SimpleImputer(keep_empty_features=True), *steps]
    X = pick(X, X, pd.DataFrame(X, index=pick.rng.permutation(len(X))).add_prefix("x"))
    if family == "catboost" and not steps and pick(True, False):
        kinds = pick.rng.geometric(0.15, len(X)).astype(str)
        X = pd.DataFrame(X).add_prefix("x").assign(kind=kinds)
        model.set_params(cat_features=("kind",))
    wrapper = (
        None if is_ranker else pick(None, None, "sampler" if by_class else "target", "threshold")
    )
    if wrapper == "threshold" and not (by_class and len(set(y)) == 2):
        wrapper = None
    estimator, prefix, fit_prefix, threshold = wrap(model, steps, wrapper, pick)

    options = make_options(pick, model, n, is_ranker, bool(threshold))
    options |= {"random_state": seed, "n_jobs": 2 if seed % 19 == 0 else None}
    space = make_space(pick, estimator, model, prefix, threshold)
    if family in ("lightgbm", "svm", "linear", "sgd", "neighbours", "tree") and pick(
        True, False, False
    ):
        space, options["n_iter"] = None, 5
    # A dart model that has stopped is not a plain fit of any size, and nor is a noisy pipeline's.
    stops_plainly = "Noise" not in repr(steps) and adapter_for(model).can_share(model)
    if adapter_for(model).can_stop(model) and stops_plainly and pick(True, False, False, False):
        options["early_stopping_rounds"] = pick(1, 3, np.int64(8))

    weights = offsets = offset_name = None
    if wrapper in (None, "target") and not is_ranker:
        if has_fit_parameter(model, "sample_weight") and not is_by_place(options["scoring"]):
            weights = pick(
                None, pick.rng.uniform(0.1, 3, n), pick.rng.integers(0, 3, n).astype(float)
            )
        if wrapper is None and adapter_for(model).offset_name and pick(True, False, False):
            offset_name, n_classes = adapter_for(model).offset_name, len(set(y))
            offsets = pick.rng.normal(
                size=(len(X), n_classes) if by_class and n_classes > 2 else len(X)
            )
    search = fw.SearchCV(estimator, space, **options)
    X, X_new = rows_of(X, np.arange(n)), rows_of(X, np.arange(n, len(X)))
    return Case(
        search, X, y, X_new, weights, offset_name, offsets, prefix, fit_prefix, by_class, queries
    )


def is_by_place(scoring):
    return "by_place" in repr(scoring)


def make_model(pick, family, by_class, X, y, queries):
    """A model with up to five params of its library's whole list, which the library accepts."""
    classifier, regressor, settings, pool = FAMILIES[family]
    kind = classifier if by_class else regressor
    if pool is pools.SCIKIT_LEARN:
        pool = {name: pool[name] for name in pool if name in kind().get_params()}
    if kind is CatBoostClassifier:
        backwards = np.unique(y)[::-1].tolist()
        orders = {"class_names": [tuple(backwards)], "class_weights": [dict.fromkeys(backwards, 2)]}
        settings = settings | pick({}, {}, *({name: values[0]} for name, values in orders.items()))
    groups = {} if queries is None else {"group": np.unique(queries, return_counts=True)[1]}
    for _ in range(pick(0, 1, 2, 3, 5, 8)):
        # An objective changes more than any other param does.
        name = pick(*pool, *[n for n in pool if n in ("objective", "loss_function", "loss")] * 9)
        drawn = settings | {name: pick(*pool[name])}
        try:
            trial = kind(**drawn)
            size = adapter_for(trial).size_name(trial)
            trial = trial.set_params(**{size: 2}) if adapter_for(trial).can_stop(trial) else trial
            plain_clone(trial).fit(X, y, **groups).predict(X)
        except Exception:
            continue
        settings = drawn
    return kind(**settings)


def plain_clone(model):
    """scikit-learn's `clone`, which refuses a CatBoost model that holds a dict."""
    if "class_weights" not in repr(model.get_params()):
        return clone(model)
    # A threshold wrapper clones its model when it fits, which only works after this.
    has_wrapper = any(name.endswith("threshold") for name in model.get_params())
    return cloneable(model) if has_wrapper else copy.deepcopy(model)


def make_space(pick, estimator, model, prefix, threshold):
    space, adapter = fw.default_space(estimator), adapter_for(model)
    # A param that was drawn for the model must reach the fits.
    drawn = {prefix + name for name in changed_params(model)} if adapter.can_stop(model) else set()
    size = prefix + adapter.size_name(model)
    space = {name: values for name, values in space.items() if name == size or name not in drawn}
    if size in space:
        space[size] = pick(fw.Int(2, 40, log=True), [3, 30, 11], fw.Int(10, 100))
    if adapter.library == "catboost":
        # CatBoost fits in another way from 200 trees on.
        space[size] = pick(space[size], space[size], [20, 199, 200, 215], fw.Int(150, 260))
        space[prefix + adapter.name_in_force(model, "depth")] = [2, 3]
    for name in estimator.get_params():
        if name.endswith("n_components"):
            space[name] = [2, 3]
        elif name.endswith("sampler__random_state"):
            space[name] = pick([0], [0, 1])
    if threshold:
        space[threshold] = pick([0.3, 0.7, 0.5], fw.Real(0.2, 0.8, step=0.2), ["auto", 0.4])
    return space


def make_options(pick, model, n_rows, is_ranker, has_threshold):
    names, methods = ["neg_mean_absolute_error", "r2"], ["predict"]
    if is_classifier(model):
        by_proba = hasattr(model, "predict_proba") and not has_threshold
        names = [
            "balanced_accuracy",
            pick("neg_log_loss", "roc_auc_ovr") if by_proba else "f1_macro",
        ]
        methods += [m for m in METHODS[1:] if hasattr(model, m) and not has_threshold]
    by_method = make_scorer(by_place, response_method=[pick(*methods)])
    scoring = pick(None, names[1], names[1], names, own_scorer, by_method, by_method)
    one, two = (ms.ShuffleSplit(n, test_size=0.4, random_state=0) for n in (1, 2))
    cv = pick(3, 3, one, two, "one row")
    if is_ranker:
        scoring, cv = pick("ndcg", "ndcg@2"), 3
    elif cv == "one row":
        rows, scoring = np.arange(n_rows), by_method
        cv = [(np.delete(rows, test), np.array(test)) for test in pick([[0], [7]], [[3, 4], [9]])]
    refit = pick(True, True, True, lambda table: np.argmin(table["mean_test_score"]))
    blend = pick(False, True) and not is_ranker
    return {
        "scoring": scoring,
        "refit": names[1] if scoring is names else refit,
        "cv": cv,
        "strategy": pick("bayes", "bayes", "random", "swarm", fw.Grid(2)),
        # A blend needs several complete candidates, and a short race leaves few.
        "racing": pick("auto", None) if blend else "auto",
        "n_iter": pick(3, 5),
        "return_train_score": pick(False, False, True),
        "save_predictions": pick(False, True),
        "blend": blend,
    }


def wrap(model, steps, wrapper, pick):
    """The whole estimator, the prefixes of the model's params and keywords, and any threshold."""
    prefix = fit_prefix = ""
    threshold, named = None, [(f"s{i}", step) for i, step in enumerate(steps)]
    layers = ["steps"] + ["nested"] * (bool(steps) and pick(True, False))
    layers.insert(pick(0, len(layers)), wrapper)
    for layer in reversed(layers):
        name = None
        if layer == "nested":
            name, model = "m", Pipeline([("m", model)])
        elif layer == "steps" and wrapper == "sampler":
            kind = pick(RandomOverSampler, RandomUnderSampler)
            named.insert(pick(0, len(named)), ("sampler", kind(random_state=0)))
            name, model = "m", imblearn.pipeline.Pipeline([*named, ("m", model)])
        elif layer == "steps" and steps:
            name, model = "m", Pipeline([*named, ("m", model)])
        elif layer == "target":
            how = pick(
                {"transformer": StandardScaler()}, {"func": np.arcsinh, "inverse_func": np.sinh}
            )
            name, model = "regressor", TransformedTargetRegressor(model, **how)
        elif layer == "threshold":
            name, model = "estimator", ms.FixedThresholdClassifier(model)
        if name:
            prefix, fit_prefix = f"{name}__{prefix}", "m__" * (name == "m") + fit_prefix
            threshold = (
                "threshold" if layer == "threshold" else threshold and f"{name}__{threshold}"
            )
    return model, prefix, fit_prefix, threshold


N_NEW = 30


def make_table(pick, by_class, any_labels):
    n = pick(45, 90, 200, 300) + N_NEW
    X = pick.rng.normal(size=(n, 6))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + pick(0.3, 3) * pick.rng.normal(size=n)
    # A constant column, a copy, a column of few values, and at times repeated rows.
    X[:, 3], X[:, 4], X[:, 5] = 1.0, X[:, 0], np.abs(X[:, 5].round())
    if pick(False, False, True):
        X[n // 2 :] = X[: n - n // 2]
    if not by_class:
        return X, pick(signal, signal.round(), np.exp(signal / 2), 1e4 + signal)
    cuts = pick([0.5], [0.8], [0.3, 0.7])
    labels = [[0, 1, 2], [2, 0, 1] if len(cuts) > 1 else [1, 0]]
    if any_labels:
        labels += [[3, -1, 7], [2.0, 1.0, 5.0], list("cab"), ["5", "10", "2"], ["9", "10", "11"]]
        labels += [[True, False]] * (len(cuts) == 1)
    return X, np.array(pick(*labels))[np.digitize(signal, np.quantile(signal, cuts))]


def rows_of(data, rows):
    return None if data is None else getattr(data, "iloc", data)[rows]
