"""Random searches on awkward tables, each checked against plain fits of the same params.

It compares each score and saved prediction, and on new rows, the outputs of the winner or the
blend. The test suite runs a few seeds. `python tests/support/differential.py 0 1000` runs that
range of seeds, and prints each one that fails.
"""

import functools
import math
import sys
import traceback
import warnings
from collections import Counter
from inspect import signature
from unittest import mock

import numpy as np
from catboost import Pool
from random_searches import make_case, own_scorer, plain_clone, rows_of
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from threadpoolctl import threadpool_limits

import foldwise as fw
from foldwise.backends.threads import Cores
from foldwise.estimator.data.stopping_rows import hold_out
from foldwise.estimator.ndcg import NDCG
from foldwise.estimator.pipeline.steps import last_step
from foldwise.models import adapter_for

#: LightGBM's margins on a curve are added up a stretch at a time, which rounds in another way.
MARGIN_ROUNDING = 1e-12
#: One of these turns LightGBM's margins into its outputs.
LINKS = [
    np.asarray,
    np.exp,
    special.expit,
    lambda margins: special.expit(2 * margins),
    lambda margins: special.softmax(margins, axis=-1),
    lambda margins: np.log1p(np.exp(margins)),
    lambda margins: np.sign(margins) * margins**2,
]


class ByHand(BaseEstimator):
    """A fitted model whose outputs get offsets, or whose columns are sorted by class."""

    def __init__(self, model, offset_name=None, offsets=None, sorts=False):
        self.model, self.offset_name, self.offsets, self.sorts = model, offset_name, offsets, sorts

    def fit(self, X, y):
        raise NotImplementedError

    def __sklearn_is_fitted__(self):
        return True

    def output(self, method, X):
        if self.offsets is None:
            return getattr(self.model, method)(X)
        model = self.model
        while isinstance(model, Pipeline):
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        if self.offset_name == "base_margin":
            return getattr(model, method)(X, base_margin=self.offsets)
        if self.offset_name == "baseline":
            categories = model.get_cat_feature_indices()
            return getattr(model, method)(Pool(X, baseline=self.offsets, cat_features=categories))
        return lightgbm_with_offsets(model, method, X, self.offsets)

    def predict(self, X):
        return self.output("predict", X)


class RegressorByHand(RegressorMixin, ByHand):
    pass


class ClassifierByHand(ClassifierMixin, ByHand):
    @property
    def classes_(self):
        return np.sort(self.model.classes_) if self.sorts else self.model.classes_

    def columns(self, method, X):
        output = self.output(method, X)
        if np.ndim(output) < 2 or not self.sorts:
            return output
        return output[:, np.argsort(self.model.classes_)]

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X):
        return self.columns("predict_proba", X)

    @available_if(lambda self: hasattr(self.model, "predict_log_proba"))
    def predict_log_proba(self, X):
        return self.columns("predict_log_proba", X)

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X):
        return self.columns("decision_function", X)


def lightgbm_with_offsets(model, method, X, offsets):
    """The link is whichever turns the booster's own margins into its own outputs."""
    raw, booster = model.booster_.predict(X, raw_score=True), model.booster_
    if method == "decision_function" or callable(model.objective):
        return raw + offsets
    links = [link for link in LINKS if np.allclose(link(raw), booster.predict(X), 1e-9, 0)]
    if len({np.round(link(raw + offsets), 6).tobytes() for link in links}) != 1:
        raise Undecided
    output = links[0](raw + offsets)
    if not is_classifier(model):
        return output
    proba = output if output.ndim == 2 else np.column_stack([1 - output, output])
    return model.classes_[proba.argmax(axis=1)] if method == "predict" else proba


class Undecided(BaseException):
    """A model with no trees does not show its link."""


def by_hand(case, model, rows, sorts=False):
    kind = ClassifierByHand if case.by_class else RegressorByHand
    return kind(model, case.offset_name, rows_of(case.offsets, rows), sorts)


def fit_keywords(case, rows):
    keywords = {"sample_weight": case.weights, case.offset_name: case.offsets}
    return {name: values[rows] for name, values in keywords.items() if values is not None}


def plain_fit(case, params, rows):
    model = plain_clone(case.search.estimator).set_params(**params)
    if case.queries is not None:
        rows = rows[np.argsort(case.queries[rows], kind="stable")]
    keywords = fit_keywords(case, rows)
    if case.queries is not None:
        keywords["group"] = np.unique(case.queries[rows], return_counts=True)[1]
    keywords = {case.fit_prefix + name: value for name, value in keywords.items()}
    model.fit(rows_of(case.X, rows), case.y[rows], **keywords)
    return model


