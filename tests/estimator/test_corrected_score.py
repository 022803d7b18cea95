import pickle

import numpy as np
import pytest
from helpers import assert_same
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier

import foldwise as fw
from benchmarks.suites.corrected import noise, trial
from foldwise.analysis.metrics import METRICS
from foldwise.estimator.scoring.outputs import all_predictions

X, y = make_classification(120, 6, flip_y=0.3, random_state=0)
REGRESSION = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
REGRESSION += ("neg_mean_absolute_error",)


def search(**options):
    options = {"n_iter": 10, "save_predictions": True, "random_state": 0} | options
    return fw.SearchCV(KNeighborsClassifier(), {"n_neighbors": fw.Int(1, 30)}, **options)


@pytest.mark.parametrize("name", METRICS)
def test_weighted_metrics_agree_with_scikit_learn(name):
    if name in REGRESSION:
        X, y = make_regression(80, 3, noise=30, random_state=0)
        models = [Ridge()]
    else:
        n_classes = 3 if name.endswith(("macro", "weighted", "ovr", "loss", "accuracy")) else 2
        X, y = make_classification(80, 6, n_informative=4, n_classes=n_classes, random_state=0)
        models = [LogisticRegression(), KNeighborsClassifier(4)]
    # R² keeps the whole fold's variance, so it agrees on the whole fold alone.
    weights = np.random.default_rng(0).poisson(1, (1 if name == "r2" else 4, 40)).astype(float)
    for model in models:
        saved = all_predictions(model.fit(X[:40], y[:40]), X[40:])
        expected = [get_scorer(name)(model, X[40:], y[40:], sample_weight=w) for w in weights]
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(METRICS[name](weights, y[40:], saved), expected)


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (False, True), (0, 1, 2), ("a", "b")])
@pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier(4)])
@pytest.mark.filterwarnings("ignore")
def test_every_metric_takes_the_positive_class_that_scikit_learn_does(labels, model):
    X, y = make_classification(80, 6, n_informative=4, n_classes=len(labels), random_state=0)
    y, compared = np.array(labels)[y], 0
    saved = all_predictions(model.fit(X[:40], y[:40]), X[40:])
    for name in METRICS.keys() - REGRESSION:
        try:
            expected = get_scorer(name)(model, X[40:], y[40:])
        except ValueError:
            continue
        assert METRICS[name](np.ones((1, 40)), y[40:], saved) == pytest.approx([expected]), name
        compared += 1
    assert compared >= 10


def test_average_precision_with_labels_1_and_2():
    fitted = search(scoring="average_precision").fit(X, y + 1)
    flipped = search(scoring="average_precision", cv=fitted.splits_).fit(X, 1 - y)
    assert fitted.corrected_score() == pytest.approx(flipped.corrected_score())


@pytest.mark.parametrize("strategy", ["bayes", "random"])
def test_on_pure_noise_it_takes_away_the_optimism(strategy):
    trials = [trial(noise, seed, strategy=strategy, n_iter=20) for seed in range(12)]
    best, corrected = (np.array([t[key] for t in trials]) for key in ("best", "corrected"))
    error = corrected.std(ddof=1) / np.sqrt(len(trials))
    assert abs(corrected.mean() - 0.5) < 2.5 * error < best.mean() - 0.5


def test_it_is_a_float_with_an_interval_and_leaves_the_search_as_it_was():
    fitted, untouched = search().fit(X, y), search().fit(X, y)
    score = fitted.corrected_score()
    assert isinstance(score, float)
    assert score.interval[0] < score < fitted.best_score_ < score.interval[1]
    assert score + score.bias == pytest.approx(fitted.best_score_)
    assert_same(fitted.results_, untouched.results_)
    assert score == untouched.corrected_score()
    assert pickle.loads(pickle.dumps(fitted)).corrected_score().interval == score.interval


def test_racing_changes_it_little():
    raced, whole = (search(strategy=fw.Grid(10), racing=r).fit(X, y) for r in ("paired", None))
    assert raced.results_.n_fits < whole.results_.n_fits
    assert raced.corrected_score() == pytest.approx(whole.corrected_score(), abs=0.002)


def test_one_candidate_has_no_bias():
    fitted = search(n_iter=1, scoring="roc_auc").fit(X, y)
    assert fitted.corrected_score() == pytest.approx(fitted.best_score_)


def test_copies_of_a_row_in_one_group_add_no_certainty():
    groups = np.repeat(np.arange(40), 6)
    cv = list(GroupKFold(4).split(groups, groups=groups))

    def width(**keywords):
        fitted = search(cv=cv, n_iter=3).fit(X[groups], y[groups], **keywords)
        return np.ptp(fitted.corrected_score().interval)

    assert width(groups=groups) / width() == pytest.approx(6**0.5, rel=0.25)


def test_weights_count():
    weights = np.where(y == 1, 9.0, 1.0)
    fitted = fw.SearchCV(LogisticRegression(), {"C": [1]}, save_predictions=True)
    score = fitted.fit(X, y, sample_weight=weights).corrected_score()
    assert score == pytest.approx(fitted.best_score_)


class Mine(fw.Random):
    pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"save_predictions": False}, "save_predictions=True"),
        ({"cv": TimeSeriesSplit(3)}, "time order"),
        ({"scoring": lambda model, X, y: model.score(X, y)}, "works for scoring named"),
        ({"scoring": "matthews_corrcoef"}, "works for scoring named"),
        ({"strategy": Mine()}, "not been validated for Mine"),
        ({"refit": lambda table: 0, "racing": None}, "refit chose in another way"),
    ],
)
def test_what_was_not_validated_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        search(**options).fit(X, y).corrected_score()


def test_too_few_groups_changed_data_and_missing_data_are_refused():
    with pytest.raises(ValueError, match="needs 10 validation rows, or groups"):
        search(cv=GroupKFold(3)).fit(X, y, groups=np.arange(120) % 6).corrected_score()
    fitted = search().fit(changed := X.copy(), y)
    with pytest.raises(ValueError, match="before pickling"):
        pickle.loads(pickle.dumps(fitted)).corrected_score()
    changed[0, 0] += 1
    with pytest.raises(ValueError, match="has changed since fit"):
        fitted.corrected_score()
