"""Random searches on awkward tables, each checked against plain fits of the same params.

The test suite runs a few seeds. `python tests/differential.py 0 2000` runs that range of seeds,
and prints each one that fails.
"""

import math
import sys
import traceback
import warnings
from dataclasses import dataclass
from inspect import signature

import imblearn.pipeline
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, check_scoring, r2_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

import foldwise as fw
from foldwise.estimator.ndcg import NDCG
from foldwise.estimator.stopping_rows import hold_out
from foldwise.models import adapter_for

#: Each family's classifier and regressor, the settings that all its models get, and the switches
#: of which each model gets a few. A switch is a dict of settings that belong together.
FAMILIES = {
    "lightgbm": (
        lightgbm.LGBMClassifier,
        lightgbm.LGBMRegressor,
        # Left to choose by a timing test, LightGBM may sum in another order on each run.
        {"verbose": -1, "n_jobs": 1, "force_col_wise": True, "random_state": 0},
        [
            {"boosting_type": "dart"},
            {"boosting": "rf", "bagging_freq": 1},
            {"data_sample_strategy": "goss"},
            {"boosting_type": "goss"},
            {"feature_fraction": 0.8},
            {"min_data_in_leaf": 9},
            {"num_boost_round": 25},
            {"eta": 0.2, "lambda_l1": 0.1},
            {"bagging_freq": 3},
            {"extra_trees": True},
            {"linear_tree": True},
            {"min_split_gain": 0.5},
            {"max_depth": 2},
            {"max_bin": 7},
            {"path_smooth": 1.0},
            {"feature_fraction_bynode": 0.5},
            {"boost_from_average": False},
            {"use_quantized_grad": True},
            {"class_weight": "balanced"},
            {"objective": "quantile"},
            {"objective": "regression_l1"},
        ],
    ),
    "xgboost": (
        xgboost.XGBClassifier,
        xgboost.XGBRegressor,
        {"n_jobs": 1, "random_state": 0, "verbosity": 0},
        [
            {"booster": "dart", "rate_drop": 0.2},
            {"booster": "gblinear", "updater": "coord_descent"},
            {"tree_method": "exact"},
            {"tree_method": "approx"},
            {"grow_policy": "lossguide", "max_leaves": 5},
            {"num_parallel_tree": 2},
            {"gamma": 2.0},
            {"colsample_bynode": 0.5, "colsample_bylevel": 0.7},
            {"eta": 0.2, "alpha": 0.5},
            {"max_bin": 8},
            {"multi_strategy": "multi_output_tree"},
            {"base_score": 0.4},
            {"objective": "reg:absoluteerror"},
        ],
    ),
    "hist_gradient_boosting": (
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
        {"random_state": 0},
        [
            {"early_stopping": True, "n_iter_no_change": 2},
            {"early_stopping": True, "validation_fraction": None},
            {"max_depth": 2},
            {"max_bins": 8},
            {"warm_start": True},
            {"interaction_cst": "no_interactions"},
            {"class_weight": "balanced"},
            {"loss": "absolute_error"},
        ],
    ),
    "gradient_boosting": (
        ensemble.GradientBoostingClassifier,
        ensemble.GradientBoostingRegressor,
        {"random_state": 0},
        [{"n_iter_no_change": 2}, {"init": "zero"}, {"ccp_alpha": 0.01}, {"loss": "huber"}],
    ),
    "random_forest": (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        {"random_state": 0},
        [{"max_samples": 0.5}, {"class_weight": "balanced_subsample"}, {"oob_score": True}],
    ),
    "extra_trees": (
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
        {"random_state": np.random.RandomState(0)},
        [{"bootstrap": True}, {"warm_start": True}, {"max_leaf_nodes": 4}],
    ),
    "catboost": (
        CatBoostClassifier,
        CatBoostRegressor,
        {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "border_count": 8},
        [
            {"n_estimators": 9},
            {"max_depth": 2},
            {"eta": 0.2},
            {"boosting_type": "Ordered"},
            {"bootstrap_type": "Bernoulli", "subsample": 0.7},
            {"grow_policy": "Lossguide"},
            {"rsm": 0.5},
            {"model_shrink_rate": 0.01},
            {"leaf_estimation_iterations": 2, "max_ctr_complexity": 2},
            {"auto_class_weights": "Balanced"},
            {"objective": "MAE"},
        ],
    ),
    "xgboost_ranker": (None, xgboost.XGBRanker, {"n_jobs": 1}, [{"objective": "rank:pairwise"}]),
    "lightgbm_ranker": (
        None,
        lightgbm.LGBMRanker,
        {"verbose": -1, "n_jobs": 1, "force_col_wise": True},
        [{"objective": "rank_xendcg"}],
    ),
    "svm": (svm.SVC, svm.SVR, {"max_iter": 2000}, [{"kernel": "poly"}, {"kernel": "linear"}]),
    "linear": (linear_model.LogisticRegression, linear_model.ElasticNet, {}, [{"tol": 0.01}]),
    "sgd": (
        linear_model.SGDClassifier,
        linear_model.SGDRegressor,
        {"random_state": 0},
        [{"penalty": "elasticnet"}, {"early_stopping": True}],
    ),
    "neighbours": (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor, {}, [{"p": 1}]),
    "tree": (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, {"random_state": 0}, [{}]),
}
#: The boosters have the most short cuts, so they come up most often.
ORDER = ["lightgbm", "xgboost", "lightgbm", "hist_gradient_boosting", "catboost"] * 3 + list(
    FAMILIES
)
FOR_NUMBERS = ("objective", "loss")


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