def plain_scores(case, model, rows):
    """As `cross_validate` would compute them, but with the offsets, and with sorted classes."""
    scoring = case.search.scoring
    scorer = NDCG.named(scoring) or check_scoring(case.search.estimator, scoring)
    # CatBoost's own `score` takes no weights, so scikit-learn's searches give it none either.
    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    keywords = {} if case.queries is None else {"qid": case.queries[rows]}
    if case.weights is not None and (
        scoring or "sample_weight" in signature(last.score).parameters
    ):
        keywords["sample_weight"] = case.weights[rows]
    sorts = case.by_class and isinstance(scoring, str | list)
    if scoring is not own_scorer and (sorts or case.offsets is not None):
        model = by_hand(case, model, rows, sorts)
    scores = scorer(model, rows_of(case.X, rows), case.y[rows], **keywords)
    return list(scores.values()) if isinstance(scores, dict) else [scores]


def assert_equal(case, got, expected, what):
    """Exactly, unless LightGBM's margins go into them."""
    uses_margins = (
        case.offset_name == "init_score" or "decision_function" in f"{what} {case.search.scoring}"
    )
    is_lightgbm = "LGBM" in repr(case.search.estimator.get_params())
    assert np.shape(got) == np.shape(expected), what
    if is_lightgbm and uses_margins and np.asarray(got).dtype.kind == "f":
        np.testing.assert_allclose(got, expected, MARGIN_ROUNDING, MARGIN_ROUNDING, err_msg=what)
    else:
        np.testing.assert_array_equal(got, expected, what)


def in_threads(is_wanted):
    """Run the fits of XGBoost and LightGBM side by side, though they are set to one thread."""

    def side_by_side(evaluator, samples, options):
        libraries = {adapter_for(last_step(model)[1]).library for model in samples.models}
        is_able = libraries <= {"xgboost", "lightgbm"} and not options.n_jobs
        return Cores(2, 1) if is_wanted and is_able else None

    return mock.patch("foldwise.estimator.search_cv.side_by_side", side_by_side)


