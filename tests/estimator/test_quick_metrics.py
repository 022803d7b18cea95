"""The metrics that score a curve give scikit-learn's values, to the last digit."""

import math

import numpy as np
import pytest
from helpers import SKLEARN
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer

from foldwise.estimator.scoring import quick_metrics
from foldwise.estimator.scoring.quick_metrics import METRICS, QuickScorer
from foldwise.estimator.scoring.scorers import Scoring
from foldwise.estimator.scoring.stand_ins import stand_in

OF_COUNTS = ("precision", "recall", "f1")


def case(name, seed):
    """A stand-in with given outputs, in either precision and often with ties, and the truth."""
    rng = np.random.default_rng(seed)
    if name in OF_COUNTS:
        y, called = rng.random((2, 150)) < rng.uniform(0.1, 0.9, (2, 1))
        called &= seed > 1
        y, called, classes = (np.array(a, (bool, int)[seed % 2]) for a in (y, called, [0, 1]))
        return stand_in(LogisticRegression(), lambda *_: called, classes), y
    n, dtype = rng.choice([7, 150, 3000]), (np.float32, np.float64)[seed % 2]
    raw = rng.normal(0, rng.choice([1, 20]), (n, 2 if name == "roc_auc" else 2 + seed % 3))
    raw = raw.round(0) if seed % 5 == 0 else raw
    if name not in ("accuracy", "roc_auc", "neg_log_loss"):
        y = (raw[:, 0] + 9 * raw[:, 1]).astype(rng.choice([float, np.float32, int]))
        return stand_in(LinearRegression(), lambda *_: raw[:, 0].astype(dtype)), y
    classes = np.array([[0, 1, 2, 3], list("abcd")][seed % 4 // 2][: raw.shape[1]])
    proba = (np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True)).astype(dtype)
    outputs = {
        "predict": classes[proba.argmax(axis=1)],
        "predict_proba": proba,
        "decision_function": raw[:, 1],
    }
    model = stand_in(LogisticRegression(), lambda how, *_: outputs[how], classes)
    return model, classes[rng.permutation(n) % len(classes)]


@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
@pytest.mark.parametrize("name", METRICS)
def test_a_quick_metric_is_scikit_learns(name):
    for seed in range(30):
        model, y = case(name, seed)
        quick, theirs = (scorer(model, None, y) for scorer in (METRICS[name], get_scorer(name)))
        if name == "neg_log_loss" and SKLEARN < (1, 9):
            # Those releases sum in double precision, so the search must see that and step aside.
            scorer = QuickScorer(Scoring(model, name))
            assert [scorer(model, None, y, {})[name] for _ in range(10)] == [theirs] * 10
        else:
            assert quick == theirs, seed


@pytest.mark.parametrize("name", ["roc_auc", "neg_log_loss", *OF_COUNTS])
def test_rows_that_lack_a_class_are_left_to_scikit_learn(name):
    model, y = case(name, 1)
    assert math.isnan(METRICS[name](model, None, np.zeros_like(y)))


@pytest.mark.parametrize(("error", "n_calls"), [(0, 8), (1e-15, 20)])
def test_a_quick_metric_takes_over_only_if_it_agrees(monkeypatch, error, n_calls):
    model, y = case("accuracy", 1)
    right, calls, score = get_scorer("accuracy")(model, None, y), [], Scoring.__call__
    monkeypatch.setitem(quick_metrics.METRICS, "accuracy", lambda *_: right + error)
    monkeypatch.setattr(Scoring, "__call__", lambda *given: calls.append(1) or score(*given))
    scorer = QuickScorer(Scoring(model, "accuracy"))
    assert [scorer(model, None, y, {}) for _ in range(20)] == [{"accuracy": right}] * 20
    assert len(calls) == n_calls