@dataclass
class Case:
    search: fw.SearchCV
    X: object
    y: np.ndarray
    weights: np.ndarray | None
    #: Of the last step's parameters, and of its keywords.
    prefix: str
    fit_prefix: str
    by_class: bool
    queries: np.ndarray | None


def make_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    family, by_class = ORDER[seed % len(ORDER)], pick(True, False)
    classifier, regressor, settings, switches = FAMILIES[family]
    by_class, queries = by_class and classifier is not None, None
    for switch in (pick(*switches) for _ in range(pick(0, 1, 1, 2, 3))):
        wrong_task = FOR_NUMBERS if by_class else ("class_weight", "auto_class_weights")
        settings = settings | ({} if switch.keys() & set(wrong_task) else switch)
    model = (classifier if by_class else regressor)(**settings)
    X, y = make_table(rng, pick, by_class, text_labels=family != "xgboost")

    steps = pick([], [], [StandardScaler()], [Noise()], [StandardScaler(), PCA(3, random_state=0)])
    if steps and pick(True, False):
        X[rng.random(X.shape) < 0.1] = np.nan
        steps = [SimpleImputer(keep_empty_features=True), *steps]
    if family == "catboost" and not steps and pick(True, False):
        X = pd.DataFrame(X).add_prefix("x").assign(kind=rng.geometric(0.15, len(X)).astype(str))
        model.set_params(cat_features=("kind",))
    wrapper = pick(None, None, "sampler" if by_class else "target", "threshold")
    if classifier is None:
        wrapper, queries = None, np.sort(rng.integers(len(y) // 5, size=len(y)))
        y = np.digitize(y, np.quantile(y, [0.5, 0.8]))
    if wrapper == "threshold" and not (by_class and len(set(y)) == 2):
        wrapper = None
    estimator, prefix, fit_prefix, threshold = wrap(model, steps, wrapper, pick)

    space = fw.default_space(estimator)
    size = prefix + adapter_for(model).size_name(model)
    for name in {size, prefix + "iterations"} & space.keys():
        space[name] = pick(fw.Int(2, 40, log=True), [3, 30, 11], fw.Int(10, 100))
        if family == "catboost":
            # CatBoost fits in another way from 200 trees on.
            space[name] = pick(space[name], [20, 199, 200, 215], fw.Int(150, 260))
            space[prefix + adapter_for(model).name_in_force(model, "depth")] = [2, 3]
    for name in estimator.get_params():
        if name.endswith("n_components"):
            space[name] = [2, 3]
        elif name.endswith("sampler__random_state"):
            space[name] = pick([0], [0, 1])
    if threshold:
        space[threshold] = pick([0.3, 0.7, 0.5], fw.Real(0.2, 0.8, step=0.2), ["auto", 0.4])

    names = ["neg_mean_absolute_error", "r2"]
    if by_class:
        names = [
            "balanced_accuracy",
            "neg_log_loss" if hasattr(model, "predict_proba") and not threshold else "f1_macro",
        ]
    scoring = pick(None, names[1], names[1], names, own_scorer)
    if queries is not None:
        scoring = pick("ndcg", "ndcg@2")
    refit = pick(True, True, lambda table: np.argmin(table["mean_test_score"]))
    options = {
        "scoring": scoring,
        "refit": names[1] if scoring is names else refit,
        "cv": pick(3, ms.ShuffleSplit(2, test_size=0.4, random_state=0)),
        "strategy": pick("bayes", "random", "random", "swarm", fw.Grid(2)),
        "n_iter": pick(3, 5),
        "n_jobs": 2 if seed % 19 == 0 else None,
        "random_state": seed,
        "return_train_score": pick(False, False, True),
    }
    # A dart model that has stopped is not a plain fit of any size, and nor is a noisy pipeline's.
    stops_plainly = "dart" not in settings.values() and "Noise" not in repr(steps)
    if adapter_for(model).can_stop(model) and stops_plainly and pick(True, False, False):
        options["early_stopping_rounds"] = pick(1, 3, np.int64(8))
    weights = None
    if has_fit_parameter(model, "sample_weight") and wrapper in (None, "target") and classifier:
        weights = pick(None, rng.uniform(0.1, 3, len(y)), rng.integers(0, 3, len(y)).astype(float))
    if isinstance(X, np.ndarray):
        X = pick(X, X, pd.DataFrame(X, index=rng.permutation(len(X))).add_prefix("x"))
    search = fw.SearchCV(estimator, space, **options)
    return Case(search, X, y, weights, prefix, fit_prefix, by_class, queries)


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


def make_table(rng, pick, by_class, text_labels):
    n = pick(45, 90, 200, 300)
    X = rng.normal(size=(n, 6))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + pick(0.3, 3) * rng.normal(size=n)
    # A constant column, a copy, a column of few values, and at times repeated rows.
    X[:, 3], X[:, 4], X[:, 5] = 1.0, X[:, 0], X[:, 5].round()
    if pick(False, False, True):
        X[n // 2 :] = X[: n - n // 2]
    if not by_class:
        return X, pick(signal, signal.round(), np.exp(signal / 2), 1e4 + signal)
    labels = np.digitize(signal, np.quantile(signal, pick([0.5], [0.8], [0.3, 0.7])))
    return X, pick(labels, labels + 1, np.array(list("cab"))[labels]) if text_labels else labels


def rows_of(data, rows):
    return None if data is None else getattr(data, "iloc", data)[rows]


def plain_fit(case, params, rows):
    model = clone(case.search.estimator).set_params(**params)
    keywords = {} if case.weights is None else {"sample_weight": case.weights[rows]}
    if case.queries is not None:
        rows = rows[np.argsort(case.queries[rows], kind="stable")]
        keywords["group"] = np.unique(case.queries[rows], return_counts=True)[1]
    keywords = {case.fit_prefix + name: value for name, value in keywords.items()}
    return model.fit(rows_of(case.X, rows), case.y[rows], **keywords)


def plain_scores(case, params, train, test):
    """Test and train scores as `cross_validate` would compute them, by the search's metrics."""
    model, scoring = plain_fit(case, params, train), case.search.scoring
    scorer = NDCG.named(scoring) or check_scoring(case.search.estimator, scoring)
    # CatBoost's own `score` takes no weights, so scikit-learn's searches give it none either.
    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    takes_weights = case.search.scoring or "sample_weight" in signature(last.score).parameters
    weighted = case.weights is not None and takes_weights
    for rows in (test, train):
        weights = {"sample_weight": case.weights[rows]} if weighted else {}
        queries = {} if case.queries is None else {"qid": case.queries[rows]}
        scores = scorer(model, rows_of(case.X, rows), case.y[rows], **weights, **queries)
        yield list(scores.values()) if isinstance(scores, dict) else [scores]


def check(seed):
    """Raise if a score or the refitted model is wrong. Return the number of scores compared."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        case = make_case(seed)
        search = case.search
        try:
            queries = {} if case.queries is None else {"qid": case.queries}
            search.fit(case.X, case.y, sample_weight=case.weights, **queries)
        except fw.NoWinnerError:
            pass
        except ValueError as error:
            if "is undefined on fold" in str(error):
                return 0
            raise
        compared = sum(check_row(case, row) for row in search.results_.rows)
        if not search.early_stopping_rounds:
            for fold, score in search.results_.record.view.baseline_scores().items():
                if not score.error:
                    expected = next(plain_scores(case, {}, *search.splits_[fold]))
                    np.testing.assert_array_equal(list(score.metrics.values()), expected)
        if search.results_.has_winner:
            rebuilt = plain_fit(case, search.best_params_, np.arange(len(case.y)))
            method = "predict_proba" if hasattr(rebuilt, "predict_proba") else "predict"
            np.testing.assert_array_equal(*(getattr(m, method)(case.X) for m in (rebuilt, search)))
            assert search.results_.best_params == search.best_params_
        return compared


def check_row(case, row):
    search = case.search
    for fold, (_, score) in row.folds.items():
        (train, test), params = search.splits_[fold], dict(row.params)
        if search.early_stopping_rounds:
            labels = case.y[train] if case.by_class else None
            train = hold_out(train, 0.1, labels, rows_of(case.queries, train), False, fold)[0]
            params[row.candidate.levels.rounds_parameter] = score.rounds
            params |= {case.prefix + name: value for name, value in (score.notes or {}).items()}
            if "HistGradientBoosting" in repr(search.estimator):
                params[f"{case.prefix}early_stopping"] = False
        scores = plain_scores(case, params, train, test)
        try:
            expected = next(scores)
        except Exception:
            expected = [math.nan]
        if not math.isfinite(expected[-1]):
            assert score.error, (params, fold)
            continue
        assert not score.error, (params, fold, score.error)
        np.testing.assert_array_equal(list(score.metrics.values()), expected, str((params, fold)))
        if score.train_metrics and not search.early_stopping_rounds:
            np.testing.assert_array_equal(list(score.train_metrics.values()), next(scores))
    return len(row.folds)


if __name__ == "__main__":
    n_scores = n_failures = 0
    for seed in (seeds := range(int(sys.argv[1]), int(sys.argv[2]))):
        try:
            n_scores += check(seed)
        except Exception:
            n_failures += 1
            print(
                f"Seed {seed}: {make_case(seed).search!r}\n{traceback.format_exc(-2)}", flush=True
            )
    print(f"{len(seeds)} searches, {n_scores} scores compared, {n_failures} searches wrong")
    sys.exit(bool(n_failures))