def check(seed):
    """Raise if anything differs from plain fits. Return how much of each kind was compared."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1), in_threads(seed % 3 == 1):
        case = make_case(seed)
        search, every_row = case.search, np.arange(len(case.y))
        keywords = {
            name if name == "sample_weight" else case.fit_prefix + name: values
            for name, values in fit_keywords(case, every_row).items()
        }
        keywords |= {} if case.queries is None else {"qid": case.queries}
        try:
            search.fit(case.X, case.y, **keywords)
        except fw.NoWinnerError:
            pass
        except Exception as error:
            if "is undefined on fold" in str(error):
                return Counter()
            # The refit may fail on all the rows, but only as a plain fit does.
            if not hasattr(search, "best_params_") or not fails(case, search.best_params_):
                raise
        return check_search(case)


def fails(case, params):
    try:
        plain_fit(case, params, np.arange(len(case.y)))
    except Exception:
        return True
    return False


def check_search(case):
    results, counts = case.search.results_, Counter(searches=1)
    checks = [functools.partial(check_row, place=place) for place in range(len(results.rows))]
    for part in (*checks, check_baseline, check_winner):
        try:
            counts += part(case)
        except Undecided:
            counts["models without trees left out"] += 1
    scores = [score for fit in results.record.view.fits for score in fit.scores]
    counts["with plain fits for a short cut"] = any(score.without_short_cut for score in scores)
    return counts


def check_baseline(case):
    search, results = case.search, case.search.results_
    threshold = results.snapshot.baseline_threshold
    name = results.snapshot.baseline and results.snapshot.baseline.setup.levels.parameter
    for fold, score in results.record.view.baseline_scores().items():
        train, test = search.splits_[fold]
        if not (score.error or search.early_stopping_rounds):
            model = plain_fit(case, {} if threshold is None else {name: threshold}, train)
            assert_equal(case, list(score.metrics.values()), plain_scores(case, model, test), "")
    return Counter()


def check_winner(case):
    search, results = case.search, case.search.results_
    if not hasattr(search, "best_estimator_"):
        return Counter()
    assert results.best_params == search.best_params_
    if search.space is None and search.refit is True and results.baseline_score is not None:
        assert search.best_score_ >= results.baseline_score
    return Counter([check_new_rows(case)])


def check_row(case, place):
    search, row, counts = case.search, case.search.results_.rows[place], Counter()
    for fold, (_, score) in row.folds.items():
        (train, test), params = search.splits_[fold], dict(row.params)
        if search.early_stopping_rounds:
            labels = case.y[train] if case.by_class else None
            train = hold_out(train, 0.1, labels, rows_of(case.queries, train), False, fold)[0]
            if score.rounds is None:
                # A fit that failed has no number of rounds to repeat it with.
                continue
            params[row.candidate.levels.rounds_parameter] = score.rounds
            params |= {case.prefix + name: value for name, value in (score.notes or {}).items()}
            if "HistGradientBoosting" in repr(search.estimator):
                params[f"{case.prefix}early_stopping"] = False
        what = str((params, fold))
        try:
            expected = plain_scores(case, model := plain_fit(case, params, train), test)
        except Exception:
            expected = [math.nan]
        if not math.isfinite(expected[-1]):
            assert score.error, what
            continue
        assert not score.error, (what, score.error)
        assert_equal(case, list(score.metrics.values()), expected, what)
        if score.train_metrics and not search.early_stopping_rounds:
            assert_equal(
                case, list(score.train_metrics.values()), plain_scores(case, model, train), what
            )
        counts["scores"] += 1
        if search.save_predictions and not is_noisy(case):
            check_saved(case, place, fold, by_hand(case, model, test))
            counts["saved predictions"] += 1
    return counts


def is_noisy(case):
    """Such a pipeline predicts otherwise on each call."""
    return "Noise" in repr(case.search.estimator.get_params())


def check_saved(case, place, fold, model):
    saved = case.search.results_.predictions(place).query("fold == @fold")
    X = rows_of(case.X, saved.row.to_numpy())
    if "prediction" in saved:
        assert_equal(case, saved.prediction.to_numpy(), np.ravel(model.predict(X)), "prediction")
    if hasattr(model, "predict_proba") and np.shape(proba := model.predict_proba(X))[1:] == (
        len(model.classes_),
    ):
        for label, column in zip(model.classes_, proba.T, strict=True):
            assert_equal(case, saved[f"proba_{label}"].to_numpy(), column, f"proba_{label}")


def check_new_rows(case):
    """Compare what users take home with a winner or a blend that is rebuilt by hand."""
    search, n = case.search, len(case.y)
    if search.blend and len(members := search.results_.blend()) > 1:
        rows = [search.results_.rows[place] for place in members.index]
        if is_noisy(case) or search.early_stopping_rounds:
            return "blends left out"
        check_blend(
            case, [plain_fit(case, row.params, np.arange(n)) for row in rows], members.weight
        )
        return "blends"
    model = by_hand(case, plain_fit(case, search.best_params_, np.arange(n)), slice(n, None))
    offsets = {} if case.offsets is None else {case.offset_name: case.offsets[n:]}
    # A blend that was tried has called the winner, and so has moved a noisy pipeline's generator.
    for method in () if is_noisy(case) and search.blend else ("predict", "predict_proba"):
        if hasattr(model, method):
            got = getattr(search, method)(case.X_new, **offsets)
            assert_equal(case, got, getattr(model, method)(case.X_new), method)
    return "winners"


def check_blend(case, models, weights):
    search, X, weights = case.search, case.X_new, weights.to_numpy()
    if not case.by_class:
        expected = weights @ [np.ravel(model.predict(X)) for model in models]
        np.testing.assert_allclose(search.predict(X), expected, 1e-6, 1e-9)
        return
    proba = {
        label: weights @ [m.predict_proba(X)[:, list(m.classes_).index(label)] for m in models]
        for label in search.classes_
    }
    table = np.column_stack(list(proba.values()))
    np.testing.assert_allclose(search.predict_proba(X), table, 1e-6, 1e-9)
    expected, lead = search.classes_[table.argmax(axis=1)], np.ptp(np.sort(table)[:, -2:], axis=1)
    winner = search.best_estimator_
    while isinstance(winner, Pipeline):
        winner = winner[-1]
    if isinstance(winner, FixedThresholdClassifier):
        lead = proba[winner.classes_[1]] - (0.5 if winner.threshold == "auto" else winner.threshold)
        expected = winner.classes_[(lead >= 0).astype(int)]
    is_clear = np.abs(lead) > 1e-6
    np.testing.assert_array_equal(search.predict(X)[is_clear], expected[is_clear])


if __name__ == "__main__":
    totals = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            counts = check(seed)
        except Exception:
            counts = Counter(wrong=1)
            print(f"Seed {seed}:\n{traceback.format_exc(-2)}", flush=True)
        if counts["with plain fits for a short cut"]:
            print(f"Seed {seed} did without a short cut.", flush=True)
        totals += counts
    print(", ".join(f"{n:,} {kind}" for kind, n in totals.items()), f"({totals['wrong']} wrong)")
    sys.exit(bool(totals["wrong"]))
